"""What the daemon does beside requests."""

import ctypes
import logging
import sqlite3

import trio

from xm.errors import XmError
from xm.node.core.capabilities.tree import ROOT
from xm.node.core.config import NO_EMBEDDER
from xm.node.core.spaces import HeldSpace
from xm.node.daemon.node import Node
from xm.store.search.vector_folder import mark_unfinished, needs_resuming

log = logging.getLogger(__name__)

_SECONDS = 1
_TRIM_SECONDS = 20
_EMBED_AFTER_CHANGES = 32
_NARROW_COPIES = 16


async def tidy(node: Node) -> None:
    while True:
        await trio.sleep(_SECONDS)
        await node.workers.retire_idle()
        node.uploads.discard_idle()
        node.shelf.forget()
        node.settings.current()
        await node.capabilities.save_pending()


async def return_free_memory() -> None:
    """glibc keeps what threads free, so a busy daemon would grow although its data does not."""
    await trio.sleep(_TRIM_SECONDS)
    while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        await trio.to_thread.run_sync(trim, ctypes.c_size_t(0))
        await trio.sleep(_TRIM_SECONDS)


async def tend_spaces(node: Node) -> None:
    """A task of its own, since indexing a large import takes minutes."""
    while True:
        await trio.sleep(_SECONDS)
        for space in node.spaces.all():
            try:
                await _tend(node, space)
            except (XmError, OSError, sqlite3.Error) as error:
                log.warning("indexing space %s failed: %s", space.id, error)


async def _tend(node: Node, space: HeldSpace) -> None:
    await node.erase_withdrawn(space)
    if not space.write_turn.locked():
        await node.warm(space)
    if trio.current_time() - space.written_at > _SECONDS and _is_due_for_embedding(node, space):
        space.unembedded = 0
        mark_unfinished(space)
        node.shelf.want(space, ROOT)
    if space.has_narrow_copies:
        space.has_narrow_copies = False
        users = dict(space.view_users)
        kept = await trio.to_thread.run_sync(space.trim_derived, _NARROW_COPIES, users)
        for fingerprint in users.keys() - kept:
            space.view_users.pop(fingerprint, None)


def _is_due_for_embedding(node: Node, space: HeldSpace) -> bool:
    config = node.config
    checked_for, space.embedding_checked_for = space.embedding_checked_for, config
    if config.embedder == NO_EMBEDDER:
        return False
    return space.unembedded >= _EMBED_AFTER_CHANGES or (
        checked_for is not config and needs_resuming(space, config.embedder, in_context=config.contextualize)
    )
