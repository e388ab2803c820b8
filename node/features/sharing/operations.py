"""Making, showing and revoking capabilities, and the log of their use."""

from functools import partial
from typing import Annotated, Literal

import trio
from pydantic import Field

from xm.captp import public_key_of
from xm.errors import Denied, InvalidInput
from xm.node.core.access import Access
from xm.node.core.capabilities.grant import Grant, Rate, parse_permissions
from xm.node.core.capabilities.links import Address, Link, Token, sign_token
from xm.node.core.capabilities.tree import Capability
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Paged
from xm.node.features.sharing.describe import capability_json, in_tree_order
from xm.node.features.sharing.narrowing import Wishes, narrower_scope
from xm.schemas.times import format_time, parse_duration
from xm.store.journal.ids import now
from xm.store.journal.marks import MemoryType
from xm.store.read.listing import MAX_PAGE_ITEMS, page_from
from xm.store.read.scope import Scope
from xm.store.read.serialize import Json
from xm.store.write.proposals import waiting_authors
from xm.store.write.transaction import refusal

Names = Annotated[list[str], Field(min_length=1, max_length=1_000)] | None
Tokens = Annotated[int, Field(ge=0, le=10**15)]


class Attenuate(Arguments):
    parent: str | None = None
    name: str | None = None
    permissions: list[str] | None = None
    ttl: str | None = None
    all_spaces: bool = False
    types: Names = None
    records: Names = None
    fields: Names = None
    hide: Names = None
    memory_types: list[MemoryType] | None = Field(default=None, min_length=1)
    holder: str | None = None
    rate: str | None = None
    model_budget: Tokens = 0


class Chosen(Arguments):
    ref: str


class Budget(Chosen):
    tokens: Tokens


class Inspect(Arguments):
    ref: str | None = None


class Export(Chosen):
    format: Literal["sturdyref", "ocapn", "token"] = "sturdyref"


class AuditFilter(Paged):
    capability: str | None = None
    outcome: str | None = None


def _permissions(parent: Capability, names: list[str] | None) -> frozenset[str]:
    if names is None and parent.is_root:
        raise InvalidInput("say what it may do, like --permissions read,query")
    wanted = parent.grant.permissions if names is None else parse_permissions(names)
    if excess := wanted - parent.grant.permissions:
        raise Denied(f"{refusal(min(excess)).message}, so neither can its child")
    return wanted


def _expiry(access: Access, parent: Grant, ttl: str | None) -> int | None:
    if ttl is None:
        return parent.expires_at
    wanted = now() + int(parse_duration(ttl) * 1e6)
    if parent.expires_at is not None and parent.expires_at < wanted:
        access.notices.append(f"it expires with its parent, at {format_time(parent.expires_at)}")
        return parent.expires_at
    return wanted


def _holder(parent: Grant, holder: str | None) -> str | None:
    if holder is None:
        return parent.holder
    holder = holder.strip().lower()
    try:
        public_key_of(holder)
    except ValueError:
        raise InvalidInput("--holder takes a node id, which 'xm daemon status' prints on that node") from None
    if parent.holder not in (None, holder) and "reshare" not in parent.permissions:
        raise Denied(f"{refusal('reshare').message}, so its child stays bound to the same holder")
    return holder


async def _reach(access: Access, parent: Grant, args: Attenuate) -> tuple[tuple[str, ...] | None, Scope]:
    """The child's spaces and scope."""
    wishes = Wishes(args.types, args.records, args.fields, args.hide, args.memory_types)
    narrows = any(vars(wishes).values())
    if args.all_spaces:
        if narrows:
            raise InvalidInput("types, fields and records belong to one space; leave out --all-spaces")
        if parent.spaces is not None:
            raise Denied("capability does not cover all spaces, so neither can its child")
        return None, parent.scope
    if parent.spaces is None:
        space = access.space(create=True)
    else:
        own = access.node.spaces.with_id(parent.spaces[0])
        if own is None or access.caller.space not in (None, own.name):
            raise Denied("capability does not cover that space, so neither can its child")
        space = access.space(own.name)
    scope = parent.scope
    if narrows:
        notify, reveal = access.notices.append, access.sees_data
        scope = await access.read(
            lambda view: narrower_scope(view.within(parent.scope), wishes, notify, reveal=reveal), space=space
        )
    if space.state == "new":
        await access.in_thread(partial(access.node.spaces.confirm, space))
    return (space.id,), scope


def _link(access: Access, capability: Capability, *, as_bearer: bool = False) -> Link:
    if capability.is_root:
        raise Denied("root-cap cannot be exported; make a narrower one with 'xm cap create'")
    node = access.node
    node.capabilities.check(capability, capability.grant.holder or node.id)
    node.directory.require_shareable(capability.grant.spaces or ())
    if as_bearer and capability.grant.holder:
        raise Denied("capability is bound to a holder, so it cannot be a bearer token; export it as a link")
    if as_bearer and not node.http.site:
        access.notices.append(
            "this node does not serve HTTP yet; run 'xm daemon start --http 127.0.0.1:8556'"
        )
    # A caller from outside has found a way in already.
    if not as_bearer and not node.network.listening and access.caller.local:
        access.notices.append(
            "this node is not listening, so the link does not work yet; run 'xm daemon start --listen tcp://0.0.0.0:8555'"
        )
    token = sign_token(node.identity, capability.id, capability.secret, capability.grant.expires_at)
    return Link(node.network.advertised, token)


@operation("cap.attenuate", changes=True)
async def attenuate(access: Access, args: Attenuate) -> Json:
    """A child of the caller's capability, or of one that it made. Anyone may pass on less than they have."""
    tree = access.node.capabilities
    parent = access.capability if args.parent is None else tree.find(access.capability, args.parent)
    terms = parent.grant
    permissions, holder = _permissions(parent, args.permissions), _holder(terms, args.holder)
    expires_at, rate = _expiry(access, terms, args.ttl), None if args.rate is None else Rate.parse(args.rate)
    spaces, scope = await _reach(access, terms, args)
    tree.check(parent, terms.holder or access.node.id)
    grant = Grant(permissions, spaces, scope, expires_at, holder, rate)
    made = await access.in_thread(
        partial(tree.issue, parent, access.capability, args.name, grant, partial(_proposers, access, parent))
    )
    access.detail = f"capability {made.id}"
    if args.model_budget:
        await _grant_budget(access, made, args.model_budget)
    # The owner asks for a link when it is needed; a remote holder came for one.
    link = {} if access.caller.local else {"link": _link(access, made).sturdyref()}
    return await capability_json(access, made) | link


def _proposers(access: Access, relative: Capability) -> set[str]:
    """Whose proposals wait in the spaces of the link that `relative` descends from."""
    terms = relative.chain[-1].grant
    if "propose" not in terms.permissions:
        return set()
    spaces = [each for each in access.node.spaces.all() if terms.spaces is None or each.id in terms.spaces]
    return set().union(*map(waiting_authors, spaces))


async def _grant_budget(access: Access, capability: Capability, tokens: int) -> None:
    access.node.capabilities.set_budget(capability, tokens)
    await access.node.capabilities.save()
    if capability.budget_left < tokens:
        access.notices.append("a capability above it has a smaller model budget, which limits it too")
    access.node.jobs.announce(*(space.id for space in access.node.spaces.all()))


@operation("cap.budget", changes=True)
async def budget(access: Access, args: Budget) -> Json:
    """Set how many more model tokens a capability and its descendants may spend."""
    capability = access.node.capabilities.find(access.capability, args.ref)
    if capability is access.capability:
        raise Denied("a capability cannot set its own model budget")
    await _grant_budget(access, capability, args.tokens)
    access.detail = f"capability {capability.id}"
    return await capability_json(access, capability)


@operation("cap.export", changes=True)
async def export(access: Access, args: Export) -> Json:
    if access.capability.is_root and (kept := access.node.keyring.link_at(args.ref)):
        return {"link": kept}
    capability = access.node.capabilities.find(access.capability, args.ref)
    link = _link(access, capability, as_bearer=args.format == "token")
    access.detail = f"capability {capability.id}"
    return {
        "id": capability.id,
        "link": link.standard_locator() if args.format == "ocapn" else link.sturdyref(),
        **({"token": link.token.text} if args.format == "token" else {}),
    }


@operation("cap.list")
async def listing(access: Access, args: Paged) -> Json:
    """The caller's capability and those made with it, each parent before its children."""
    ordered = in_tree_order(access.capability, access.node.capabilities.managed_by(access.capability))
    items = [await capability_json(access, each) for each in ordered[args.paging.offset :][: args.limit]]
    return page_from(items, len(ordered), dict, args.paging)


@operation("cap.inspect")
async def inspect(access: Access, args: Inspect) -> Json:
    """A capability by name or id, the caller's own, or what a link says of itself."""
    node = access.node
    if args.ref is None:
        return await capability_json(access, access.capability)
    token, address = _given_token(access, args.ref)
    if token is None:
        return await capability_json(
            access, node.capabilities.find(access.capability, args.ref, any_level=True)
        )
    facts = {"id": token.capability, "issuer": token.issuer, "address": address and str(address)}
    if token.issuer == node.id and access.capability.is_root:
        return await capability_json(access, node.capabilities.redeem(token, node.id)) | facts
    return facts | {"expires_at": token.expires_at and format_time(token.expires_at)}


def _given_token(access: Access, ref: str) -> tuple[Token | None, Address | None]:
    """The gate has put a locator in place of a link or a bare token."""
    text = access.scrub.found.get(ref.strip())
    if text is None and access.caller.local and access.permits("peers"):
        text = access.node.keyring.link_at(ref)
    if text and "://" in text:
        link = Link.parse(text)
        return link.token, link.address
    return Token.parse(text) if text else None, None


@operation("cap.revoke", changes=True)
async def revoke(access: Access, args: Chosen) -> Json:
    """End a capability and all below it. On return, none of their requests still runs."""
    tree = access.node.capabilities
    token, _ = _given_token(access, args.ref)
    if token and token.issuer != access.node.id:
        raise InvalidInput("another node issued that link; give it up with 'xm --remote LINK cap revoke ID'")
    capability = tree.find(access.capability, token.capability if token else args.ref, any_level=True)
    try:
        # Not in one of the link's own threads, which the requests that it ends may be using.
        await trio.to_thread.run_sync(tree.revoke, capability)
    finally:
        # Also when the revocation could not be stored, or the caller has gone.
        if capability.ended:
            await access.node.running.stop(capability)
        spaces = access.node.note_revocation(capability)
    for space in spaces:
        with access.share.timed():
            await access.node.erase_withdrawn(space)
    access.detail = f"capability {capability.id}"
    return await capability_json(access, capability)


@operation("audit", "admin")
async def audit(access: Access, args: AuditFilter) -> Json:
    """What the caller's capability and those made with it did, newest first. The owner sees strangers too."""
    tree, me = access.node.capabilities, access.capability
    top = me if args.capability is None else tree.find(me, args.capability, any_level=True)
    ids = None if top.is_root else [each.id for each in (me, *tree.managed_by(me)) if top in each.chain]
    entries, total = await access.node.audit.read(
        ids, args.outcome, min(args.limit, MAX_PAGE_ITEMS), args.paging.offset, access.in_thread
    )

    def render(entry: Json) -> Json:
        capability = tree.get(entry["capability"])
        return entry | {
            "at": format_time(entry["at"]),
            "capability_name": capability and capability.name_for(me),
        }

    return page_from(entries, total, render, args.paging)
