"""Opening the console, for the local owner."""

from urllib.parse import urlencode

from xm.node.core.call import Call
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.node.transports.console.sessions import TICKET_SECONDS
from xm.types.daemon import Console, OpenConsole


@owner_operation("console.open", changes=True)
async def open_console(call: Call, args: OpenConsole, node: Node) -> Console:
    capability = call.capability
    if args["cap"] is not None:
        capability = node.capabilities.find(capability, args["cap"])
        node.capabilities.check(capability, node.id)
    terms = {"space": call.space().name} if call.caller.space else {}
    url = await node.console.listen(args["port"])
    call.logged.detail = f"capability {capability.id}"
    # In the fragment, which a browser sends to no server.
    fragment = urlencode(terms | {"ticket": node.console.sign_ins.tickets.issue(capability)})
    return {"url": f"{url}/#/browse?{fragment}", "expires_in": TICKET_SECONDS}
