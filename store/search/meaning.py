"""How near documents are to a question's embedding.

A small space is compared whole. In a large one, the signs of the vectors' components give a shortlist, which
is eight times less to read. The best matches by the other signals join it, and only these are compared.
"""

import math
from importlib.util import find_spec

import numpy as np

from xm.store.search.index import WINDOW, Flags, Floats, Index, Slots, Vectors, sign_bits

# The spread of cosines among unrelated texts. In a small space the measured one would inflate noise.
_LEAST_SPREAD = 0.08
# Up to this many candidates, each is compared.
LARGE = 10_000
# So many are chosen by their signs, and of those so many by their cosines. A sample gives the mean.
_BY_SIGNS, _BY_COSINE, _SAMPLE = 1_000, 150, 128
_EVERY = 16
# It is six times quicker than NumPy, but has no wheels for the newest Python.
_HAS_SIMSIMD = find_spec("simsimd") is not None


def dot_products(rows: Vectors, vector: Vectors) -> Floats:
    if _HAS_SIMSIMD:
        import simsimd

        return np.array(simsimd.cdist(rows, vector[None], "dot"), np.float32)[:, 0]
    return np.asarray(np.einsum("ij,j->i", rows, vector, dtype=np.int32), np.float32)


def cosines_at(index: Index, vector: Vectors, slots: Slots | slice) -> Floats:
    """The documents' cosines with `vector`, or 0 for one that is not embedded."""
    norms = index.norms[slots]
    if index.vectors.shape[1] != len(vector) or not len(norms):
        return np.zeros(len(norms), np.float32)
    rows = index.vectors[slots] if isinstance(slots, slice) else index.vectors.take(slots, axis=0)
    dots = dot_products(rows, vector)
    dots /= np.maximum(norms * np.linalg.norm(vector.astype(np.float32)), 1)
    return dots


def _embedded(index: Index) -> Flags:
    return index.cached("embedded", lambda: index.live & (index.norms > 0))


def _nearest(index: Index, vector: Vectors, among: Flags) -> Slots:
    if (count := np.count_nonzero(among)) <= _BY_SIGNS:
        return np.flatnonzero(among)
    # How many signs agree, plus one, so that 0 is left for what may not be returned.
    alike = np.full(index.size, 64 * len(index.signs) + 1, np.uint16)
    for stored, asked in zip(index.signs, sign_bits(vector[None])[0], strict=True):
        alike -= np.bitwise_count(stored ^ asked)
    alike *= among
    # The cut-off need not be exact, so a sample gives it if there are many.
    sample = alike[::_EVERY] if count > _EVERY * _BY_SIGNS else alike
    place = _BY_SIGNS * len(sample) // len(alike)
    return np.flatnonzero(alike >= max(np.partition(sample, -place)[-place], 1))


def meaning(
    index: Index, vector: Vectors, allowed: Flags, others: Slots, *, neighbours: bool
) -> tuple[Floats, Floats]:
    """Each document's cosine, and by how many standard deviations it is closer than the average.

    Both are 0 for a document that is not compared. `others` are the best by the other signals.
    """
    embedded, near = _embedded(index), index.near if neighbours else ()
    cosine, closeness = np.zeros(index.size, np.float32), np.zeros(index.size, np.float32)
    if index.vectors.shape[1] != len(vector) or not embedded.any():
        return cosine, closeness
    every = index.cached("embedded slots", lambda: np.flatnonzero(embedded))
    if len(every) <= LARGE:
        cosine, chosen, sample = cosines_at(index, vector, slice(None)) * embedded, every, every
    else:
        nearest, sample = _nearest(index, vector, allowed & embedded), every[:: len(every) // _SAMPLE]
        cosine[nearest] = found = cosines_at(index, vector, nearest)
        best = nearest[np.argsort(-found)[:_BY_COSINE]] if near else nearest
        chosen = np.concatenate([best, others[embedded[others]], sample])
        around = np.concatenate([chosen, *(side[chosen] for side in near)])
        cosine[around] = cosines_at(index, vector, around)
    total, weight = cosine[chosen], np.ones(len(chosen), np.float32)
    for share, side in zip(WINDOW, near, strict=False):
        total += share * cosine[slots := side[chosen]]
        weight += np.float32(share) * embedded[slots]
    closeness[chosen] = total / weight
    mean, spread = closeness[sample].mean(), max(math.sqrt(closeness[sample].var()), _LEAST_SPREAD)
    closeness[chosen] = (total / weight - mean) / spread
    return cosine, closeness
