"""Embedding in the background, a batch for each link in turn, and for each of its waiting views."""

import logging

import trio

from xm.errors import XmError
from xm.node.core.call import Call, Caller
from xm.node.core.config import LOCAL, NO_EMBEDDER, Config
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.encoders import Encoders
from xm.store.journal.fairness import RoundRobin
from xm.store.search.files.vector_folder import mark_finished, mark_unfinished, needs_resuming

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_EMBED_AFTER_CHANGES = 32


async def embed_in_background(core: Core, cache: IndexCache, encoders: Encoders) -> None:
    turns = RoundRobin()

    while True:
        await cache.wake.wait()
        cache.wake = trio.Event()
        while cache.wanted:
            views = cache.wanted[branch := turns.pick(cache.wanted, lambda each: each)]
            del views[key := next(iter(views))]
            if not views:
                del cache.wanted[branch]
            try:
                if await _embed_some(core, cache, encoders, *key):
                    cache.wanted.setdefault(branch, {})[key] = None
            except Exception as error:
                # The next search of that view asks again.
                known = error if isinstance(error, XmError) else unexpected(error, local=True)
                log.warning("embedding in space %s paused: %s", key[0], known.message)


async def _embed_some(
    core: Core, cache: IndexCache, encoders: Encoders, space_id: str, capability_id: str, history: bool
) -> bool:
    """Whether more may wait."""
    space, tree = core.spaces.with_id(space_id), core.capabilities
    capability = tree.get(capability_id) or tree.drafts.get(capability_id)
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


def embed_if_due(core: Core, cache: IndexCache, encoders: Encoders, space: HeldSpace) -> bool:
    """The owner's view is embedded unasked, once writes have paused. Returns whether it waits for that.

    A few changes in all are not worth starting the embedder for: the next search embeds them.
    """
    if core.config.embedder == NO_EMBEDDER or not space.unembedded:
        return False
    if space.is_being_filled or trio.current_time() - space.written_at <= _PAUSE_SECONDS:
        return True
    cache.behind.add(space.id)
    behind = list(filter(None, map(core.spaces.with_id, cache.behind)))
    is_running = encoders.onnx.runs and core.config.embedder.startswith(LOCAL)
    if is_running or sum(each.unembedded for each in behind) >= _EMBED_AFTER_CHANGES:
        cache.behind.clear()
        for each in (each for each in behind if each.state == "live" and not each.is_being_filled):
            each.unembedded = 0
            mark_unfinished(each)
            cache.want(each, core.capabilities.root)
    return False


async def resume_embedding(core: Core) -> None:
    """After a start, and when the settings change, for the spaces whose vectors are not complete."""
    checked_for = None
    while True:
        await trio.sleep(_PAUSE_SECONDS)
        if (config := core.config) is not checked_for and config.embedder != NO_EMBEDDER:
            for space in await trio.to_thread.run_sync(_unfinished, config, core.spaces.all()):
                space.unembedded = max(space.unembedded, _EMBED_AFTER_CHANGES)
            for space in core.spaces.all():
                if space.unembedded:
                    space.needs_upkeep()
        checked_for = config


def _unfinished(config: Config, spaces: list[HeldSpace]) -> list[HeldSpace]:
    return [each for each in spaces if needs_resuming(each, config.embedder, in_context=config.contextualize)]
