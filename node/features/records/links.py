"""Links and relations between records."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.read.lookup import resolve
from xm.store.read.queries import list_links
from xm.store.read.serialize import link_json
from xm.store.read.view import View
from xm.store.write.editor import Editor
from xm.types import changes
from xm.types.common import Page, Written
from xm.types.records import Deleted, Link, ListLinks, Roles, Unlinked


def _readable(editor: Editor, id_: str) -> Link | None:
    link = editor.view.get(id_, dead=True) if editor.reads else None
    return link_json(editor.view, link) if link else None


def _written(editor: Editor, ids: list[str]) -> Link | Written:
    return _readable(editor, ids[0]) or Written(id=ids[0])


@operation("link.create", "create", "propose", changes=True)
async def create(access: Access, args: Roles, peers: Peers) -> Link | Written:
    return await submit(access, peers, args, [changes.Link(type=args["type"], roles=args["roles"])], _written)


@operation("link.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Roles, peers: Peers) -> Unlinked | Deleted | Written:
    def deleted(editor: Editor, ids: list[str]) -> Unlinked | Deleted:
        link, gone = _readable(editor, ids[0]), not (editor.reads and editor.view.get(ids[0]))
        return Unlinked(**link, deleted=gone) if link else Deleted(id=ids[0], deleted=gone)

    return await submit(
        access, peers, args, [changes.Unlink(type=args["type"], roles=args["roles"])], deleted
    )


@operation("link.list", "read")
async def listing(access: Access, args: ListLinks, peers: Peers) -> Page[Link]:
    ref = None if args["ref"] is None else await peers.local_name(args["ref"])

    def page(view: View) -> Page[Link]:
        return list_links(view, None if ref is None else resolve(view, ref), args["type"], paging(args))

    return await access.read(page, args["as_of"])
