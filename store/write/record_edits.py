"""The rules for creating, updating, renaming and deleting records."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from xm.errors import Conflict, Denied, InvalidInput, NotFound
from xm.schemas.model import ObjectType
from xm.schemas.values import fold
from xm.store.journal.catalog import Catalog, declared
from xm.store.journal.entity import Entity, Fields, merged, same_value
from xm.store.journal.index_keys import as_text, key_parts, name_key, names_of, naming_ids
from xm.store.journal.marks import archived, has_expired
from xm.store.journal.timeline import FOREVER
from xm.store.read.lookup import by_key, matches, merged_into
from xm.store.read.provenance import entities_beside, facts_only_from, is_message
from xm.store.read.scope import Scope
from xm.store.read.selection import RECORDS
from xm.store.read.serialize import label, quoted
from xm.store.read.view import View
from xm.store.write.link_edits import release
from xm.store.write.marking import set_expiry
from xm.store.write.transaction import Transaction
from xm.store.write.validation import check_size, missing_fields, typed_value
from xm.types.changes import Delete, Put

_MOST_NOTICES = 20


def put(tx: Transaction, change: Put) -> Entity:
    at = tx.time_of(change.at)
    record, type_id, values = _target(tx, change, at)
    check_version(tx, record, change.expected_version)
    memory_type = change.memory_type or tx.batch.by.memory_type
    if record is None:
        fields = new_fields(tx, type_id, values, memory_type)
        _point_out_namesake(tx, type_id, fields)
        after = tx.batch.create(
            "record", type_id, fields, at, session=change.session, memory_type=memory_type
        )
        tx.report(None, after)
    else:
        if has_expired(record, tx.batch.recorded_at) and at >= record.last_at and not archived(record):
            record = tx.batch.mark(record, "restored")  # it is in use again
        after = restate(tx, record, values, at, memory_type)
    tx.note_expected(record or after, change.expected_version)
    if change.expires is not None:
        after = set_expiry(tx, after, change.expires, is_new=record is None)
        tx.effects[-1] = replace(tx.effects[-1], after=after)
    if change.alias is not None and tx.aliases.setdefault(change.alias, after.id) != after.id:
        raise InvalidInput(f"the alias {quoted(change.alias)} is given to two records")
    return after


def _point_out_namesake(tx: Transaction, type_id: str, fields: Fields) -> None:
    """Without a key, nothing else keeps a thing from being stored twice."""
    catalog = tx.view.catalog
    if not tx.reads or catalog.object(type_id) or len(tx.notices) >= _MOST_NOTICES:
        return
    for name in sorted(names_of(catalog, type_id, fields)):
        if (type_id, name) in tx.namesakes:
            return
        if tx.batch.has_index_key(name_key(name)) and (first := next(matches(tx.names, name, type_id), None)):
            tx.namesakes.add((type_id, name))
            tx.notice(
                f"{catalog.types.name_of(first.type)} {quoted(label(tx.view, first))} exists already, "
                f"as {first.id}; if both are the same, run 'xm node merge NEW_ID --into {first.id}'"
            )
            return


def restate(tx: Transaction, record: Entity, values: Fields, at: int, memory_type: str | None) -> Entity:
    if memory_type not in (None, record.memory_type) and tx.reads:
        tx.notice("a record keeps the memory type that it was created with")
    if archived(record) and at >= record.last_at:
        record = tx.batch.mark(record, "restored")  # it is in use again
    return update(tx, record, values, at)


def delete(tx: Transaction, change: Delete) -> Entity:
    tx.require("delete")
    ref = change.ref if change.ref is not None else change.key
    if ref is None:
        raise InvalidInput("a delete needs a 'key' or a 'ref'")
    record = tx.find(ref, None if change.type is None else record_type(tx, change.type), or_text=True)
    check_version(tx, record, change.expected_version)
    tx.note_expected(record, change.expected_version)
    return forget(tx, record, tx.time_of(change.at))


def forget(tx: Transaction, record: Entity, at: int) -> Entity:
    with along_with(tx, record, at):
        return remove(tx, record, at)


@contextmanager
def along_with(tx: Transaction, record: Entity, at: int) -> Iterator[None]:
    """The body ends a record's links. If it is a message, what was read from nothing else is then deleted."""
    if not (tx.view.scope.whole and is_message(tx.view, record)):
        yield
        return
    facts = facts_only_from(tx.view, record)
    entities = entities_beside(tx.view, [record, *facts])
    yield
    for each in facts:
        remove(tx, each, max(at, each.last_at))
    for each in (each for each in entities if next(tx.view.links_of(each), None) is None):
        remove(tx, each, max(at, each.last_at))


def remove(tx: Transaction, record: Entity, at: int) -> Entity:
    """End a record and, as their roles say, its links."""
    tx.require_all_visible(record, "delete")
    links = tx.links_since(record, at)
    back_at = _next_mention(tx, record, links, at)
    after = tx.batch.append(record, "delete", at, {})
    if back_at is not None and not tx.was_live(after, back_at):
        after = tx.batch.append(after, "create", back_at, {})
    tx.report(record, after, superseded=after.live)
    for link in links:
        if (released := release(tx, link, record, at)) is not link and not link.derived:
            tx.require_all_visible(link, "delete")
            tx.report(link, released)
    return after


def _next_mention(tx: Transaction, record: Entity, links: list[Entity], at: int) -> int | None:
    """When a later fact shows the record to exist again, unless a later delete has dealt with that."""
    mentions = [tx.later(record, at, "create", "affirm", "set")]
    for link in links:
        mentions.append(e for e in tx.later(link, at, "create", "affirm") if record.id in e.fields.values())
    # A migration rewrites what is stored; it reports nothing.
    first = min(
        next((e.at for e in each if not e.operation.startswith("schema.")), FOREVER) for each in mentions
    )
    return first if first < tx.next_time(record, at, "delete") else None


def record_type(tx: Transaction, name: str) -> str:
    type_id = tx.view.catalog.type_id(name)
    if not tx.view.scope.has_type(type_id):
        raise Denied(f"capability does not cover type {quoted(name)}")
    if relation := tx.view.catalog.relation(type_id):
        raise InvalidInput(f"{relation.name} is a relation; make it with 'xm link create'")
    return type_id


def _target(tx: Transaction, change: Put, at: int) -> tuple[Entity | None, str, Fields]:
    """The record that a put means, if it exists; its type; and the values to write."""
    type_id = record_type(tx, change.type) if change.type is not None else None
    if change.ref is not None:
        if change.key is not None:
            raise InvalidInput("give a 'key' or a 'ref', not both")
        found = tx.find(change.ref, type_id)
        return found, found.type, typed(tx, found.type, change.values)
    if type_id is None:
        raise InvalidInput("a put needs a 'type', or a 'ref' to an existing record")
    values = typed(tx, type_id, change.values)
    catalog = tx.whole.catalog
    key_ids = catalog.key_ids(type_id)
    if change.key is not None:
        key = typed(tx, type_id, change.key)
        if not key_ids and not key.keys() <= set(naming_ids(catalog, type_id)):
            raise InvalidInput(f"{quoted(change.type)} has no key; name the record with 'ref'")
        if key.keys() == set(key_ids) and (record := _holder(tx, tx.names, type_id, key, at)):
            return record, type_id, values
        try:
            return tx.find(change.key, type_id), type_id, values
        except NotFound:
            if any(fold(as_text(values[k])) != fold(as_text(key[k])) for k in key.keys() & values.keys()):
                raise
            values = key | values
    record, values = by_stated_key(tx, type_id, values, at)
    return record, type_id, values


def by_stated_key(tx: Transaction, type_id: str, values: Fields, at: int) -> tuple[Entity | None, Fields]:
    """The record whose key is among the values, if there is one, and the values to write."""
    catalog = tx.whole.catalog
    if not (key_ids := catalog.key_ids(type_id)):
        return None, values
    stated = _defaults(catalog, type_id) | merged({}, values)
    if (record := _holder(tx, tx.view.unversioned, type_id, stated, at)) is None:
        return None, values
    # The key found the record; it keeps the spelling that it has.
    return record, {k: v for k, v in values.items() if k not in key_ids}


def _holder(tx: Transaction, view: View, type_id: str, values: Fields, at: int) -> Entity | None:
    """The record that had the key among `values` at a time, or else the next one to have it.

    So a late report brings back neither a deleted record nor a former name.
    """
    catalog = tx.whole.catalog
    if (key := key_parts(catalog, type_id, values)) is None:
        return None
    if not tx.batch.has_index_key(index_key := name_key(",".join(key))):
        return None
    record = next(by_key(view, type_id, key), None)
    if record is None:
        merged_away = (merged_into(view, each) for each in by_key(view, type_id, key, dead=True))
        if heir := next((each for each in merged_away if each and each.type == type_id), None):
            return tx.whole_of(heir)
    if at < tx.batch.recorded_at and (record is None or record.last_at > at):
        held = [
            (since, record is None or each.n != record.n, each)
            for each in view.candidates(index_key, RECORDS.of_type(type_id), dead=True)
            if view.catalog.key_ids(type_id) and (since := _holds_from(tx, each, key, at)) is not None
        ]
        if held:
            record = min(held, key=lambda each: each[:2])[2]
    return record and tx.whole_of(record)


def _holds_from(tx: Transaction, record: Entity, key: list[str], at: int) -> int | None:
    """The first time from `at` on when the record is live and has this key."""
    catalog, timeline = tx.whole.catalog, tx.batch.timeline(record)
    ids = catalog.key_ids(record.type)
    for time in chain([at], (entry.at for entry in timeline.later(at, "create", "affirm", "set"))):
        if timeline.is_live(time) and key_parts(catalog, record.type, timeline.fields(time, ids)) == key:
            return time
    return None


def typed(tx: Transaction, type_id: str, values: Fields) -> Fields:
    """Values by name as they are stored: by field id, and of the declared type."""
    view, whole = tx.view, tx.whole.catalog if tx.proposing else None
    columns = _columns(view.catalog, view.scope, whole, type_id, tuple(values))
    return {
        id_: typed_value(kind, name, value)
        for (id_, kind, name), value in zip(columns, values.values(), strict=True)
    }


@lru_cache(maxsize=64)
def _columns(
    seen: Catalog, scope: Scope, proposed_to: Catalog | None, type_id: str, names: tuple[str, ...]
) -> list[tuple[str, ObjectType | None, str]]:
    """For each name its id, and what declares it. The records of an import mostly have the same names."""
    whole_kind = proposed_to.object(type_id) if proposed_to else None
    columns = {}
    for name in names:
        catalog = seen
        if proposed_to and whole_kind and declared(name, dict.fromkeys(whole_kind.key, True)):
            # A proposal may state a key that its author cannot see.
            catalog = proposed_to
        elif not (scope.whole or scope.has_field(type_id, catalog.field_id(type_id, name))):
            raise Denied(f"capability does not cover field {quoted(name)}")
        if (id_ := catalog.field_id(type_id, name)) in columns:
            raise InvalidInput(f"property {quoted(name)} is given twice")
        columns[id_] = (id_, catalog.object(type_id), name.strip())
    return list(columns.values())


@lru_cache(maxsize=256)
def _defaults(catalog: Catalog, type_id: str) -> Fields:
    kind = catalog.object(type_id)
    specs = kind.fields.values() if kind else ()
    return {catalog.fields_of(type_id).id_of(s.name): s.default for s in specs if s.default is not None}


def check_version(tx: Transaction, record: Entity | None, expected: int | None) -> None:
    if expected is not None and expected != (version := tx.seen(record).version if record else 0):
        found = f"is at version {version}" if tx.reads else "has another version"
        raise Conflict(f"expected version {expected}, but the record {found}; read it again")


def _require_every_key(tx: Transaction, type_id: str) -> None:
    """A clash with a key that the caller cannot see would change, or betray, a hidden record."""
    if (scope := tx.view.scope).whole:
        return
    key_ids = tx.whole.catalog.key_ids(type_id)
    sees_keys = all(scope.has_field(type_id, id_) and scope.memory_types is None for id_ in key_ids)
    if not tx.proposing and (scope.records is not None or not sees_keys):
        name = tx.view.catalog.types.name_of(type_id)
        raise Denied(f"capability cannot see every key of {name}, so it cannot create or rename its records")


def _check_complete(tx: Transaction, type_id: str, fields: Fields) -> None:
    catalog = tx.view.catalog
    if missing := missing_fields(catalog, type_id, fields):
        kind = catalog.object(type_id)
        assert kind is not None
        why = "part of its key" if set(missing) & set(kind.key) else "required"
        raise InvalidInput(f"{kind.name} needs a value for {', '.join(missing)} ({why})", missing=missing)
    if not (scope := tx.view.scope).whole:
        if missing_fields(tx.whole.catalog, type_id, fields):
            raise Denied("capability does not cover every required field of this type")
        # Counting hidden fields would tell their length.
        fields = {id_: value for id_, value in fields.items() if scope.has_field(type_id, id_)}
    check_size(fields)


def new_fields(
    tx: Transaction, type_id: str, values: Fields, memory_type: str | None, *, derived: bool = False
) -> Fields:
    """The fields of a new record, if the caller may make it."""
    tx.require("create")
    tx.require_memory_type(memory_type)
    _require_every_key(tx, type_id)
    catalog = tx.whole.catalog
    # Null stands for absent, so it does not displace a default.
    fields = {id_: value for id_, value in values.items() if value is not None}
    if catalog.object(type_id):
        fields |= {id_: value for id_, value in _defaults(catalog, type_id).items() if id_ not in fields}
    else:
        tx.check_free_form(type_id, "type", derived=derived)
    _check_complete(tx, type_id, fields)
    return fields


def update(tx: Transaction, record: Entity, values: Fields, at: int) -> Entity:
    tx.require("update")
    catalog = tx.whole.catalog
    _check_complete(tx, record.type, merged(record.fields, values))
    old_key = key_parts(catalog, record.type, record.fields)
    if key_parts(catalog, record.type, record.fields | values) != old_key:
        _require_every_key(tx, record.type)
    after = tx.predate(record, at)
    held = tx.fields_at(after, at, values)
    changed = {id_: value for id_, value in values.items() if not same_value(held.get(id_), value)}
    restated = {id_: value for id_, value in values.items() if id_ not in changed}
    if restated or not changed:
        after = tx.batch.append(after, "affirm", at, restated)
    if changed:
        after = tx.batch.append(after, "set", at, changed)
    key = key_parts(catalog, record.type, after.fields)
    if key and key != old_key and after.live:
        _require_every_key(tx, record.type)
        if any(other.n != record.n for other in by_key(tx.view.unversioned, record.type, key)):
            name = catalog.types.name_of(record.type)
            # A part of the key may be stored, and not the caller's.
            which = f"the key {quoted(','.join(key))}" if tx.reads else "that key"
            raise Conflict(f"another {name} already has {which}")
    superseded = not after.live or any(not same_value(after.fields.get(k), v) for k, v in values.items())
    return tx.report(record, after, superseded=superseded)
