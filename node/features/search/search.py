"""One search under way: its models first, then its ranking on one snapshot."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import trio

from xm.errors import XmError
from xm.node.core.call import Call
from xm.node.core.config import DEFAULT_EMBEDDER
from xm.node.features.search.embedding import Corpus, Unembedded
from xm.node.features.search.expansion import variants_of
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.calls import Calls
from xm.node.models.encoders import Encoders
from xm.store.packs.candidates import completed, newest
from xm.store.read.view import View
from xm.store.search import signals
from xm.store.search.hit import Hit
from xm.store.search.index import Index, Vectors
from xm.store.search.query import Query
from xm.store.search.ranking import Ranking, rank, slot_now
from xm.store.search.relevance import rated, relevance_of
from xm.store.search.scoring import without_meaning
from xm.store.text.languages import has_english, is_latin
from xm.types.search import Expansion

T = TypeVar("T")
Questions = dict[tuple[str, ...], Vectors]

RERANKED = 30
_DOWNLOAD_PATIENCE = 2
_WORTH_OVERLAPPING = 5_000
_SENDING_SECONDS = 0.0005
_FUSION_OFFSET = 10


class Search:
    def __init__(
        self, call: Call, cache: IndexCache, encoders: Encoders, query: Query, as_of: str | None
    ) -> None:
        if "transitions" in query.pools:
            call.require("history")
        self._call, self.query, self._as_of = call, query, as_of
        self._current = Corpus(call, cache, encoders, as_of=as_of)
        self._corpora = [self._current] if set(query.pools) - {"transitions"} else []
        self._corpora += (
            [Corpus(call, cache, encoders, history=True, as_of=as_of)] if "transitions" in query.pools else []
        )
        self._encoders = encoders
        self._vectors: list[Vectors] = []
        self._fresh: dict[Corpus, tuple[Unembedded, Vectors]] = {}
        self._queries: dict[Corpus, Query] = {}
        self._reranked: dict[tuple[str, str], int] = {}

    @property
    def mode(self) -> str:
        return "hybrid" if self._vectors else "keywords"

    @property
    def _vector(self) -> Vectors | None:
        return self._vectors[0] if self._vectors else None

    async def prepare(
        self, expansion: Expansion | None = None, *, rerank: bool = True, known: Questions | None = None
    ) -> None:
        """Ask the models. One that fails leaves a notice, and the search goes on without it.

        The searches of one request share `known`, so that its question is embedded once.
        """
        call = self._call
        if self._as_of is None:
            await call.core.warming.wait(
                self._current.space, call.grant.scope, "search", call.caller.progress
            )
        if expansion:
            try:
                self.reword(await variants_of(call.service(Calls), self.query.text, expansion))
            except XmError as error:
                call.notices.append(f"the question was not expanded: {error.message}")
        if self._current.file and "meaning" not in self.query.without and self._embedder_reads_it():
            try:
                await self._embed({} if known is None else known)
            except XmError as error:
                call.notices.append(f"searched by keywords only: {error.message}")
        if rerank and call.core.config.reranker:
            try:
                await self._rerank()
            except XmError as error:
                call.notices.append(f"the results are not reranked: {error.message}")

    def reword(self, variants: Sequence[str]) -> None:
        self.query = replace(self.query, variants=variants)

    def _embedder_reads_it(self) -> bool:
        """To the default embedder, which knows English, all texts in another script look alike."""
        return is_latin(self.query.text) or self._call.core.config.embedder != DEFAULT_EMBEDDER

    async def _embed(self, known: Questions) -> None:
        def survey(view: View) -> list[tuple[str, Unembedded, int]]:
            def look(corpus: Corpus, index: Index) -> tuple[str, Unembedded, int]:
                return (
                    signals.entities(index, self.query.text)[1],
                    corpus.unembedded(index, only_if_few=True),
                    index.count,
                )

            return [corpus.using(view, partial(look, corpus)) for corpus in self._corpora]

        call = self._call
        found = await call.read(survey, self._as_of)
        if not any(count for _, _, count in found):
            return
        batches = [batch for _, batch, _ in found]
        questions = [found[0][0], *self.query.variants]
        texts = [*questions, *(text for batch in batches for text in batch.texts)]
        if (vectors := known.get(tuple(texts))) is None:
            vectors = await self._embed_while_matching(texts, found[0][2])
            known[tuple(questions)] = vectors[: len(questions)]
        self._vectors, start = list(vectors[: len(questions)]), len(questions)
        for corpus, batch in zip(self._corpora, batches, strict=True):
            self._fresh[corpus] = (batch, vectors[start : (start := start + len(batch.texts))])
            if (waiting := batch.waiting - len(batch.texts)) > 0:
                call.notices.append(
                    f"{waiting:,} passages are not embedded yet, and are found by keywords only"
                )
                corpus.embed_later()

    async def _embed_while_matching(self, texts: list[str], documents: int) -> Vectors:
        """The embedder has a process of its own, so in a large space the keywords are scored meanwhile."""
        if documents < _WORTH_OVERLAPPING:
            return await self._current.embed(texts, _DOWNLOAD_PATIENCE)

        async def match() -> None:
            # Once the request has left: a busy thread would hold up each step of sending it.
            await trio.sleep(_SENDING_SECONDS)
            corpus = self._corpora[0]
            await corpus.read(lambda view, index: without_meaning(view, index, self._query_of(corpus)))

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(match)
                return await self._current.embed(texts, _DOWNLOAD_PATIENCE)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _rerank(self) -> None:
        hits = await self.read(lambda view: self.rank(view, RERANKED).hits)
        if len(hits) > 1:
            call, texts = self._call, [hit.passage for hit in hits]
            scores = await self._encoders.rerank(self.query.text, texts, call.capability, _DOWNLOAD_PATIENCE)
            order = sorted(zip(scores, range(len(hits)), strict=False), key=lambda each: -each[0])
            self._reranked = {_identity(hits[n]): place for place, (_, n) in enumerate(order)}

    async def read(self, work: Callable[[View], T]) -> T:
        result = await self._call.read(work, self._as_of)
        for corpus in self._corpora:
            if corpus.is_stale:
                corpus.embed_later()
        return result

    def view(self) -> AbstractContextManager[View]:
        return self._call.view(self._as_of)

    def rank(self, view: View, most: int) -> Ranking:
        """Each index is ranked alone, since only some callers have both. The current state leads."""
        wanted = max(most, RERANKED) if self._reranked else most
        rankings = [
            corpus.using(view, partial(self._rank_one, view, corpus, wanted)) for corpus in self._corpora
        ]
        hits = _merged(*(ranking.hits for ranking in rankings))
        if self._reranked:
            # Fused with the first order, which knows of dates and neighbours. That beats either.
            head = list(enumerate(hits[:RERANKED]))
            for _, hit in head:
                hit.signals["rerank"] = self._reranked.get(_identity(hit), RERANKED) + 1
            head.sort(
                key=lambda each: (
                    -1 / (_FUSION_OFFSET + each[0] + 1) - 1 / (_FUSION_OFFSET + each[1].signals["rerank"])
                )
            )
            hits[:RERANKED] = [hit for _, hit in head]
        return Ranking(hits[:most], sum(ranking.total for ranking in rankings))

    def suggest_embedder(self, view: View) -> None:
        if not has_english(self.query.text) and self._current in self._corpora:
            self._current.using(view, self._current.suggest_embedder)

    def rated(self, view: View, most: int, least: float) -> list[Hit]:
        """The best of the current state, each with its relevance, if that is `least` or more."""
        hits = self.rank(view, most).hits
        return self._current.using(view, partial(rated, view, self.query, self._vector, hits, least))

    def relevances(self, view: View, hits: list[Hit]) -> list[float]:
        """On one scale for all spaces. A transition is in another index, and counts as 0."""

        def rates(index: Index) -> list[float]:
            return relevance_of(index, self.query.text, self._vector, [slot_now(index, hit) for hit in hits])

        return self._current.using(view, rates)

    def candidates(self, view: View, most: int) -> list[Hit]:
        """The hits that a context pack chooses among. Without a text, they are the newest."""
        query = self.query
        if query.text:
            hits = self.rank(view, most).hits
        else:
            hits = [
                hit for each in self._corpora for hit in each.using(view, partial(newest, view, query, most))
            ]
        return self._current.using(view, partial(completed, view, query, self._vector, hits))

    def _rank_one(self, view: View, corpus: Corpus, most: int, index: Index) -> Ranking:
        if fresh := self._fresh.pop(corpus, None):
            corpus.store(index, *fresh)
        return rank(view, index, self._query_of(corpus), self._vectors, most)

    def _query_of(self, corpus: Corpus) -> Query:
        """The same object each time, by which an index knows what it has worked out already."""
        if corpus not in self._queries:
            pools = [pool for pool in self.query.pools if (pool == "transitions") == corpus.history]
            self._queries[corpus] = replace(self.query, pools=pools)
        return self._queries[corpus]


def _identity(hit: Hit) -> tuple[str, str]:
    return hit.record.id, hit.passage


def _merged(first: list[Hit], second: list[Hit] | None = None) -> list[Hit]:
    """One of the second list after every three of the first."""
    places = [
        *((n, hit) for n, hit in enumerate(first)),
        *((3 * n + 2, hit) for n, hit in enumerate(second or ())),
    ]
    return [hit for _, hit in sorted(places, key=lambda each: each[0])]
