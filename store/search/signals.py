"""The signals that rank documents for a question. Each is an array with one value for each slot."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import product

import numpy as np
from cachetools import LRUCache

from xm.store.journal.ids import DAY
from xm.store.journal.marks import MEMORY_TYPES, OWNER_TRUST, Lifetimes
from xm.store.search.index import WINDOW, Flags, Floats, Index, Postings, Slots
from xm.store.search.matching import NEAR, terms_of
from xm.store.text.periods import periods_in
from xm.store.text.terms import name_terms_in
from xm.store.text.words import all_words, is_stop_word

_K1, _B = 1.2, 0.75
# A name in more than this share of the documents, such as a speaker's, is left out of the embedded question.
_COMMON = 0.05
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
# A date alone makes a match if its period is no longer than a quarter.
_CLOSE = timedelta(93)
_COMMON_TERMS_KEPT = 16
_MOST_YEARS = 30
_LATEST = 2_000_000 * DAY


def keywords(index: Index, text: str, *, neighbours: bool) -> tuple[Floats, Flags]:
    """BM25, scaled to the best, and which documents themselves hold a term.

    With `neighbours`, a document's counts and length include part of those around it in its session: a
    reply is found by the words of its question.
    """
    near = index.near if neighbours else ()
    damping = index.cached(("damping", bool(near)), lambda: _damping(index, neighbours=bool(near)))
    score, holds = np.zeros(index.size, np.float32), np.zeros(index.size, np.bool_)
    count = np.zeros(index.size, np.float32)

    def rarity(documents: int) -> float:
        return math.log(1 + (index.count - documents + 0.5) / (documents + 0.5))

    def of_common_term(holders: Slots, own: Floats) -> tuple[Floats, Flags]:
        counts = np.zeros(index.size, np.float32)
        counts[holders] = own
        borrowed = index.window(counts) if near else counts
        return borrowed / (borrowed + damping), counts > 0

    terms = terms_of(index, text)
    weighted: list[tuple[object, Postings, float]] = [
        (name, t.exact, t.weight * rarity(len(t.exact[0]))) for name, t in terms.items()
    ]
    weighted += [
        ((name, *t.spellings), t.near, NEAR * rarity(len(t.near[0]) + len(t.exact[0])))
        for name, t in terms.items()
    ]
    common = index.cached(
        ("common terms", bool(near)), lambda: LRUCache[object, tuple[Floats, Flags]](_COMMON_TERMS_KEPT)
    )
    for key, (holders, own), idf in weighted:
        if not len(holders):
            continue
        if len(holders) > index.size / 10:
            values, holding = common[key] = common.get(key) or of_common_term(holders, own)
            score += np.float32(idf) * values
            holds |= holding
            continue
        holds[holders], count[holders] = True, own
        # A rare term touches few slots. The documents that count a holder as "before" lie after it.
        borrowers = [others[holders] for others in (*near[2:], *near[:2])]
        for weight, slots in zip(WINDOW, borrowers, strict=False):
            count[slots] += weight * own
        touched = np.concatenate([holders, *borrowers])
        counts = count[touched]
        score[touched] += idf * counts / (counts + damping[touched])
        count[touched] = 0
    score[0] = 0
    strongest = max((t.weight for t in terms.values() if len(t.exact[0]) or len(t.near[0])), default=1)
    return score * np.float32(strongest / (score.max() or 1)), holds


def _damping(index: Index, *, neighbours: bool) -> Floats:
    lengths = index.window(index.lengths) if neighbours else index.lengths
    return (_K1 * (1 - _B) + _K1 * _B * index.count / max(float(lengths.sum()), 1) * lengths).astype(
        np.float32
    )


def entities(index: Index, text: str) -> tuple[Flags, str]:
    """The documents with a name that the question holds whole, and the question without common names."""
    return index.latest("entities", text, lambda: _entities(index, text))


def _entities(index: Index, text: str) -> tuple[Flags, str]:
    named, rest = np.zeros(index.size, np.bool_), text
    possible = name_terms_in(text)
    stored = set(index.file.words_among(list(possible)))
    names = {term: words for term, words in possible.items() if term in stored}
    for words, (holders, _) in zip(names.values(), index.postings(names).values(), strict=True):
        named[holders] = True
        if len(holders) > max(2, _COMMON * index.count):
            rest = re.sub(
                r"\b" + r"\W+".join(map(re.escape, words)) + r"\b(['’]s)?", "", rest, flags=re.IGNORECASE
            )
    return named, text if all(map(is_stop_word, all_words(rest))) else rest


def time(index: Index, text: str, now: int, zone: tzinfo) -> tuple[Floats, Flags]:
    """The documents from a period that the question names, and those for which that alone is a match."""
    at, dated, close = index.column("at"), np.zeros(index.size, np.float32), np.zeros(index.size, np.bool_)
    local = (_EPOCH + min(max(now, 0), _LATEST) * _MICROSECOND).astimezone(zone).replace(tzinfo=None)
    if not (periods := periods_in(text, local, range(local.year - _MOST_YEARS, local.year + 2))):
        return dated, close
    order = index.cached("in order of time", lambda: np.argsort(at, kind="stable"))
    times = index.cached("times", lambda: at[order])
    for period, clock in product(periods, {zone, UTC}):
        bounds = [(each.replace(tzinfo=clock) - _EPOCH) // _MICROSECOND for each in period]
        if len(within := order[slice(*times.searchsorted(bounds))]):
            # What was dated by a day alone stands at midnight in UTC. But so may an afternoon elsewhere.
            within, worth = (within, 1.0) if clock is zone else (within[at[within] % DAY == 0], 0.5)
            dated[within] = np.maximum(dated[within], worth)
            close[within] |= period[1] - period[0] <= _CLOSE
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
