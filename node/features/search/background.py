"""Embedding in the background, a batch for each link in turn, and for each of its waiting views."""

import logging

import trio

from xm.errors import XmError
from xm.node.core.call import Call, Caller
from xm.node.core.capabilities.tree import ROOT
from xm.node.core.config import NO_EMBEDDER, Config
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.encoders import Encoders
from xm.store.journal.fairness import RoundRobin
from xm.store.search.vector_folder import mark_finished, mark_unfinished, needs_resuming

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_EMBED_AFTER_CHANGES = 32


async def embed_in_background(core: Core, cache: IndexCache, encoders: Encoders) -> None:
    turns = RoundRobin()

    def link_of(key: tuple[str, str, bool]) -> str | None:
        capability = core.capabilities.get(key[1])
        return capability.branch if capability else None

    while True:
        await cache.wake.wait()
        cache.wake = trio.Event()
        while cache.wanted:
            key = turns.pick(cache.wanted, link_of)
            del cache.wanted[key]
            try:
                if await _embed_some(core, cache, encoders, *key):
                    cache.wanted[key] = None
            except Exception as error:
                # The next search of that view asks again.
                known = error if isinstance(error, XmError) else unexpected(error, local=True)
                log.warning("embedding in space %s paused: %s", key[0], known.message)


async def _embed_some(
    core: Core, cache: IndexCache, encoders: Encoders, space_id: str, capability_id: str, history: bool
) -> bool:
    """Whether more may wait."""
    space, capability = core.spaces.with_id(space_id), core.capabilities.get(capability_id)
    if (
        not (space and capability)
        or core.capabilities.status(capability) != "active"
        or core.config.embedder == NO_EMBEDDER
    ):
        return False
    from xm.node.features.search.embedding import Corpus  # only here: it loads NumPy

    call = Call(core, Caller(capability, core.id, True), "embed")
    if not call.covers(space):
        return False  # it only joins the space, whose embedding is the owner's
    call.pin(space)
    corpus = Corpus(call, cache, encoders, history=history)
    with core.running.under(capability):
        async with cache.embedding:
            waiting = await corpus.embed_some()
        if not waiting and capability.is_root and not history and corpus.config is core.config:
            mark_finished(space, core.config.embedder)
        return waiting > 0
    return False


def embed_if_due(core: Core, cache: IndexCache, space: HeldSpace) -> None:
    """The owner's view is embedded unasked, once writes have paused."""
    if trio.current_time() - space.written_at > _PAUSE_SECONDS and _is_due(core.config, space):
        space.unembedded = 0
        mark_unfinished(space)
        cache.want(space, ROOT)


def _is_due(config: Config, space: HeldSpace) -> bool:
    checked_for, space.embedding_checked_for = space.embedding_checked_for, config
    if config.embedder == NO_EMBEDDER:
        return False
    return space.unembedded >= _EMBED_AFTER_CHANGES or (
        checked_for is not config and needs_resuming(space, config.embedder, in_context=config.contextualize)
    )
