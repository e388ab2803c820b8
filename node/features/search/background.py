"""Embedding in the background, a batch for each link in turn, and for each of its waiting views."""

import logging

import trio

from xm.errors import XmError
from xm.node.core.access import Access, Caller
from xm.node.core.config import NO_EMBEDDER
from xm.node.core.failures import unexpected
from xm.node.daemon.node import Node
from xm.store.journal.fairness import Rota
from xm.store.search.vector_folder import mark_finished

log = logging.getLogger(__name__)


async def embed_in_background(node: Node) -> None:
    shelf, rota = node.shelf, Rota()

    def link_of(key: tuple[str, str, bool]) -> str | None:
        capability = node.capabilities.get(key[1])
        return capability.branch if capability else None

    while True:
        await shelf.wake.wait()
        shelf.wake = trio.Event()
        while shelf.wanted:
            key = rota.pick(shelf.wanted, link_of)
            del shelf.wanted[key]
            try:
                if await _embed_some(node, *key):
                    shelf.wanted[key] = None
            except Exception as error:
                # The next search of that view asks again.
                known = error if isinstance(error, XmError) else unexpected(error, local=True)
                log.warning("embedding in space %s paused: %s", key[0], known.message)


async def _embed_some(node: Node, space_id: str, capability_id: str, history: bool) -> bool:
    """Whether more may wait."""
    space, capability = node.spaces.with_id(space_id), node.capabilities.get(capability_id)
    if (
        not (space and capability)
        or node.capabilities.status(capability) != "active"
        or node.config.embedder == NO_EMBEDDER
    ):
        return False
    from xm.node.features.search.embedding import Corpus  # only here: it loads NumPy

    access = Access(node, Caller(capability, node.id, True), "embed")
    access.pin(space)
    corpus = Corpus(access, history=history)
    with node.running.under(capability):
        async with node.shelf.embedding:
            waiting = await corpus.embed_some()
        if not waiting and capability.is_root and not history and corpus.config is node.config:
            mark_finished(space, node.config.embedder)
        return waiting > 0
    return False
