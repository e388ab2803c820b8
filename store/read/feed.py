"""The changes of a view, for followers: each entity that changed, once, as it is now.

A pass visits, in the order of creation, what was touched after one batch. What changes meanwhile falls
to the next pass. A page that is not full ends with a pass made in one snapshot, so a follower that has
applied it holds a state that the view really had.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from itertools import zip_longest

from xm.schemas.document import to_document
from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.journal.entity import Entity, encode
from xm.store.read.selection import LINKS
from xm.store.read.serialize import Json, ordered_roles, record_json
from xm.store.read.view import View

_PAGE_BYTES = 2_000_000
_SNAPSHOT = -1


@dataclass(frozen=True)
class Position:
    """It tells of hidden batches, so a caller only ever gets it sealed."""

    # The pass visits what was touched after `since`, began at `head`, and has come to the entity `after`.
    since: int
    head: int
    after: int
    # The last batch when the follower last read. Its pages may hold anything up to there.
    read_at: int
    # Of what the follower's copy rests on: the visible schema, and the batch at `read_at`.
    basis: str


@dataclass(frozen=True)
class Page:
    items: list[Json]
    position: Position
    more: bool


def latest(view: View, generation: int) -> Position:
    head = view.position[1]
    return Position(head, head, 0, head, _basis(view, head, generation))


def read_page(view: View, start: Position | None, limit: int, generation: int) -> Page:
    """Without a `start` that still holds, the feed begins anew. So it does when `generation` changes."""
    head = view.position[1]
    items: list[Json] = []
    size = 0
    if start is None or not _holds(view, start, generation):
        items.append({"op": "reset", "schema": _schema(view.catalog)})
        start = Position(_SNAPSHOT, head, 0, head, "")
    elif start.after == 0:
        start = replace(start, head=head)  # this pass has not begun
    while True:
        for entity in _news(view, start):
            if len(items) >= limit or size > _PAGE_BYTES:
                position = replace(start, read_at=head, basis=_basis(view, head, generation))
                return Page(items, position, more=True)
            items.append(_item(view, entity))
            size += len(encode(entity.fields))
            start = replace(start, after=entity.n)
        if start.head == head:
            return Page(items, latest(view, generation), more=False)
        start = Position(start.head, head, 0, head, "")


@lru_cache(maxsize=256)
def _schema(catalog: Catalog) -> Json | None:
    return to_document(catalog.schema) if catalog.schema.objects else None


@lru_cache(maxsize=256)
def _meaning(catalog: Catalog) -> str:
    """The schema and the ids behind its names. When two names are swapped, only the ids tell."""
    members = {name: list(kind.fields) for name, kind in catalog.schema.objects.items()}
    members |= {name: list(relation.roles) for name, relation in catalog.schema.relations.items()}
    ids = [
        [type_id, *map(catalog.fields_of(type_id).id_of, names)]
        for type_id, names in zip(map(catalog.types.id_of, members), members.values(), strict=True)
    ]
    return encode([_schema(catalog), ids])


def _basis(view: View, seq: int, generation: int) -> str:
    # A restored space has other batches under the same numbers.
    return sha256(encode([_meaning(view.catalog), generation, view.batch_id(seq)]).encode()).hexdigest()[:32]


def _holds(view: View, start: Position, generation: int) -> bool:
    """Whether all that the follower has is still right, apart from what was touched since."""
    return start.basis == _basis(view, start.read_at, generation) and not _links_moved(view, start.read_at)


def _links_moved(view: View, seq: int) -> bool:
    """Whether a hidden part of the schema has changed which links of before batch `seq` the view shows.

    A free-form link leaves it, for one, when its type becomes a relation between hidden types. A migration
    that moves no link must not be noticed.
    """
    if view.scope.whole or (before := view.under_schema_of(seq)) is view:
        return False
    for type_id in view.relations_changed_from(before):
        selection = LINKS.of_type(type_id).existing_at(seq)
        then, now = (each.scan(selection, dead=True) for each in (before, view))
        if any(a != b for a, b in zip_longest(then, now)):
            return True
    return False


def _news(view: View, start: Position) -> Iterator[Entity]:
    for entity in view.touched(start.since, after=start.after):
        if entity.kind == "instruction":
            continue
        if entity.live if start.since == _SNAPSHOT else view.saw_change(entity, start.since):
            yield entity


def _item(view: View, entity: Entity) -> Json:
    if not entity.live:
        return {"op": "delete" if entity.version else "purge", "kind": entity.kind, "id": entity.id}
    item: Json = {"op": "put", "kind": entity.kind, **record_json(view, entity), "derived": entity.derived}
    del item["iri"], item["space"]
    if entity.is_link:
        del item["properties"], item["memory_type"], item["trust"], item["archived"]
        return item | {"roles": ordered_roles(view, entity)}
    if item["archived"] and (successor := entity.marks["archived"]["by"]):
        # Also one that is deleted, since it can come back without a change to this record.
        item["archived"]["by"] = successor if view.get(successor, dead=True) else None
    used_at = entity.marks.get("used_at")
    return item | {"used_at": used_at and format_time(used_at)}
