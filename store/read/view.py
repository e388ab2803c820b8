"""A space as one caller may see it, at one moment.

Every entity that a view gives out has passed `View.see`, which applies the scope and the time. Whatever is
built on a view, errors and totals included, therefore knows nothing of what lies outside it.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from copy import copy
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from heapq import nlargest
from typing import Any, Literal, TypeVar, cast

from xm.errors import Denied
from xm.store.journal import jobs
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import (
    FROM_ENTITIES,
    FROM_INDEX,
    Entity,
    Entry,
    Fields,
    encode,
    entity_from_row,
    entries_of,
    has_long_history,
    history_size,
    is_live_after,
    merged,
    replay,
)
from xm.store.journal.index_keys import end_key
from xm.store.journal.snapshot import Snapshot, read_catalog
from xm.store.read.scope import Scope, narrowed
from xm.store.read.selection import FROM_FILES, LINKS, MEMORIES, RECORDS, TEXTS, Selection

T = TypeVar("T")

_ROWS_BETWEEN_CHECKS = 256
_SORTED_AT_MOST = 5_000


def fingerprint_of(scope: Scope, as_of: int | None) -> str:
    return sha256(encode([scope.to_json(), as_of]).encode()).hexdigest()[:32]


class View:
    def __init__(self, snapshot: Snapshot, scope: Scope, as_of: int | None = None) -> None:
        self._snapshot = snapshot
        self._db = snapshot.db
        self.scope = scope
        self.as_of = as_of
        self.space = snapshot.space
        self.check = snapshot.check
        self.catalog = snapshot.catalog if scope.whole else narrowed(snapshot.catalog, scope)
        self._counts_versions = True
        # Kept here too, since one request may need more histories than the memo has room for.
        self._passes: dict[tuple[str, int], object] = {}

    @cached_property
    def unversioned(self) -> "View":
        """For finding and naming records, which needs no pass over their history.

        Their versions, update times and authors may tell of hidden changes, so these must not be shown.
        """
        view = copy(self)
        view._counts_versions = False
        return view

    @cached_property
    def _last_batch(self) -> str | None:
        return self.batch_id(self._snapshot.seq)

    def remembered(self, key: Hashable, work: Callable[[], T], size: Callable[[T], int]) -> T:
        """The result of `work`, which is kept for equal views until the space changes."""
        if self._snapshot.is_writing or self._last_batch is None:
            return work()
        key = self.space, self._last_batch, self._snapshot.seq, self.fingerprint, key
        if (result := self._snapshot.memo.get(key)) is None:
            result = work()
            self._snapshot.memo.put(key, result, size(result) + 1_000)
        return cast(T, result)

    def from_history(self, entity: Entity, name: str, work: Callable[[], T]) -> T:
        """The result of a pass over the entity's history, which is remembered if that is long."""
        if (key := (name, entity.n)) not in self._passes:
            if self._snapshot.is_writing or not has_long_history(self._db, entity):
                return work()
            self._passes[key] = self.remembered(key, work, lambda _: history_size(self._db, entity))
        return cast(T, self._passes[key])

    def within(self, scope: Scope) -> "View":
        """A view that sees no more than this one."""
        return View(self._snapshot, self.scope & scope, self.as_of)

    def under_schema_of(self, seq: int) -> "View":
        """Today's entities under the schema that held after batch `seq`; this view, if that still holds."""
        sql = "SELECT coalesce(max(version), 0) FROM schemas WHERE seq <= ?"
        if (version := self._db.execute(sql, (seq,)).fetchone()[0]) == self.catalog.version:
            return self
        catalog = read_catalog(self._db, version)
        view = View(replace(self._snapshot, catalog=catalog), self.scope, self.as_of)
        view.fingerprint = f"{self.fingerprint}-{version}"  # it may see other links than this one
        return view

    def relations_changed_from(self, other: "View") -> set[str]:
        """Type ids, hidden ones too, so this is only ever a short cut."""
        a, b = self._snapshot.catalog, other._snapshot.catalog
        declared = {each.types.id_of(name) for each in (a, b) for name in each.schema.relations}
        return {
            id_
            for id_ in declared
            if (a.relation(id_), a.fields_of(id_), self.catalog.relation(id_))
            != (b.relation(id_), b.fields_of(id_), other.catalog.relation(id_))
        }

    @property
    def position(self) -> tuple[int, int]:
        """The epoch and sequence number, for derived copies. Callers never learn them."""
        return self._snapshot.epoch, self._snapshot.seq

    def copy_name(self, suffix: str) -> str:
        """Where, among a space's derived files, a copy of exactly this view is kept."""
        return f"{self._snapshot.epoch}/{self.fingerprint}.{suffix}"

    @cached_property
    def fingerprint(self) -> str:
        """Equal for views of one space that see the same."""
        return fingerprint_of(self.scope, self.as_of)

    def see(self, entity: Entity) -> Entity | None:
        """The entity, live or not, as this view knows it."""
        if entity.version == 0:
            return None  # purged
        if (visible := self._visible_fields(entity)) is False:
            return None
        if visible is not None and "updated_at" in entity.marks:
            # What changed before the import may have been a hidden field.
            entity = replace(entity, marks={k: v for k, v in entity.marks.items() if k != "updated_at"})
        changed_since = self.as_of is not None and entity.last_at > self.as_of
        is_partial = visible is not None and (self._counts_versions or entity.is_link)
        if changed_since or (is_partial and entity.created_at != entity.updated_at):
            # Versions and times must not tell of changes to hidden fields.
            return self.from_history(
                entity, "seen", lambda: replay(entity, self._entries(entity, visible), self.as_of)
            )
        return entity if visible is None else replace(entity, fields=_only(entity.fields, visible))

    def entries(self, entity: Entity) -> list[Entry]:
        """The visible part of the journal of an entity that this view sees."""
        if self.scope.whole:
            return entries_of(self._db, entity)
        visible = self._visible_fields(entity)
        # A batch's source text may speak of anything in the space.
        return [] if visible is False else [replace(e, source=None) for e in self._entries(entity, visible)]

    def _entries(self, entity: Entity, visible: Set[str] | None) -> list[Entry]:
        entries = entries_of(self._db, entity)
        if visible is None:
            return entries
        return list((_relation_entries if entity.is_link else _record_entries)(entries, visible))

    def _sees_any_of(self, entity: Entity) -> bool:
        return self._visible_fields(entity) is not False

    def _visible_fields(self, entity: Entity) -> Set[str] | Literal[False] | None:
        """False if the entity is hidden, None if all of it is visible."""
        if self.scope.whole:
            return None
        if entity.derived or entity.kind in ("text", "instruction"):
            return False
        if not entity.is_link:
            return self.scope.has_record(entity.type, entity.id, entity.memory_type) and self.scope.fields_of(
                entity.type
            )
        if not self.scope.has_link(entity.type):
            return False
        if self.scope.all_records and self.scope.links is None and not self._has_derived_records:
            return None
        catalog = self._snapshot.catalog
        if catalog.relation(entity.type) and not self.catalog.relation(entity.type):
            return False
        ends = entity.fields
        if entity.kind == "relation":
            # Its history also names the records that have left it.
            entries = entries_of(self._db, entity)
            ends = {role: end for entry in entries for role, end in entry.fields.items() if end}
        hidden = {
            role
            for role, end in ends.items()
            if not (
                self._has_record(end) and (entity.kind == "link" or self.scope.has_role(entity.type, role))
            )
        }
        if not hidden:
            return None
        # The link looks as it would if the hidden records had been deleted.
        return all(catalog.nullifies(entity.type, role) for role in hidden & entity.fields.keys()) and (
            ends.keys() - hidden or False
        )

    @cached_property
    def _has_derived_records(self) -> bool:
        return bool(
            self._db.execute(
                "SELECT 1 FROM entities WHERE derived = 1 AND kind = 'record' LIMIT 1"
            ).fetchall()
        )

    def _has_record(self, record_id: str) -> bool:
        sql = "SELECT type, memory_type, derived FROM entities WHERE id = ?"
        type_id, memory_type, derived = self._db.execute(sql, (record_id,)).fetchone()
        return not derived and self.scope.has_record(type_id, record_id, memory_type)

    def _seen(
        self, sql: str, parameters: Iterable[Any], *, dead: bool = False, purged: bool = False
    ) -> Iterator[Entity]:
        rows = self._db.execute(sql, tuple(parameters))
        try:
            for count, row in enumerate(rows, start=1):
                if count % _ROWS_BETWEEN_CHECKS == 0:
                    self.check()
                stored = entity_from_row(row)
                if (entity := self.see(stored)) is not None and (dead or entity.live):
                    yield entity
                elif purged and not (stored.version or stored.is_link) and self._sees_any_of(stored):
                    yield stored
        finally:
            # An unfinished statement would pin this snapshot on a pooled connection.
            rows.close()

    def _narrow(self, selection: Selection, dead: bool) -> Selection:
        """Leave to SQL what it can decide; `see` has the last word."""
        if self.as_of is not None and not dead:
            selection = selection.also("e.live = 1 OR e.last_at > ?", self.as_of)
        elif not dead:
            selection = selection.also("e.live = 1")
        if not (scope := self.scope).whole and selection.where.startswith(RECORDS.where):
            selection = selection.also("e.derived = 0")
            for column, ids in (
                ("e.type", scope.types),
                ("e.id", scope.records),
                ("e.memory_type", scope.memory_types),
            ):
                if ids is not None:
                    selection = selection.also(
                        f"{column} IN (SELECT value FROM json_each(?))", encode([*ids])
                    )
        return selection

    @cached_property
    def memories(self) -> Selection:
        """Records and written texts. Where there is no text to see, an index serves it."""
        sql = f"SELECT 1 FROM entities e WHERE {TEXTS.where} LIMIT 1"
        return MEMORIES if self.scope.whole and self._db.execute(sql).fetchall() else RECORDS

    def get(self, id_: str, *, dead: bool = False) -> Entity | None:
        found = list(self._seen(f"{FROM_ENTITIES} WHERE e.id = ?", (id_,), dead=dead))
        return found[0] if found else None

    def was_purged(self, id_: str) -> bool:
        """Whether an entity that this view would show had this id, and was erased."""
        rows = self._db.execute(f"{FROM_ENTITIES} WHERE e.id = ? AND e.version = 0", (id_,)).fetchall()
        return any(
            self.scope.whole or (each.kind == "record" and self._sees_any_of(each))
            for each in map(entity_from_row, rows)
        )

    def get_many(self, ids: Iterable[str], *, dead: bool = False) -> dict[str, Entity]:
        sql = f"{FROM_ENTITIES} WHERE e.id IN (SELECT value FROM json_each(?))"
        return {entity.id: entity for entity in self._seen(sql, (encode(list(ids)),), dead=dead)}

    def scan(
        self, selection: Selection, *, after: int = 0, dead: bool = False, newest_first: bool = False
    ) -> Iterator[Entity]:
        """Entities in the order of their creation."""
        chosen = self._narrow(selection, dead).also("e.n > ?", after)
        sql = f"{FROM_ENTITIES} WHERE {chosen.where} ORDER BY e.n {'DESC' if newest_first else ''}"
        return self._seen(sql, chosen.parameters, dead=dead)

    def latest(self, selection: Selection, before: tuple[int, int], most: int) -> list[Entity]:
        """Those whose time and number come `before` these, the latest first."""
        if not self.scope.whole or self.as_of is not None:
            # A stored time may be that of a hidden change.
            earlier = (each for each in self.scan(selection) if (each.at, each.n) < before)
            return nlargest(most, earlier, key=lambda each: (each.at, each.n))
        chosen, order = selection.also("e.live = 1 AND (e.at, e.n) < (?, ?)", *before), "e.at DESC, e.n DESC"
        numbers = f"SELECT n FROM entities e WHERE {chosen.where} ORDER BY {order} LIMIT ?"
        sql = f"{FROM_ENTITIES} WHERE e.n IN ({numbers}) ORDER BY {order}"
        return list(self._seen(sql, (*chosen.parameters, most)))

    def types_of(self, selection: Selection) -> list[str]:
        chosen = self._narrow(selection, dead=False)
        rows = self._db.execute(
            f"SELECT DISTINCT type FROM entities e WHERE {chosen.where}", chosen.parameters
        )
        sees_all = self.scope.whole and self.as_of is None
        return [id_ for (id_,) in sorted(rows) if sees_all or any(self.scan(selection.of_type(id_)))]

    def count(self, selection: Selection) -> int:
        if selection is MEMORIES:
            return self.count(RECORDS) + self.count(TEXTS)
        if self.as_of is not None or not (self.scope.whole or selection.where.startswith(RECORDS.where)):
            return sum(1 for _ in self.scan(selection))
        chosen = self._narrow(selection, dead=False)
        row = self._db.execute(f"SELECT count(*) FROM entities e WHERE {chosen.where}", chosen.parameters)
        return int(row.fetchone()[0])

    def count_by_session(self) -> dict[str, int]:
        """In the order in which the sessions first wrote."""
        chosen = self._narrow(self.memories.also("e.session IS NOT NULL"), dead=False)
        sql = (
            f"SELECT session, count(*) FROM entities e WHERE {chosen.where} GROUP BY session ORDER BY min(n)"
        )
        return dict(self._db.execute(sql, chosen.parameters).fetchall())

    def imported_files(self, by: str) -> list[tuple[str, str, str, str]]:
        """The folder, path, digest and record id of each file of an importer that has this very view."""
        chosen = self._narrow(FROM_FILES if self.scope.whole else RECORDS.also(FROM_FILES.where), dead=False)
        parts = ", ".join(f"json_extract(f.value, '$.{name}')" for name in ("folder", "path", "digest"))
        chosen = chosen.also("json_extract(f.value, '$.by') = ?", by)
        sql = f"SELECT {parts}, e.id FROM entities e, json_each(e.marks, '$.files') f WHERE {chosen.where}"
        return self._db.execute(sql, chosen.parameters).fetchall()

    def candidates(
        self, index_key: int, selection: Selection, *, dead: bool = False, newest_first: bool = False
    ) -> Iterator[Entity]:
        """Entities that once had this index key. The caller checks that they still do."""
        chosen = self._narrow(selection, dead).also("h.digest = ?", index_key)
        sql = f"{FROM_INDEX} WHERE {chosen.where} ORDER BY h.entity {'DESC' if newest_first else ''}"
        return self._seen(sql, chosen.parameters, dead=dead)

    def index_keys_in_use(self, index_keys: Iterable[int]) -> set[int]:
        """Those worth asking `candidates` for. Hidden entities count, so this is only ever a short cut."""
        sql = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM handles WHERE digest = value)"
        return {index_key for (index_key,) in self._db.execute(sql, (encode(list(index_keys)),))}

    def citations(self, entity: Entity, seq: int) -> list[tuple[str, int, int]]:
        """Field ids, each with its span in the source of batch `seq`."""
        sql = "SELECT field, start, stop FROM citations WHERE entity = ? AND seq = ?"
        rows = self._db.execute(sql, (entity.n, seq))
        return [row for row in rows if not row[0] or self.scope.has_field(entity.type, row[0])]

    def stated_by(self, text: Entity) -> Iterator[tuple[Entity, Fields]]:
        """What was read from a text, as each visible entity now is and the fields that the text gave it."""
        rows = self._db.execute(
            """SELECT e.id, c.fields FROM batches b JOIN changes c USING (seq)
               JOIN entities e ON e.n = c.entity
               WHERE b.text = ? AND b.undone_by IS NULL AND c.op IN ('create', 'set') AND c.at = b.at""",
            (text.id,),
        ).fetchall()
        return ((entity, json.loads(fields)) for id_, fields in rows if (entity := self.get(id_, dead=True)))

    def unstored_passages(self) -> list[tuple[str, str, list[str]]]:
        """Those of `jobs.unstored`. The caller checks that each text is visible."""
        return jobs.unstored(self._snapshot) if self.scope.whole else []

    @property
    def may_have_links(self) -> bool:
        """Hidden and ended ones count, so this is only ever a short cut."""
        return bool(self._db.execute(f"SELECT 1 FROM entities e WHERE {LINKS.where} LIMIT 1").fetchall())

    def links_of(self, record: Entity, *, newest_first: bool = False) -> Iterator[Entity]:
        links = self.candidates(end_key(record.id), LINKS, newest_first=newest_first)
        return (link for link in links if record.id in link.fields.values())

    def link_ids(self, record: Entity, type_id: str | None = None) -> list[str]:
        """Those of `links_of`."""
        if not self.scope.whole or self.as_of is not None:
            return [link.id for link in self.links_of(record) if type_id in (None, link.type)]
        rows = self._db.execute(
            f"""SELECT e.id FROM handles h CROSS JOIN entities e ON e.n = h.entity
                WHERE h.digest = ? AND {LINKS.where} AND e.live = 1 AND instr(e.fields, ?)
                AND coalesce(e.type = ?, 1) ORDER BY h.entity""",
            (end_key(record.id), f':"{record.id}"', type_id),
        )
        return [id_ for (id_,) in rows]

    def changed_since(self, seq: int, *, links: bool = True) -> Iterator[Entity]:
        """The change feed: each visible entity touched after batch `seq`, once, live or not."""
        # In the order of creation: that of the last change, which unsorted SPARQL results would keep,
        # tells whose hidden fields changed.
        touched = "SELECT n FROM entities e WHERE seq > ?" + ("" if links else f" AND NOT {LINKS.where}")
        return self._seen(f"{FROM_ENTITIES} WHERE e.n IN ({touched}) ORDER BY e.n", (seq,), dead=True)

    def extent_since(self, seq: int) -> tuple[int, int]:
        """The lowest and highest number of the entities, visible or not, that were touched after `seq`."""
        sql = "SELECT min(n), max(n) FROM entities INDEXED BY entities_by_seq WHERE seq > ?"
        return cast(tuple[int, int], self._db.execute(sql, (seq,)).fetchone())

    def changed_among(self, seq: int, first: int, last: int) -> Iterator[Entity]:
        """Those of `changed_since` that have these numbers and are no links."""
        sql = f"{FROM_ENTITIES} WHERE e.n BETWEEN ? AND ? AND +e.seq > ? AND NOT {LINKS.where} ORDER BY e.n"
        return self._seen(sql, (first, last, seq), dead=True)

    def outdated_since(self, seq: int) -> Iterator[Entity]:
        """Those of `changed_since` that existed by then, and so may be in a copy of that time."""
        touched = "SELECT n FROM entities WHERE seq > ?1"
        existed = "SELECT 1 FROM changes INDEXED BY changes_by_entity WHERE entity = e.n AND seq <= ?1"
        # A mirror's journal does not tell, since it takes tentative changes back.
        existed = f"EXISTS ({existed}) OR EXISTS (SELECT 1 FROM mirror)"
        sql = f"{FROM_ENTITIES} WHERE e.n IN ({touched}) AND ({existed})"
        return self._seen(sql, (seq,), dead=True) if seq > 0 else iter(())

    def touched(self, seq: int, *, after: int) -> Iterator[Entity]:
        """Like `changed_since`, for a reader that stops early. A purged record comes as its version 0."""
        few = self.backlog(seq, _SORTED_AT_MOST) < _SORTED_AT_MOST
        chosen = "e.n IN (SELECT n FROM entities WHERE seq > ?)" if few else "+e.seq > ?"
        sql = f"{FROM_ENTITIES} WHERE {chosen} AND e.n > ? ORDER BY e.n"
        return self._seen(sql, (seq, after), dead=True, purged=True)

    def saw_change(self, entity: Entity, seq: int) -> bool:
        """Whether something that touched the entity after batch `seq` was visible."""
        if self.scope.whole or entity.version == 0 or any(each.seq > seq for each in self.entries(entity)):
            return True
        reversals = """SELECT coalesce(undone.undoes, undone.seq) AS target FROM batches b
                       JOIN batches undone ON undone.seq = b.undoes WHERE b.seq > ?2"""
        sql = f"SELECT 1 FROM marks WHERE entity = ?1 AND (seq > ?2 OR seq IN ({reversals}))"
        if self._db.execute(sql, (entity.n, seq)).fetchall():
            return True
        entries = entries_of(self._db, entity)
        if not any(each.op == "undo" and each.seq > seq for each in entries):
            return False
        # A late report of hidden fields made it exist earlier, and undoing the report takes that back.
        sql = f"{reversals} GROUP BY target HAVING count(*) % 2"
        flipped = {target for (target,) in self._db.execute(sql, (None, seq))}
        then = [replace(e, undone=e.undone != (e.seq in flipped)) for e in entries if e.seq <= seq]
        before, after = replay(entity, then), replay(entity, entries)
        return (before.live, before.at) != (after.live, after.at)

    def schema_versions(self) -> list[tuple[Catalog, str, int, str, str, str]]:
        """Each catalog with its batch, time, node, capability and status."""
        if not self.scope.whole:
            raise Denied("capability sees only part of the space, so it cannot see earlier schemas")
        rows = self._db.execute(
            """SELECT version, id, recorded_at, node, capability, CASE WHEN undoes THEN 'rollback'
                   WHEN undone_by THEN 'rolled back' ELSE 'applied' END
               FROM schemas JOIN batches USING (seq) ORDER BY version"""
        ).fetchall()
        return [
            (read_catalog(self._db, version), batch, at, node, capability, status)
            for version, batch, at, node, capability, status in rows
        ]

    def batch_id(self, seq: int) -> str | None:
        rows = self._db.execute("SELECT id FROM batches WHERE seq = ?", (seq,)).fetchall()
        # A tentative batch that was taken back has its number after its id.
        return str(rows[0][0]).partition(" ")[0] if rows else None

    def undone_by(self, seq: int) -> str | None:
        rows = self._db.execute("SELECT undone_by FROM batches WHERE seq = ?", (seq,)).fetchall()
        return self.batch_id(rows[0][0]) if rows and rows[0][0] else None

    def backlog(self, seq: int, most: int) -> int:
        """How many entities, visible or not, were touched after `seq`; counting stops at `most`."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM entities WHERE seq > ? LIMIT ?)"
        return int(self._db.execute(sql, (seq, most)).fetchone()[0])


def _record_entries(entries: Iterable[Entry], visible: Set[str]) -> Iterator[Entry]:
    """A change to hidden fields alone is left out, unless the record exists because of it."""
    live = False
    for entry in entries:
        lives = is_live_after(entry.op, live) if entry.is_effective else live
        fields = _only(entry.fields, visible)
        if fields or not entry.fields or entry.op == "create" or lives != live:
            yield replace(entry, fields=fields)
        live = lives


def _relation_entries(entries: Iterable[Entry], visible: Set[str]) -> Iterator[Entry]:
    """A relation ends with its last visible record, even if hidden ones remain in it."""
    roles: Fields = {}
    for entry in entries:
        fields = _only(entry.fields, visible)
        if entry.op == "set" and fields and not merged(roles, fields):
            yield replace(entry, op="delete", fields={})
            if not entry.undone:
                return
        elif fields or not entry.fields:
            yield replace(entry, fields=fields)
            if entry.is_effective:
                roles = merged(roles, fields)


def _only(fields: Fields, visible: Set[str]) -> Fields:
    return {key: value for key, value in fields.items() if key in visible}
