"""When a write was made, on the clock of the node that has the last word."""

from xm.store.journal.ids import now
from xm.store.outbox.steps import Head

# A message takes time, so clocks that seem this close are taken to agree.
_AGREEMENT = 2_000_000


def offset_between(theirs: int, ours: int | None = None) -> int:
    """How far a clock that read `theirs` is ahead of ours."""
    offset = theirs - (now() if ours is None else ours)
    return offset if abs(offset) > _AGREEMENT else 0


def time_of(head: Head, offset: int, earliest: int, latest: int) -> int:
    """`offset` is how far the author's clock is behind now. It may have been set since the write.

    The write is later than all that its author had seen or sent, and it is never in the future. So a wrong
    clock decides at most between writes that were made apart.
    """
    earliest = max(earliest, head.after) + 1
    readings = head.made + offset, head.made + head.clock_offset
    likely = next((each for each in readings if earliest <= each <= latest), readings[0])
    return min(max(likely, earliest), latest)
