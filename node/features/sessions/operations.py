"""Starting, ending and listing sessions."""

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import operation
from xm.store.journal.ids import new_id
from xm.store.read.listing import as_is, page_of
from xm.store.write import sessions
from xm.types.common import Page, Paged
from xm.types.sessions import EndSession, Session, StartSession


@operation("session.start", "create", changes=True)
async def start(access: Access, args: StartSession) -> Session:
    return await access.write(
        lambda editor: sessions.start(editor, args["id"] or new_id(), args["agent"], args["purpose"])
    )


@operation("session.end", "create", changes=True)
async def end(access: Access, args: EndSession) -> Session:
    if (id_ := args["id"] or access.session) is None:
        raise InvalidInput("name the session, or set XM_SESSION")
    access.open_space()
    return await access.write(lambda editor: sessions.end(editor, id_))


@operation("session.list", "read")
async def listing(access: Access, args: Paged) -> Page[Session]:
    """A purpose may speak of anything, so a part of the space sees only its own."""
    started = await access.sessions()
    return await access.read(lambda view: page_of(sessions.with_records(view, started), as_is, paging(args)))
