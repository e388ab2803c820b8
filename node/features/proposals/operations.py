"""Reviewing the writes that holders of `propose` have sent."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import operation
from xm.node.features.proposals.reviewing import Reviewer
from xm.types.common import Identified, Page
from xm.types.proposals import AcceptProposal, Decided, ListProposals, Proposed


@operation("proposal.list", "admin", whole=True)
async def listing(access: Access, args: ListProposals, reviewer: Reviewer) -> Page[Proposed]:
    """Waiting proposals, each with what accepting it now would change."""
    return await reviewer.page(paging(args), decided=bool(args["all"]))


@operation("proposal.accept", "admin", changes=True, whole=True)
async def accept(access: Access, args: AcceptProposal, reviewer: Reviewer) -> Decided:
    return await reviewer.accept(args["id"], args["shown"], dry_run=bool(args["dry_run"]))


@operation("proposal.reject", "admin", changes=True, whole=True)
async def reject(access: Access, args: Identified, reviewer: Reviewer) -> Decided:
    access.log(f"proposal {args['id'][:24]}")
    await reviewer.reject(args["id"])
    return {"id": args["id"], "status": "rejected"}
