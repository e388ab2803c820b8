"""Memories from several spaces, in one order."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from xm.errors import Conflict, NotFound
from xm.node.core.interfaces import Retrieval
from xm.node.features.recall.managing import Place
from xm.store.journal.entity import Entity
from xm.store.read.lookup import by_scanning, matches
from xm.store.read.selection import MEMORIES, Selection
from xm.store.read.serialize import quoted
from xm.store.read.view import View
from xm.store.recall import notes
from xm.store.recall.lines import Recalled, Wording
from xm.store.text.terms import query_terms

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

# Conversation comes first only if it bears on the question far more than what was remembered on purpose.
_WEIGHT_OF_CONVERSATION = 0.4
CANDIDATES = 10


def wording(place: Place, size: int, text: str = "") -> Wording:
    return Wording(place.source, place.access.own_nodes, size, query_terms(text), place.access.zone)


async def best(
    places: list[Place],
    retrieval: Retrieval,
    text: str,
    limit: int,
    size: int,
    *,
    least: float = 0,
    without: Collection[str] = (),
) -> list[Recalled]:
    """Each space keeps its own order, which knows of dates and of later statements. Relevance merges them."""

    def worded(place: Place, view: View, hits: Iterator["Hit"]) -> list[tuple[float, Recalled]]:
        kept = list(islice((hit for hit in hits if hit.record.id not in without), limit))
        weight = _WEIGHT_OF_CONVERSATION if place.source == "conversation" else 1
        turns = sorted((weight * hit.relevance for hit in kept), reverse=True)
        words = (replace(wording(place, size), terms=hit.terms, matched=hit.passage) for hit in kept)
        return [
            (turn, each.recalled(view, hit.record, hit.relevance))
            for turn, each, hit in zip(turns, words, kept, strict=True)
        ]

    found = []
    for place in places:
        found += await retrieval.rated(place.space, text, 2 * limit, least, partial(worded, place))
    return [each for _, each in sorted(found, key=lambda each: -each[0])[:limit]]


async def newest(place: Place, limit: int, size: int, selection: Selection = MEMORIES) -> list[Recalled]:
    words = wording(place, size)
    return await place.access.read(
        lambda view: [words.recalled(view, each) for each in notes.newest(view, limit, selection)]
    )


async def named(places: list[Place], ref: str, size: int, *, dead: bool) -> list[tuple[Place, Recalled]]:
    """The memories that have this id, short id, key, name or title."""

    def look(place: Place, view: View) -> list[tuple[Place, Recalled]]:
        found: list[Entity] = list(islice(matches(view, ref, None, dead=dead), CANDIDATES))
        found = found or list(islice(by_scanning(view, ref, None, dead=dead), CANDIDATES))
        return [
            (place, wording(place, size).recalled(view, each)) for each in found if each.kind != "reference"
        ]

    return [each for place in places for each in await place.access.read(partial(look, place))]


async def the_one(places: list[Place], ref: str, size: int, *, dead: bool = False) -> tuple[Place, Recalled]:
    found = await named(places, ref, size, dead=dead)
    if not found:
        raise NotFound(f"no memory {quoted(ref)} here; recall gives the id of each")
    if len(found) > 1:
        ids = ", ".join(f"{each.item['id']} ({place.source})" for place, each in found)
        raise Conflict(f"{quoted(ref)} is ambiguous; use one of these ids: {ids}")
    return found[0]


async def holding(
    places: list[Place], text: str, limit: int, size: int, *, dead: bool
) -> tuple[list[Recalled], int]:
    """The memories that hold this very phrase or, if none does, all of its words; and their number."""

    def look(place: Place, view: View) -> list[tuple[list[Recalled], int]]:
        words = wording(place, size, text)
        return [
            ([words.recalled(view, each) for each in records[:limit]], len(records))
            for records in notes.holding(view, text, dead=dead)
        ]

    found = [await place.access.read(partial(look, place)) for place in places]
    chosen = [each[0 if any(in_a_row for (_, in_a_row), _ in found) else 1] for each in found]
    return [each for items, _ in chosen for each in items][:limit], sum(count for _, count in chosen)
