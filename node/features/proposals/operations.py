"""Reviewing the writes that holders of `propose` have sent."""

from xm.node.core.access import Access
from xm.node.core.common import Decision, Paged
from xm.node.core.table import Arguments, operation
from xm.node.features.proposals.reviewing import Reviewer
from xm.store.read.serialize import Json


class Listing(Paged):
    all: bool = False


class Chosen(Arguments):
    id: str


class Acceptance(Chosen, Decision):
    pass


@operation("proposal.list", "admin", whole=True)
async def listing(access: Access, args: Listing, reviewer: Reviewer) -> Json:
    """Waiting proposals, each with what accepting it now would change."""
    return await reviewer.page(args.paging, decided=args.all)


@operation("proposal.accept", "admin", changes=True, whole=True)
async def accept(access: Access, args: Acceptance, reviewer: Reviewer) -> Json:
    return await reviewer.accept(args.id, args.shown, dry_run=args.dry_run)


@operation("proposal.reject", "admin", changes=True, whole=True)
async def reject(access: Access, args: Chosen, reviewer: Reviewer) -> Json:
    access.log(f"proposal {args.id[:24]}")
    await reviewer.reject(args.id)
    return {"id": args.id, "status": "rejected"}
