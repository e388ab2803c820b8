"""Pairing the owner's devices, for the local owner."""

from contextlib import suppress
from typing import cast

import trio

from xm.errors import Conflict, Denied, InvalidInput, Unreachable, XmError
from xm.node.core.call import Call
from xm.node.core.capabilities.links import Link, sign_token
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.node.features.peers.devices.previewing import meetings
from xm.node.features.peers.devices.roster import INVITATION_MINUTES, Member
from xm.node.features.peers.devices.syncing import CUT_OFF
from xm.node.features.peers.directory import HOME, Peer, moved
from xm.node.features.peers.network import Network
from xm.node.features.peers.sending import call_patiently, refusals_in
from xm.schemas.times import format_time
from xm.store.read.serialize import quoted
from xm.types.common import Named, NoArguments
from xm.types.peers import (
    Device,
    Devices,
    InviteDevice,
    JoinDevice,
    Joined,
    LeaveOut,
    MoveHome,
    News,
    Promoted,
    RemovedPeer,
)
from xm.types.sharing import Exported

# A device that was cut off dials again within three seconds.
_RETURN_SECONDS = 6
# One that is connected may be busy with a large copy.
_SILENT_SECONDS = 120
_GOODBYE_SECONDS = 3


@owner_operation("device.invite", changes=True)
async def invite(call: Call, args: InviteDevice, node: Node) -> Exported:
    """A share link with which one node can become a device of this one, for 15 minutes."""
    if node.peering.directory.home:
        raise Conflict("this node is a device itself; run 'xm device invite' on its home node")
    if not node.peering.reachability.hints:
        raise InvalidInput(
            "no other machine can reach this node; run 'xm daemon start --listen tcp://0.0.0.0:8555', "
            "or 'xm relay use LINK'"
        )
    node.roster.leave_out(args["leave_out"] or [])
    _point_out_unknown(call, args["leave_out"] or [])
    made = node.roster.invite(args["name"]).capability
    call.logged.detail = f"capability {made.id}"
    call.notices += node.peering.reachability.warnings()
    call.notices.append(
        f"whoever uses this share link first, within {INVITATION_MINUTES} minutes, gets all your memory; "
        "on the other machine, run 'xm device join LINK'"
    )
    token = sign_token(node.identity, made.id, made.secret, None)
    return {"id": made.id, "link": Link.to(node.peering.reachability.link_hints, token).sturdyref()}


@owner_operation("device.join", changes=True)
async def join(call: Call, args: JoinDevice, node: Node) -> Joined:
    """Become a device of the node that made the invitation. The gate has put a locator in its place."""
    link = Link.parse(call.scrub.link_for(args["link"]))
    network, home = node.peering.network, node.peering.directory.home
    if link.token.issuer == node.id:
        raise InvalidInput("this node made that invitation; run 'xm device join' on the other machine")
    if any(each.joined_at for each in node.roster.members()):
        raise Conflict("this node is the home of other devices; first cut them off with 'xm device remove'")
    if home and home.link.token == link.token:
        raise Denied("that invitation was used already, by this node")
    news = await _first_news(network, link)
    spaces = await meetings(call, network, link, news, {*(args["leave_out"] or ())})
    result = Joined(name=news["name"], home=link.token.issuer, spaces=spaces)
    if args["dry_run"]:
        return result | {"dry_run": True}
    for each in node.roster.members():
        node.capabilities.revoke(each.capability)
    node.roster.leave_out(args["leave_out"] or [])
    await call_patiently(network, link, "device.news", {"pair": True}, {})
    with trio.CancelScope(shield=True):
        await node.syncer.pair(link)
    try:
        await _sync_device(call, node)
    except XmError as error:
        call.notices.append(f"the first sync goes on in the background: {error.message}")
    return result


async def _first_news(network: Network, link: Link) -> News:
    # Looking at a link does not claim it, so one that was meant for something else stays unused.
    terms = await call_patiently(network, link, "cap.inspect", {}, {})
    if not (terms.get("claim") and "conversations" in terms.get("permissions", ())):
        raise InvalidInput(
            "that share link is no invitation; make one with 'xm device invite NAME' on the other node"
        )
    return cast(News, await call_patiently(network, link, "device.news", {}, {}))


@owner_operation("device.sync")
async def sync(call: Call, args: NoArguments, node: Node) -> Devices:
    """Return when this node and its home, or all its devices, hold what the other had."""
    if node.peering.directory.home:
        await _sync_device(call, node)
    elif members := [each for each in node.roster.members() if each.joined_at]:
        await _wait_for(call, node, members)
    elif cut_off := node.registry.setting(CUT_OFF):
        raise Denied(f"{cut_off}; its spaces are ordinary ones now")
    else:
        raise InvalidInput("this node has no devices; see 'xm device invite'")
    return await listing(call, args, node)


async def _sync_device(call: Call, node: Node) -> None:
    await node.syncer.sync(call.caller.progress)
    for mirror in node.syncer.mirrors():
        if space := node.spaces.with_id(mirror.space):
            call.notices += filter(None, [refusals_in(space.name, mirror)])


async def _wait_for(call: Call, node: Node, members: list[Member]) -> None:
    """Twice, so that each also gets what the others have sent."""
    roster, started = node.roster, trio.current_time()
    for _ in range(2):
        roster.announce()
        wanted = roster.last
        while behind := [each for each in members if each.holds < wanted and each in roster.members()]:
            last_word = max(started, *(each.asked_at for each in behind))
            sessions = (
                node.peering.network.session_with(each.capability.grant.holder or "") for each in behind
            )
            if trio.current_time() - last_word > (_SILENT_SECONDS if any(sessions) else _RETURN_SECONDS):
                members = [each for each in members if each not in behind]
                break
            if call.caller.progress:
                await call.caller.progress(f"waiting for {', '.join(each.name for each in behind)}")
            with trio.move_on_after(0.5):
                await roster.next_report.wait()
    if away := [each.name for each in roster.members() if each.joined_at and each not in members]:
        raise Unreachable(f"not connected: {', '.join(away)}; each catches up when it reaches this node")


@owner_operation("device.list")
async def listing(call: Call, args: NoArguments, node: Node) -> Devices:
    syncer, home = node.syncer, node.peering.directory.home
    me = Device(name=HOME, node=node.id, role="home", state="this node", seen_at=None, waiting=0, set_aside=0)
    if home is None:
        items = [me, *others] if (others := node.roster.describe()) else []
        call.notices += [] if items else filter(None, [node.registry.setting(CUT_OFF)])
    else:
        seen_at = syncer.seen_at or max((each.synced_at or 0 for each in syncer.mirrors()), default=0)
        at_home = me | {"node": home.node, "seen_at": format_time(seen_at) if seen_at else None}
        at_home["state"] = "away" if syncer.problem else "connected"
        me["waiting"], me["set_aside"] = syncer.unsent()
        for space in filter(node.awaits_home, node.spaces.all()):
            me["waiting"] += (await call.within(space).unsent())[0]
        others = [each for each in syncer.devices if each["node"] != node.id]
        others = [each | {"state": "away"} for each in others] if syncer.problem else others
        items = [at_home, me | {"name": syncer.name, "role": "device"}, *others]
        call.notices += filter(None, [syncer.problem])
    return {"items": items, "total": len(items), "next": None, "left_out": sorted(node.left_out)}


@owner_operation("device.remove", changes=True)
async def remove(call: Call, args: Named, node: Node) -> RemovedPeer:
    """Cut a device off, or have this one leave. It keeps its copy, as ordinary spaces."""
    if home := node.peering.directory.home:
        if args["name"].strip() not in (node.syncer.name, HOME):
            raise Denied(f"only the home node removes another device; this one is '{node.syncer.name}'")
        await _leave(call, node, home)
    else:
        member = node.roster.named(args["name"])
        try:
            await trio.to_thread.run_sync(node.capabilities.revoke, member.capability)
        finally:
            await node.running.stop(member.capability)
        node.roster.announce()
        call.logged.detail = f"capability {member.capability.id}"
    return {"name": args["name"].strip(), "removed": True}


@owner_operation("device.promote", changes=True)
async def promote(call: Call, args: NoArguments, node: Node) -> Promoted:
    """Make this device's copy the home, with the writes that still wait."""
    if (home := node.peering.directory.home) is None:
        raise InvalidInput("this node is no device, so it is its own home already")
    count = await _leave(call, node, home)
    node.roster.note_nodes({home.node: "former home"})
    call.notices.append("each other device joins again, with a share link from 'xm device invite NAME' here")
    return {"spaces": count}


async def _leave(call: Call, node: Node, home: Peer) -> int:
    """If the home node is still there, it gets what waits, and learns that this device is gone."""
    with trio.move_on_after(_GOODBYE_SECONDS), suppress(XmError):
        await node.syncer.sync(None)
    count = await node.syncer.leave()
    with trio.move_on_after(_GOODBYE_SECONDS), suppress(XmError):
        await call_patiently(
            node.peering.network, home.link, "cap.revoke", {"ref": home.link.token.capability}, {}
        )
    return count


@owner_operation("device.leave_out", changes=True)
async def leave_out(call: Call, args: LeaveOut, node: Node) -> Devices:
    """Keep a space on this node alone. A copy that another node has stays there, apart."""
    node.roster.leave_out([args["name"]], undo=bool(args["undo"]))
    await node.syncer.note_left_out()
    _point_out_unknown(call, [args["name"]])
    return await listing(call, NoArguments(), node)


@owner_operation("device.move", changes=True)
async def move(call: Call, args: MoveHome, node: Node) -> Devices:
    """Give the home node a new address."""
    if (home := node.peering.directory.home) is None:
        raise InvalidInput("this node is no device; run this on one that cannot reach it")
    node.peering.directory.addresses.note(home.node, ())
    node.peering.directory.set_home(moved(home.link, args["address"]))
    node.peering.network.hang_up(home.node)
    return await sync(call, NoArguments(), node)


def _point_out_unknown(call: Call, names: list[str]) -> None:
    for name in (name for name in names if call.core.spaces.named(name.strip()) is None):
        call.notices.append(f"this node has no space {quoted(name)} yet; 'xm space list' shows their names")
