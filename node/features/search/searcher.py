"""The way into search. Its modules are imported late, so that a daemon starts quickly and stays small."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from xm.errors import XmError
from xm.node.core.call import Call
from xm.node.core.config import HAS_ONNX, LOCAL, NO_EMBEDDER
from xm.node.core.interfaces import Embedded, Retrieval
from xm.node.core.spaces import HeldSpace
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.encoders import Encoders
from xm.schemas.times import parse_time
from xm.store.journal.entity import Entity
from xm.store.journal.ids import now
from xm.store.read.filters import pairs_of
from xm.store.read.view import View
from xm.types.common import Filtered
from xm.types.language import AskOptions
from xm.types.search import IndexedSpace, Indexing

if TYPE_CHECKING:
    from xm.node.features.search.embedding import Corpus
    from xm.node.features.search.joined import JoinedSearch
    from xm.node.features.search.search import Questions, Search
    from xm.store.search.hit import Hit
    from xm.store.search.index import Index

T = TypeVar("T")


def narrowing(args: Filtered) -> dict[str, Any]:
    return {"types": args["types"] or (), "filters": pairs_of(args["filters"]), "session": args["in_session"]}


class Searcher(Retrieval):
    def __init__(self, call: Call, cache: IndexCache, encoders: Encoders) -> None:
        super().__init__(call)
        self._parts = call, cache, encoders
        self._questions: Questions = {}

    def start(self, text: str, as_of: str | None, **terms: Any) -> "Search":
        """`terms` are further fields of a `Query`."""
        from xm.node.features.search.search import Search
        from xm.store.search.query import Query

        at, lifetimes = now() if as_of is None else parse_time(as_of), self._call.core.config.lifetimes
        zone = self._call.caller.zone or UTC
        return Search(*self._parts, Query(text, at, zone, lifetimes=lifetimes, **terms), as_of)

    def start_joined(
        self, join: Sequence[str] | None, text: str, as_of: str | None, **terms: Any
    ) -> "Search | JoinedSearch":
        """The session and the record in focus belong to the caller's space. All else holds in each."""
        from xm.node.features.search.joined import JoinedSearch

        call, own = self._call, self.start(text, as_of, **terms)
        others = {other.space(): other for other in map(call.joined, join or ())}
        others.pop(call.space(), None)
        pools = [pool for pool in terms["pools"] if pool != "transitions"]
        if not (others and pools):
            return own
        terms |= {"pools": pools, "focus": None, "session": None}
        return JoinedSearch(
            own, [Searcher(each, *self._parts[1:]).start(text, as_of, **terms) for each in others.values()]
        )

    async def best_notes(self, text: str, limit: int, work: Callable[[View, list[Entity]], T]) -> T:
        without = frozenset({"entities", "time", "links", "neighbours", "freshness"})
        search = self.start(text, None, pools=["notes"], without=without)
        return await search.read(
            lambda view: work(view, [hit.record for hit in search.rank(view, limit).hits])
        )

    async def best_evidence(
        self, text: str, limit: int, args: AskOptions, work: Callable[[View, list["Hit"]], T], *, past: bool
    ) -> T:
        from xm.store.packs.duplicates import distinct

        pools = ["events", "notes", *(["transitions"] if past else [])]
        search = self.start_joined(args["join"], text, args["as_of"], pools=pools, **narrowing(args))
        await search.prepare()
        return await search.read(
            lambda view: work(view, list(islice(distinct(view, search.rank(view, 2 * limit).hits), limit)))
        )

    async def rated(
        self, space: str, text: str, limit: int, least: float, work: Callable[[View, Iterator["Hit"]], T]
    ) -> T:
        from xm.store.packs.duplicates import distinct

        call = self._call
        search = Searcher(call.within(call.space(space)), *self._parts[1:]).start(text, None)
        await search.prepare(rerank=False, known=self._questions)
        return await search.read(lambda view: work(view, distinct(view, search.rated(view, limit, least))))

    async def embed_all(self) -> Embedded:
        corpus = self._corpus()
        if corpus.file is None:
            return Embedded(None, corpus.in_context, "none is set")
        try:
            await corpus.embed_all()
        except XmError as error:
            return Embedded(None, corpus.in_context, error.message)
        return Embedded(corpus.config.embedder, corpus.in_context)

    async def catch_up(self, *, wait: bool) -> Indexing:
        """Bring the keyword index of the named space, or of each, up to date. `wait` embeds the rest too."""
        call, items = self._call, []
        spaces, is_owner = [call.space()] if call.caller.space else call.spaces(), call.capability.is_root
        if wait and is_owner and call.caller.progress:
            await self._parts[2].fetch(call.caller.progress)
        for space in spaces:
            try:
                items.append(await self._catch_up(space, wait=wait))
            except (XmError, sqlite3.Error) as error:
                if len(spaces) == 1 or not is_owner:
                    raise
                # One damaged space must not keep the others from being indexed.
                call.notices.append(f"space '{space.name}' cannot be read: {error}")
        caught_up = len(items) == len(spaces) and not any(item["unembedded"] for item in items)
        embedder = call.core.config.embedder
        if is_owner and embedder == NO_EMBEDDER and not HAS_ONNX:
            call.notices.append(
                "search is by keywords only, since onnxruntime is not installed; "
                "'xm config set embedder multilingual' sets an embedder that does without it"
            )
        named = embedder.removeprefix(LOCAL) if is_owner and embedder != NO_EMBEDDER else None
        return {"caught_up": caught_up, "embedder": named, "spaces": items}

    async def _catch_up(self, space: HeldSpace, *, wait: bool) -> IndexedSpace:
        call = self._call
        call.pin(space)
        corpus = self._corpus()
        if wait and call.capability.is_root:
            await call.core.warming.finish(space, call.caller.progress)
        if wait and corpus.file and (problem := (await self.embed_all()).problem):
            call.notices.append(f"search is by keywords only: {problem}")

        def count(view: View, index: "Index") -> tuple[int, int]:
            corpus.suggest_embedder(index)
            return index.count, len(index.unembedded) if corpus.file else 0

        passages, waiting = await corpus.read(count)
        if waiting and not wait:
            corpus.embed_later()
        return {"name": space.name, "passages": passages, "unembedded": waiting}

    def _corpus(self) -> "Corpus":
        from xm.node.features.search.embedding import Corpus

        return Corpus(*self._parts)
