"""The `websocket` netlayer of Endo and Goblins, as a server. It is far weaker than `xm-tls`.

The server signs a challenge of the dialler's, and that is all. The dialler proves no key, and nothing binds
the signature to the connection or hides what follows.
"""

from xm.captp.codec.certificates import ENVELOPE, signature_form
from xm.captp.codec.encoder import encode
from xm.captp.codec.messages import Dialect
from xm.captp.codec.values import Descriptor, Record, Symbol
from xm.captp.errors import ConnectFailed, ProtocolError
from xm.captp.identity import Identity
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.connecting import accept_websocket

_PEER_AUTH = Symbol("init:peer-auth")
_CHALLENGE_START = b"<14'init:peer-auth"
_LONGEST_CHALLENGE = 256


class WebSocketNetlayer:
    transport = "websocket"
    # Endo compares the locator in a hello with the one that it dialled, hints included.
    dialect = Dialect(framed=False, listen_has_flag=True, extends_hello=False)

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self.designator = identity.node_id

    async def secure_outbound(self, channel: Channel, designator: str) -> None:
        raise ConnectFailed("this netlayer only accepts connections")

    async def secure_inbound(self, channel: Channel) -> None:
        upgrade = await accept_websocket(channel, whole=True)
        # A browser names the page that asks. No page has any business here.
        upgrade.answer(403 if b"origin" in upgrade.headers else 101)
        head = await channel.read_until(b":", len(_CHALLENGE_START)) + await channel.read_until(b":", 16)
        size = head.removeprefix(_CHALLENGE_START)[:-1]
        if not (head.startswith(_CHALLENGE_START) and size.isdigit() and int(size) <= _LONGEST_CHALLENGE):
            raise ProtocolError("the first message is not a challenge")
        # Made anew from its payload, so that the key signs nothing but such a record.
        challenge = Record(_PEER_AUTH, [(await channel.read_exactly(int(size) + 1))[:-1]])
        signature = signature_form(self._identity.sign(encode(challenge)))
        channel.write(encode(Descriptor(ENVELOPE, [challenge, signature])))
