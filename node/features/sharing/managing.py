"""The capabilities that one caller manages: its own, and those that were made with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import trio

from xm.captp import Hint
from xm.errors import Denied, InvalidInput, NotFound
from xm.node.core.call import Call, Service
from xm.node.core.capabilities.grant import Grant
from xm.node.core.capabilities.links import Link, Token, sign_token
from xm.node.core.capabilities.tree import Capability
from xm.node.core.interfaces import Addresses
from xm.node.core.workers.warming import WARM_NARROW_FROM
from xm.node.features.sharing.describe import capability_json, in_tree_order
from xm.node.features.sharing.narrowing import narrower_scope
from xm.node.features.sharing.terms import Terms, narrowed_grant
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.read.listing import MAX_PAGE_ITEMS, Paging, as_is, page_from
from xm.store.read.serialize import Json
from xm.store.write.proposals import waiting_authors
from xm.types import sharing
from xm.types.common import Page

_NO_DRAFT = "no such draft; one lasts an hour, and is confirmed once"


class Capabilities(Service):
    """A `ref` is an id or a name. One that the caller does not manage is not found."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._core, self._tree, self._me = call.core, call.core.capabilities, call.capability

    async def issue(self, parent_ref: str | None, name: str | None, terms: Terms, *, draft: bool) -> str:
        """Returns the id of the new capability."""
        if draft and not self._call.caller.local:
            raise Denied("only a local client makes a draft")
        parent = self._me if parent_ref is None else self._tree.find(self._me, parent_ref)
        if terms.permissions is None and parent.is_root:
            raise InvalidInput("say what it may do, like --permissions read,query")
        grant = await self._within_space(
            narrowed_grant(parent.grant, terms, self._call.notices.append), terms
        )
        grant = replace(grant, joins=self._joins(parent.grant, grant, terms.join))
        if draft:
            return self._tree.draft(parent, self._me, name, grant).id
        return await self._issue(parent, name, grant)

    async def confirm(self, id_: str) -> str:
        """Issue exactly what a draft showed. Its time counts from now."""
        if not (draft := self._tree.draft_of(self._me, id_)) or draft.parent is None:
            raise NotFound(_NO_DRAFT)
        del self._tree.drafts[id_]
        end, last = draft.grant.expires_at, draft.parent.grant.expires_at
        end = end and end + now() - draft.created_at
        grant = replace(draft.grant, expires_at=min(end, last) if end and last else end)
        return await self._issue(draft.parent, draft.name, grant)

    async def _issue(self, parent: Capability, name: str | None, grant: Grant) -> str:
        self._tree.check(parent, parent.grant.holder or self._core.id)

        def proposers() -> set[str]:
            return set().union(*map(waiting_authors, self._core.open_to_proposals(parent.chain[-1])))

        made = await self._call.in_thread(partial(self._tree.issue, parent, self._me, name, grant, proposers))
        if not grant.scope.whole and grant.spaces and (space := self._core.spaces.with_id(grant.spaces[0])):
            size = await self._call.read(lambda view: view.backlog(-1, WARM_NARROW_FROM), space=space)
            if size == WARM_NARROW_FROM:
                self._core.warming.want(space, made)
        return made.id

    async def _within_space(self, grant: Grant, terms: Terms) -> Grant:
        call, narrows = self._call, any(vars(terms.scope).values())
        if terms.all_spaces:
            if narrows:
                raise InvalidInput("types, fields and records belong to one space; leave out --all-spaces")
            if grant.spaces is not None:
                raise Denied("capability does not cover all spaces, so neither can its child")
            return grant
        if grant.spaces is None:
            space = call.space(create=True)
            if beside := self._core.spaces.with_id(space.captured_for or ""):
                raise InvalidInput(
                    f"this space holds captured conversation; to share it, make a capability for the space "
                    f"'{beside.name}' with the permission 'conversations'"
                )
        else:
            own = self._core.spaces.with_id(grant.spaces[0]) if grant.spaces else None
            if own is None or call.caller.space not in (None, own.name):
                raise Denied("capability does not cover that space, so neither can its child")
            space = call.space(own.name)
        scope = grant.scope
        if narrows:
            notify, reveal = call.notices.append, call.permits("read") or call.permits("query")
            scope = await call.read(
                lambda view: narrower_scope(view.within(grant.scope), terms.scope, notify, reveal=reveal),
                space=space,
            )
        if "conversations" in grant.permissions and not scope.whole:
            call.notices.append("it sees only part of its space, so it shows no captured conversation")
        if space.state == "new":
            await call.in_thread(partial(self._core.spaces.confirm, space))
        return replace(grant, spaces=(space.id,), scope=scope)

    def _joins(self, parent: Grant, child: Grant, names: Sequence[str] | None) -> tuple[str, ...]:
        if not names:
            return parent.joins if names is None and child.scope.whole else ()
        if child.spaces is None or not child.scope.whole or "read" not in child.permissions:
            raise InvalidInput("--join is for a capability that may read all of one space")
        spaces = [self._call.joined(name).space() for name in names]
        for space in spaces:
            if space.captured_for or not (parent.spaces is None or space.id in parent.joins):
                raise Denied(f"capability cannot pass on space '{space.name}' for joining")
        return tuple(dict.fromkeys(space.id for space in spaces))

    async def set_budget(self, ref: str, tokens: int) -> str:
        if (capability := self._tree.find(self._me, ref)) is self._me:
            raise Denied("a capability cannot set its own model budget")
        self._tree.set_budget(capability, tokens)
        await self._tree.save()
        if capability.budget_left < tokens:
            self._call.notices.append("a capability above it has a smaller model budget, which limits it too")
        self._core.announce_model_change()
        return capability.id

    def kept_link(self, locator: str) -> str | None:
        """The link behind a locator, for the owner alone."""
        return self._core.keyring.link_at(locator) if self._me.is_root else None

    def export(self, ref: str, format_: sharing.LinkFormat) -> sharing.Exported:
        call, core, capability = self._call, self._core, self._tree.find(self._me, ref)
        grant, listening = capability.grant, call.service(Addresses).listening()
        if capability.is_root:
            raise Denied("root-cap cannot be exported; make a narrower one with 'xm cap create'")
        if grant.spaces == ():
            raise InvalidInput("a relay's grant is printed once; make another with 'xm relay grant NAME'")
        self._tree.check(capability, grant.holder or core.id)
        core.require_shareable(grant.spaces or ())
        if format_ in ("token", "websocket") and (grant.holder or grant.claim):
            raise Denied(
                "capability is bound to a holder, so it cannot be a bearer token; export it as a link"
            )
        token = sign_token(core.identity, capability.id, capability.secret, grant.expires_at)
        link = Link.to(listening.hints, token)
        if format_ == "websocket":
            if listening.websocket is None:
                raise InvalidInput(
                    "this node serves no WebSocket yet; run 'xm daemon start --websocket 8558'"
                )
            return {"id": capability.id, "link": listening.websocket.sturdy_uri(token.text.encode())}
        if format_ == "token":
            if not listening.for_http:
                call.notices.append(
                    "this node does not serve HTTP yet; run 'xm daemon start --http 127.0.0.1:8556'"
                )
            return {"id": capability.id, "link": link.sturdyref(), "token": token.text}
        # A caller from outside has found a way in already.
        call.notices += listening.warnings if call.caller.local else []
        return {
            "id": capability.id,
            "link": link.standard_locator() if format_ == "ocapn" else link.sturdyref(),
        }

    async def describe(self, ref: str) -> sharing.Capability:
        if draft := self._tree.draft_of(self._me, ref):
            return await capability_json(self._call, draft) | {"status": "draft"}
        return await capability_json(self._call, self._find(ref))

    async def page(self, paging: Paging) -> Page[sharing.Capability]:
        ordered = in_tree_order(self._me, self._tree.managed_by(self._me))
        items = [await capability_json(self._call, each) for each in ordered[paging.offset :][: paging.limit]]
        return page_from(items, len(ordered), as_is, paging)

    async def inspect(self, ref: str | None) -> sharing.Capability | sharing.Inspected:
        token, address = self._given_token(ref) if ref else (None, None)
        if token is None:
            return await self.describe(self._me.id if ref is None else ref)
        facts: sharing.Inspected = {
            "id": token.capability,
            "issuer": token.issuer,
            "address": str(address) if address else None,
            "expires_at": format_time(token.expires_at) if token.expires_at else None,
        }
        if token.issuer == self._core.id and self._me.is_root:
            terms = await capability_json(self._call, self._tree.redeem(token, self._core.id))
            return cast(sharing.Capability, {**terms, "address": facts["address"]})
        return facts

    async def revoke(self, ref: str) -> str:
        core, (token, _) = self._core, self._given_token(ref)
        if token and token.issuer != core.id:
            raise InvalidInput(
                "another node issued that share link; give it up with 'xm --remote LINK cap revoke ID'"
            )
        capability = self._find(token.capability if token else ref)
        try:
            # Not in one of the link's own threads, which the requests that it ends may be using.
            await trio.to_thread.run_sync(self._tree.revoke, capability)
        finally:
            # Also when the revocation could not be stored, or the caller has gone.
            spaces = core.note_revocation(capability)
            if capability.ended:
                await core.running.stop(capability)
        for space in spaces:
            await core.erase_withdrawn(space)
        return capability.id

    async def audit(self, ref: str | None, outcome: str | None, paging: Paging) -> Page[sharing.AuditEntry]:
        self._call.require("admin")
        me, top = self._me, self._me if ref is None else self._find(ref)
        ids = (
            None
            if top.is_root
            else [each.id for each in (me, *self._tree.managed_by(me)) if top in each.chain]
        )
        limit = min(paging.limit, MAX_PAGE_ITEMS)
        entries, total = await self._core.audit.read(ids, outcome, limit, paging.offset, self._call.in_thread)

        def render(entry: Json) -> sharing.AuditEntry:
            capability = self._tree.get(entry["capability"])
            shown = {
                "at": format_time(entry["at"]),
                "capability_name": capability and capability.name_for(me),
            }
            return cast(sharing.AuditEntry, entry | shown)

        return page_from(entries, total, render, paging)

    def _find(self, ref: str) -> Capability:
        return self._tree.find(self._me, ref, any_level=True)

    def _given_token(self, ref: str) -> tuple[Token | None, Hint | None]:
        """The gate has put a locator in place of a link or a bare token."""
        text = self._call.scrub.found.get(ref.strip())
        if text is None and self._call.caller.local and self._call.permits("peers"):
            text = self._core.keyring.link_at(ref)
        if text and "://" in text:
            link = Link.parse(text)
            return link.token, link.address
        return Token.parse(text) if text else None, None
