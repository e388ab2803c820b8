"""The health of the home and of what is derived from it."""

import sqlite3

from xm.errors import XmError
from xm.node.core.access import Access
from xm.node.core.config import LOCAL, NO_EMBEDDER
from xm.node.core.spaces import HeldSpace
from xm.node.core.table import Arguments, operation
from xm.store.read.serialize import Json


class Doctor(Arguments):
    wait: bool = False


class Check(Arguments):
    rebuild: bool = False


def _chosen_spaces(access: Access) -> list[HeldSpace]:
    return [access.space()] if access.caller.space else list(filter(access.covers, access.node.spaces.all()))


@operation("doctor.check", changes=True, reach="owner")
async def check(access: Access, args: Check) -> Json:
    """Check the home's files, and mend those that can be made again."""
    from xm.node.daemon.doctor import Doctor  # only here, so that it does not slow the daemon's start

    return await Doctor(access, rebuild=args.rebuild).run(_chosen_spaces(access))


@operation("doctor", "read", "query")
async def doctor(access: Access, args: Doctor) -> Json:
    """Bring the caller's keyword indexes up to date, and say how far embedding has come."""
    spaces, items = _chosen_spaces(access), []
    if args.wait and access.capability.is_root and access.caller.progress:
        await access.node.encoders.fetch(access.caller.progress)
    for space in spaces:
        try:
            items.append(await _examine(access, space, wait=args.wait))
        except (XmError, sqlite3.Error) as error:
            if len(spaces) == 1 or not access.capability.is_root:
                raise
            # One damaged space must not keep the others from being indexed.
            access.notices.append(f"space '{space.name}' cannot be read: {error}")
    caught_up = len(items) == len(spaces) and not any(item["unembedded"] for item in items)
    embedder = access.node.config.embedder
    named = embedder.removeprefix(LOCAL) if access.capability.is_root and embedder != NO_EMBEDDER else None
    return {"caught_up": caught_up, "embedder": named, "spaces": items}


async def _examine(access: Access, space: HeldSpace, *, wait: bool) -> Json:
    from xm.node.features.search.embedding import Corpus  # only here: it loads NumPy

    access.pin(space)
    node, corpus = access.node, Corpus(access)
    if wait and access.capability.is_root:
        await node.warm(space)
    try:
        if wait:
            await corpus.embed_all()
    except XmError as error:
        access.notices.append(f"search is by keywords only: {error.message}")
    passages, waiting = await corpus.read(
        lambda view, index: (index.count, len(index.unembedded) if corpus.file else 0)
    )
    if waiting and not wait:
        corpus.embed_later()
    return {"name": space.name, "passages": passages, "unembedded": waiting}
