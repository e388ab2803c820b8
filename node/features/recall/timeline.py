"""Memories and conversations of several spaces, by their time, the latest first."""

from functools import partial

from xm.errors import InvalidInput
from xm.node.features.recall.finding import wording
from xm.node.features.recall.managing import Place
from xm.store.journal.entity import EXCHANGE, MESSAGE
from xm.store.read.listing import Paging, fill_page
from xm.store.read.selection import Selection
from xm.store.read.view import View
from xm.types.common import Page
from xm.types.recall import MAX_RECALLED, Memory

_CHARACTERS = 600
_LAST = 2**62

# A memory's time, the number of its place, and its own number there.
_Position = tuple[int, int, int]


async def page(places: list[Place], only: str | None, paging: Paging) -> Page[Memory]:
    """The cursor is the id of the last item, so that what is added meanwhile moves nothing."""
    limit = min(paging.limit, MAX_RECALLED)
    at, last_place, n = await _position(places, paging.cursor) if paging.cursor else (_LAST, 0, 0)

    def read(number: int, view: View) -> tuple[list[tuple[_Position, Memory]], int]:
        chosen, words = _selection(view, only), wording(places[number], _CHARACTERS)
        before = at, n if number == last_place else _LAST if number < last_place else 0
        found = view.latest(chosen, before, limit + 1)
        return [((e.at, number, e.n), words.recalled(view, e).item) for e in found], view.count(chosen)

    parts = [await place.access.read(partial(read, number)) for number, place in enumerate(places)]
    merged = sorted((each for found, _ in parts for each in found), key=lambda each: each[0], reverse=True)
    items, last = fill_page(merged, lambda each: each[1], limit)
    return {
        "items": items,
        "total": sum(count for _, count in parts),
        "next": last[1]["id"] if last else None,
    }


def _selection(view: View, only: str | None) -> Selection:
    if only is None:
        return view.memories
    return view.memories.also(f"e.type {'NOT ' * (only == 'memories')}IN (?, ?)", EXCHANGE, MESSAGE)


async def _position(places: list[Place], id_: str) -> _Position:
    for number, place in enumerate(places):
        if found := await place.access.read(lambda view: view.get(id_, dead=True)):
            return found.at, number, found.n
    raise InvalidInput("that cursor is not from this listing; start again without it")
