"""Listing, making and dropping spaces."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import ANY_HOLDER, operation
from xm.node.features.spaces.managing import SpaceManager
from xm.types.common import Named, Page
from xm.types.spaces import Dropped, ListSpaces, Space


@operation("space.list", ANY_HOLDER)
async def listing(access: Access, args: ListSpaces, spaces: SpaceManager) -> Page[Space]:
    return await spaces.page(paging(args), counts=args["counts"] is not False)


@operation("space.create", "admin", changes=True)
async def create(access: Access, args: Named, spaces: SpaceManager) -> Space:
    return await spaces.create(args["name"])


@operation("space.drop", "admin", changes=True, whole=True)
async def drop(access: Access, args: Named, spaces: SpaceManager) -> Dropped:
    """Erase a space with its history. Share links to it never work again."""
    return {"name": await spaces.drop(args["name"]), "dropped": True}
