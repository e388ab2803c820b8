"""What the daemon asks of a worker. One line of JSON goes each way, with any progress in between."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

MAX_WORKER_BYTES = 2**30
# The file in a worker's scratch folder that says when, on the monotonic clock, its latest query began.
STARTED = "started"

Copy = Literal["graph", "search"]
# Takes the share of the work that is done.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Job:
    """A query, the orders for a survey, or a copy of the view to bring up to date."""

    folder: str
    space: str
    # As `Scope.to_json` gives it, or "whole". An empty one is refused, so that no slip grants everything.
    scope: dict[str, Any] | Literal["whole"]
    query: str | None = None
    history: bool = False
    as_of: int | None = None
    seconds: float = 0
    max_bytes: int = 0
    survey: dict[str, Any] | None = None
    warm: Copy | None = None
    # The folders of further spaces for the query, by name. Each is seen whole.
    joined: dict[str, str] | None = None
    # What the query had of its `seconds` in a worker that was ended under it.
    spent: float = 0

    def __post_init__(self) -> None:
        if not self.scope:
            raise ValueError("a job must state its scope")

    @property
    def folders(self) -> frozenset[str]:
        return frozenset({self.folder, *(self.joined or {}).values()})


def copies_folder(folders: frozenset[str]) -> str:
    """The name under which a worker keeps its copies of these spaces, so that the daemon can remove them."""
    return sha256("\0".join(sorted(folders)).encode(errors="surrogateescape")).hexdigest()[:32]
