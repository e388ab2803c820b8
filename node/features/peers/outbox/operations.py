"""Writes that were made apart: taking them, and reviewing those that wait or were refused."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import operation
from xm.node.features.peers.outbox.managing import Inbox, Outboxes
from xm.types.common import Page, Paged
from xm.types.exchange import Download, Piece, Uploading
from xm.types.peers import ChooseUnsent, DroppedUnsent, Judgement, Retried, RetryUnsent, SendWrites, Unsent


@operation("outbox.upload", "create", "update", "delete", unscrubbed=("text",))
async def upload(access: Access, args: Piece, inbox: Inbox) -> Uploading:
    """One piece of a long write."""
    return {"upload": inbox.add_piece(args["upload"], args["text"])}


@operation("outbox.receive", "create", "update", "delete", changes=True, unscrubbed=("text",))
async def receive(access: Access, args: SendWrites, inbox: Inbox) -> Judgement:
    """Apply a mirror's writes, each once, and whole or not at all. Each step needs its own permission."""
    return await inbox.receive(args)


@operation("outbox.list", "admin", whole=True)
async def listing(access: Access, args: Paged, outboxes: Outboxes) -> Page[Unsent]:
    """The writes that wait for a peer, and those that it has refused."""
    return await outboxes.page(paging(args))


@operation("outbox.export", "admin", whole=True)
async def export(access: Access, args: ChooseUnsent, outboxes: Outboxes) -> Download:
    """Writes that are set aside, as JSON Lines."""
    return await outboxes.export(args)


@operation("outbox.retry", "admin", changes=True, whole=True)
async def retry(access: Access, args: RetryUnsent, outboxes: Outboxes) -> Retried:
    """Make writes that are set aside anew, as of now."""
    return await outboxes.retry(args)


@operation("outbox.drop", "admin", changes=True, whole=True)
async def drop(access: Access, args: ChooseUnsent, outboxes: Outboxes) -> DroppedUnsent:
    return {"dropped": await outboxes.drop(args)}
