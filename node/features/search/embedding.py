"""Embedding a view's documents: a few as a search needs them, many in the background."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from xm.node.core.call import Call
from xm.node.core.config import DEFAULT_EMBEDDER, LOCAL, NO_EMBEDDER
from xm.node.features.search.expansion import context_lines
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.calls import Calls
from xm.node.models.encoders import Encoders
from xm.store.read.view import View
from xm.store.search.index import Index, Vectors
from xm.store.search.matching import is_foreign_space
from xm.store.search.vectors import VectorFile, quantised

T = TypeVar("T")

BATCH = 32
# A local model takes more short passages at once, or its cores would idle between batches.
_LOCAL_BATCH, _BATCH_WORDS = 256, 4_000
_ENOUGH_TO_TELL = 3


@dataclass(frozen=True)
class Unembedded:
    """The next documents to embed: the digest of each slot, its text, and the texts around it."""

    digests: dict[int, int]
    texts: list[str]
    surroundings: list[list[str]]
    waiting: int


class Corpus:
    """One caller's index of current records, or of transitions."""

    def __init__(
        self,
        call: Call,
        cache: IndexCache,
        encoders: Encoders,
        *,
        history: bool = False,
        as_of: str | None = None,
    ) -> None:
        self.call, self.history, self._as_of = call, history, as_of
        self.space, self._cache, self._encoders = call.space(), cache, encoders
        self.config = config = call.core.config
        # A line of context draws on neighbours, which another view may not have.
        self.in_context = config.contextualize and call.grant.scope.whole and as_of is None and not history
        self.is_stale = False
        self.file = None
        if config.embedder != NO_EMBEDDER:
            self.file = VectorFile(self.space, config.embedder, in_context=self.in_context)

    def index(self, view: View) -> Index:
        branch = self.call.capability.branch
        if view.as_of is not None or not view.scope.whole:
            self.space.note_narrow_copy(view.fingerprint, branch)
        return self._cache.index_of(self.space, view, branch, history=self.history)

    def using(self, view: View, work: Callable[[Index], T]) -> T:
        index = self.index(view)

        def filled() -> T:
            if self.file:
                self.file.fill(index)
            return work(index)

        return index.using(view, filled)

    async def read(self, work: Callable[[View, Index], T]) -> T:
        return await self.call.read(
            lambda view: self.using(view, lambda index: work(view, index)), self._as_of, self.space
        )

    def suggest_embedder(self, index: Index) -> None:
        """Tell the owner if the default embedder cannot read much of the space."""
        call, is_default = self.call, self.config.embedder == DEFAULT_EMBEDDER
        if (
            is_default
            and call.capability.is_root
            and index.count >= _ENOUGH_TO_TELL
            and is_foreign_space(index)
        ):
            call.notices.append(
                f"much of space '{self.space.name}' is not in English; to find it by meaning too, "
                "run 'xm config set embedder multilingual'"
            )

    def unembedded(self, index: Index, *, only_if_few: bool = False) -> Unembedded:
        """The newest first, since those are the likeliest to be asked for."""
        if self.file is None:
            return Unembedded({}, [], [], 0)
        waiting = index.unembedded
        if not len(waiting) or (only_if_few and (len(waiting) > BATCH or self.in_context)):
            return Unembedded({}, [], [], len(waiting))
        newest = waiting[-self._batch_size(index) :]
        # Another view, or an equal text, may have brought them meanwhile.
        self.file.look_up(index, newest)
        # The longest first, so that all threads end together.
        slots = sorted(newest[index.norms[newest] == 0].tolist(), key=lambda s: -index.lengths[s])
        around = {}
        if self.in_context and index.turns:
            before, after = index.turns
            around = {
                slot: [int(before[before[slot]]), int(before[slot]), int(after[slot])] for slot in slots
            }
        bodies = index.bodies([*slots, *(each for others in around.values() for each in others)])
        slots = [slot for slot in slots if slot in bodies]
        return Unembedded(
            {slot: int(index.column("digest")[slot]) for slot in slots},
            [bodies[slot][2] for slot in slots],
            [[bodies[each][2] for each in around.get(slot, ()) if each in bodies] for slot in slots],
            len(index.unembedded),
        )

    def _batch_size(self, index: Index) -> int:
        if self.in_context or not self.config.embedder.startswith(LOCAL):
            return BATCH
        words = index.lengths[index.unembedded[: -_LOCAL_BATCH - 1 : -1]].cumsum()
        return max(BATCH, int(words.searchsorted(_BATCH_WORDS)))

    def store(self, index: Index, batch: Unembedded, vectors: Vectors) -> None:
        if self.file and not self.file.expect(index, vectors.shape[1]):
            self.call.notices.append("the embedder has changed, so everything is being embedded again")
            self.is_stale = True
        if self.file and batch.texts:
            self.file.store(index, batch.digests, vectors)

    async def embed(self, texts: list[str], patience: float, *, bulk: bool = False) -> Vectors:
        payer = self.call.capability
        return quantised(await self._encoders.embed(self.config, texts, payer, patience, bulk=bulk))

    def embed_later(self) -> None:
        if self._as_of is None:
            self._cache.want(self.space, self.call.capability, history=self.history)

    async def embed_all(self) -> None:
        progress = self.call.caller.progress
        self.call.rests = False  # others wait for the lock
        while self.file:
            async with self._cache.embedding:
                if not (waiting := await self.embed_some()):
                    return
            if progress:
                await progress(f"space {self.space.name}: {waiting:,} passages to embed")

    async def embed_some(self) -> int:
        """Embed one batch, and return how many documents waited before it."""
        batch = await self.read(lambda view, index: self.unembedded(index))
        if batch.texts:
            texts = (
                await context_lines(self.call.service(Calls), batch.texts, batch.surroundings)
                if self.in_context
                else batch.texts
            )
            vectors = await self.embed(
                texts, math.inf, bulk=batch.waiting > BATCH or self._encoders.bulk.runs
            )
            await self.read(lambda view, index: self.store(index, batch, vectors))
        return batch.waiting
