"""Which documents a search may return: by pool, time, lifetime, type and values."""

from sys import getsizeof

import numpy as np

from xm.store.journal.marks import MEMORY_TYPES
from xm.store.read.filters import Condition, Containing, Test, conditions, type_ids
from xm.store.read.view import View
from xm.store.search import signals
from xm.store.search.documents import POOLS, Pool
from xm.store.search.files.index_rows import digest_of
from xm.store.search.index import Flags, Index, Slots
from xm.store.search.query import Query
from xm.store.text.terms import digest_term


def in_pools(index: Index, *pools: Pool) -> Flags:
    return index.cached(
        frozenset(pools), lambda: np.array([pool in pools for pool in POOLS]).take(index.column("pool"))
    )


def admitted(view: View, index: Index, query: Query) -> Flags:
    allowed = index.live & in_pools(index, *query.pools)
    if query.since is not None:
        allowed &= index.column("at") >= query.since
    if query.until is not None:
        allowed &= index.column("at") <= query.until
    if query.session is not None:
        allowed &= index.column("session") == digest_of(query.session)
    if query.memory_types is not None:
        allowed &= np.array([name in query.memory_types for name in ("", *MEMORY_TYPES)])[
            index.column("memory_type")
        ]
    if not query.archived:
        leaving = index.cached("leaving", lambda: np.flatnonzero(index.column("leaves_at")))
        allowed[leaving[index.column("leaves_at")[leaving] <= max(query.now, 1)]] = False
        if (ages := signals.ages(index, query.lifetimes, query.now)) is not None:
            allowed &= ages < 1
    if query.types:
        allowed &= np.isin(index.column("type"), list(map(digest_of, type_ids(view.catalog, query.types))))
    if query.filters:
        allowed &= _passing(view, index, conditions(view.catalog, query.types, query.filters))
    return allowed


def _passing(view: View, index: Index, test: Test) -> Flags:
    view.check()
    if isinstance(test, Condition):
        return _having(index, test)
    if isinstance(test, Containing):
        return np.isin(
            index.column("entity"), view.remembered(test, lambda: _containing(view, test), getsizeof)
        )
    found = np.full(index.size, not test.either)
    for each in test.tests:
        found = (np.logical_or if test.either else np.logical_and)(found, _passing(view, index, each))
    return ~found if test.negated else found


def _containing(view: View, test: Containing) -> Slots:
    """Deleted records too, since their transitions are searched."""
    records = view.unversioned.scan(view.memories, dead=True)
    return np.array([each.n for each in records if test.holds(view.catalog, each)], np.intp)


def _having(index: Index, condition: Condition) -> Flags:
    found = np.zeros(index.size, np.bool_)
    for slots, _ in index.postings(list(map(digest_term, condition.facets))).values():
        found[slots] = True
    for facet, (low, high) in condition.ranges.items():
        found[index.within(facet, low, high)] = True
    if index.has_long_records:
        # Only a record's first document holds its facets.
        found = found[index.firsts]
    return ~found if condition.negated else found
