"""Listing and reviewing the writes that holders of `propose` have sent."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import operation
from xm.node.features.proposals.reviewing import Proposals, Reviewer
from xm.types.common import Page
from xm.types.proposals import AcceptProposal, Decided, ListProposals, Proposed, RejectProposal


@operation("proposal.list", "admin", "propose")
async def listing(access: Access, args: ListProposals, proposals: Proposals) -> Page[Proposed]:
    """For a reviewer, those that wait, with what accepting each would change. For a proposer, all its own."""
    return await proposals.page(paging(args), decided=bool(args["all"]))


@operation("proposal.accept", "admin", changes=True, whole=True)
async def accept(access: Access, args: AcceptProposal, reviewer: Reviewer) -> Decided:
    return await reviewer.accept(args["id"], args["shown"], dry_run=bool(args["dry_run"]))


@operation("proposal.reject", "admin", changes=True, whole=True)
async def reject(access: Access, args: RejectProposal, reviewer: Reviewer) -> Decided:
    access.log(f"proposal {args['id'][:24]}")
    await reviewer.reject(args["id"], (args["reason"] or "").strip() or None)
    return {"id": args["id"], "status": "rejected"}
