"""Links and relations between records."""

from typing import Any

from xm.types.records import ListLinks
from xm.types.records import Roles
from xm.node.core.access import Access
from xm.node.core.common import paging, setting_of
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.read.lookup import resolve
from xm.store.read.queries import list_links
from xm.store.read.serialize import Json, link_json
from xm.store.read.view import View
from xm.types.changes import Link, Unlink
from xm.store.write.editor import Editor






def _written(editor: Editor, ids: list[str]) -> Json:
    link = editor.view.get(ids[0], dead=True) if editor.reads else None
    return link_json(editor.view, link) if link else {"id": ids[0]}


@operation("link.create", "create", "propose", changes=True)
async def create(access: Access, args: Roles, peers: Peers) -> Json:
    return await submit(access, peers, args, [Link(type=args['type'], roles=args['roles'])], _written)


@operation("link.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Roles, peers: Peers) -> Json:
    def deleted(editor: Editor, ids: list[str]) -> Json:
        return _written(editor, ids) | {"deleted": not (editor.reads and editor.view.get(ids[0]))}

    return await submit(access, peers, args, [Unlink(type=args['type'], roles=args['roles'])], deleted)


@operation("link.list", "read")
async def listing(access: Access, args: ListLinks, peers: Peers) -> Json:
    ref = None if args['ref'] is None else await peers.local_name(args['ref'])

    def page(view: View) -> Json:
        return list_links(view, None if ref is None else resolve(view, ref), args['type'], paging(args))

    return await access.read(page, args['as_of'])
