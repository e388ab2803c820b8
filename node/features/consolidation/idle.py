"""Consolidating while nobody uses the node, if its owner has asked for that."""

import logging

import trio

from xm.errors import XmError
from xm.node.core.access import Access, Caller
from xm.node.core.failures import unexpected
from xm.node.daemon.node import Node

_POLL_SECONDS = 1


async def consolidate_when_idle(node: Node) -> None:
    """Once for each spell of idleness. No language model is asked, so it costs nothing.

    A mirror is left to its peer.
    """
    done_for = None
    while True:
        await trio.sleep(_POLL_SECONDS)
        wait, since = node.config.idle_seconds, node.running.idle_since
        if wait is None or since is None or since == done_for or trio.current_time() - since < wait:
            continue
        from xm.node.features.consolidation.consolidation import consolidate  # only here: it loads NumPy

        for space in node.spaces.all():
            if node.running.idle_since != since:
                break
            if space.id in node.directory.mirrors:
                continue
            caller = Caller(node.capabilities.root, node.id, True, space.name)
            try:
                await consolidate(
                    Access(node, caller, "consolidate"),
                    dry_run=False,
                    use_model=False,
                )
            except Exception as error:
                code = error.code if isinstance(error, XmError) else unexpected(error, local=True).code
                logging.getLogger(__name__).warning("consolidating space %s failed: %s", space.id, code)
        else:
            done_for = since
