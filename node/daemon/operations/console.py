"""Opening the console, for the local owner."""

from urllib.parse import urlencode

from pydantic import Field

from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.transports.console.sessions import TICKET_SECONDS
from xm.store.read.serialize import Json


class Open(Arguments):
    cap: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)


@operation("console.open", changes=True, reach="owner")
async def open_console(access: Access, args: Open) -> Json:
    node, capability = access.node, access.capability
    if args.cap is not None:
        capability = node.capabilities.find(capability, args.cap)
        node.capabilities.check(capability, node.id)
    terms = {"space": access.space().name} if access.caller.space else {}
    url = await node.console.listen(args.port)
    access.detail = f"capability {capability.id}"
    # In the fragment, which a browser sends to no server.
    fragment = urlencode(terms | {"ticket": node.console.tickets.issue(capability)})
    return {"url": f"{url}/#/browse?{fragment}", "expires_in": TICKET_SECONDS}
