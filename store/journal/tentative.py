"""A write in a mirror, which holds only until the mirror's peer has judged it."""

from dataclasses import dataclass, field

from xm.errors import Conflict


class NeedsHome(Conflict):
    """Only the node that a mirror follows can make this change. `details` name the `space`."""

    @classmethod
    def of(cls, space: str, **details: str) -> "NeedsHome":
        message = f"space '{space}' is a copy, and only its home node can do this; run it there"
        return cls(message, space=space, **details)


@dataclass
class Tentative:
    # The last batch that is not tentative.
    confirmed_seq: int
    # The latest time that the copy knows of, and how far the peer's clock is ahead of this node's.
    known_time: int
    clock_offset: int
    # Whether the mirror is a device's copy of the whole journal.
    is_exact: bool = True
    # By the id of a record, the version that the write expected, and the tentative batch that had made it.
    expected: dict[str, tuple[int, str | None]] = field(default_factory=dict)
