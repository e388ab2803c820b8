"""Listing, making and dropping spaces."""

import sqlite3

from xm.errors import Conflict, Denied, XmError
from xm.node.core.access import Access
from xm.node.core.shares import in_spare_thread
from xm.node.core.spaces import HeldSpace
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Paged
from xm.schemas.model import check_name
from xm.store.read.listing import page_from
from xm.store.read.serialize import Json
from xm.store.read.view import LINKS, RECORDS


class Named(Arguments):
    name: str


class Listing(Paged):
    counts: bool = True


async def _space_json(access: Access, space: HeldSpace, counts: bool = True) -> Json:
    item: Json = {"id": space.id, "name": space.name}
    if access.caller.local and (mirror := access.node.directory.mirrors.get(space.id)):
        item["mirror"] = mirror.to_json()
    if counts and access.permits("read"):
        try:
            item |= await access.read(
                lambda view: {"records": view.count(RECORDS), "links": view.count(LINKS)}, space=space
            )
        except (XmError, sqlite3.Error) as error:
            # One damaged space must not hide the others.
            access.notices.append(f"space '{space.name}' cannot be read: {error}")
    return item


@operation("space.list")
async def listing(access: Access, args: Listing) -> Json:
    spaces = list(filter(access.covers, access.node.spaces.all()))
    shown = spaces[args.paging.offset :][: args.limit]
    items = [await _space_json(access, space, args.counts) for space in shown]
    return page_from(items, len(spaces), dict, args.paging)


@operation("space.create", "admin", changes=True)
async def create(access: Access, args: Named) -> Json:
    if not access.may_create_spaces:
        raise Denied("capability does not cover new spaces")
    name = check_name(args.name, "space")
    if access.node.spaces.named(name):
        raise Conflict(f"space '{name}' already exists")
    space = access.space(name, create=True)
    async with space.write_turn:
        if space.state != "new":
            raise Conflict(f"space '{name}' already exists")
        with access.share.timed():
            await in_spare_thread(lambda: access.node.spaces.confirm(space))
    return await _space_json(access, space)


@operation("space.drop", "admin", changes=True, reach="whole")
async def drop(access: Access, args: Named) -> Json:
    """Erase a space with its history. Links to it never work again."""
    space = access.space(check_name(args.name, "space"))
    await access.node.drop_space(space)
    return {"name": space.name, "dropped": True}
