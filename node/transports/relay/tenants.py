"""The nodes that wait at a relay, and what each grant has used."""

from dataclasses import dataclass, field

import trio

from xm.captp import Channel, Slots
from xm.store.journal.ids import DAY, now

# A dialler is a stranger until the node has said that it showed a link.
STRANGERS, STRANGER_SECONDS, STRANGER_BYTES = 32, 20, 256 * 1024


@dataclass(frozen=True)
class Quota:
    """For each grant."""

    connections: int = 64
    daily_megabytes: int = 10_000
    idle_seconds: float = 600


@dataclass(eq=False)
class Usage:
    """It outlasts a registration, so that registering again gains nothing."""

    connections: int = 0
    strangers: Slots = field(default_factory=lambda: Slots(STRANGERS, STRANGER_SECONDS))
    _day: int = 0
    _bytes: int = 0

    @property
    def bytes_today(self) -> int:
        return self._bytes if self._day == now() // DAY else 0

    def count(self, size: int) -> None:
        self._bytes, self._day = self.bytes_today + size, now() // DAY

    def has_bytes_left(self, quota: Quota) -> bool:
        return self.bytes_today < quota.daily_megabytes * 10**6


@dataclass(eq=False)
class Registration:
    capability: str
    usage: Usage
    channel: Channel
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


@dataclass(eq=False)
class Ticket:
    """One dialler, from its request until its connection ends."""

    node: str
    # The node's end, once it has come for the dialler.
    taker: Channel | None = None
    is_taken: trio.Event = field(default_factory=trio.Event)
    is_known: trio.Event = field(default_factory=trio.Event)
    is_over: trio.Event = field(default_factory=trio.Event)
