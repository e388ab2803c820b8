"""One ranking from those of several nodes.

Scores of different nodes cannot be compared, and a peer's cannot be trusted. So the rankings are interleaved,
each in its own order. The more of the question's words a node's hits have, the earlier they are placed.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from xm.store.text.terms import index_terms, query_terms

T = TypeVar("T")

_READ_CHARACTERS = 2_000
# What a hit is worth that has none of the words: its node may have found it by meaning.
_FLOOR = 0.25
_RANK_OFFSET = 10


def fused(question: str, rankings: Sequence[Sequence[T]], text_of: Callable[[T], str]) -> list[T]:
    """In a tie, the earlier ranking comes first."""
    wanted = set(query_terms(question))
    found = [[wanted & {*index_terms(text_of(hit)[:_READ_CHARACTERS])} for hit in hits] for hits in rankings]
    having = Counter(term for hits in found for terms in hits for term in terms)
    weights = {term: math.log(1 + sum(map(len, found)) / count) for term, count in having.items()}
    total = math.fsum(weights.values()) or 1
    turns = []
    for source, hits in enumerate(found):
        covers = sorted((math.fsum(weights[term] for term in terms) / total for terms in hits), reverse=True)
        turns += [(-(_FLOOR + c) / (_RANK_OFFSET + place), source, place) for place, c in enumerate(covers)]
    return [rankings[source][place] for _, source, place in sorted(turns)]
