"""OCapN on trio: capabilities between nodes. It knows nothing of memory. docs/ocapn.md describes the wire."""

from .errors import Broken, CapTPError, ConnectFailed, Disconnected, LimitError, WrongKey
from .identity import Identity, node_id_of, public_key_of, verify
from .limits import Limits
from .listener import Listener
from .location import Location, parse_uri
from .references import Promise, Reference, RemoteObject, Resolver, Target
from .session import Session
from .tls import TlsNetlayer
from .values import Record, Symbol, Tagged
from .vat import Pace, Vat, open_vat

__all__ = [
    "Broken",
    "CapTPError",
    "ConnectFailed",
    "Disconnected",
    "Identity",
    "LimitError",
    "Limits",
    "Listener",
    "Location",
    "Pace",
    "Promise",
    "Record",
    "Reference",
    "RemoteObject",
    "Resolver",
    "Session",
    "Symbol",
    "Tagged",
    "Target",
    "TlsNetlayer",
    "Vat",
    "WrongKey",
    "node_id_of",
    "open_vat",
    "parse_uri",
    "public_key_of",
    "verify",
]
