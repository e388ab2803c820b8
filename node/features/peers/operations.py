"""Named peers and their mirrors."""

from dataclasses import replace

import trio

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, XmError
from xm.node.core.access import Access
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.node.core.capabilities.links import Address, Link
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Paged
from xm.node.features.peers import following
from xm.node.features.peers.asking import call_peer, require_keyring
from xm.node.features.peers.directory import Mirror, Peer, peer_name
from xm.node.features.peers.network import WrongNode
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.mirror.reported import Lenient, checked
from xm.store.read.listing import page_from
from xm.store.read.serialize import Json
from xm.store.read.view import RECORDS
from xm.store.write.transaction import refusal

_PROBE_SECONDS = 3


class Named(Arguments):
    name: str


class Add(Named):
    link: str


class Move(Named):
    address: str


class Follow(Named):
    into: str | None = None
    source: str | None = None
    keep: bool = False


class Sync(Arguments):
    name: str | None = None


class _Terms(Lenient):
    permissions: list[str]


def _require_management(access: Access) -> None:
    """Peers belong to the whole node."""
    require_keyring(access)
    access.require("admin")
    if not access.may_create_spaces:
        raise Denied("capability does not cover all spaces, so it cannot change this node's peers")


async def _probe(access: Access, peer: Peer) -> XmError | None:
    """Learn the link's permissions, or why it does not work now."""
    try:
        terms = checked(_Terms, await call_peer(access, peer, "cap.inspect", {}, _PROBE_SECONDS))
    except XmError as error:
        return error
    peer.permissions = [name for name in PERMISSIONS if name in terms.permissions]
    return None


def _is_refusal(error: XmError | None) -> bool:
    return isinstance(error, Denied) and not isinstance(error, WrongNode)


def _is_at_rate(error: XmError | None) -> bool:
    """Only a link that works has its requests counted."""
    return isinstance(error, LimitExceeded) and error.retry_after is not None


def _mirror_json(access: Access, mirror: Mirror) -> Json:
    space = access.node.spaces.with_id(mirror.space)
    return {"space": space and space.name, **mirror.to_json()}


def _mirrors(access: Access, peer: Peer) -> list[Mirror]:
    spaces = access.node.spaces
    mirrors = access.node.directory.mirrors_of(peer)
    return [each for each in mirrors if (space := spaces.with_id(each.space)) and access.covers(space)]


def _peer_json(access: Access, peer: Peer, problem: XmError | None) -> Json:
    expires_at, works = peer.link.token.expires_at, problem is None or _is_at_rate(problem)
    return {
        "name": peer.name,
        "node": peer.node,
        "address": str(peer.link.address),
        "reachable": works or _is_refusal(problem),
        "status": "active" if works else "refused" if _is_refusal(problem) else "unreachable",
        "problem": problem and problem.message,
        "permissions": peer.permissions,
        "expires_at": expires_at and format_time(expires_at),
        "mirrors": [_mirror_json(access, each) for each in _mirrors(access, peer)],
    }


@operation("peer.add", "peers", changes=True)
async def add(access: Access, args: Add) -> Json:
    """Keep a link under a name. A new link to the same node replaces the old one."""
    _require_management(access)
    node, name = access.node, peer_name(args.name)
    # The gate has put a locator in place of a link.
    text = access.scrub.found.get(args.link.strip()) or node.keyring.link_at(args.link)
    peer = Peer(name, Link.parse(text or args.link))
    problem = await _probe(access, peer)
    if problem and _is_refusal(problem):
        raise Denied(f"the peer refuses that link: {problem.message}")
    if (earlier := node.directory.peers.get(name)) and earlier.node != peer.node:
        raise Conflict(f"peer '{name}' is another node; remove it first, or choose another name")
    node.directory.save_peer(peer)
    access.notices += [f"it replaces the earlier link of '{name}'"] if earlier else []
    if problem and not _is_at_rate(problem):
        access.notices.append(f"the peer did not answer: {problem.message}")
    for mirror in node.directory.mirrors_of(peer) if earlier else ():
        # Until the peer tells the new link's terms, the mirror holds only what came under the old one's.
        if peer.permissions is not None and "reshare" not in peer.permissions:
            following.withhold(node, mirror)
        following.resume(node, mirror)
    return _peer_json(access, peer, problem)


@operation("peer.move", "peers", changes=True)
async def move(access: Access, args: Move) -> Json:
    """Give a peer's node a new address. Its links stay good, since the key says who it is."""
    _require_management(access)
    node, peer = access.node, access.node.directory.peer(args.name)
    address = Address.parse(args.address.strip().removeprefix("tcp://"), peer.link.address.port)
    for each in list(node.directory.on_node(peer.node)):
        each.link = replace(each.link, address=address)
        node.directory.save_peer(each)
    node.network.hang_up(peer.node)
    return _peer_json(access, peer, await _probe(access, peer))


@operation("peer.list", "peers")
async def listing(access: Access, args: Paged) -> Json:
    """Each peer is asked now, so that this says whether its link works."""
    require_keyring(access)
    directory = access.node.directory
    peers = directory.chosen(["all"])
    problems: dict[Peer, XmError | None] = dict.fromkeys(peers[args.paging.offset :][: args.limit])

    async def probe(peer: Peer) -> None:
        known = peer.permissions
        problems[peer] = await _probe(access, peer)
        if peer.permissions != known and directory.peers.get(peer.name) is peer:
            directory.save_peer(peer)

    async with trio.open_nursery() as nursery:
        for peer in problems:
            nursery.start_soon(probe, peer)
    return page_from(problems.items(), len(peers), lambda each: _peer_json(access, *each), args.paging)


@operation("peer.remove", "peers", changes=True)
async def remove(access: Access, args: Named) -> Json:
    """Forget a peer's link. Its mirrors end as if the link were revoked."""
    _require_management(access)
    peer = access.node.directory.peer(args.name)
    for mirror in access.node.directory.mirrors_of(peer):
        name = _mirror_json(access, mirror)["space"]
        await following.end(access.node, mirror, "the peer was removed")
        access.notices.append(f"the mirror '{name}' {'is kept as it was' if mirror.keep else 'was dropped'}")
    access.node.directory.remove_peer(peer)
    return {"name": peer.name, "removed": True}


async def _try_feed(access: Access, peer: Peer, source: str | None) -> bool:
    """Refuse a link that cannot be followed now, not in the background. Returns whether it has `reshare`."""
    context = {"space": source} if source else {}
    try:
        reply = await access.node.network.call(
            peer.link, "feed", {"latest": True}, context, 10 * _PROBE_SECONDS
        )
    except LimitExceeded as error:
        if not _is_at_rate(error):
            raise
        if peer.permissions is not None and "read" not in peer.permissions:
            raise refusal("read") from None
        return "reshare" in (peer.permissions or ())
    return reply["result"].get("reshare") is True


@operation("peer.follow", "peers", changes=True)
async def follow(access: Access, args: Follow) -> Json:
    """Keep a read-only copy of what a peer's link may see, in a space of its own."""
    _require_management(access)
    node, peer = access.node, access.node.directory.peer(args.name)
    name = check_name(args.into or peer.name, "space")
    source = args.source and check_name(args.source, "space")
    reshare = await _try_feed(access, peer, source)
    if space := node.spaces.named(name):
        mirror = node.directory.mirrors.get(space.id)
        if mirror is None or (mirror.peer, mirror.source) != (peer.name, source):
            raise Conflict(f"space '{name}' exists, and a mirror needs a new one; name another with --into")
    else:
        space = node.spaces.reserve(name)
        if space.write_turn.locked():
            raise Conflict(f"space '{name}' is being written; name another with --into")
        mirror = Mirror(space.id, peer.name, source, reshare=reshare)
    mirror.keep = args.keep
    following.resume(node, mirror)
    node.spaces.confirm(space)
    return _mirror_json(access, mirror)


@operation("peer.sync", "peers")
async def sync(access: Access, args: Sync) -> Json:
    """Wait until the mirrors of one peer, or of all, hold what their peers hold now."""
    require_keyring(access)
    node = access.node
    peers = node.directory.chosen([args.name or "all"])
    mirrors = [mirror for peer in peers for mirror in _mirrors(access, peer) if args.name or not mirror.ended]
    if args.name and not mirrors:
        raise InvalidInput(f"peer '{args.name}' has no mirror; make one with 'xm peer follow'")
    items, failures = [], []
    for mirror in mirrors:
        name = _mirror_json(access, mirror)["space"]
        try:
            await following.sync(node, mirror, access.caller.progress)
            count = await access.read(lambda view: view.count(RECORDS), space=access.space(name))
            items.append(
                _mirror_json(access, mirror) | ({"records": count} if access.permits("read") else {})
            )
        except XmError as error:
            failures.append(error.within(f"mirror '{name}' of peer '{mirror.peer}'"))
    if failures:
        raise type(failures[0])("; ".join(error.message for error in failures))
    return {"items": items, "total": len(items), "next": None}
