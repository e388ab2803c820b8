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
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.connecting import (
    ACCEPT,
    NODE,
    REGISTER,
    Upgrade,
    accept_websocket,
    failure_of,
    open_websocket,
)
from xm.captp.netlayers.hints import Address, Hint, WebSocketUrl, as_locator_hints, hints_in, ordered
from xm.captp.netlayers.listener import Listener
from xm.captp.netlayers.slots import Slots
from xm.captp.netlayers.tls import TlsNetlayer
from xm.captp.netlayers.websocket import WebSocketNetlayer
from xm.captp.sessions.references import Promise, Reference, RemoteObject, Resolver, Target
from xm.captp.sessions.session import Pace, Session
from xm.captp.vat import Vat, open_vat

__all__ = [
    "ACCEPT",
    "NODE",
    "REGISTER",
    "VALUE_WEIGHT",
    "Address",
    "Broken",
    "CapTPError",
    "Channel",
    "ConnectFailed",
    "Disconnected",
    "Hint",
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
    "Slots",
    "Symbol",
    "Tagged",
    "Target",
    "TlsNetlayer",
    "Upgrade",
    "Vat",
    "WebSocketNetlayer",
    "WebSocketUrl",
    "WrongKey",
    "accept_websocket",
    "as_locator_hints",
    "failure_of",
    "hints_in",
    "node_id_of",
    "open_vat",
    "open_websocket",
    "ordered",
    "parse_uri",
    "public_key_of",
    "verify",
]
