"""From a search to the hits that a context pack chooses among."""

from collections.abc import Iterator

import numpy as np

from xm.store.read.view import View
from xm.store.search.documents import POOLS, texts_in
from xm.store.search.hit import Hit
from xm.store.search.index import Index
from xm.store.search.ranking import Query, admitted, hits_at

_WITH_NEIGHBOURS = 3


def completed(view: View, query: Query, hits: list[Hit], index: Index) -> list[Hit]:
    """With the record in focus first, and with the neighbours of the best."""
    first = hits_at(view, index, index.slots_of(query.focus.n)[:1]) if query.focus else []
    is_widened = query.text and "neighbours" not in query.without
    return [*first, *(_with_neighbours(view, index, query, hits) if is_widened else hits)]


def newest(view: View, query: Query, most: int, index: Index) -> list[Hit]:
    """Notes before events, and the newest of each first."""
    slots = np.flatnonzero(admitted(index, query))
    is_event = index.column("pool")[slots] == POOLS.index("events")
    order = np.lexsort((-index.column("entity")[slots], -index.column("at")[slots], is_event))
    return hits_at(view, index, slots[order[:most]].tolist())


def _with_neighbours(view: View, index: Index, query: Query, hits: list[Hit]) -> Iterator[Hit]:
    """One of the best hits that is a question brings its answer, and one that is an answer its question."""
    allowed = admitted(index, query)
    for place, hit in enumerate(hits):
        yield hit
        if place < _WITH_NEIGHBOURS and hit.pool == "events" and index.near and hit.slot < index.size:
            slots = (int(index.near[side][hit.slot]) for side in (0, 2))
            before, after = (hits_at(view, index, [slot] if allowed[slot] else []) for slot in slots)
            yield from filter(_asks, before)
            yield from after if _asks(hit) else ()


def _asks(hit: Hit) -> bool:
    return any(text.rstrip().endswith(("?", "？", "؟")) for text in texts_in(hit.record.fields))
