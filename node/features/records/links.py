"""Links and relations between records."""

from typing import Any

from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.core.writes import Paged, Read, Write, submit
from xm.node.features.peers.references import local_name
from xm.store.journal.entity import Entity
from xm.store.read.lookup import resolve
from xm.store.read.queries import list_links
from xm.store.read.serialize import Json, link_json
from xm.store.read.view import View
from xm.store.write.changes import Link, Unlink
from xm.store.write.transaction import Transaction


class Ends(Write):
    type: str
    roles: dict[str, str | dict[str, Any] | None]


class Listing(Read, Paged):
    ref: str | None = None
    type: str | None = None


def _written(editor: Transaction, links: list[Entity]) -> Json:
    return link_json(editor.view, editor.seen(links[0])) if editor.reads else {"id": links[0].id}


@operation("link.create", "create", "propose", changes=True)
async def create(access: Access, args: Ends) -> Json:
    return await submit(access, args, [Link(type=args.type, roles=args.roles)], _written)


@operation("link.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Ends) -> Json:
    def deleted(editor: Transaction, links: list[Entity]) -> Json:
        return _written(editor, links) | {"deleted": not (editor.reads and links[0].live)}

    return await submit(access, args, [Unlink(type=args.type, roles=args.roles)], deleted)


@operation("link.list", "read")
async def listing(access: Access, args: Listing) -> Json:
    ref = None if args.ref is None else await local_name(access, args.ref)

    def page(view: View) -> Json:
        return list_links(view, None if ref is None else resolve(view, ref), args.type, args.paging)

    return await access.read(page, args.as_of)
