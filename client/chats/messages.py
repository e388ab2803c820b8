"""What the readers of both formats share."""

from collections.abc import Callable
from datetime import UTC, datetime

# No chat is this many seconds after 1970, so a larger number counts milliseconds.
_MILLISECONDS_FROM = 10**11


def time_of(value: object) -> str | None:
    """From a number or an ISO text. None for anything else."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
        if isinstance(value, int | float) and value > 0:
            return datetime.fromtimestamp(
                value / 1000 if value > _MILLISECONDS_FROM else value, UTC
            ).isoformat()
    except (ValueError, OverflowError, OSError):
        pass
    return None


def branch(leaf: str | None, parent_of: Callable[[str], str | None]) -> list[str]:
    """The ids from the root to the leaf. A circle ends it."""
    path: dict[str, None] = {}
    while leaf is not None and leaf not in path:
        path[leaf] = None
        leaf = parent_of(leaf)
    return list(reversed(path))


def newest_leaf(parents: dict[str, str | None], time: Callable[[str], str | None]) -> str | None:
    """Where an export does not say which branch was shown, it is the one that was written to last."""
    inner = set(parents.values())
    leaves = [id_ for id_ in parents if id_ not in inner] or list(parents)
    return max(reversed(leaves), key=lambda id_: time(id_) or "", default=None)
