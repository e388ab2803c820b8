"""What a picture of a space needs: its types with the links between them, and a record's neighbourhood."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from xm.store.journal.entity import Entity
from xm.store.read.listing import Paging, page_of
from xm.store.read.queries import of_type
from xm.store.read.selection import LINKS, RECORDS, TEXTS
from xm.store.read.serialize import brief, link_json, ordered_roles
from xm.store.read.view import View
from xm.types.queries import LinkShape, Neighbourhood, Types, TypeSummary

# Free-form types declare nothing, so their fields and links are read off the newest ones.
_SAMPLE = 50
_MOST_LINK_TYPES = 200
_LINKS_A_RECORD = 4


def list_types(view: View, paging: Paging, *, sampled: bool) -> Types:
    catalog = view.catalog
    in_use = [*view.types_of(RECORDS), *view.types_of(TEXTS)]
    names = sorted({*catalog.schema.objects, *map(catalog.types.name_of, in_use)})
    page = page_of(names, lambda name: _type_json(view, name, _SAMPLE if sampled else None), paging)
    return {**page, "links": list(_links_between_types(view))}


def _type_json(view: View, name: str, sample: int | None) -> TypeSummary:
    catalog = view.catalog
    type_id = catalog.types.id_of(name)
    records, kind = of_type(view, name), catalog.object(type_id)
    if kind:
        fields = list(kind.fields)
    else:
        newest = islice(view.scan(records, newest_first=True), sample)
        fields = sorted({field for record in newest for field in catalog.named(type_id, record.fields)})
    return {"type": name, "records": view.count(records), "declared": kind is not None, "fields": fields}


def _links_between_types(view: View) -> Iterator[LinkShape]:
    catalog = view.catalog
    for name, relation in catalog.schema.relations.items():
        yield {"type": name, "roles": {role: spec.type for role, spec in relation.roles.items()}}
    free_form = [id_ for id_ in view.types_of(LINKS) if not catalog.relation(id_)]
    for type_id in free_form[:_MOST_LINK_TYPES]:
        newest = islice(view.scan(LINKS.of_type(type_id), newest_first=True), _SAMPLE)
        shapes = {
            tuple((role, brief(view, end)["type"]) for role, end in _ends(view, link)) for link in newest
        }
        yield from (
            LinkShape(type=catalog.types.name_of(type_id), roles=dict(each)) for each in sorted(shapes)
        )


def _ends(view: View, link: Entity) -> list[tuple[str, Entity]]:
    roles = ordered_roles(view, link).items()
    return [(role, end) for role, id_ in roles if (end := view.get(id_, dead=True))]


def neighbourhood(view: View, centre: Entity, depth: int, limit: int) -> Neighbourhood:
    """The nearest `limit` records within `depth` links, and the links that were followed to them."""
    records, links = {centre.id: centre}, dict[str, Entity]()
    frontier, truncated = deque([(centre, 0)]), False
    while frontier and not truncated:
        record, distance = frontier.popleft()
        for link in view.links_of(record):
            if link.id in links:
                continue
            new = {end.id: end for _, end in _ends(view, link) if end.id not in records}
            if len(records) + len(new) > limit or len(links) >= limit * _LINKS_A_RECORD:
                truncated = True
                break
            records |= new
            links[link.id] = link
            if distance + 1 < depth:
                frontier += ((end, distance + 1) for end in new.values())
    return {
        "items": [brief(view, record) for record in records.values()],
        "links": [link_json(view, link) for link in links.values()],
        "truncated": truncated,
    }
