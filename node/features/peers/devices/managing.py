"""What the home node does for one request of a device."""

import json

import trio

from xm.errors import Denied
from xm.node.core.call import Call, Service
from xm.node.core.shares import in_spare_thread
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers.devices.roster import Roster
from xm.node.features.peers.outbox.managing import pin_space
from xm.schemas.model import check_name
from xm.store.journal.entity import encode
from xm.store.journal.ids import now
from xm.store.mirror.journal_feed import read_page
from xm.store.outbox.joining import holds_anything, seed
from xm.types.feed import Changes
from xm.types.peers import AskNews, HomeSpace, News, Offer, Offered, ReadJournal, Seed


class Home(Service):
    def __init__(self, call: Call, roster: Roster) -> None:
        super().__init__(call)
        self._roster, self._spaces, self._projects = roster, call.core.spaces, call.core.projects

    async def news(self, args: AskNews) -> News:
        call, roster = self._call, self._roster
        member, number = roster.member_for(call.capability), roster.number_of(args["cursor"])
        call.core.running.mark_passive()
        if args["pair"]:
            roster.pair(member, call.caller.node)
        roster.report(
            member, member.holds if args["behind"] else number, args["waiting"] or 0, args["set_aside"] or 0
        )
        member.asking += 1
        try:
            if number == roster.last:
                with trio.move_on_after(args["wait"] or 0):
                    await roster.next_change.wait()
        finally:
            member.asking, member.asked_at = member.asking - 1, trio.current_time()
        ids = roster.changed_since(number)
        spaces = self._spaces.all() if ids is None else filter(None, map(self._spaces.with_id, ids))
        return {
            "cursor": roster.cursor,
            "whole": ids is None,
            "spaces": [self._json(each) for each in spaces if each.state == "live" and call.covers(each)],
            "dropped": roster.dropped if ids is None else [],
            "left_out": sorted(roster.left_out),
            "name": member.name,
            "devices": roster.describe(),
            "nodes": dict(roster.own_nodes),
        }

    async def offer(self, args: Offer) -> Offered:
        """The space here that one of the device's is, made if need be. A project is known by its keys."""
        call, spaces, name = self._call, self._spaces, check_name(args["name"], "space")
        self._roster.member_for(call.capability)

        def is_free(space: HeldSpace) -> bool:
            return call.covers(space) and space.id not in args["taken"]

        if args["space_id"]:
            space = pin_space(call, args["space_id"])
        elif args["beside"]:
            if (beside := spaces.with_id(args["beside"])) is None or not call.covers(beside):
                raise Denied("the space of that conversation is not shared", left_out=True)
            space = spaces.reserve_conversations(beside)
        elif known := self._projects.with_any(args["keys"]):
            space = next(filter(is_free, known), None) or spaces.reserve_unused(name)
            if not any(map(call.covers, known)):
                raise Denied(f"the home node leaves the project '{known[0].name}' out", left_out=True)
        else:
            space = spaces.reserve(name)
            # Two repositories may have one name, and what a peer has lent may have any.
            is_other = bool(args["keys"]) and self._projects.is_project(space)
            if name not in call.core.left_out and (is_other or space.captured_for or not is_free(space)):
                space = spaces.reserve_unused(name)
        if not call.covers(space):
            raise Denied(f"the home node leaves the space '{space.name}' out", left_out=True)
        await self._projects.learn(space, args["keys"])
        if space.state == "new":
            await in_spare_thread(lambda: spaces.confirm(space))
            space.announce_change()
        return Offered(**self._json(space), empty=not await call.within(space).consult(holds_anything))

    async def seed(self, args: Seed) -> bool:
        call = self._call
        self._roster.member_for(call.capability)
        pin_space(call, args["space_id"])
        with call.core.transfers.received(call.capability, args["upload"], args["text"]) as file:
            return await call.transact(
                lambda tx: seed(tx, (call.scrub(json.loads(line), line) for line in file))
            )

    async def journal(self, args: ReadJournal) -> Changes:
        call = self._call
        member = self._roster.member_for(call.capability)
        pin_space(call, args["space_id"])
        call.core.running.mark_passive()
        items, cursor, more = await call.consult(lambda snapshot: read_page(snapshot, args["cursor"]))
        member.asked_at = trio.current_time()
        return {"text": encode(items), "cursor": cursor, "more": more, "reshare": False, "clock": now()}

    def _json(self, space: HeldSpace) -> HomeSpace:
        keys = self._projects.shared_keys(space)
        return {"id": space.id, "name": space.name, "beside": space.captured_for, "keys": keys}
