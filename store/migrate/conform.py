"""Fitting stored records and links to a new catalog, and counting what that costs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from xm.errors import Conflict, InvalidInput
from xm.schemas.model import ObjectType, Relation
from xm.schemas.plan import Conversion
from xm.schemas.values import fold
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import Entity, Fields, encode, entries_of, same_value
from xm.store.journal.index_keys import as_text, key_parts, link_keys
from xm.store.read.selection import LINKS, RECORDS, Selection
from xm.store.read.serialize import Json, label, quoted
from xm.store.write.link_edits import join
from xm.store.write.record_edits import remove
from xm.store.write.transaction import Transaction
from xm.store.write.validation import missing_fields, typed_value

_PAGE = 1_000
_EXAMPLES_EACH = 5

# What `--allow-loss` accepts. Whatever is dropped stays in history.
_LOSSES = {
    "values_unconvertible": "values that will not convert",
    "values_dropped": "values in fields that the schema lacks",
    "records_deleted": "records of a removed type",
    "links_deleted": "links that do not fit",
}
# What no flag accepts, since the result would break the schema.
_BLOCKS = {
    "key_collisions": "keys that would collide",
    "required_missing": "records without a required value (a plan's 'fill' gives one)",
}


class Conformer:
    def __init__(
        self,
        tx: Transaction,
        old: Catalog,
        new: Catalog,
        steps: list[Json],
        conversions: Mapping[tuple[str, str], Conversion],
    ) -> None:
        self._tx = tx
        self._old = old
        self.new = new
        self._steps = steps
        self._conversions = conversions
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._keys: dict[str, str] = {}
        self.touched: set[int] = set()

    def report(self) -> Json:
        plan = {"version": self.new.version, "changed": self.new is not self._old, "steps": self._steps}
        if not self._tx.reads:
            return plan
        return plan | {
            "records_touched": len(self.touched),
            **{name: self._counts[name] for name in (*_LOSSES, *_BLOCKS)},
            "examples": [example for examples in self._examples.values() for example in examples],
        }

    def refusal(self, *, allow_loss: bool) -> Conflict | None:
        for causes, advice in (
            (_BLOCKS, "change those records or the schema first"),
            (
                {} if allow_loss else _LOSSES,
                "rename or convert with --plan, or accept this with --allow-loss",
            ),
        ):
            if found := [name for name in causes if self._counts[name]]:
                what = "stored records do not fit"
                if self._tx.reads:
                    what = "; ".join(f"{causes[name]}: {self._counts[name]:,}" for name in found)
                    what += f" (such as {self._examples[found[0]][0]})"
                return Conflict(f"nothing was changed: {what}; {advice}", report=self.report())
        return None

    def require_authority(self) -> None:
        """`schema` alone is no way round the permissions that these changes would need one by one."""
        if any(self._counts[name] for name in _LOSSES):
            self._tx.require("delete")
        if self._conversions:
            self._tx.require("update")

    def run(self, progress: Callable[[int, int], None], *, every_type: bool = False) -> None:
        view, db = self._tx.whole, self._tx.batch.db
        types = [id_ for (id_,) in db.execute("SELECT DISTINCT type FROM entities WHERE live = 1")]
        affected = encode([id_ for id_ in types if every_type or self._affects(id_)])
        (newest,) = db.execute("SELECT max(n) FROM entities").fetchone()
        among = "e.type IN (SELECT value FROM json_each(?)) AND e.n <= ?"
        selections = [each.also(among, affected, newest) for each in (RECORDS, LINKS)]
        total = sum(map(view.count, selections))
        for done, entity in enumerate((e for each in selections for e in self._paged(each)), start=1):
            if entity.kind == "record":
                self._fit_record(entity)
            elif link := view.get(entity.id):
                self._fit_link(link)
            self._tx.effects.clear()
            if done % _PAGE == 0:
                progress(done, total)

    def _affects(self, type_id: str) -> bool:
        old, new = self._old, self.new
        name = new.types.name_of(type_id)
        return (
            not new.types.is_current(type_id)
            or (old.object(type_id), old.fields_of(type_id)) != (new.object(type_id), new.fields_of(type_id))
            or bool(new.relation(type_id))
            or any(type_name == name for type_name, _ in self._conversions)
        )

    def _paged(self, selection: Selection) -> Iterator[Entity]:
        """Read in pages, because the caller writes while it goes."""
        after = 0
        while page := list(islice(self._tx.whole.scan(selection, after=after), _PAGE)):
            after = page[-1].n
            yield from page

    def _note(self, cause: str, entity: Entity, detail: str = "", value: object = None) -> None:
        self._counts[cause] += 1
        self._add_to_outcome(cause, entity.id, entity.fields if value is None else value)
        examples = self._examples.setdefault(cause, [])
        if len(examples) < _EXAMPLES_EACH:
            name = f" {quoted(label(self._tx.whole, entity))}" if entity.kind == "record" else ""
            examples.append(f"{self.new.types.name_of(entity.type)}{name} [{entity.id}]{detail}")

    def _add_to_outcome(self, *facts: object) -> None:
        if self._tx.reads:
            self._tx.outcome.add(*facts)

    def _remove(self, record: Entity, now: int) -> None:
        tx = self._tx
        self._note("records_deleted", record)
        self.touched.add(record.n)
        remove(tx, record, max([now, *(link.last_at for link in tx.links_since(record, now))]))
        for link in (effect.after for effect in tx.effects if effect.after.is_link):
            if link.live:
                self._note("values_dropped", link, " loses a record of a removed type")
            else:
                self._note("links_deleted", link, " joins a record of a removed type")

    def _fit_record(self, record: Entity) -> None:
        tx, catalog = self._tx, self.new
        now = max(tx.batch.at, record.last_at)
        if not catalog.types.is_current(record.type) or catalog.relation(record.type):
            self._remove(record, now)
            return
        kind = catalog.object(record.type)
        converted = {
            id_: new
            for id_, value in record.fields.items()
            if not same_value(new := self._converted(record, kind, id_, value), value)
        }
        rewritten = {id_: value for id_, value in converted.items() if value is not None}
        from_now: Fields = dict.fromkeys(converted.keys() - rewritten.keys())
        if kind:
            from_now |= self._fills(record, kind, record.fields.keys() - from_now.keys())
        names, old_names = catalog.fields_of(record.type), self._old.fields_of(record.type)
        renamed = catalog.types.name_of(record.type) != self._old.types.name_of(record.type) or (
            names != old_names and any(names.name_of(id_) != old_names.name_of(id_) for id_ in record.fields)
        )
        if converted or from_now or renamed:
            self._add_to_outcome(record.id, rewritten, from_now)
            self.touched.add(record.n)
        # A converted value keeps the time at which it was true, so that a late report still ranks rightly.
        for at, fields in self._by_time(record, rewritten).items():
            record = tx.batch.append(record, "set", at, fields)
        if from_now:
            record = tx.batch.append(record, "set", now, from_now)
        tx.batch.index(record, record.fields)
        if missing := missing_fields(catalog, record.type, record.fields):
            self._note("required_missing", record, f" has no {', '.join(missing)}")
        elif key := key_parts(catalog, record.type, record.fields):
            self._claim(record, key, record.id)

    def _converted(self, record: Entity, kind: ObjectType | None, id_: str, value: object) -> object:
        names = self.new.fields_of(record.type)
        name = names.name_of(id_)
        if not names.is_current(id_) or (kind and name not in kind.fields):
            self._note("values_dropped", record, f" has {name} = {quoted(value)}", value)
            return None
        if kind is None:
            return value
        if conversion := self._conversions.get((kind.name, name)):
            value = conversion.map.get(fold(as_text(value)), value)
        try:
            return typed_value(kind, name, value)
        except InvalidInput:
            self._note("values_unconvertible", record, f" has {name} = {quoted(value)}", value)
            return None

    def _fills(self, record: Entity, kind: ObjectType, present: set[str]) -> Fields:
        fills: Fields = {}
        for name, spec in kind.fields.items():
            conversion = self._conversions.get((kind.name, name))
            fill = conversion.fill if conversion else None
            if fill is None and (spec.required or name in kind.key):
                fill = spec.default
            if fill is not None and (id_ := self.new.fields_of(record.type).id_of(name)) not in present:
                fills[id_] = fill
        return fills

    def _by_time(self, record: Entity, fields: Fields) -> dict[int, Fields]:
        entries = entries_of(self._tx.batch.db, record) if fields else []
        stated = {id_: entry.at for entry in entries if entry.is_effective for id_ in entry.fields}
        grouped: dict[int, Fields] = {}
        for id_, value in fields.items():
            grouped.setdefault(stated[id_], {})[id_] = value
        return grouped

    def _claim(self, entity: Entity, key: object, holder: str) -> None:
        if self._keys.setdefault(encode([entity.type, key]), holder) != holder:
            self._note("key_collisions", entity, " has the key of another")

    def _fit_link(self, link: Entity) -> None:
        tx, catalog = self._tx, self.new
        relation = catalog.relation(link.type)
        roles = self._fitting_roles(link, relation) if catalog.types.is_current(link.type) else None
        now = max(tx.batch.at, link.last_at)
        if roles is None:
            self._note("links_deleted", link)
            tx.batch.append(link, "delete", now, {})
            return
        if relation is None:
            return
        # Free-form links in both directions become one relation.
        holder = encode(roles) if link.kind == "link" else link.id
        for key in link_keys(catalog, link.type, roles):
            self._claim(link, sorted(key.items()), holder)
        if link.kind == "link":
            tx.batch.append(link, "delete", link.last_at, {})
            join(tx, "relation", link.type, roles, link.last_at)
        elif dropped := link.fields.keys() - roles.keys():
            self._note("values_dropped", link, " has a role that the schema lacks")
            tx.batch.append(link, "set", now, dict.fromkeys(dropped))
        else:
            tx.batch.index(link, link.fields)

    def _fitting_roles(self, link: Entity, relation: Relation | None) -> Fields | None:
        """The link's ends by their new role ids, or None if it cannot stay."""
        catalog = self.new
        ends = {role: self._tx.whole.get(end) for role, end in link.fields.items()}
        if relation is None:
            return link.fields if all(ends.values()) else None
        names = catalog.fields_of(link.type)
        types = {names.id_of(name): catalog.types.id_of(role.type) for name, role in relation.roles.items()}
        needed = [id_ for id_ in types if not catalog.nullifies(link.type, id_)]
        orders = [ends]
        if link.kind == "link":
            pair = list(types) if len(types) == 2 else needed
            orders = [
                dict(zip(pair, order, strict=False)) for order in (ends.values(), reversed(ends.values()))
            ]
        for order in orders:
            roles = {id_: end.id for id_, end in order.items() if end and end.type == types.get(id_)}
            if roles.keys() >= set(needed) and len(roles) >= (2 if link.kind == "link" else 1):
                return roles
        return None
