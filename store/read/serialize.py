"""Entities as callers get them: JSON with names in place of ids."""

from typing import Any

from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import Entity, Fields, same_value
from xm.store.journal.ids import IRI_PREFIX
from xm.store.journal.index_keys import as_text, naming_ids
from xm.store.journal.marks import archived, expiry, trust
from xm.store.read.view import View
from xm.types.common import Author
from xm.types.records import Difference, End, Ends, Link, Record

Json = dict[str, Any]

_LABEL_LENGTH = 80
_NO_SCHEMA = Catalog()


def record_json(view: View, record: Entity) -> Record:
    mark = archived(record, view.as_of)
    successor = view.get(mark["by"]) if mark and mark["by"] else None
    return _record_json(record, view.catalog, view.space, mark and mark | {"by": successor and successor.id})


def reported_json(record: Entity) -> Record:
    """A record that a peer returned, and that no space here holds."""
    return _record_json(record, _NO_SCHEMA, None, archived(record))


def _record_json(record: Entity, catalog: Catalog, space: str | None, mark: Json | None) -> Record:
    result: Record = {
        "id": record.id,
        "iri": IRI_PREFIX + record.id,
        "type": catalog.types.name_of(record.type),
        "space": space,
        "properties": catalog.named(record.type, record.fields),
        "version": record.version,
        "at": format_time(record.at),
        "session": record.session,
        "created_at": format_time(record.created_at),
        "updated_at": format_time(record.updated_at),
        "origin": record.origin,
        "memory_type": record.memory_type,
        "trust": trust(record),
        "archived": {"reason": mark["reason"], "at": format_time(mark["at"]), "by": mark["by"]}
        if mark
        else None,
        "updated_by": {"node": record.updated_node, "capability": record.updated_capability},
    }
    if (end := expiry(record)) is not None:
        result["expires_at"] = format_time(end)
    return result


def link_json(view: View, link: Entity) -> Link:
    by: Author = {"node": link.updated_node, "capability": link.updated_capability}
    return {**ends_json(view, link), "at": format_time(link.at), "updated_by": by}


def ends_json(view: View, link: Entity) -> Ends:
    """`source` and `target` are the first two roles, so that any link reads as an arrow."""
    roles = {
        role: brief(view, record)
        for role, end in ordered_roles(view, link).items()
        if (record := view.unversioned.get(end, dead=True))
    }
    source, target, *_ = [*roles.values(), None, None]
    ends: Ends = {
        "id": link.id,
        "type": view.catalog.types.name_of(link.type),
        "source": source,
        "target": target,
    }
    if link.kind == "relation":
        ends["roles"] = roles
    return ends


def ordered_roles(view: View, link: Entity) -> dict[str, str]:
    roles = view.catalog.named(link.type, link.fields) if link.kind == "relation" else link.fields
    relation = view.catalog.relation(link.type)
    return {name: roles[name] for name in (*(relation.roles if relation else ()), *roles) if name in roles}


def brief(view: View, record: Entity) -> End:
    return {"id": record.id, "type": view.catalog.types.name_of(record.type), "label": label(view, record)}


def label(view: View, record: Entity) -> str:
    """A short text by which a person recognises the record."""
    if record.kind == "reference":
        return f"{record.id} on a peer"
    named = [id_ for id_ in naming_ids(view.catalog, record.type) if id_ in record.fields]
    ids = named[:1] or view.catalog.key_ids(record.type) or list(record.fields)[:2]
    # A key is spelled as a reference to it is.
    separator = "," if ids == view.catalog.key_ids(record.type) else ", "
    return _shortened(separator.join(as_text(record.fields[id_]) for id_ in ids if id_ in record.fields))


def field_diff(view: View, type_id: str, before: Fields, after: Fields) -> dict[str, Difference]:
    changed: dict[str, Difference] = {
        id_: {"from": before.get(id_), "to": after.get(id_)}
        for id_ in before | after
        if not same_value(before.get(id_), after.get(id_))
    }
    return view.catalog.named(type_id, changed)


def quoted(value: object) -> str:
    """A user's value, fit for a one-line message."""
    return repr(_shortened(value)) if isinstance(value, str) else _shortened(as_text(value))


def _shortened(text: str) -> str:
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"
