"""From the names that a user gives to the ids of a narrower scope."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from xm.errors import Denied, InvalidInput, LimitExceeded
from xm.schemas.model import check_name
from xm.schemas.values import fold
from xm.store.read.inventory import fields_by_type, roles_by_type
from xm.store.read.lookup import resolve
from xm.store.read.scope import OTHER_TYPES, Scope
from xm.store.read.selection import RECORDS
from xm.store.read.serialize import quoted
from xm.store.read.view import View

Notify = Callable[[str], None]

# Counted for each type, since that is how a scope is stored.
MAX_FIELDS = 10_000


@dataclass(frozen=True)
class Wishes:
    """None leaves that side of the scope as it is. A field is `FIELD` or `TYPE.FIELD`."""

    types: Sequence[str] | None
    records: Sequence[str] | None
    fields: Sequence[str] | None
    hide: Sequence[str] | None
    memory_types: Sequence[str] | None


def narrower_scope(view: View, wishes: Wishes, notify: Notify, *, reveal: bool) -> Scope:
    """`view` is the parent's. Without `reveal`, nothing is said of what it holds."""
    scope = view.scope
    if wishes.types is not None:
        type_ids = {name: view.catalog.type_id(name) for name in wishes.types}
        if outside := [name for name, id_ in type_ids.items() if not scope.has_type(id_)]:
            raise Denied(f"capability does not cover type {quoted(outside[0])}")
        scope &= Scope(types=frozenset(type_ids.values()))
    if wishes.memory_types is not None:
        if scope.memory_types is not None and not scope.memory_types >= set(wishes.memory_types):
            raise Denied("capability does not cover those memory types")
        scope &= Scope(memory_types=frozenset(wishes.memory_types))
    if wishes.records is not None:
        records = [resolve(view.within(scope), ref, reveal=reveal) for ref in wishes.records]
        scope &= Scope(types=frozenset(r.type for r in records), records=frozenset(r.id for r in records))
    if wishes.fields is not None:
        scope &= _allowing(view.within(scope), wishes.fields)
    if reveal and (wishes.types or wishes.fields):
        _point_out_unused(view, wishes, notify)
    if wishes.hide is not None:
        if not reveal:
            raise Denied("--hide lists the fields that exist, so it needs 'read' or 'query'; use --fields")
        scope &= _hiding(view.within(scope), wishes.hide, notify)
    if scope.records is not None:
        # A holder is shown these ids, so none may stay whose type was left out.
        seen = view.within(scope)
        scope = replace(scope, records=frozenset(id_ for id_ in scope.records if seen.get(id_, dead=True)))
    return scope


def _point_out_unused(view: View, wishes: Wishes, notify: Notify) -> None:
    """A misspelt name gives a link that shows nothing."""
    catalog = view.catalog
    types = {*view.types_of(RECORDS), *map(catalog.types.id_of, catalog.schema.objects)}
    unused = [f"type {quoted(name)}" for name in wishes.types or () if catalog.type_id(name) not in types]
    if wishes.fields:
        known = set().union(*_spellings(view, fields_by_type(view)).values())
        unused += [f"field {quoted(name)}" for name in wishes.fields if fold(name) not in known]
    if unused:
        notify(f"there is no {', '.join(unused[:10])} yet; check the spelling")


def _allowing(view: View, names: Sequence[str]) -> Scope:
    catalog = view.catalog
    parts = [name.partition(".") for name in names]
    dotted = {catalog.type_id(type_) for type_, _, rest in parts if type_.strip() and rest.strip()}
    type_ids = view.scope.types
    if type_ids is None:
        # Any other type has ids equal to its names.
        declared = map(catalog.types.id_of, catalog.schema.objects)
        type_ids = frozenset({*declared, *catalog.fields, *dotted, *(view.scope.fields or ()), OTHER_TYPES})
    if len(type_ids) * len(names) > MAX_FIELDS:
        raise LimitExceeded(f"a capability lists at most {MAX_FIELDS:,} fields; narrow it with --type first")
    fields: dict[str, set[str]] = {type_id: set() for type_id in type_ids}
    for name in names:
        ids = {type_id: catalog.field_id(type_id, _without_type(view, type_id, name)) for type_id in type_ids}
        if not any(view.scope.has_field(type_id, id_) for type_id, id_ in ids.items()):
            raise Denied(f"capability does not cover field {quoted(name)}")
        for type_id, id_ in ids.items():
            fields[type_id].add(id_)
    return Scope(fields={type_id: frozenset(ids) for type_id, ids in fields.items()})


def _without_type(view: View, type_id: str, name: str) -> str:
    type_name, _, rest = name.partition(".")
    is_own = type_id != OTHER_TYPES and fold(type_name) == fold(view.catalog.types.name_of(type_id))
    return rest if is_own and rest.strip() else name


def _hiding(view: View, names: Sequence[str], notify: Notify) -> Scope:
    """All that exists now except the named fields and link types, so that what comes later is hidden."""
    catalog = view.catalog
    fields = fields_by_type(view)
    roles = roles_by_type(view)
    links = {id_: fold(catalog.types.name_of(id_)) for id_ in roles}
    spellings = _spellings(view, fields)
    hidden = {fold(check_name(name, "field")) for name in names}
    known = set(links.values()).union(*spellings.values())
    unhideable = {fold(catalog.types.name_of(id_)) for id_ in fields}.union(*_spellings(view, roles).values())
    for name in sorted(hidden - known):
        view.check()
        _check_unknown(name, known, unhideable)
        notify(f"there is no field {quoted(name)} yet; like every field added later, it will be hidden")
    visible = {
        t: frozenset(id_ for id_ in ids if not spellings[t, id_] & hidden) for t, ids in fields.items()
    }
    # A free-form link type has no list of roles, and gets one when a schema declares it.
    visible_links = {
        id_: frozenset(roles[id_]) if catalog.relation(id_) else None
        for id_, name in links.items()
        if name not in hidden
    }
    return Scope(frozenset(fields), visible, links=visible_links)


def _spellings(view: View, fields: dict[str, set[str]]) -> dict[tuple[str, str], set[str]]:
    """`FIELD` and `TYPE.FIELD`, by the ids of the type and the field."""
    catalog = view.catalog
    return {
        (type_id, id_): {
            fold(name := catalog.fields_of(type_id).name_of(id_)),
            fold(f"{catalog.types.name_of(type_id)}.{name}"),
        }
        for type_id, ids in fields.items()
        for id_ in ids
    }


def _check_unknown(name: str, known: Collection[str], unhideable: Collection[str]) -> None:
    """A slip of the hand here would hand out the very thing that was to be hidden."""
    if name in unhideable:
        raise InvalidInput(
            f"{quoted(name)} is a record type or a role, and --hide takes fields and link types; "
            "choose the visible types with --type"
        )
    if any(part in known for part in re.split(r"[\s,;]+", name)):
        raise InvalidInput(f"there is no field {quoted(name)} to hide; name each field by itself")
    if close := get_close_matches(name, known, n=1, cutoff=0.8):
        raise InvalidInput(f"there is no field {quoted(name)} to hide; did you mean {quoted(close[0])}?")
