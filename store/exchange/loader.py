"""Storing the items of a file under the same rules as any other write, without duplicating what is stored."""

import json
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial

from xm.errors import Conflict, Denied, InvalidInput, NotFound
from xm.store.exchange.identities import Identities
from xm.store.exchange.items import Link, Record, Reference, Session
from xm.store.journal.catalog import declared
from xm.store.journal.database import Connection
from xm.store.journal.entity import TEXT_TYPE, Entity, Fields, encode, same_value
from xm.store.journal.marks import expiry
from xm.store.read.serialize import field_diff, quoted
from xm.store.write.link_edits import connect, ends_of, same_link
from xm.store.write.record_edits import by_stated_key, new_fields, record_type, restate, typed
from xm.store.write.references import refer
from xm.store.write.transaction import Transaction
from xm.store.write.validation import check_size
from xm.types import changes

_MOST_NOTICES = 40
_NEWER_HERE = "what was changed or deleted here after the file's time was left as it is"


class Loader:
    def __init__(self, tx: Transaction, secret: bytes, staging: Connection, *, owner: bool) -> None:
        self._tx = tx
        self._batch = tx.batch
        self._staging = staging
        self._owner = owner
        self.ids = Identities(tx, secret, staging)
        self._type_id = lru_cache(maxsize=256)(partial(record_type, tx))
        self.records = Counter(created=0, updated=0, unchanged=0)
        self.links: Counter[str] = Counter()
        staging.execute("CREATE TABLE marks (id TEXT, name TEXT, value TEXT)")

    def notice(self, text: str) -> None:
        if len(self._tx.notices) >= _MOST_NOTICES and text not in self._tx.notices:
            text = "there were more notices than these"
        self._tx.notice(text)

    def is_stored(self, identity: str) -> bool:
        record, gone = self.ids.find(identity)
        return gone or (record is not None and record.live)

    def add(self, item: Record | Link | Reference | Session) -> None:
        if isinstance(item, Record):
            self.records[self.record(item)[0]] += 1
        elif isinstance(item, Link):
            self.links[self._link(item)] += 1
        elif isinstance(item, Reference):
            self._reference(item)
        else:
            self._session(item)
        self._tx.effects.clear()

    def _time_of(self, item: Record | Link | Reference) -> int:
        return self._batch.at if item.at is None else self._tx.check_time(item.at)

    def record(self, item: Record) -> tuple[str, str | None]:
        """What became of the item, and the id of its record."""
        tx, at = self._tx, self._time_of(item)
        stored, gone = self.ids.find(item.identity) if item.identity else (None, False)
        if gone:
            return self._skipped("what was purged was not brought back"), None
        if stored and stored.kind != item.kind:
            raise Conflict(f"the id {item.identity} is that of a stored {stored.kind}")
        if item.kind != "record":
            return self._text(item, stored, at)
        type_id = stored.type if stored and item.untyped else self._type_id(item.type)
        if stored and stored.type != type_id:
            type_id = stored.type
            self._tell(
                f"records that were already stored kept their type, and did not become {quoted(item.type)}"
            )
        values = typed(tx, type_id, self._with_extras(item, type_id) if item.extras else item.values)
        if stored is None or not stored.live:
            holder, rest = by_stated_key(tx, type_id, values, at)
            if holder and not (stored and holder.n == stored.n):
                stored, values = holder, rest
                if item.identity:
                    self.ids.alias(item.identity, holder.id)
        memory_type = item.memory_type or self._batch.by.memory_type
        if stored is None:
            fields = new_fields(tx, type_id, values, memory_type, derived=item.derived)
            return "created", self._create(item, type_id, fields, at, memory_type)
        if item.identity:
            return self._merge(item, stored, values, at, memory_type), stored.id
        after = restate(tx, stored, values, at, memory_type)
        is_changed = field_diff(tx.view, type_id, stored.fields, after.fields)
        return "updated" if is_changed else "unchanged", stored.id

    def holder_of_key(self, item: Record) -> Entity | None:
        type_id = self._type_id(item.type)
        values = typed(self._tx, type_id, self._with_extras(item, type_id))
        return by_stated_key(self._tx, type_id, values, self._batch.at)[0]

    def _with_extras(self, item: Record, type_id: str) -> Fields:
        values, kind = {} if item.extras_first else dict(item.values), self._tx.view.catalog.object(type_id)
        for name, value in (item.extras or {}).items():
            fits = kind is None or declared(name, kind.fields) is not None
            if fits and self._tx.view.scope.has_field(type_id, self._tx.view.catalog.field_id(type_id, name)):
                values.setdefault(name, value)
            else:
                self.notice(f"{quoted(name)} was not kept, since {quoted(item.type)} has no such field")
        return values | item.values

    def _text(self, item: Record, stored: Entity | None, at: int) -> tuple[str, str]:
        tx = self._tx
        if not tx.view.scope.whole:
            raise Denied("capability sees only part of the space, so it cannot import a text")
        if item.values.keys() != {"content"} or not isinstance(item.values["content"], str):
            raise InvalidInput("a text has the one property 'content'")
        if stored and stored.fields != item.values:
            raise Conflict(f"the text {item.identity} is stored with other words, and a text cannot change")
        if stored and stored.live:
            return "unchanged", stored.id
        if stored and self._is_newer(stored, at):
            return self._skipped(_NEWER_HERE), stored.id
        tx.require("create")
        if stored:
            return "created", self._batch.append(stored, "create", at, item.values).id
        check_size(item.values)
        memory_type = item.memory_type or self._batch.by.memory_type
        return "created", self._create(item, TEXT_TYPE, item.values, at, memory_type)

    def _create(self, item: Record, type_id: str, fields: Fields, at: int, memory_type: str | None) -> str:
        trusted = self.ids.trusted
        if not trusted and (item.created_at is not None or item.feedback):
            self.notice("only 'admin' on the whole space keeps a file's ids, recorded times and feedback")
        entity = self._batch.create(
            item.kind,
            type_id,
            fields,
            at,
            session=item.session,
            memory_type=memory_type,
            derived=item.derived and self._tx.view.scope.whole,
            id_=item.identity and self.ids.new_id(item.identity),
            created_at=item.created_at if trusted else None,
            origin=item.origin if self._owner else None,
        )
        if trusted and (item.feedback or item.updated_at not in (None, entity.created_at)):
            updated = {} if item.updated_at is None else {"updated_at": item.updated_at}
            self._mark_later(entity, "inherited", (item.feedback or {}) | updated)
        if item.archived:
            self._mark_later(entity, "archived", item.archived)
        if item.expires_at is not None:
            self._mark_later(entity, "expires", {"at": item.expires_at})
        return entity.id

    def _mark_later(self, entity: Entity, name: str, value: Fields) -> None:
        self._staging.execute("INSERT INTO marks VALUES (?, ?, ?)", (entity.id, name, encode(value)))

    def _merge(self, item: Record, stored: Entity, values: Fields, at: int, memory_type: str | None) -> str:
        """Apply the file's values as of the file's time, so that they never replace a later value."""
        tx, same = self._tx, _same_members if item.unordered else same_value
        changed = {id_: value for id_, value in values.items() if not same(stored.fields.get(id_), value)}
        if not tx.reads:
            tx.require("update")  # or the outcome would confirm a guess
        if stored.live and not changed and not self._moves_expiry(item, stored):
            return "unchanged"
        true_at = at if item.updated_at is None else max(at, tx.check_time(item.updated_at))
        if self._is_newer(stored, true_at):
            return self._skipped(_NEWER_HERE)
        if self._moves_expiry(item, stored):
            self._batch.mark(stored, "expires", None if item.expires_at is None else {"at": item.expires_at})
        if stored.live:
            restate(tx, stored, changed, true_at, memory_type)
            return "updated"
        tx.require("update")
        fields = new_fields(tx, stored.type, values, stored.memory_type, derived=item.derived)
        fields |= {id_: None for id_ in changed if id_ not in fields}
        self._batch.append(stored, "create", true_at if self._is_newer(stored, at) else at, fields)
        return "created"

    def _moves_expiry(self, item: Record, stored: Entity) -> bool:
        """RDF holds no expiry, so an item without one takes it away only if it is newer than the record."""
        if item.expires_at is None:
            return expiry(stored) is not None and (item.updated_at or 0) > stored.updated_at
        return item.expires_at != expiry(stored)

    def _is_newer(self, entity: Entity, at: int) -> bool:
        times = [entry.at for entry in self._tx.view.entries(entity) if entry.is_effective]
        return bool(times) and max(*times, entity.marks.get("updated_at", at)) > at

    def _link(self, item: Link) -> str:
        ends = {role: self.ids.find(identity) for role, identity in item.roles.items()}
        for role, (record, gone) in ends.items():
            if record is None and not gone:
                raise NotFound(f"the {quoted(role)} of this link is neither earlier in the file nor stored")
        live = {role: record.id for role, (record, _) in ends.items() if record and record.live}
        if len(live) < len(ends):
            return self._skipped("links to deleted or purged records were left out")
        return self.link(replace(item, roles=live))[0]

    def link(self, item: Link) -> tuple[str, str]:
        """What became of an item whose roles hold the ids of live records, and the id of its link."""
        tx, at = self._tx, self._time_of(item)
        kind, type_id, records = ends_of(tx, changes.Link(type=item.type, roles=dict(item.roles)))
        tx.require("create")
        stored = same_link(tx, kind, type_id, {role: record.id for role, record in records.items()})
        if stored and stored.live:
            return "unchanged", stored.id
        if stored and self._is_newer(stored, at):
            return self._skipped(_NEWER_HERE), stored.id
        id_ = item.identity if self.ids.trusted else None
        if id_ and self._batch.taken([id_]):
            id_ = None
        made = connect(tx, kind, type_id, records, at, id_=id_, derived=item.derived and tx.view.scope.whole)
        if kind != "link":
            self._batch.flush()  # a later relation may replace it
        return "created", made.id

    def _reference(self, item: Reference) -> None:
        """Store a reference to a peer's record, unless the record itself is stored here."""
        stored, gone = self.ids.find(item.id)
        at = self._time_of(item)
        if not gone and (stored is None or (stored.kind == "reference" and not self._is_newer(stored, at))):
            refer(self._tx, item.node, item.id, at)

    def _session(self, item: Session) -> None:
        self._tx.require("create")
        db, by = self._batch.db, self._batch.by
        if (
            self._tx.view.scope.whole
            and db.execute("SELECT 1 FROM sessions WHERE id = ?", (item.id,)).fetchall()
        ):
            return
        started_at, ended_at = item.started_at, item.ended_at
        if not self.ids.trusted or started_at is None:
            started_at, ended_at = self._batch.recorded_at, ended_at and self._batch.recorded_at
        row = (item.id, item.agent, item.purpose, by.node, by.capability, started_at, ended_at)
        db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def finish(self) -> None:
        """Marks come last, since one may name a record that comes later in the file."""
        self._batch.flush()
        for id_, name, text in self._staging.execute("SELECT id, name, value FROM marks"):
            self._tx.view.check()
            entity, value = self._tx.whole.get(id_, dead=True), json.loads(text)
            assert entity is not None
            if name == "archived":
                by = self.ids.find(value["by"])[0] if value["by"] else None
                value["by"] = by and by.id
                if not self.ids.trusted or value["at"] is None:
                    del value["at"]
            self._batch.mark(entity, name, value)

    def result(self, format_: str) -> Fields:
        """How much was taken. What became of it tells of what is stored, so only a reader learns that."""
        records, links = self.records, self.links
        taken = {"id": self._batch.id, "format": format_, "imported": records.total(), "links": links.total()}
        outcome = {**records, "skipped": records["skipped"], "linked": links["created"]}
        return taken | outcome if self._tx.reads else taken

    def _skipped(self, why: str) -> str:
        self._tell(why)
        return "skipped"

    def _tell(self, about_stored: str) -> None:
        """Give a notice that reveals stored data, but only to a caller who may read."""
        if self._tx.reads:
            self.notice(about_stored)


def _same_members(a: object, b: object) -> bool:
    def members(value: object) -> set[str]:
        return {encode(each) for each in (value if isinstance(value, list) else [value]) if each is not None}

    return members(a) == members(b)
