"""Who did what, and when. Entries name operations and capabilities, never stored values."""

import heapq
import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import trio

from xm.node.core.registry import Registry
from xm.store.journal.ids import now

# Each link has its own partitions, trimmed alone, so that a flood pushes out only entries like its own.
# An entry's partition is stored in the column `shelf`.
PARTITION_ENTRIES = 10_000
MAX_ENTRIES = 200_000
FLUSH_SECONDS = 0.5
_DETAIL_LENGTH = 200

COLUMNS = ("at", "node", "capability", "operation", "space", "outcome", "detail", "count")


@dataclass(frozen=True)
class Event:
    kind: str
    node: str
    capability: str | None
    operation: str
    space: str | None
    outcome: str
    detail: str | None
    branch: str = ""

    @property
    def partition(self) -> str:
        return f"{self.kind} {self.branch}"


class Audit:
    """Entries wait in memory for a moment, so that a read costs no fsync. Equal ones are counted as one."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._waiting: dict[Event, list[int]] = {}
        self._wake = trio.Event()
        self._flushing = trio.Lock()
        # The stored entries of each partition, once they have been counted.
        self._sizes: Counter[str] | None = None

    def add(self, event: Event) -> None:
        if event in self._waiting:
            self._waiting[event][1] += 1
        else:
            self._waiting[event] = [now(), 1]
            self._wake.set()

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            await trio.sleep(FLUSH_SECONDS)
            self._wake = trio.Event()
            await self.flush()

    async def flush(self) -> None:
        with trio.CancelScope(shield=True):
            async with self._flushing:
                waiting, self._waiting = self._waiting, {}
                try:
                    if waiting:
                        await trio.to_thread.run_sync(self._store, waiting)
                except sqlite3.Error as error:
                    logging.getLogger(__name__).error("%d audit entries were lost: %s", len(waiting), error)

    def _store(self, waiting: dict[Event, list[int]]) -> None:
        rows = [
            (
                e.partition,
                at,
                e.node,
                e.capability,
                e.operation,
                e.space,
                e.outcome,
                e.detail and e.detail[:_DETAIL_LENGTH],
                count,
            )
            for e, (at, count) in waiting.items()
        ]
        with self._registry.transaction() as db:
            stored = self._sizes or Counter(
                dict(db.execute("SELECT shelf, count(*) FROM audit GROUP BY shelf"))
            )
            sizes = stored + Counter(event.partition for event in waiting)
            surplus = _surplus(sizes)
            db.executemany(
                f"INSERT INTO audit (shelf, {', '.join(COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
            )
            db.executemany(
                "DELETE FROM audit WHERE n IN (SELECT n FROM audit WHERE shelf = ? ORDER BY n LIMIT ?)",
                surplus.items(),
            )
        self._sizes = sizes - surplus

    async def read(
        self,
        capabilities: list[str] | None,
        outcome: str | None,
        limit: int,
        offset: int,
        in_thread: Callable[[Callable[[], Any]], Awaitable[Any]] = trio.to_thread.run_sync,
    ) -> tuple[list[dict[str, Any]], int]:
        """The newest entries of some capabilities, or of all, and how many there are."""
        await self.flush()
        where = (
            "(?1 IS NULL OR capability IN (SELECT value FROM json_each(?1))) AND (?2 IS NULL OR outcome = ?2)"
        )
        chosen = (None if capabilities is None else json.dumps(capabilities), outcome)
        sql = f"SELECT {', '.join(COLUMNS)} FROM audit WHERE {where} ORDER BY n DESC LIMIT ?3 OFFSET ?4"
        rows = await in_thread(lambda: self._registry.execute(sql, *chosen, limit, offset))
        count = f"SELECT count(*) FROM audit WHERE {where}"
        ((total,),) = await in_thread(lambda: self._registry.execute(count, *chosen))
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows], total


def _surplus(sizes: Counter[str]) -> Counter[str]:
    """How many entries each partition loses. When the whole log is full, the largest partitions give way."""
    surplus = Counter(
        {part: size - PARTITION_ENTRIES for part, size in sizes.items() if size > PARTITION_ENTRIES}
    )
    largest = [(surplus[part] - size, part) for part, size in sizes.items()]
    heapq.heapify(largest)
    for _ in range(sizes.total() - surplus.total() - MAX_ENTRIES):
        negated_size, part = largest[0]
        heapq.heapreplace(largest, (negated_size + 1, part))
        surplus[part] += 1
    return surplus
