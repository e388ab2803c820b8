"""One caller's dealings with outboxes."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from xm.errors import Denied, InvalidInput, NotFound
from xm.node.core.call import Call, Service
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers import sending
from xm.node.features.peers.peering import Peering
from xm.store.journal.snapshot import Snapshot
from xm.store.outbox import reviewing, table
from xm.store.outbox.clock import offset_between
from xm.store.outbox.receiving import parsed, receive
from xm.store.read.listing import Paging, as_is, page_from
from xm.store.read.serialize import quoted
from xm.store.write.transaction import Transaction
from xm.types.common import Page
from xm.types.exchange import Download
from xm.types.peers import ChooseUnsent, Judgement, Retried, RetryUnsent, SendWrites, Unsent

T = TypeVar("T")


def pin_space(call: Call, space_id: str | None) -> HeldSpace:
    """The request's space, which is never made for it, nor one that has only the name of that id's."""
    space = call.space()
    if space_id not in (None, space.id):
        raise NotFound(f"space '{space.name}' was dropped")
    call.pin(space)
    return space


class Inbox(Service):
    def add_piece(self, upload: str | None, text: str) -> str:
        return self._call.core.transfers.add_piece(self._call.capability, upload, text)

    async def receive(self, args: SendWrites) -> Judgement:
        call, offset = self._call, -offset_between(args["clock"])
        space = pin_space(call, args["space_id"])
        if (mirror := call.core.mirrors.get(space.id)) and not mirror.is_own:
            raise Denied(f"space '{space.name}' is a mirror, and takes no writes of another")
        trusted = call.capability.id in call.core.device_capabilities
        with call.core.transfers.received(call.capability, args["upload"], args["text"]) as file:
            verdicts = await call.transact(
                lambda tx: receive(tx, parsed(file, call.scrub), offset, args["after"], trusted=trusted)
            )
        return {"refused": verdicts.refused, "after": verdicts.time}


class Outboxes(Service):
    """Those of the space that the request names, or else of all."""

    def __init__(self, call: Call, peering: Peering) -> None:
        super().__init__(call)
        self._peering = peering

    async def page(self, paging: Paging) -> Page[Unsent]:
        items, total = list[Unsent](), 0
        for space, count in await self._holding(lambda snapshot: sum(table.counts(snapshot.db))):
            start, room = max(paging.offset - total, 0), paging.limit - len(items)
            items += await self._call.within(space).consult(
                partial(reviewing.listing, start=start, limit=room)
            )
            total += count
        for space in filter(self._call.core.awaits_home, self._call.spaces()):
            if count := (await self._call.within(space).unsent())[0]:
                self._call.notices.append(f"space '{space.name}' is new, and all its writes wait ({count:,})")
        return page_from(items, total, as_is, paging)

    async def export(self, args: ChooseUnsent) -> Download:
        call = self._call

        def write(snapshot: Snapshot) -> None:
            for line in reviewing.exported(snapshot, args["ids"]):
                spool.write(f"{line}\n".encode())

        with call.core.transfers.spool(call.capability) as spool:
            for space in await self._chosen(args):
                await call.within(space).consult(write)
        return {"download": spool.id, "bytes": spool.size}

    async def drop(self, args: ChooseUnsent) -> list[str]:
        dropped = list[str]()
        for space in await self._chosen(args):
            dropped += await self._change(space, lambda tx: reviewing.drop(tx, args["ids"]), mirror=True)
        return dropped

    async def retry(self, args: RetryUnsent) -> Retried:
        outcomes = dict[str, str | None]()
        for space in await self._chosen(args):
            if (mirror := self._peering.directory.mirrors.get(space.id)) and mirror.ended:
                raise Denied(
                    f"the mirror '{space.name}' has ended: {mirror.ended}; "
                    f"add a new share link with 'xm peer add {mirror.peer} LINK', and retry then"
                )
            work = partial(reviewing.retry, ids=args["ids"], force=bool(args["force"]))
            outcomes |= await self._change(space, work, mirror=False)
        return {
            "retried": [id_ for id_, reason in outcomes.items() if reason is None],
            "failed": {id_: reason for id_, reason in outcomes.items() if reason},
        }

    async def _change(self, space: HeldSpace, work: Callable[[Transaction], T], *, mirror: bool) -> T:
        result = await self._call.within(space).transact(work, mirror=mirror)
        if known := self._peering.directory.mirrors.get(space.id):
            await sending.count(self._peering, known, space)
            space.announce_change()
        return result

    async def _chosen(self, args: ChooseUnsent) -> list[HeldSpace]:
        if bool(args["ids"]) == bool(args["all"]):
            raise InvalidInput("name the writes by their ids, or give --all; see 'xm outbox list'")
        args["ids"] = args["ids"] or None
        found = await self._holding(lambda snapshot: reviewing.chosen(snapshot.db, args["ids"]))
        if missing := {*(args["ids"] or ())} - {id_ for _, rows in found for _, id_, _ in rows}:
            raise NotFound(f"no write {quoted(min(missing))} is set aside; see 'xm outbox list'")
        return [space for space, _ in found]

    async def _holding(self, find: Callable[[Snapshot], T]) -> list[tuple[HeldSpace, T]]:
        call = self._call
        if not call.capability.is_root:
            raise Denied("capability does not permit this operation: only the local owner reviews an outbox")
        spaces = [call.space()] if call.caller.space else call.spaces()
        return [(each, found) for each in spaces if (found := await call.within(each).consult(find))]
