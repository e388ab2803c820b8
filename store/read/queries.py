"""The reads that need no SPARQL: records by type and value, links, backlinks and paths."""

from collections import deque
from collections.abc import Mapping
from functools import partial

from xm.errors import LimitExceeded, NotFound
from xm.schemas.values import fold
from xm.store.journal.entity import Entity, encode
from xm.store.journal.index_keys import as_text
from xm.store.read.filters import Filters, Group, conditions, type_ids
from xm.store.read.listing import Paging, page_of_entities, page_of_many
from xm.store.read.selection import LINKS, RECORDS, Selection
from xm.store.read.serialize import label, link_json, ordered_roles, quoted, record_json
from xm.store.read.view import View
from xm.types.common import Page
from xm.types.queries import Backlink, Route
from xm.types.records import Link, Record

MAX_PATH_RECORDS = 200_000


def of_type(view: View, name: str | None) -> Selection:
    """Written texts read as records of the type `text`."""
    if name is None:
        return view.memories
    if len(ids := type_ids(view.catalog, [name])) == 1:
        return RECORDS.of_type(*ids)
    return Selection("e.kind IN ('record', 'text')").also("e.type IN (?, ?)", *ids)


def matching(
    view: View, type_: str | None, filters: Filters, columns: Mapping[str, str | None]
) -> tuple[Selection, Group]:
    """What to scan, and the test that each must pass. `columns` holds values of the entity's own columns."""
    catalog, selection = view.catalog, of_type(view, type_)
    is_typed = catalog.schema.objects if type_ is None else catalog.object(catalog.type_id(type_))
    if view.as_of is None and not is_typed:
        # Free-form values match by their text, so SQL can discard most rows unparsed.
        for _, value in filters:
            if isinstance(value, str) and encode(value)[1:-1] == value:
                selection = selection.also("instr(e.fields, ?)", value)
    for column, wanted in columns.items():
        selection = selection if wanted is None else selection.also(f"e.{column} = ?", wanted)
    return selection, conditions(catalog, [] if type_ is None else [type_], filters)


def list_records(
    view: View, type_: str | None, filters: Filters, paging: Paging, columns: Mapping[str, str | None]
) -> Page[Record]:
    selection, test = matching(view, type_, filters, columns)
    keep = partial(test.holds, view.catalog) if filters else None
    return page_of_entities(view, selection, lambda record: record_json(view, record), paging, keep, filters)


def deleted_records(view: View, text: str, paging: Paging) -> Page[Record]:
    """With their last values, the last deleted first. Those values hold every word of the text."""
    words = fold(text).split()

    def find() -> list[str]:
        found = [
            (each.updated_at, each.n, each.id)
            for each in view.scan(view.memories.also("e.live = 0"), dead=True)
            if all(map(fold(" ".join(map(as_text, each.fields.values()))).__contains__, words))
        ]
        return [id_ for *_, id_ in sorted(found, reverse=True)]

    return page_of_many(view, ("deleted", *words), find, partial(_end, view), paging)


def list_links(view: View, record: Entity | None, type_: str | None, paging: Paging) -> Page[Link]:
    type_id = view.catalog.type_id(type_) if type_ is not None else None
    if record is None:
        selection = LINKS.of_type(type_id) if type_id else LINKS
        return page_of_entities(view, selection, lambda link: link_json(view, link), paging)
    return page_of_many(
        view,
        ("links", record.n, type_id),
        lambda: view.link_ids(record, type_id),
        lambda id_: link_json(view, _visible(view, id_)),
        paging,
    )


def backlinks(view: View, record: Entity, paging: Paging) -> Page[Backlink]:
    """The sources of links to the record, and the other members of its relations."""

    def find() -> list[tuple[str, str, str]]:
        found = []
        for link in view.links_of(record):
            roles = ordered_roles(view, link)
            if link.kind == "relation":
                found += [(link.type, role, end) for role, end in roles.items() if end != record.id]
            elif roles["target"] == record.id:
                found.append((link.type, "source", roles["source"]))
        return found

    def render(item: tuple[str, str, str]) -> Backlink:
        type_id, role, end = item
        return {"type": view.catalog.types.name_of(type_id), "role": role, "source": _end(view, end)}

    return page_of_many(view, ("backlinks", record.n), find, render, paging)


def shortest_path(view: View, start: Entity, goal: Entity) -> Route:
    """The fewest links, followed in either direction, from one record to another."""
    reached_by: dict[str, tuple[str, Entity] | None] = {start.id: None}
    frontier = deque([start])
    while frontier and goal.id not in reached_by:
        view.check()
        record = frontier.popleft()
        for link in view.links_of(record):
            for end in link.fields.values():
                if end not in reached_by and (neighbour := view.get(end)):
                    reached_by[end] = (record.id, link)
                    frontier.append(neighbour)
        if len(reached_by) > MAX_PATH_RECORDS:
            raise LimitExceeded(f"no path within the nearest {MAX_PATH_RECORDS:,} records")
    if goal.id not in reached_by:
        raise NotFound(f"no path of links joins {quoted(label(view, start))} and {quoted(label(view, goal))}")
    ids, links = [goal.id], []
    while step := reached_by[ids[-1]]:
        ids.append(step[0])
        links.append(step[1])
    return {
        "items": [_end(view, id_) for id_ in reversed(ids)],
        "links": [link_json(view, link) for link in reversed(links)],
        "total": len(ids),
        "next": None,
    }


def _end(view: View, record_id: str) -> Record:
    return record_json(view, _visible(view, record_id))


def _visible(view: View, id_: str) -> Entity:
    entity = view.get(id_, dead=True)
    assert entity is not None, "it was found in this view, and a visible link has visible ends"
    return entity
