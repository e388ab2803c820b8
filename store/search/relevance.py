"""How far a passage bears on a text, on a scale that is the same in every space.

A ranking always has a first hit, however poor. This says whether that hit is worth showing unasked, and lets
the hits of several spaces be ranked together. `benchmarks/quality/prompt_recall.py` measures these numbers.
"""

import math
from collections.abc import Sequence

import numpy as np

from xm.store.search.index import Index, Vectors
from xm.store.search.signals import postings_of

# From here on, a passage bears on the text. Beside one that does, one that reaches FOLLOWS is shown too.
BEARS, FOLLOWS = 0.38, 0.21

_MEANING = 0.7
_WORDS_ALONE = 1.12
# A smaller space counts as this large: among three notes, no word is rare.
_SMALL = 20
# A chance likeness is less likely among fewer passages. For each tenth of this size, a likeness gains.
_LARGE, _GAIN = 1_000, 0.28


def relevance(index: Index, text: str, vector: Vectors | None, slots: Sequence[int]) -> list[float]:
    """From the share of the text's words that a passage holds, by their rarity, and from its cosine."""
    chosen, size = np.array(slots, np.intp), index.count + _SMALL
    # As if the text had one more rare word, since a short one is easily matched whole.
    held, asked = np.zeros(len(chosen)), 1.0
    for holders, _ in postings_of(index, text):
        rarity = math.log(size / (len(holders) + 1), size)
        held += rarity * (holders.searchsorted(chosen, "right") - holders.searchsorted(chosen))
        asked += rarity
    likeness = _WORDS_ALONE * held / asked
    if vector is not None and index.vectors.shape[1] == len(vector):
        question, norms = vector.astype(np.float32), index.norms[chosen]
        cosines = index.vectors[chosen] @ question / np.maximum(norms * np.linalg.norm(question), 1)
        likeness = np.where(norms > 0, _MEANING * cosines + (1 - _MEANING) * held / asked, likeness)
    return [float(each) for each in likeness * (1 + _GAIN * max(0, math.log10(_LARGE / size)))]
