"""Reviewing the writes that holders of `propose` have sent."""

from collections.abc import Callable

import trio

from xm.errors import Conflict, Denied, XmError
from xm.node.core.access import Access
from xm.node.core.capabilities.tree import Capability
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Decision, Paged, look
from xm.schemas.times import format_time
from xm.store.journal.batch import Batch, Provenance
from xm.store.read.listing import page_of
from xm.store.read.serialize import Json
from xm.store.write.apply import add_to_outcome, apply_changes, describe_effects
from xm.store.write.proposals import Proposal, decide, has_pending, load_proposal, proposal_ids
from xm.store.write.transaction import Transaction

_PREVIEW_PATIENCE = 2
_NO_PREVIEW = "a long write is under way; list again to see what this would change"


class Listing(Paged):
    all: bool = False


class Chosen(Arguments):
    id: str


class Acceptance(Chosen, Decision):
    pass


def _author(access: Access, proposal: Proposal) -> Capability | None:
    """Its capability, unless that was revoked. Expiry does not withdraw what was proposed in time."""
    author = access.node.capabilities.get(proposal.capability)
    return author if author and not author.is_revoked else None


def _editor_for(reviewer: Transaction, proposal: Proposal, author: Capability) -> Transaction:
    """The reviewer's authority, with the author's name on the batch and the author's meaning of names."""
    request = proposal.request
    assert request is not None
    by = Provenance(
        proposal.node,
        proposal.capability,
        request.operation,
        request.session,
        request.source,
        request.at,
        request.text,
        request.memory_type,
    )
    editor = Transaction(Batch(reviewer.batch.snapshot, by), reviewer.view.scope, reviewer.permissions)
    editor.names = editor.view.within(author.grant.scope).unversioned
    return editor


def _apply(editor: Transaction, proposal: Proposal) -> Json:
    assert proposal.request is not None
    apply_changes(editor, proposal.request.changes)
    changes = describe_effects(editor)
    editor.outcome.add(proposal.id)
    add_to_outcome(editor, changes)
    return {"changes": changes, "shown": editor.outcome.token}


def _proposal_json(access: Access, reviewer: Transaction, proposal: Proposal) -> Json:
    author = _author(access, proposal)
    known = access.node.capabilities.get(proposal.capability)
    item: Json = {
        "id": proposal.id,
        "status": "withdrawn" if proposal.request and not author else proposal.status,
        "created_at": format_time(proposal.created_at),
        "node": proposal.node,
        "capability": proposal.capability,
        "capability_name": known.name_for(access.capability)
        if known and access.capability.manages(known)
        else None,
    }
    if proposal.request and author:
        item["request"] = [change.model_dump(exclude_none=True) for change in proposal.request.changes]
        item["source"] = proposal.request.source
        item["at"] = None if proposal.request.at is None else format_time(proposal.request.at)
        if not reviewer.reads:
            return item | {"changes": [], "problem": _NO_PREVIEW}
        try:
            editor = _editor_for(reviewer, proposal, author)
            with editor.trial():
                item |= _apply(editor, proposal)
        except XmError as error:
            item |= {"changes": [], "problem": error.message}
    return item


async def _review(access: Access, work: Callable[[Transaction], Json], *, commit: bool) -> Json:
    access.require("read")
    access.space()
    return await access.write(work, commit=commit)


def _pending(reviewer: Transaction, id_: str) -> Proposal:
    proposal = load_proposal(reviewer, id_)
    if proposal.status not in ("pending", "withdrawn"):
        raise Conflict(f"proposal {id_} is already {proposal.status}")
    return proposal


@operation("proposal.list", "admin", reach="whole")
async def listing(access: Access, args: Listing) -> Json:
    """Waiting proposals, each with what accepting it now would change."""

    def page(reviewer: Transaction) -> Json:
        ids = proposal_ids(reviewer, decided=args.all)
        return page_of(
            ids, lambda id_: _proposal_json(access, reviewer, load_proposal(reviewer, id_)), args.paging
        )

    if access.capability.is_root and (others := await _other_spaces_waiting(access)):
        access.notices.append(f"proposals also wait in: {', '.join(others)}; choose one with --space")
    access.require("read")
    result = await look(access, page)
    # A preview is a write that is taken back, so it alone needs the turn.
    if any("request" in item for item in result["items"]) and await _turn_comes_soon(access):
        return await _review(access, page, commit=False)
    return result


async def _turn_comes_soon(access: Access) -> bool:
    with trio.move_on_after(_PREVIEW_PATIENCE):
        async with access.space().write_turn:
            return True
    return False


async def _other_spaces_waiting(access: Access) -> list[str]:
    tree, here = access.node.capabilities, access.space()
    grants = [each.grant for each in tree.managed_by(tree.root) if "propose" in each.grant.permissions]
    open_to_proposals = [
        space
        for space in access.node.spaces.all()
        if space is not here and any(grant.spaces is None or space.id in grant.spaces for grant in grants)
    ]
    return await access.in_thread(lambda: [space.name for space in open_to_proposals if has_pending(space)])


@operation("proposal.accept", "admin", changes=True, reach="whole")
async def accept(access: Access, args: Acceptance) -> Json:
    def run(reviewer: Transaction) -> Json:
        proposal = _pending(reviewer, args.id)
        if proposal.request is None or (author := _author(access, proposal)) is None:
            raise Denied("the capability that proposed this was revoked; reject it")
        editor = _editor_for(reviewer, proposal, author)
        reviewer.batch, reviewer.notices = editor.batch, editor.notices
        applied = _apply(editor, proposal)
        editor.outcome.require(args.shown, "see it again with 'xm proposal list'")
        if args.dry_run:
            return {"id": proposal.id, "status": "dry_run", "dry_run": True, **applied}
        decide(editor, proposal, "accepted")
        return {"id": proposal.id, "status": "accepted", "batch": editor.batch.id, **applied}

    return await _review(access, run, commit=not args.dry_run)


@operation("proposal.reject", "admin", changes=True, reach="whole")
async def reject(access: Access, args: Chosen) -> Json:
    def run(reviewer: Transaction) -> Json:
        decide(reviewer, _pending(reviewer, args.id), "rejected")
        return {"id": args.id, "status": "rejected"}

    access.detail = f"proposal {args.id[:24]}"
    result = await _review(access, run, commit=True)
    await access.in_thread(access.space().empty_log)
    return result
