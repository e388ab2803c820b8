"""How much a peer may ask of us, and how the two ends of a session learn each other's bounds.

What a peer announces can only lower the limits that we send under.
docs/internals/ocapn.md explains each limit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

MIB = 1 << 20
HINT_PREFIX = "max-"

# A decoded value costs memory however few bytes it took on the wire.
VALUE_WEIGHT = 32

# The limits that a sender can keep to, each with the least that a session can work under.
_ANNOUNCED = {
    "message_bytes": 1024,
    "message_values": 128,
    "nesting": 8,
    "integer_digits": 20,
    "exports": 1,
    "answers": 1,
    "calls": 1,
    "held_bytes": 1024,
}


@dataclass(frozen=True, slots=True)
class Limits:
    # One message.
    message_bytes: int = 16 * MIB
    message_values: int = 2_000_000
    nesting: int = 64
    integer_digits: int = 4096

    # One session.
    exports: int = 10_000
    answers: int = 4096
    calls: int = 256
    held_bytes: int = 64 * MIB
    gifts: int = 256
    gift_seconds: float = 120
    stall_seconds: float = 30
    beat_seconds: float = 1
    silent_beats: int = 5

    # The whole vat.
    connections: int = 512
    handshakes: int = 384
    handshake_seconds: float = 10
    share_bytes: int = 192 * MIB
    total_bytes: int = 512 * MIB

    def as_hints(self) -> dict[str, str]:
        return {HINT_PREFIX + name: str(getattr(self, name)) for name in _ANNOUNCED}

    def narrowed_by(self, hints: Mapping[str, str]) -> "Limits":
        """The limits to send under: ours, lowered to those that the peer announced."""
        lowered = {}
        for name, least in _ANNOUNCED.items():
            text = hints.get(HINT_PREFIX + name, "")
            if text.isascii() and text.isdigit() and len(text) < 20:
                lowered[name] = min(getattr(self, name), max(int(text), least))
        return replace(self, **lowered)
