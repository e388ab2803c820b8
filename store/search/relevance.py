"""How far a passage bears on a text, on a scale that is the same in every space.

A ranking always has a first hit, however poor. This says whether that hit is worth showing unasked, and lets
the hits of several spaces be ranked together. `benchmarks/quality/prompt_recall.py` measures these numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xm.store.read.view import View
from xm.store.search import statements
from xm.store.search.documents import Trait
from xm.store.search.filtering import admitted
from xm.store.search.hit import Hit
from xm.store.search.index import Index, Vectors
from xm.store.search.matching import NEAR, terms_of
from xm.store.search.meaning import cosines_at
from xm.store.search.query import Query
from xm.store.search.ranking import hits_at, slot_now

# From here on, a passage bears on the text. Beside one that does, one that reaches FOLLOWS is shown too.
BEARS, FOLLOWS = 0.38, 0.21

_MEANING = 0.7
_WORDS_ALONE = 1.12
# A smaller space counts as this large: among three notes, no word is rare.
_SMALL = 20
# A chance likeness is less likely among fewer passages. For each tenth of this size, a likeness gains.
_LARGE, _GAIN = 1_000, 0.28


def rated(
    view: View, query: Query, vector: Vectors | None, hits: list[Hit], least: float, index: Index
) -> list[Hit]:
    """The hits whose relevance is `least` or more. The first brings later news on its subject."""
    rates = relevance_of(index, query.text, vector, [slot_now(index, hit) for hit in hits])
    kept = [replace(hit, relevance=rate) for hit, rate in zip(hits, rates, strict=True) if rate >= least]
    if not kept or vector is None:
        return kept
    allowed = admitted(view, index, query) & index.having(Trait.CHANGE)
    slots = statements.later(index, allowed, vector, slot_now(index, kept[0]), 1, statements.SAME_SUBJECT)
    news = [replace(hit, relevance=kept[0].relevance) for hit in hits_at(view, index, slots)]
    return [kept[0], *news, *(hit for hit in kept[1:] if all(hit.record.id != n.record.id for n in news))]


def relevance_of(index: Index, text: str, vector: Vectors | None, slots: Sequence[int]) -> list[float]:
    """From the share of the text's words that a passage holds, by their rarity, and from its cosine."""
    chosen, size = np.array(slots, np.intp), index.count + _SMALL
    # As if the text had one more rare word, since a short one is easily matched whole.
    held, asked = np.zeros(len(chosen)), 1.0
    for term in terms_of(index, text).values():
        rarity = math.log(size / (len(term.exact[0]) + 1), size)
        for (holders, _), worth in ((term.exact, rarity), (term.near, NEAR * rarity)):
            if len(holders):
                held += worth * (holders.searchsorted(chosen, "right") - holders.searchsorted(chosen))
        asked += rarity
    likeness = _WORDS_ALONE * held / asked
    if vector is not None and index.vectors.shape[1] == len(vector):
        blended = _MEANING * cosines_at(index, vector, chosen) + (1 - _MEANING) * held / asked
        likeness = np.where(index.norms[chosen] > 0, blended, likeness)
    return [float(each) for each in likeness * (1 + _GAIN * max(0, math.log10(_LARGE / size)))]
