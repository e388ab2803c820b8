"""Consolidating while nobody uses the node, if its owner has asked for that."""

import logging

import trio

from xm.errors import XmError
from xm.node.core.access import Access
from xm.node.core.call import Call, Caller
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.interfaces import Retrieval
from xm.node.core.spaces import HeldSpace
from xm.node.features.consolidation.surveyor import Surveyor
from xm.store.journal.ids import DAY, now

_POLL_SECONDS = 1


async def consolidate_when_idle(core: Core) -> None:
    """Once for each spell of idleness. No language model is asked, so it costs nothing.

    A mirror is left to its peer. A space that has not changed is looked at once a day, for what has decayed.
    """
    done_for, settled = None, dict[str, object]()
    while True:
        await trio.sleep(_POLL_SECONDS)
        wait, since = core.config.idle_seconds, core.running.idle_since
        if wait is None or since is None or since == done_for or trio.current_time() - since < wait:
            continue
        from xm.node.features.consolidation.consolidation import consolidate  # only here: it loads a stemmer

        for space in core.spaces.all():
            if core.running.idle_since != since:
                break
            if space.id in core.mirrors or settled.get(space.id) == _state(core, space):
                continue
            call = Call(core, Caller(core.capabilities.root, core.id, True, space.name), "consolidate")
            try:
                await consolidate(Access(call), Surveyor(call), call.service(Retrieval), None, dry_run=False)
                settled[space.id] = _state(core, space)
            except Exception as error:
                code = error.code if isinstance(error, XmError) else unexpected(error, local=True).code
                logging.getLogger(__name__).warning("consolidating space %s failed: %s", space.id, code)
        else:
            done_for = since


def _state(core: Core, space: HeldSpace) -> object:
    return space.written_at, now() // DAY, core.config
