"""Appending one batch to the journal, and keeping the current state in step. No rule is checked here."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

from cachetools import LRUCache

from xm.store.journal.entity import (
    ENTRY_BYTES,
    LONG_HISTORY,
    Entity,
    Entry,
    Fields,
    Kind,
    Op,
    encode,
    entries_of,
    history_size,
    is_live_after,
    merged,
    replay,
    stored_entries,
)
from xm.store.journal.ids import new_id, now
from xm.store.journal.index_keys import index_keys_of, naming_ids
from xm.store.journal.jobs import fail_orphans
from xm.store.journal.marks import Mark, refresh_marks
from xm.store.journal.snapshot import Snapshot
from xm.store.journal.succession import Succession
from xm.store.journal.tentative import NeedsHome
from xm.store.journal.timeline import FOREVER, Timeline
from xm.types.common import MemoryType

_MOST_WAITING = 250_000
_MOST_TIMELINES = 1_000


@dataclass(frozen=True)
class Provenance:
    node: str
    capability: str
    operation: str
    session: str | None = None
    source: str | None = None
    at: int | None = None
    # The id of the stored text that `source` is.
    text: str | None = None
    memory_type: MemoryType | None = None
    # The link that the owner made and the capability descends from. Quotas count by it.
    branch: str = ""


@lru_cache(maxsize=8)
def _select_ids(count: int) -> str:
    """Twice as quick as `IN`, for which SQLite builds a temporary table."""
    return " UNION ALL ".join(["SELECT id FROM entities WHERE id = ?"] * count)


class Batch:
    """Enters the journal with its first change, so a batch that changes nothing leaves no trace."""

    def __init__(self, snapshot: Snapshot, provenance: Provenance) -> None:
        self.snapshot = snapshot
        self.db = snapshot.db
        self._open(provenance, snapshot.seq, None, None)
        self.starts_epoch = False
        self.erases = False
        self.size = 0
        # While this is set, new entities are stored many at a time: `flush` before looking for them.
        self.gathers = False
        # The ids of emptied entities that may be made again. Each keeps its number, by which indexes know it.
        self.vacant: Set[str] = frozenset()
        self._waiting: dict[str, tuple[object, ...]] = {}
        self._waiting_keys: dict[int, list[int]] = {}
        self._waiting_characters = self._last_n = 0
        self._timelines = LRUCache[int, Timeline](_MOST_TIMELINES)
        # By the digest of a relation's key.
        self.successions = LRUCache[int, Succession](_MOST_TIMELINES)

    def _open(self, by: Provenance, after: int, id_: str | None, recorded_at: int | None) -> None:
        self.by, self.id, self.seq, self.written = by, id_ or new_id(), after + 1, False
        self.recorded_at = self._time_after(after) if recorded_at is None else recorded_at
        self.at = self.recorded_at if by.at is None else by.at

    def _time_after(self, seq: int) -> int:
        """With a clock set back, a new write must still outrank the earlier ones."""
        rows = self.db.execute("SELECT recorded_at FROM batches WHERE seq = ?", (seq,)).fetchall()
        previous: int = rows[0][0] if rows else 0
        if (terms := self.snapshot.tentative) is None:
            return max(now(), previous + 1)
        # A mirror writes by its peer's clock.
        previous = max(terms.known_time, previous if seq > terms.confirmed_seq else 0)
        return max(now() + terms.clock_offset, previous + 1)

    def advance(self, by: Provenance, id_: str | None = None, recorded_at: int | None = None) -> None:
        """Go on as the next batch, in the same transaction."""
        self.flush()
        (last,) = self.db.execute("SELECT coalesce(max(seq), 0) FROM batches").fetchone()
        self._open(by, last, id_, recorded_at)

    def begin(self) -> None:
        if not self.written:
            self.db.execute(
                """INSERT INTO batches (seq, id, at, recorded_at, node, capability, operation, session,
                                        source, text)
                   VALUES (:seq, :id, :at, :recorded_at, :node, :capability, :operation, :session,
                           :source, :text)""",
                vars(self.by)
                | {"seq": self.seq, "id": self.id, "at": self.at, "recorded_at": self.recorded_at},
            )
            self.written = True

    def start_epoch(self) -> None:
        """Declare that indexes and RDF copies cannot follow this batch and must be rebuilt."""
        if self.snapshot.tentative:
            raise NeedsHome.of(self.snapshot.space)
        self.begin()
        self.db.execute("INSERT OR IGNORE INTO epochs VALUES (?)", (self.seq,))
        self.starts_epoch = True

    @contextmanager
    def preceded_by(self, operation: str) -> Iterator[None]:
        """What the body writes is a batch of its own, which commits together with this one."""
        assert not self.written
        own, self.by = self.by, replace(self.by, operation=operation)
        yield
        self.by = own
        if self.written:
            self.advance(own, recorded_at=self.recorded_at + 1)
            self.begin()

    def create(
        self,
        kind: Kind,
        type_id: str,
        fields: Fields,
        at: int,
        *,
        session: str | None = None,
        memory_type: str | None = None,
        layer: str = "project",
        derived: bool = False,
        id_: str | None = None,
        created_at: int | None = None,
        origin: str | None = None,
    ) -> Entity:
        self.begin()
        self.size += 1
        if id_ in self.vacant:
            sql = "DELETE FROM entities WHERE id = ? AND version = 0 RETURNING n - 1"
            ((self._last_n,),) = self.db.execute(sql, (id_,)).fetchall()
        elif not self._waiting:
            (self._last_n,) = self.db.execute("SELECT coalesce(max(n), 0) FROM entities").fetchone()
        n, id_, by = self._last_n + len(self._waiting) + 1, id_ or new_id(), self.by
        created_at = self.recorded_at if created_at is None else created_at
        stamp = (created_at, self.seq, session or by.session, origin or by.node)
        author, audience = (self.recorded_at, by.node, by.capability), (layer, memory_type, derived)
        entity = Entity(n, id_, kind, type_id, fields, True, 1, at, at, *stamp, *author, *audience, {})
        text = encode(fields)
        self._waiting[id_] = (n, id_, kind, type_id, text, at, *stamp, layer, memory_type, int(derived))
        self._waiting_characters += len(text)
        for index_key in index_keys_of(self.snapshot.catalog, entity, fields):
            self._waiting_keys.setdefault(index_key, []).append(n)
        if not self.gathers or self._waiting_characters + 100 * len(self._waiting) > _MOST_WAITING:
            self.flush()
        return entity

    def flush(self) -> None:
        """Store the new entities that are waiting."""
        if not self._waiting:
            return
        self.db.executemany(
            """INSERT INTO entities (n, id, kind, type, fields, live, version, at, last_at, created_at,
                                     updated_seq, seq, session, origin, layer, memory_type, derived)
               VALUES (?1, ?2, ?3, ?4, ?5, 1, 1, ?6, ?6, ?7, ?8, ?8, ?9, ?10, ?11, ?12, ?13)""",
            self._waiting.values(),
        )
        self.db.execute(
            """INSERT INTO changes (seq, entity, op, at, fields)
               SELECT seq, n, 'create', at, fields FROM entities WHERE n > ? AND n <= ? ORDER BY n""",
            (self._last_n, self._last_n + len(self._waiting)),
        )
        self.db.executemany(
            "INSERT OR IGNORE INTO handles VALUES (?, ?)",
            [(index_key, n) for index_key, numbers in sorted(self._waiting_keys.items()) for n in numbers],
        )
        self._waiting, self._waiting_keys, self._waiting_characters = {}, {}, 0

    def has_index_key(self, index_key: int) -> bool:
        """Whether any entity, visible or not, ever had it. If so, nothing is left waiting."""
        sql = "SELECT 1 FROM handles WHERE digest = ? LIMIT 1"
        if found := index_key in self._waiting_keys or bool(self.db.execute(sql, (index_key,)).fetchall()):
            self.flush()
        return found

    def taken(self, ids: list[str]) -> list[str]:
        """Those that any entity has, be it hidden or purged. If there are any, nothing is left waiting."""
        if not self._waiting.keys().isdisjoint(ids):
            self.flush()
        rows = self.db.execute(_select_ids(len(ids)), ids).fetchall()
        if not rows:
            return []
        self.flush()
        return sorted({id_ for (id_,) in rows}, key=ids.index)

    def mark(self, entity: Entity, name: Mark, value: Fields | None = None) -> Entity:
        self.begin()
        self.flush()
        self._keep_confirmed(entity)
        self.size += 1
        self.db.execute(
            "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?)", (self.seq, entity.n, name, value and encode(value))
        )
        return replace(entity, marks=refresh_marks(self.db, entity.n, self.seq))

    def _keep_confirmed(self, entity: Entity) -> None:
        if self.snapshot.tentative:
            self.db.execute(
                """INSERT OR IGNORE INTO confirmed
                   SELECT n, fields, live, version, at, last_at, updated_seq, marks
                   FROM entities WHERE n = ?""",
                (entity.n,),
            )

    def timeline(self, entity: Entity) -> Timeline:
        """It follows what this batch appends. That of a long history is handed on from batch to batch."""
        if (timeline := self._timelines.get(entity.n)) is None:
            self.flush()
            key = self._memo_key(entity.n)
            if (timeline := self.snapshot.memo.get(key)) is None:
                timeline = Timeline(stored_entries(self.db, entity), history_size(self.db, entity))
            self.snapshot.memo.drop(key)
            self._timelines[entity.n] = timeline
        return timeline

    def _memo_key(self, n: int) -> tuple[object, ...]:
        sql = "SELECT b.id, seq FROM entities e JOIN batches b USING (seq) WHERE e.n = ?"
        return self.snapshot.space, *self.db.execute(sql, (n,)).fetchone(), n

    def hand_on_timelines(self) -> None:
        """Call this last, when nothing more will be appended."""
        for n, timeline in self._timelines.items():
            if timeline.size > LONG_HISTORY * ENTRY_BYTES:
                self.snapshot.memo.put(self._memo_key(n), timeline, timeline.size)

    def forget_timelines(self) -> None:
        """For when the journal has changed in another way than by `append`."""
        self._timelines.clear()
        self.successions.clear()

    def append(self, entity: Entity, op: Op, at: int, fields: Fields) -> Entity:
        """Add a change to an entity, given whole and current, and return its new state."""
        self.begin()
        self._keep_confirmed(entity)
        is_late = at < entity.last_at or op == "imply"
        timeline = self.timeline(entity) if is_late and op != "undo" else self._timelines.get(entity.n)
        self._journal(entity, op, at, text := encode(fields))
        if op == "undo":
            self.index(entity, replay(entity, entries_of(self.db, entity), at).fields)
            return self.recompute(entity)
        if timeline:
            by = self.by
            stamp = (self.seq, self.id, self.recorded_at, by.node, by.capability, by.operation, None, False)
            timeline.add(Entry(op, at, fields, *stamp))
            timeline.size += ENTRY_BYTES + len(text)
        if timeline and is_late:
            state = self._after_late_change(entity, timeline, at, fields)
        else:
            if op == "affirm" and entity.memory_type and entity.updated_seq != self.seq:
                entity = self.mark(entity, "restated")  # it makes no version, yet starts the lifetime again
            live = is_live_after(op, entity.live)
            state = replace(entity, fields=merged(entity.fields, fields), live=live, last_at=at)
            if live and not entity.live:
                state.at = at
        if op not in ("affirm", "imply") and state.updated_seq != self.seq:
            state.version += 1
            state.updated_seq, state.updated_at = self.seq, self.recorded_at
            state.updated_node, state.updated_capability = self.by.node, self.by.capability
        return self._store(state)

    def _after_late_change(self, entity: Entity, timeline: Timeline, at: int, fields: Fields) -> Entity:
        catalog = self.snapshot.catalog
        naming = {*naming_ids(catalog, entity.type), *catalog.key_ids(entity.type)}
        # Past names find a record in the past.
        self.index(entity, timeline.fields(at, naming if entity.kind == "record" else None))
        since = timeline.live_since()
        return replace(
            entity,
            fields=timeline.fields(FOREVER, entity.fields | fields),
            live=timeline.is_live(FOREVER),
            at=entity.at if since is None else since,
            last_at=max(at, entity.last_at),
        )

    def recompute(self, entity: Entity) -> Entity:
        self.forget_timelines()
        entries = entries_of(self.db, entity)
        last_at = max((entry.at for entry in entries), default=0)
        return self._store(replace(replay(entity, entries), last_at=last_at))

    def index(self, entity: Entity, fields: Fields) -> None:
        for index_key in index_keys_of(self.snapshot.catalog, entity, fields):
            self.db.execute("INSERT OR IGNORE INTO handles VALUES (?, ?)", (index_key, entity.n))

    def _journal(self, entity: Entity, op: Op, at: int, fields: str) -> None:
        self.size += 1
        self.db.execute(
            "INSERT INTO changes (seq, entity, op, at, fields) VALUES (?, ?, ?, ?, ?)",
            (self.seq, entity.n, op, at, fields),
        )

    def _store(self, state: Entity) -> Entity:
        self.db.execute(
            """UPDATE entities SET fields = ?, live = ?, version = ?, at = ?, last_at = ?, updated_seq = ?,
               seq = ? WHERE n = ?""",
            (
                encode(state.fields),
                state.live,
                state.version,
                state.at,
                state.last_at,
                state.updated_seq,
                self.seq,
                state.n,
            ),
        )
        if state.live:
            self.index(state, state.fields)
        elif state.kind == "text":
            fail_orphans(self.db)
        return state
