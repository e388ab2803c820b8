"""What a model read from which messages. Only a view of the whole space has these links."""

from collections.abc import Iterable

from xm.store.journal.entity import DISTILLED_FROM, ENTITY, FACT, MESSAGE, Entity
from xm.store.journal.index_keys import end_key
from xm.store.read.selection import LINKS
from xm.store.read.view import View

_READINGS = LINKS.also("e.derived = 1 AND e.type = ?", DISTILLED_FROM)


def is_message(view: View, record: Entity) -> bool:
    return view.catalog.types.name_of(record.type).lower() == MESSAGE


def facts_from(view: View, record: Entity, *, dead: bool = False) -> list[Entity]:
    """A plain fact is its message's words. A record of a schema's type is more than that, and is none."""
    found = made_from(view, record, dead=dead) if is_message(view, record) else []
    return [each for each in found if _is_models(view, each, FACT)]


def facts_only_from(view: View, record: Entity) -> list[Entity]:
    def has_no_other(fact: Entity) -> bool:
        return all(each.id == record.id for each in _ends(view, fact, "source", "target", dead=False))

    return list(filter(has_no_other, facts_from(view, record)))


def made_from(view: View, record: Entity, *, dead: bool = False) -> list[Entity]:
    return _ends(view, record, "target", "source", dead)


def entities_beside(view: View, records: Iterable[Entity], *, dead: bool = False) -> list[Entity]:
    """The people and things that a model found in these messages and facts."""
    ids = {id_ for record in records for id_ in neighbours(view, record, dead=dead)}
    return [each for each in view.get_many(ids, dead=dead).values() if _is_models(view, each, ENTITY)]


def neighbours(view: View, record: Entity, *, dead: bool = False) -> set[str]:
    links = view.candidates(end_key(record.id), LINKS, dead=dead)
    return {end for link in links if record.id in link.fields.values() for end in link.fields.values()} - {
        record.id
    }


def _is_models(view: View, record: Entity, type_id: str) -> bool:
    """Not if it holds what somebody wrote by hand."""
    if record.type != type_id or view.catalog.object(type_id) or "absorbed" in record.marks:
        return False
    return all(each.operation == "write" for each in view.entries(record) if each.op in ("create", "set"))


def _ends(view: View, record: Entity, own: str, other: str, dead: bool) -> list[Entity]:
    links = view.candidates(end_key(record.id), _READINGS, dead=dead)
    ids = [link.fields[other] for link in links if link.fields.get(own) == record.id]
    return list(view.get_many(ids, dead=dead).values()) if ids else []
