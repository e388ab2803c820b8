"""The spaces that one caller may list, make and drop."""

import sqlite3

from xm.errors import Conflict, Denied, XmError
from xm.node.core.call import Service
from xm.node.core.shares import in_spare_thread
from xm.node.core.spaces import HeldSpace
from xm.schemas.model import check_name
from xm.store.journal.tentative import NeedsHome
from xm.store.read.listing import Paging, as_is, page_from
from xm.store.read.selection import LINKS
from xm.types.common import Page
from xm.types.spaces import Space


class SpaceManager(Service):
    async def page(self, paging: Paging, *, counts: bool) -> Page[Space]:
        spaces = [each for each in self._call.spaces() if not each.captured_for]
        items = [await self._json(space, counts) for space in spaces[paging.offset :][: paging.limit]]
        return page_from(items, len(spaces), as_is, paging)

    async def create(self, name: str) -> Space:
        call = self._call
        if not call.may_create_spaces:
            raise Denied("capability does not cover new spaces")
        name = check_name(name, "space")
        taken = Conflict(f"space '{name}' already exists")
        if call.core.spaces.named(name):
            raise taken
        space = call.space(name, create=True)
        async with space.write_turn:
            if space.state != "new":
                raise taken
            with call.share.timed():
                await in_spare_thread(lambda: call.core.spaces.confirm(space))
            space.announce_change()
        return await self._json(space, counts=True)

    async def drop(self, name: str) -> str:
        self._call.require_whole("admin")
        space = self._call.space(check_name(name, "space"))
        if (mirror := self._call.core.mirrors.get(space.id)) and mirror.is_own:
            raise NeedsHome.of(space.name)
        if mirror and any(await self._unsent(space)):
            raise Conflict(
                f"space '{space.name}' holds writes that its peer has not taken; see 'xm outbox list'"
            )
        await self._call.core.drop_space(space)
        return space.name

    async def _unsent(self, space: HeldSpace) -> tuple[int, int]:
        try:
            return await self._call.within(space).unsent()
        except (XmError, sqlite3.DatabaseError):
            return 0, 0  # a damaged mirror can only be dropped

    async def _json(self, space: HeldSpace, counts: bool) -> Space:
        call = self._call
        item: Space = {"id": space.id, "name": space.name}
        if call.caller.local and (mirror := call.core.mirrors.get(space.id)):
            item["mirror"] = mirror.to_json()
        if call.capability.is_root and call.core.projects.is_project(space):
            item["folder"] = call.core.projects.folder_of(space)
        if (beside := call.core.spaces.conversations_of(space)) and call.covers(beside):
            captured = await self._json(beside, counts)
            item["conversations"] = {"name": beside.name}
            if "records" in captured:
                item["conversations"]["records"] = captured["records"]
        if counts and call.permits("read"):
            try:
                item["records"], item["links"] = await call.read(
                    lambda view: (view.count(view.memories), view.count(LINKS)), space=space
                )
            except (XmError, sqlite3.Error) as error:
                # One damaged space must not hide the others.
                call.notices.append(f"space '{space.name}' cannot be read: {error}")
        return item
