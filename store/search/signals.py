"""The signals that rank documents for a question. Each is an array with one value for each slot."""

import math
import re
from datetime import date, timedelta

import numpy as np
import simsimd

from xm.store.journal.ids import DAY
from xm.store.journal.marks import MEMORY_TYPES, OWNER_TRUST, Lifetimes
from xm.store.search.index import WINDOW, Flags, Floats, Index, Postings, Vectors
from xm.store.text.dates import periods_in
from xm.store.text.terms import name_terms_in, query_terms
from xm.store.text.words import all_words, is_stop_word

_K1, _B = 1.2, 0.75
# A name in more than this share of the documents, such as a speaker's, is left out of the embedded question.
_COMMON = 0.05
# The spread of cosines among unrelated texts. In a small space the measured one would inflate noise.
_LEAST_SPREAD = 0.08
_EPOCH = date(1970, 1, 1)
_WORTH_TWO_THREADS = 20_000
_MOST_YEARS = 30


def postings_of(index: Index, text: str) -> list[Postings]:
    """Those of each of the text's terms."""
    return index.latest("postings", text, lambda: [*index.postings(query_terms(text)).values()])


def keywords(index: Index, text: str, *, neighbours: bool) -> tuple[Floats, Flags]:
    """BM25, scaled to the best, and which documents themselves hold a term.

    With `neighbours`, a document's counts and length include part of those around it in its session: a
    reply is found by the words of its question.
    """
    return index.latest("keywords", (text, neighbours), lambda: _keywords(index, text, neighbours))


def _keywords(index: Index, text: str, neighbours: bool) -> tuple[Floats, Flags]:
    near = index.near if neighbours else ()
    damping = index.cached(("damping", bool(near)), lambda: _damping(index, neighbours=bool(near)))
    score, holds = np.zeros(index.size, np.float32), np.zeros(index.size, np.bool_)
    count = np.zeros(index.size, np.float32)
    for holders, own in postings_of(index, text):
        if not len(holders):
            continue
        idf = math.log(1 + (index.count - len(holders) + 0.5) / (len(holders) + 0.5))
        holds[holders], count[holders] = True, own
        if len(holders) > index.size / 10:
            counts = index.window(count) if near else count
            score += idf * counts / (counts + damping)
            count[holders] = 0
            continue
        # A rare term touches few slots. The documents that count a holder as "before" lie after it.
        borrowers = [others[holders] for others in (*near[2:], *near[:2])]
        for weight, slots in zip(WINDOW, borrowers, strict=False):
            count[slots] += weight * own
        touched = np.concatenate([holders, *borrowers])
        score[touched] += idf * count[touched] / (count[touched] + damping[touched])
        count[touched] = 0
    score[0] = 0
    return score / (score.max() or 1), holds


def _damping(index: Index, *, neighbours: bool) -> Floats:
    lengths = index.window(index.lengths) if neighbours else index.lengths
    return (_K1 * (1 - _B) + _K1 * _B * index.count / max(float(lengths.sum()), 1) * lengths).astype(
        np.float32
    )


def _embedded(index: Index) -> Floats:
    return index.cached("embedded", lambda: (index.live & (index.norms > 0)).astype(np.float32))


def cosines(index: Index, vector: Vectors) -> Floats:
    """Each document's cosine with `vector`, or 0 if the document is not embedded."""
    if index.vectors.shape[1] != len(vector):
        return np.zeros(index.size, np.float32)
    threads = 2 if index.size > _WORTH_TWO_THREADS else 1
    dots: Floats = np.array(simsimd.cdist(index.vectors, vector[None], "dot", threads=threads), np.float32)[
        :, 0
    ]
    dots *= index.cached("inverse norms", lambda: _embedded(index) / np.maximum(index.norms, 1))
    dots /= max(float(np.linalg.norm(vector.astype(np.float32))), 1)
    return dots


def meaning(index: Index, cosine: Floats, *, neighbours: bool) -> Floats:
    """How many standard deviations closer than the average a document is; 0 if it is not embedded."""
    embedded = _embedded(index)
    if neighbours and index.near:
        cosine = index.window(cosine)
        cosine *= index.cached("window shares", lambda: embedded / np.maximum(index.window(embedded), 1))
    count = max(float(embedded.sum()), 1)
    centred = (cosine - np.float32(cosine.sum() / count)) * embedded
    centred /= max(math.sqrt(float(np.square(centred).sum()) / count), _LEAST_SPREAD)
    return centred


def entities(index: Index, text: str) -> tuple[Flags, str]:
    """The documents with a name that the question holds whole, and the question without common names."""
    return index.latest("entities", text, lambda: _entities(index, text))


def _entities(index: Index, text: str) -> tuple[Flags, str]:
    named, rest = np.zeros(index.size, np.bool_), text
    names = name_terms_in(text)
    for words, (holders, _) in zip(names.values(), index.postings(names).values(), strict=True):
        named[holders] = True
        if len(holders) > max(2, _COMMON * index.count):
            rest = re.sub(
                r"\b" + r"\W+".join(map(re.escape, words)) + r"\b(['’]s)?", "", rest, flags=re.IGNORECASE
            )
    return named, text if all(map(is_stop_word, all_words(rest))) else rest


def time(index: Index, text: str, now: int) -> tuple[Flags, Flags]:
    """The documents from a period that the question names, and those for which that alone is a match."""
    at = index.column("at")
    dated, close = np.zeros(index.size, np.bool_), np.zeros(index.size, np.bool_)
    today = _EPOCH + timedelta(now // DAY)
    for start, end in periods_in(text, today, range(max(1, today.year - _MOST_YEARS), today.year + 2)):
        within = (at >= (start - _EPOCH).days * DAY) & (at < (end - _EPOCH).days * DAY)
        dated |= within
        if (end - start).days <= 31:
            close |= within
    return dated, close


def trust(index: Index) -> Floats | None:
    """Each document's trust minus that of the owner's own writes. None if all the differences are zero."""

    def compute() -> Floats | None:
        away = np.where(index.live, index.column("trust") / 1000 - OWNER_TRUST, 0).astype(np.float32)
        return away if np.abs(away).max() > 1e-4 else None

    return index.cached("trust", compute)


def ages(index: Index, lifetimes: Lifetimes, now: int) -> Floats | None:
    """The share of its lifetime that a document has used; None if no document has a memory type."""
    if not index.cached("has memory types", lambda: index.column("memory_type").any()):
        return None
    spans = np.array([lifetimes.get(name, np.inf) for name in ("", *MEMORY_TYPES)], np.float64)
    return np.array((now - index.column("used_at")) / spans[index.column("memory_type")], np.float32)
