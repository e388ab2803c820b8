"""From scores to the hits in their final order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xm.store.read.view import View
from xm.store.search import statements
from xm.store.search.documents import POOLS
from xm.store.search.freshness import freshest_first
from xm.store.search.hit import Hit
from xm.store.search.index import Flags, Index, Vectors
from xm.store.search.matching import terms_of
from xm.store.search.query import Query
from xm.store.search.scoring import WEIGHTS, best_slots, scores
from xm.store.text.terms import query_terms
from xm.store.text.words import all_words

# Freshness reorders this many of the best, whatever the page, so that pages agree.
HEAD = 20
# The places, from 0, that the user's standing statements take for a request.
_STANDING_PLACES = (5, 7, 9)


@dataclass
class Ranking:
    hits: list[Hit] = field(default_factory=list)
    total: int = 0


def rank(view: View, index: Index, query: Query, vectors: Sequence[Vectors], most: int) -> Ranking:
    """The best matches, one a record or transition. `vectors` are of the text and its variants."""
    scored, by_part = scores(view, index, query, vectors), "transitions" in query.pools
    parts, matches = scored.parts, scored.matches
    hits = hits_at(view, index, best_slots(index, scored.score, matches, max(most, HEAD), by_part=by_part))
    terms = [each for name, term in terms_of(index, query.text).items() for each in (name, *term.spellings)]
    for hit in hits:
        hit.terms = terms
        hit.signals = {
            name: round(WEIGHTS[name] * float(values[hit.slot]), 4) for name, values in parts.items()
        }
    if "keywords" not in query.without and not query.is_look_up:
        hits[:HEAD] = _phrase_first(hits[:HEAD], query.text)
    if "freshness" not in query.without and not by_part:
        hits[:HEAD] = freshest_first(view, hits[:HEAD], set(query_terms(query.text)))
    if "meaning" in parts and not ("standing" in query.without or query.intent.past or query.is_one_word):
        slots = statements.standing(
            index, scored.allowed, vectors[0], len(_STANDING_PLACES), statements.MAY_BEAR
        )
        matches[slots] = True
        _place(hits, hits_at(view, index, slots))
    return Ranking(hits[:most], int(matches.sum()) if by_part else _distinct_entities(index, matches))


def _phrase_first(hits: list[Hit], text: str) -> list[Hit]:
    """Words alone do not tell C# from C++, or one "last week" from another. So the exact signals lead."""

    def exact(hit: Hit) -> float:
        return hit.signals.get("identifiers", 0) + hit.signals.get("time", 0)

    def holds_phrase(hit: Hit) -> bool:
        marks = hit.record.marks
        is_sound = marks.get("misled", 0) <= marks.get("helped", 0)
        return is_sound and exact(hit) == best and phrase in f" {' '.join(all_words(hit.passage))} "

    phrase, best = f" {' '.join(all_words(text))} ", max(map(exact, hits), default=0)
    return sorted(hits, key=lambda hit: not holds_phrase(hit))


def _place(hits: list[Hit], standing: list[Hit]) -> None:
    """Move each standing statement up to its place. One that is further up stays."""
    for place, hit in zip(_STANDING_PLACES, standing, strict=False):
        now = next((n for n, other in enumerate(hits) if other.record.id == hit.record.id), None)
        if now is None or now > place:
            hit.signals = {**({} if now is None else hits.pop(now).signals), "standing": 1}
            hits.insert(place, hit)


def _distinct_entities(index: Index, matches: Flags) -> int:
    # The passages of one record have consecutive slots.
    if not index.has_long_records:
        return int(np.count_nonzero(matches))
    entities = index.column("entity")[matches]
    return int(np.count_nonzero(np.diff(entities))) + bool(len(entities))


def hits_at(view: View, index: Index, slots: Sequence[int]) -> list[Hit]:
    if not slots:
        return []
    bodies, pools, hits = index.bodies(slots), index.column("pool"), []
    entities = view.get_many((id_ for id_, _, _ in bodies.values()), dead=index.file.history)
    for slot in filter(bodies.__contains__, slots):
        id_, part, text = bodies[slot]
        if id_ in entities and (hit := Hit.of(view, entities[id_], part, POOLS[pools[slot]], slot, text)):
            hits.append(hit)
    return hits


def slot_now(index: Index, hit: Hit) -> int:
    """Where a hit of an earlier use of the index is now, or 0. Another request may have moved it."""
    if hit.transition:
        return 0
    slot, entities, parts = hit.slot, index.column("entity"), index.column("part")
    if slot < index.size and index.live[slot] and (entities[slot], parts[slot]) == (hit.record.n, hit.part):
        return slot
    slots = index.slots_of(hit.record.n)
    return slots[min(hit.part, len(slots) - 1)] if slots else 0
