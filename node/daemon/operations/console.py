"""Opening the console, for the local owner."""

from urllib.parse import urlencode

from xm.node.core.call import Call
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.node.transports.console.sessions import TICKET_SECONDS, Visitor
from xm.node.transports.forwarding import link_named
from xm.types.daemon import Console, OpenConsole

_SECONDS = 30


@owner_operation("console.open", changes=True)
async def open_console(call: Call, args: OpenConsole, node: Node) -> Console:
    capability = call.capability
    if args["cap"] is not None:
        capability = node.capabilities.find(capability, args["cap"])
        node.capabilities.check(capability, node.id)
    space, remote = call.caller.space, args["remote"] and call.scrub.link_for(args["remote"])
    if remote:
        # A link that does not work is refused here, where its user can do something about it.
        await node.peering.network.knock(link_named(node.peering, remote), _SECONDS)
    elif space:
        space = call.space().name
    elif capability.is_root:
        space = next((each.name for each in await call.projects()), None)
    terms = {"space": space} if space else {}
    url = await node.console.listen(args["port"])
    call.logged.detail = f"capability {capability.id}"
    # In the fragment, which a browser sends to no server.
    fragment = urlencode(terms | {"ticket": node.console.sign_ins.tickets.issue(Visitor(capability, remote))})
    return {"url": f"{url}/#/browse?{fragment}", "expires_in": TICKET_SECONDS}
