"""What the daemon knows of jobs beyond their stored rows: which run, and who waits for them."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio


class JobStates:
    def __init__(self) -> None:
        self.running: list[str] = []
        # A job stands here once for each caller who waits.
        self.awaited: list[str] = []
        # Spaces, by id, that may have a job to run.
        self.due: set[str] = set()
        # Those with a job that waits for a model or a budget.
        self.held_up: set[str] = set()
        self.changed = trio.Event()

    def announce(self, *space_ids: str) -> None:
        """Wake everyone who waits for a job to arrive or end."""
        self.due.update(space_ids)
        changed, self.changed = self.changed, trio.Event()
        changed.set()


@contextmanager
def listed(ids: list[str], id_: str) -> Iterator[None]:
    ids.append(id_)
    try:
        yield
    finally:
        ids.remove(id_)
