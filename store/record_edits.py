"""The rules for creating, updating, renaming and deleting records."""

from functools import lru_cache
from itertools import chain

from xm.errors import Conflict, Denied, InvalidInput, NotFound
from xm.schemas.model import ObjectType
from xm.schemas.values import fold
from xm.store.catalog import Catalog, declared
from xm.store.changes import Delete, Put
from xm.store.editor import Editor
from xm.store.entity import Entity, Fields, merged, same_value
from xm.store.handles import as_text, key_parts, name_handle, naming_ids
from xm.store.link_edits import release
from xm.store.lookup import by_key
from xm.store.present import quoted
from xm.store.scope import Scope
from xm.store.standing import archived
from xm.store.timeline import FOREVER
from xm.store.validation import check_size, missing_fields, typed_value
from xm.store.view import RECORDS, View


def put(editor: Editor, change: Put) -> Entity:
    at = editor.time_of(change.at)
    record, type_id, values = _target(editor, change, at)
    _check_version(editor, record, change.expected_version)
    memory_type = change.memory_type or editor.batch.by.memory_type
    if record is None:
        fields = new_fields(editor, type_id, values, memory_type)
        after = editor.batch.create(
            "record", type_id, fields, at, session=change.session, memory_type=memory_type
        )
        editor.report(None, after)
    else:
        after = restate(editor, record, values, at, memory_type)
    if change.alias is not None and editor.aliases.setdefault(change.alias, after.id) != after.id:
        raise InvalidInput(f"the alias {quoted(change.alias)} is given to two records")
    return after


def restate(editor: Editor, record: Entity, values: Fields, at: int, memory_type: str | None) -> Entity:
    if memory_type not in (None, record.memory_type) and editor.reads:
        editor.notice("a record keeps the memory type that it was created with")
    if archived(record) and at >= record.last_at:
        record = editor.batch.mark(record, "restored")  # it is in use again
    return _update(editor, record, values, at)


def delete(editor: Editor, change: Delete) -> Entity:
    editor.require("delete")
    ref = change.ref if change.ref is not None else change.key
    if ref is None:
        raise InvalidInput("a delete needs a 'key' or a 'ref'")
    record = editor.find(ref, None if change.type is None else record_type(editor, change.type), or_text=True)
    _check_version(editor, record, change.expected_version)
    return remove(editor, record, editor.time_of(change.at))


def remove(editor: Editor, record: Entity, at: int) -> Entity:
    """End a record and, as their roles say, its links."""
    editor.require_all_visible(record, "delete")
    links = editor.links_since(record, at)
    back_at = _next_mention(editor, record, links, at)
    after = editor.batch.append(record, "delete", at, {})
    if back_at is not None and not editor.was_live(after, back_at):
        after = editor.batch.append(after, "create", back_at, {})
    editor.report(record, after, superseded=after.live)
    for link in links:
        if (released := release(editor, link, record, at)) is not link and not link.derived:
            editor.require_all_visible(link, "delete")
            editor.report(link, released)
    return after


def _next_mention(editor: Editor, record: Entity, links: list[Entity], at: int) -> int | None:
    """When a later fact shows the record to exist again, unless a later delete has dealt with that."""
    mentions = [editor.later(record, at, "create", "affirm", "set")]
    for link in links:
        mentions.append(
            e for e in editor.later(link, at, "create", "affirm") if record.id in e.fields.values()
        )
    # A migration rewrites what is stored; it reports nothing.
    first = min(
        next((e.at for e in each if not e.operation.startswith("schema.")), FOREVER) for each in mentions
    )
    return first if first < editor.next_time(record, at, "delete") else None


def record_type(editor: Editor, name: str) -> str:
    type_id = editor.view.catalog.type_id(name)
    if not editor.view.scope.has_type(type_id):
        raise Denied(f"capability does not cover type {quoted(name)}")
    if relation := editor.view.catalog.relation(type_id):
        raise InvalidInput(f"{relation.name} is a relation; make it with 'xm link create'")
    return type_id


def _target(editor: Editor, change: Put, at: int) -> tuple[Entity | None, str, Fields]:
    """The record that a put means, if it exists; its type; and the values to write."""
    type_id = record_type(editor, change.type) if change.type is not None else None
    if change.ref is not None:
        if change.key is not None:
            raise InvalidInput("give a 'key' or a 'ref', not both")
        found = editor.find(change.ref, type_id)
        return found, found.type, typed(editor, found.type, change.values)
    if type_id is None:
        raise InvalidInput("a put needs a 'type', or a 'ref' to an existing record")
    values = typed(editor, type_id, change.values)
    catalog = editor.whole.catalog
    key_ids = catalog.key_ids(type_id)
    if change.key is not None:
        key = typed(editor, type_id, change.key)
        if not key_ids and not key.keys() <= set(naming_ids(catalog, type_id)):
            raise InvalidInput(f"{quoted(change.type)} has no key; name the record with 'ref'")
        if key.keys() == set(key_ids) and (record := _holder(editor, editor.names, type_id, key, at)):
            return record, type_id, values
        try:
            return editor.find(change.key, type_id), type_id, values
        except NotFound:
            if any(fold(as_text(values[k])) != fold(as_text(key[k])) for k in key.keys() & values.keys()):
                raise
            values = key | values
    record, values = by_stated_key(editor, type_id, values, at)
    return record, type_id, values


def by_stated_key(editor: Editor, type_id: str, values: Fields, at: int) -> tuple[Entity | None, Fields]:
    """The record whose key is among the values, if there is one, and the values to write."""
    catalog = editor.whole.catalog
    if not (key_ids := catalog.key_ids(type_id)):
        return None, values
    stated = _defaults(catalog, type_id) | merged({}, values)
    if (record := _holder(editor, editor.view.unversioned, type_id, stated, at)) is None:
        return None, values
    # The key found the record; it keeps the spelling that it has.
    return record, {k: v for k, v in values.items() if k not in key_ids}


def _holder(editor: Editor, view: View, type_id: str, values: Fields, at: int) -> Entity | None:
    """The record that had the key among `values` at a time, or else the next one to have it.

    So a late report brings back neither a deleted record nor a former name.
    """
    catalog = editor.whole.catalog
    if (key := key_parts(catalog, type_id, values)) is None:
        return None
    if not editor.batch.has_handle(handle := name_handle(",".join(key))):
        return None
    record = next(by_key(view, type_id, key), None)
    if at < editor.batch.recorded_at and (record is None or record.last_at > at):
        held = [
            (since, record is None or each.n != record.n, each)
            for each in view.candidates(handle, RECORDS.also("e.type = ?", type_id), dead=True)
            if view.catalog.key_ids(type_id) and (since := _holds_from(editor, each, key, at)) is not None
        ]
        if held:
            record = min(held, key=lambda each: each[:2])[2]
    return record and editor.whole_of(record)


def _holds_from(editor: Editor, record: Entity, key: list[str], at: int) -> int | None:
    """The first time from `at` on when the record is live and has this key."""
    catalog, timeline = editor.whole.catalog, editor.batch.timeline(record)
    ids = catalog.key_ids(record.type)
    for time in chain([at], (entry.at for entry in timeline.later(at, "create", "affirm", "set"))):
        if timeline.is_live(time) and key_parts(catalog, record.type, timeline.fields(time, ids)) == key:
            return time
    return None


def typed(editor: Editor, type_id: str, values: Fields) -> Fields:
    """Values by name as they are stored: by field id, and of the declared type."""
    view, whole = editor.view, editor.whole.catalog if editor.proposing else None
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


def _check_version(editor: Editor, record: Entity | None, expected: int | None) -> None:
    if expected is not None and expected != (version := editor.seen(record).version if record else 0):
        found = f"is at version {version}" if editor.reads else "has another version"
        raise Conflict(f"expected version {expected}, but the record {found}; read it again")


def _require_every_key(editor: Editor, type_id: str) -> None:
    """A clash with a key that the caller cannot see would change, or betray, a hidden record."""
    if (scope := editor.view.scope).whole:
        return
    key_ids = editor.whole.catalog.key_ids(type_id)
    sees_keys = all(scope.has_field(type_id, id_) and scope.memory_types is None for id_ in key_ids)
    if not editor.proposing and (scope.records is not None or not sees_keys):
        name = editor.view.catalog.types.name_of(type_id)
        raise Denied(f"capability cannot see every key of {name}, so it cannot create or rename its records")


def _check_complete(editor: Editor, type_id: str, fields: Fields) -> None:
    catalog = editor.view.catalog
    if missing := missing_fields(catalog, type_id, fields):
        kind = catalog.object(type_id)
        assert kind is not None
        why = "part of its key" if set(missing) & set(kind.key) else "required"
        raise InvalidInput(f"{kind.name} needs a value for {', '.join(missing)} ({why})", missing=missing)
    if not (scope := editor.view.scope).whole:
        if missing_fields(editor.whole.catalog, type_id, fields):
            raise Denied("capability does not cover every required field of this type")
        # Counting hidden fields would tell their length.
        fields = {id_: value for id_, value in fields.items() if scope.has_field(type_id, id_)}
    check_size(fields)


def new_fields(
    editor: Editor, type_id: str, values: Fields, memory_type: str | None, *, derived: bool = False
) -> Fields:
    """The fields of a new record, if the caller may make it."""
    editor.require("create")
    editor.require_memory_type(memory_type)
    _require_every_key(editor, type_id)
    catalog = editor.whole.catalog
    # Null stands for absent, so it does not displace a default.
    fields = {id_: value for id_, value in values.items() if value is not None}
    if catalog.object(type_id):
        fields |= {id_: value for id_, value in _defaults(catalog, type_id).items() if id_ not in fields}
    else:
        editor.check_free_form(type_id, "type", derived=derived)
    _check_complete(editor, type_id, fields)
    return fields


def _update(editor: Editor, record: Entity, values: Fields, at: int) -> Entity:
    editor.require("update")
    catalog = editor.whole.catalog
    _check_complete(editor, record.type, merged(record.fields, values))
    old_key = key_parts(catalog, record.type, record.fields)
    if key_parts(catalog, record.type, record.fields | values) != old_key:
        _require_every_key(editor, record.type)
    after = editor.predate(record, at)
    held = editor.fields_at(after, at, values)
    changed = {id_: value for id_, value in values.items() if not same_value(held.get(id_), value)}
    restated = {id_: value for id_, value in values.items() if id_ not in changed}
    if restated or not changed:
        after = editor.batch.append(after, "affirm", at, restated)
    if changed:
        after = editor.batch.append(after, "set", at, changed)
    key = key_parts(catalog, record.type, after.fields)
    if key and key != old_key and after.live:
        _require_every_key(editor, record.type)
        if any(other.n != record.n for other in by_key(editor.view.unversioned, record.type, key)):
            name = catalog.types.name_of(record.type)
            raise Conflict(f"another {name} already has the key {quoted(','.join(key))}")
    superseded = not after.live or any(not same_value(after.fields.get(k), v) for k, v in values.items())
    return editor.report(record, after, superseded=superseded)
