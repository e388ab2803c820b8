"""One search over the caller's space and some joined ones, ranked together."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypeVar

from xm.node.features.search.search import Questions, Search
from xm.store.read.view import View
from xm.store.search.hit import Hit
from xm.store.search.ranking import HEAD, Ranking
from xm.types.search import Expansion

T = TypeVar("T")


class JoinedSearch:
    """It is used as a `Search` is. Each space keeps its own order, and relevance says whose turn it is."""

    def __init__(self, own: Search, others: list[Search]) -> None:
        self._own, self._others = own, others
        self._views: list[View] = []

    @property
    def mode(self) -> str:
        return "hybrid" if any(each.mode == "hybrid" for each in (self._own, *self._others)) else "keywords"

    async def prepare(self, expansion: Expansion | None = None) -> None:
        known: Questions = {}
        await self._own.prepare(expansion, known=known)
        for other in self._others:
            other.reword(self._own.query.variants)
            await other.prepare(known=known)

    async def read(self, work: Callable[[View], T]) -> T:
        def with_all(view: View) -> T:
            with ExitStack() as views:
                self._views = [views.enter_context(other.view()) for other in self._others]
                return work(view)

        return await self._own.read(with_all)

    def rank(self, view: View, most: int) -> Ranking:
        # Whole blocks, so that the order of the first hits does not depend on how many are asked for.
        rankings = [search.rank(each, most + -most % HEAD) for search, each in self._parts(view)]
        hits = self._merged(view, [ranking.hits for ranking in rankings])
        return Ranking(hits[:most], sum(ranking.total for ranking in rankings))

    def candidates(self, view: View, most: int) -> list[Hit]:
        return self._merged(view, [search.candidates(each, most) for search, each in self._parts(view)])

    def suggest_embedder(self, view: View) -> None:
        self._own.suggest_embedder(view)

    def _parts(self, view: View) -> Iterator[tuple[Search, View]]:
        return zip([self._own, *self._others], [view, *self._views], strict=True)

    def _merged(self, own: View, lists: list[list[Hit]]) -> list[Hit]:
        queues = []
        for (search, view), hits in zip(self._parts(own), lists, strict=True):
            for hit in hits:
                hit.joined = None if view is own else view
            # Without a question the caller's own space comes first.
            rates = search.relevances(view, hits) if search.query.text else [0.0] * len(hits)
            turns = [
                turn for n in range(0, len(hits), HEAD) for turn in sorted(rates[n : n + HEAD], reverse=True)
            ]
            queues.append(list(zip(turns, hits, strict=True)))
        return [hit for _, hit in heapq.merge(*queues, key=lambda each: -each[0])]
