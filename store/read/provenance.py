"""Which facts a model read from which messages. Only a view of the whole space has these links."""

from xm.store.journal.entity import DISTILLED_FROM, FACT, MESSAGE, Entity
from xm.store.journal.index_keys import end_key
from xm.store.read.selection import LINKS
from xm.store.read.view import View

_READINGS = LINKS.also("e.derived = 1 AND e.type = ?", DISTILLED_FROM)


def facts_from(view: View, record: Entity, *, dead: bool = False) -> list[Entity]:
    """A plain fact is its message's words. A record of a schema's type is more than that, and is none."""
    if view.catalog.types.name_of(record.type).lower() != MESSAGE:
        return []
    found = _ends(view, record, "target", "source", dead)
    return [each for each in found if each.type == FACT and not view.catalog.object(FACT)]


def copies_of(view: View, record: Entity) -> list[Entity]:
    """The facts and distilled notes, deleted or not, that say what it says."""
    notes = [] if record.derived else _ends(view, record, "target", "source", dead=True)
    return [*(each for each in notes if each.derived), *facts_from(view, record, dead=True)] if notes else []


def sources_of(view: View, record: Entity, *, dead: bool = False) -> list[Entity]:
    return _ends(view, record, "source", "target", dead)


def _ends(view: View, record: Entity, own: str, other: str, dead: bool) -> list[Entity]:
    links = view.candidates(end_key(record.id), _READINGS, dead=dead)
    ids = [link.fields[other] for link in links if link.fields.get(own) == record.id]
    return list(view.get_many(ids, dead=dead).values()) if ids else []
