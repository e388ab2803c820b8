"""What the daemon does beside requests."""

import ctypes
import logging
import sqlite3

import trio

from xm.errors import XmError
from xm.node.core.spaces import HeldSpace
from xm.node.core.workers.warming import WARM_AFTER_CHANGES
from xm.node.daemon.node import Node
from xm.node.features.search.background import embed_if_due
from xm.store.read.scope import WHOLE
from xm.store.read.view import fingerprint_of

log = logging.getLogger(__name__)

_SECONDS = 1
_TRIM_SECONDS = 20
_NARROW_COPIES = 64


async def clean_up(node: Node) -> None:
    while True:
        await trio.sleep(_SECONDS)
        await node.workers.retire_idle()
        node.transfers.discard_idle()
        node.indexes.forget()
        node.indexes.forget_ended(node.capabilities.has_ended)
        node.settings.current()
        await node.capabilities.save_pending()


async def return_free_memory() -> None:
    """glibc keeps what threads free, so a busy daemon would grow although its data does not."""
    await trio.sleep(_TRIM_SECONDS)
    while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        await trio.to_thread.run_sync(trim, ctypes.c_size_t(0))
        await trio.sleep(_TRIM_SECONDS)


async def maintain_spaces(node: Node) -> None:
    """A task of its own, since indexing a large import takes minutes."""
    while True:
        await trio.sleep(_SECONDS)
        for id_ in list(node.spaces.due):
            node.spaces.due.discard(id_)
            await trio.lowlevel.checkpoint()
            try:
                if (space := node.spaces.with_id(id_)) and space.state == "live":
                    await _maintain(node, space)
            except (XmError, OSError, sqlite3.Error) as error:
                log.warning("indexing space %s failed: %s", id_, error)


async def _maintain(node: Node, space: HeldSpace) -> None:
    await node.erase_withdrawn(space)
    if not (space.is_being_filled or space.write_turn.locked()):
        await node.warming.finish(space)
    must_wait = embed_if_due(node, node.indexes, node.models.encoders, space)
    if must_wait or space.has_withdrawn or space.unindexed >= WARM_AFTER_CHANGES:
        space.needs_upkeep()
    if space.has_narrow_copies:
        space.has_narrow_copies = False
        users = dict(space.view_users)
        ended = {view for view, branch in users.items() if node.capabilities.has_ended(branch)}
        kept = await trio.to_thread.run_sync(
            space.trim_derived, _NARROW_COPIES, fingerprint_of(WHOLE, None), users, ended
        )
        for fingerprint in users.keys() - kept:
            space.view_users.pop(fingerprint, None)
