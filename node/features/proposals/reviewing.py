"""Reviewing proposals. One is applied with its reviewer's authority, in its author's name."""

from typing import cast

import trio

from xm.errors import Conflict, Denied, XmError
from xm.node.core.call import Call, Service
from xm.node.core.capabilities.tree import Capability
from xm.schemas.times import format_time
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.snapshot import Snapshot
from xm.store.read.listing import Paging, page_of
from xm.store.write.apply import add_to_outcome, apply_changes, describe_effects
from xm.store.write.proposals import (
    Proposal,
    Request,
    decide,
    load_proposal,
    proposal_ids,
    proposed_by,
    waiting_authors,
)
from xm.store.write.transaction import Transaction
from xm.types.common import Page
from xm.types.proposals import Decided, Preview, Proposed

_PREVIEW_PATIENCE = 2
_NO_PREVIEW = "a long write is under way; list again to see what this would change"


class Proposals(Service):
    async def page(self, paging: Paging, *, decided: bool) -> Page[Proposed]:
        call, me = self._call, self._call.capability
        reviews = call.grant.scope.whole and call.permits("admin") and call.permits("read")
        if reviews or not call.permits("propose"):
            return await Reviewer(call).page(paging, decided=decided)
        authors = [each.id for each in (me, *call.core.capabilities.managed_by(me))]

        def page(snapshot: Snapshot) -> Page[Proposed]:
            ids = proposed_by(snapshot, authors)
            return page_of(ids, lambda id_: _described(call, load_proposal(snapshot, id_)), paging)

        return await call.consult(page)


class Reviewer(Service):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        call.require_whole("admin", "read")
        call.pin(call.space())

    async def page(self, paging: Paging, *, decided: bool) -> Page[Proposed]:
        def page(snapshot: Snapshot) -> Page[Proposed]:
            ids = proposal_ids(snapshot, decided=decided)
            return page_of(ids, lambda id_: self._json(snapshot, load_proposal(snapshot, id_)), paging)

        call = self._call
        if call.capability.is_root and (others := await self._other_spaces_waiting()):
            call.notices.append(f"proposals also wait in: {', '.join(others)}; choose one with --space")
        result = await call.consult(page)
        # A preview is a write that is taken back, so it alone needs the turn.
        if any("request" in item for item in result["items"]) and await self._turn_comes_soon():
            return await call.transact(lambda tx: page(tx.batch.snapshot), commit=False)
        return result

    async def accept(self, id_: str, shown: str | None, *, dry_run: bool) -> Decided:
        def run(reviewer: Transaction) -> Decided:
            snapshot = reviewer.batch.snapshot
            proposal = _undecided(snapshot, id_)
            if proposal.request is None or (author := _author(self._call, proposal)) is None:
                raise Denied("the capability that proposed this was revoked; reject it")
            tx = self._transaction(snapshot, proposal, proposal.request, author)
            reviewer.batch, reviewer.notices = tx.batch, tx.notices
            applied = _apply(tx, id_, proposal.request)
            tx.outcome.require(shown, "see it again with 'xm proposal list'")
            if dry_run:
                return cast(Decided, {"id": id_, "status": "dry_run", "dry_run": True, **applied})
            decide(snapshot, proposal, "accepted")
            return cast(Decided, {"id": id_, "status": "accepted", "batch": tx.batch.id, **applied})

        return await self._call.transact(run, commit=not dry_run)

    async def reject(self, id_: str, reason: str | None) -> None:
        call = self._call
        await call.transact(
            lambda tx: decide(tx.batch.snapshot, _undecided(tx.batch.snapshot, id_), "rejected", reason)
        )
        await call.in_thread(call.space().empty_log)

    def _transaction(
        self, snapshot: Snapshot, proposal: Proposal, request: Request, author: Capability
    ) -> Transaction:
        """Names keep the meaning that they have for the author."""
        by = Provenance(proposal.node, proposal.capability, **request.model_dump(exclude={"changes"}))
        tx = Transaction(Batch(snapshot, by), self._call.grant.scope, self._call.grant.permissions)
        tx.names = tx.view.within(author.grant.scope).unversioned
        return tx

    def _json(self, snapshot: Snapshot, proposal: Proposal) -> Proposed:
        item, request, author = (
            _described(self._call, proposal),
            proposal.request,
            _author(self._call, proposal),
        )
        if not (request and author):
            return item
        if not snapshot.is_writing:
            return item | {"changes": [], "problem": _NO_PREVIEW}
        try:
            tx = self._transaction(snapshot, proposal, request, author)
            with tx.trial():
                preview = _apply(tx, proposal.id, request)
            return item | {"changes": preview["changes"], "shown": preview["shown"]}
        except XmError as error:
            return item | {"changes": [], "problem": error.message}

    async def _turn_comes_soon(self) -> bool:
        with trio.move_on_after(_PREVIEW_PATIENCE):
            async with self._call.space().write_turn:
                return True
        return False

    async def _other_spaces_waiting(self) -> list[str]:
        call, tree = self._call, self._call.core.capabilities
        links = (each for each in tree.managed_by(tree.root) if each.parent is tree.root)
        spaces = {space for link in links for space in call.core.open_to_proposals(link)} - {call.space()}
        return await call.in_thread(lambda: sorted(space.name for space in spaces if waiting_authors(space)))


def _author(call: Call, proposal: Proposal) -> Capability | None:
    """Its capability, unless that was revoked. Expiry does not withdraw what was proposed in time."""
    author = call.core.capabilities.get(proposal.capability)
    return author if author and not author.is_revoked else None


def _described(call: Call, proposal: Proposal) -> Proposed:
    """What its author sent, and what became of it. Nothing here comes from the space."""
    request, author = proposal.request, _author(call, proposal)
    item: Proposed = {
        "id": proposal.id,
        "status": "withdrawn" if request and not author else proposal.status,
        "created_at": format_time(proposal.created_at),
        "node": proposal.node,
        "capability": proposal.capability,
        "capability_name": call.name_of(proposal.capability),
    }
    if proposal.decided_at is not None:
        item["decided_at"] = format_time(proposal.decided_at)
    if proposal.reason is not None:
        item["reason"] = proposal.reason
    if request and author:
        item["request"] = [change.model_dump(exclude_none=True) for change in request.changes]
        item |= {"source": request.source, "at": None if request.at is None else format_time(request.at)}
    return item


def _undecided(snapshot: Snapshot, id_: str) -> Proposal:
    proposal = load_proposal(snapshot, id_)
    if proposal.status not in ("pending", "withdrawn"):
        raise Conflict(f"proposal {id_} is already {proposal.status}")
    return proposal


def _apply(tx: Transaction, id_: str, request: Request) -> Preview:
    apply_changes(tx, request.changes)
    changes = describe_effects(tx)
    tx.outcome.add(id_)
    add_to_outcome(tx, changes)
    return {"changes": changes, "shown": tx.outcome.token}
