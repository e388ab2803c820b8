"""Adding, listing and following peers, for one caller."""

from typing import Literal, cast

import trio

from xm.captp import Address, Session
from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, XmError, refusal
from xm.node.core.call import Call, Service
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.node.core.capabilities.links import Link
from xm.node.features.peers import following
from xm.node.features.peers.asking import call_peer, require_keyring
from xm.node.features.peers.directory import Mirror, Peer, moved, peer_name
from xm.node.features.peers.network import WrongNode
from xm.node.features.peers.peering import Peering
from xm.node.features.peers.sending import refusals_in
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.mirror.reported import Lenient, checked
from xm.store.mirror.writer import forget_cursor
from xm.store.read.listing import Paging, page_from
from xm.types.common import Page
from xm.types.peers import MirrorSpace, PeerState

_PROBE_SECONDS = 3


class _Terms(Lenient):
    permissions: list[str]
    claim: bool = False
    holder: str | None = None


class _IsGrant(InvalidInput):
    """Keeping it as a peer would claim it."""


class PeerManager(Service):
    def __init__(self, call: Call, peering: Peering) -> None:
        super().__init__(call)
        require_keyring(call)
        self._peering, self._directory, self._spaces = peering, peering.directory, call.core.spaces

    async def add(self, name: str, locator: str) -> PeerState:
        """The gate has put a locator in place of the link."""
        self._require_management()
        call, directory, name = self._call, self._directory, peer_name(name)
        peer = Peer(name, Link.parse(call.scrub.link_for(locator)))
        problem = await self._probe(peer)
        if isinstance(problem, _IsGrant):
            raise problem
        if problem and _is_refusal(problem):
            raise Denied(f"the peer refuses that share link: {problem.message}")
        if (earlier := directory.peers.get(name)) and earlier.node != peer.node:
            raise Conflict(f"peer '{name}' is another node; remove it first, or choose another name")
        directory.save_peer(peer)
        call.notices += [f"it replaces the earlier share link of '{name}'"] if earlier else []
        if problem and not _is_at_rate(problem):
            call.notices.append(f"the peer did not answer: {problem.message}")
        for mirror in directory.mirrors_of(peer) if earlier else ():
            # Until the peer tells the new link's terms, the mirror holds only what came under the old one's.
            if peer.permissions is not None and "reshare" not in peer.permissions:
                following.withhold(self._peering, mirror)
            following.resume(self._peering, mirror)
        return self._peer_json(peer, problem)

    async def move(self, name: str, to: str) -> PeerState:
        self._require_management()
        peer = self._directory.peer(name)
        links = {each: moved(each.link, to) for each in self._directory.on_node(peer.node)}
        self._directory.addresses.note(peer.node, ())
        for each, link in links.items():
            each.link = link
            self._directory.save_peer(each)
        self._peering.network.hang_up(peer.node)
        return self._peer_json(peer, await self._probe(peer))

    async def page(self, paging: Paging, *, quiet: bool) -> Page[PeerState]:
        peers = self._directory.chosen(["all"])
        problems: dict[Peer, XmError | None] = dict.fromkeys(peers[paging.offset :][: paging.limit])

        async def probe(peer: Peer) -> None:
            known = peer.permissions
            problems[peer] = await (self._knock if quiet else self._probe)(peer)
            if peer.permissions != known and self._directory.peers.get(peer.name) is peer:
                self._directory.save_peer(peer)

        async with trio.open_nursery() as nursery:
            for peer in problems:
                nursery.start_soon(probe, peer)
        return page_from(problems.items(), len(peers), lambda each: self._peer_json(*each), paging)

    async def remove(self, name: str) -> str:
        self._require_management()
        peer = self._directory.peer(name)
        for mirror in self._directory.mirrors_of(peer):
            space = self._mirror_json(mirror)["space"]
            fate = await following.end(self._peering, mirror, "the peer was removed")
            self._call.notices.append(f"the mirror '{space}' {fate}")
        self._directory.remove_peer(peer)
        return peer.name

    async def follow(
        self, name: str, into: str | None, source: str | None, *, keep: bool, write: bool
    ) -> MirrorSpace:
        self._require_management()
        peer = self._directory.peer(name)
        into, source = check_name(into or peer.name, "space"), source and check_name(source, "space")
        reshare = await self._try_feed(peer, source)
        if write:
            await self._try_writing(peer, source)
        if space := self._spaces.named(into):
            mirror = self._directory.mirrors.get(space.id)
            if mirror is None or mirror.is_own or (mirror.peer, mirror.source) != (peer.name, source):
                raise Conflict(
                    f"space '{into}' exists, and a mirror needs a new one; name another with --into"
                )
        else:
            space = self._spaces.reserve(into)
            if space.write_turn.locked():
                raise Conflict(f"space '{into}' is being written; name another with --into")
            mirror = Mirror(space.id, peer.name, source, reshare=reshare)
        if write and not mirror.writable and space.state == "live":
            # An earlier copy lacks what taking a write back needs.
            await self._peering.call_in(space).transact(lambda tx: forget_cursor(tx.batch.db), mirror=True)
            mirror.staging = None
        mirror.keep, mirror.writable = keep, write or mirror.writable
        following.resume(self._peering, mirror)
        self._spaces.confirm(space)
        return self._mirror_json(mirror)

    async def sync(self, name: str | None) -> list[MirrorSpace]:
        call, peers = self._call, self._directory.chosen([name or "all"])
        mirrors = [mirror for peer in peers for mirror in self._mirrors(peer) if name or not mirror.ended]
        if name and not mirrors:
            raise InvalidInput(f"peer '{name}' has no mirror; make one with 'xm peer follow'")
        items, failures = [], []
        for mirror in mirrors:
            space = self._mirror_json(mirror)["space"]
            try:
                await following.sync(self._peering, mirror, call.caller.progress)
                call.notices += filter(None, [refusals_in(space or "", mirror)])
                count = await call.read(lambda view: view.count(view.memories), space=call.space(space))
                items.append(self._mirror_json(mirror) | ({"records": count} if call.permits("read") else {}))
            except XmError as error:
                failures.append(error.within(f"mirror '{space}' of peer '{mirror.peer}'"))
        if failures:
            raise type(failures[0])("; ".join(error.message for error in failures))
        return items

    def _require_management(self) -> None:
        """Peers belong to the whole node."""
        self._call.require("admin")
        if not self._call.may_create_spaces:
            raise Denied("capability does not cover all spaces, so it cannot change this node's peers")

    async def _knock(self, peer: Peer) -> XmError | None:
        try:
            await self._peering.network.knock(peer.link, _PROBE_SECONDS)
        except XmError as error:
            return error
        return None

    async def _probe(self, peer: Peer) -> XmError | None:
        """Learn the link's permissions, or why it does not work now."""
        try:
            terms = checked(
                _Terms, await call_peer(self._peering.network, peer, "cap.inspect", {}, _PROBE_SECONDS)
            )
            if terms.permissions == ["relay"]:
                raise _IsGrant("that share link is a relay's grant; run 'xm relay use LINK' with it")
            if terms.claim and terms.holder is None:
                # To keep a link is to use it. Any other request claims it.
                await call_peer(self._peering.network, peer, "cap.list", {"limit": 1}, _PROBE_SECONDS)
        except XmError as error:
            return error
        peer.permissions = [name for name in PERMISSIONS if name in terms.permissions]
        return None

    async def _try_feed(self, peer: Peer, source: str | None) -> bool:
        """Refuse now, not in the background, a link that cannot be followed. Says if it has `reshare`."""
        network, context = self._peering.network, {"space": source} if source else {}
        try:
            reply = await network.call(peer.link, "feed", {"latest": True}, context, 10 * _PROBE_SECONDS)
        except LimitExceeded as error:
            if not _is_at_rate(error):
                raise
            if peer.permissions is not None and "read" not in peer.permissions:
                raise refusal("read") from None
            return "reshare" in (peer.permissions or ())
        return reply["result"].get("reshare") is True

    async def _try_writing(self, peer: Peer, source: str | None) -> None:
        if problem := await self._probe(peer):
            raise problem
        self._directory.save_peer(peer)
        if {"create", "update", "delete"}.isdisjoint(peer.permissions or ()):
            raise Denied(f"the share link of '{peer.name}' permits no writes; follow it without --write")
        nothing, context = {"text": "", "clock": now(), "after": 0}, {"space": source} if source else {}
        try:
            await self._peering.network.call(
                peer.link, "outbox.receive", nothing, context, 10 * _PROBE_SECONDS
            )
        except InvalidInput:
            raise InvalidInput(f"the xm of '{peer.name}' is too old to take a mirror's writes") from None

    def _mirrors(self, peer: Peer) -> list[Mirror]:
        mirrors = self._directory.mirrors_of(peer)
        return [
            each
            for each in mirrors
            if (space := self._spaces.with_id(each.space)) and self._call.covers(space)
        ]

    def _mirror_json(self, mirror: Mirror) -> MirrorSpace:
        space = self._spaces.with_id(mirror.space)
        return cast(MirrorSpace, {"space": space and space.name, **mirror.to_json()})

    def _peer_json(self, peer: Peer, problem: XmError | None) -> PeerState:
        expires_at, works = peer.link.token.expires_at, problem is None or _is_at_rate(problem)
        network = self._peering.network
        session = network.session_with(peer.node)
        taken, way = session.way if session else None, _way_of(session)
        tried = network.tried(peer.node)
        return {
            "name": peer.name,
            "node": peer.node,
            "address": str(taken or peer.link.address),
            "way": way,
            "hints": [
                {"hint": str(each), "problem": None if each == taken else tried.get(str(each), "not tried")}
                for each in dict.fromkeys([*filter(None, [taken]), *network.hints_for(peer.link)])
            ],
            "reachable": works or _is_refusal(problem),
            "status": "active" if works else "refused" if _is_refusal(problem) else "unreachable",
            "problem": problem.message if problem else None,
            "permissions": peer.permissions,
            "expires_at": format_time(expires_at) if expires_at else None,
            "mirrors": [self._mirror_json(each) for each in self._mirrors(peer)],
        }


def _way_of(session: Session | None) -> Literal["direct", "relay", "incoming"] | None:
    if session is None or session.way is None:
        return "incoming" if session else None
    return "direct" if isinstance(session.way, Address) else "relay"


def _is_refusal(error: XmError | None) -> bool:
    return isinstance(error, Denied) and not isinstance(error, WrongNode)


def _is_at_rate(error: XmError | None) -> bool:
    """Only a link that works has its requests counted."""
    return isinstance(error, LimitExceeded) and error.retry_after is not None
