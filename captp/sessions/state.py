"""What the parts of one session share: who the two ends are, their limits, and the channel.

Each part is given this, and the parts below it. None is given the whole `Session` or the vat.
`ended` is set exactly when `closed` is true, and nothing is written after that.
"""

from collections.abc import Callable

import trio

from xm.captp.codec.certificates import side_id
from xm.captp.codec.location import Location
from xm.captp.codec.messages import Dialect
from xm.captp.errors import Disconnected
from xm.captp.identity import Identity
from xm.captp.limits import Limits
from xm.captp.netlayers.channel import Channel


class SessionState:
    # These are known once the peer's hello has arrived.
    peer: str
    location: Location
    peer_key: bytes
    peer_side: bytes
    id: bytes
    tasks: trio.Nursery

    def __init__(
        self, channel: Channel, dialect: Dialect, limits: Limits, note_growth: Callable[[int], None]
    ) -> None:
        self.channel = channel
        self.dialect = dialect
        self.limits = self.peer_limits = limits
        self.note_growth = note_growth  # Tells the watchdog of memory that the session has taken on.
        self.key = Identity.generate()
        self.side = side_id(self.key.public_key)
        self.closed = False
        self.ended: Disconnected | None = None

    def write(self, data: bytes) -> None:
        if self.closed:
            return
        self.channel.write(data)
        if self.channel.backlog:
            self.note_growth(len(data))
