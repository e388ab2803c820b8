"""OCapN on trio: capabilities between nodes. It knows nothing of memory.

docs/internals/ocapn.md describes the wire.

The names below are all that other packages use. Inside, imports run one way: `vat`, `sessions`,
`netlayers`, `codec`.
"""

from xm.captp.codec.location import Location, parse_uri
from xm.captp.codec.values import Record, Symbol, Tagged
from xm.captp.errors import Broken, CapTPError, ConnectFailed, Disconnected, LimitError, WrongKey
from xm.captp.identity import Identity, node_id_of, public_key_of, verify
from xm.captp.limits import VALUE_WEIGHT, Limits
from xm.captp.netlayers.listener import Listener
from xm.captp.netlayers.tls import TlsNetlayer
from xm.captp.sessions.references import Promise, Reference, RemoteObject, Resolver, Target
from xm.captp.sessions.session import Pace, Session
from xm.captp.vat import Vat, open_vat

__all__ = [
    "VALUE_WEIGHT",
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
