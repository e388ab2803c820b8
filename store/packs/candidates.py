"""From a search to the hits that a context pack chooses among."""

from collections.abc import Iterator

import numpy as np

from xm.store.read.view import View
from xm.store.search import statements
from xm.store.search.documents import POOLS, texts_in
from xm.store.search.filtering import admitted
from xm.store.search.hit import Hit
from xm.store.search.index import Flags, Index, Vectors
from xm.store.search.query import Query
from xm.store.search.ranking import hits_at, slot_now

# So many of the best hits bring their neighbours, and later statements on their subject.
_LEADING = 3
# What only may matter comes after this many hits.
_BEST = 7
# So many standing statements are among it. The others get what budget is left.
_NEAREST_STANDING, _MOST_STANDING = 3, 30


def completed(view: View, query: Query, vector: Vectors | None, hits: list[Hit], index: Index) -> list[Hit]:
    """With the record in focus first, and with what the best hits and the request need to be understood."""
    first = hits_at(view, index, index.slots_of(query.focus.n)[:1]) if query.focus else []
    if not query.text:
        return [*first, *hits]
    allowed = admitted(view, index, query)
    for hit in hits[:_LEADING]:
        first += [hit, *(() if "neighbours" in query.without else _neighbours(view, index, allowed, hit))]

    def later(among: list[Hit], most: int, least: float) -> list[int]:
        slots = filter(None, (slot_now(index, hit) for hit in among if "freshness" not in query.without))
        return [
            each for slot in slots for each in statements.later(index, allowed, vector, slot, most, least)
        ]

    likely = [] if vector is None else later(hits[:_LEADING], 1, statements.SAME_SUBJECT)
    possible = later(hits[:1], 2, statements.MAYBE_SAME_SUBJECT)
    is_request = "standing" not in query.without and not query.is_one_word
    standing = statements.standing(index, allowed, vector, _MOST_STANDING) if is_request else []
    nearest = [] if query.intent.past else standing[:_NEAREST_STANDING]
    ordered = [
        *first,
        *hits_at(view, index, likely),
        *hits[_LEADING:_BEST],
        *hits_at(view, index, nearest),
        *hits[_BEST:],
        *hits_at(view, index, [*possible, *standing]),
    ]
    # Only the ranked hit of a record knows its best passage, and whether it is superseded.
    ranked = {hit.record.id: hit for hit in hits if not hit.transition}
    return [hit if hit.transition else ranked.get(hit.record.id, hit) for hit in ordered]


def newest(view: View, query: Query, most: int, index: Index) -> list[Hit]:
    """Notes before events, and the newest of each first."""
    slots = np.flatnonzero(admitted(view, index, query))
    is_event = index.column("pool")[slots] == POOLS.index("events")
    order = np.lexsort((-index.column("entity")[slots], -index.column("at")[slots], is_event))
    return hits_at(view, index, slots[order[:most]].tolist())


def _neighbours(view: View, index: Index, allowed: Flags, hit: Hit) -> Iterator[Hit]:
    """A hit that is a question brings its answer, and one that is an answer its question."""
    if hit.pool == "events" and index.turns and (own := index.slots_of(hit.record.n)):
        slots = int(index.turns[0][own[0]]), int(index.turns[1][own[-1]])
        before, after = (hits_at(view, index, [slot] if allowed[slot] else []) for slot in slots)
        yield from filter(_asks, before)
        yield from after if _asks(hit) else ()


def _asks(hit: Hit) -> bool:
    return any(text.rstrip().endswith(("?", "？", "؟")) for text in texts_in(hit.record.fields))
