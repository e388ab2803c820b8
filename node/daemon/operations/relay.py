"""Serving as a relay, and using one, for the local owner."""

from functools import partial

from xm.errors import InvalidInput
from xm.node.core.call import Call
from xm.node.core.capabilities.grant import Grant
from xm.node.core.capabilities.links import Link, sign_token
from xm.node.core.network.addresses import limited_reach
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.schemas.times import parse_duration
from xm.store.journal.ids import now
from xm.store.read.scope import WHOLE
from xm.types.common import NoArguments
from xm.types.daemon import GrantRelay, LeaveRelay, RelayStatus, ServeRelay, UseRelay
from xm.types.sharing import Exported


@owner_operation("relay.status")
async def status(call: Call, args: NoArguments, node: Node) -> RelayStatus:
    call.notices += filter(None, [node.relay.problem])
    return {"serving": node.relay.describe(), "using": node.peering.reachability.relays.states()}


@owner_operation("relay.serve", changes=True)
async def serve(call: Call, args: ServeRelay, node: Node) -> RelayStatus:
    await node.relay.serve(args)
    _warn_of_reach(call, node)
    return await status(call, NoArguments(), node)


@owner_operation("relay.stop", changes=True)
async def stop(call: Call, args: NoArguments, node: Node) -> RelayStatus:
    node.relay.stop()
    return await status(call, NoArguments(), node)


@owner_operation("relay.grant", changes=True)
async def grant(call: Call, args: GrantRelay, node: Node) -> Exported:
    """A capability for no space, which the first node that uses it claims."""
    if (url := node.relay.url) is None:
        raise InvalidInput("this node is no relay yet; run 'xm relay serve --listen 0.0.0.0:8557'")
    expires_at = None if args["ttl"] is None else now() + int(parse_duration(args["ttl"]) * 1e6)
    terms, tree = Grant(frozenset({"relay"}), (), WHOLE, expires_at, claim=True), node.capabilities
    made = await call.in_thread(partial(tree.issue, tree.root, tree.root, args["name"], terms))
    call.logged.detail = f"capability {made.id}"
    _warn_of_reach(call, node)
    return {
        "id": made.id,
        "link": Link(url, sign_token(node.identity, made.id, made.secret, expires_at)).sturdyref(),
    }


@owner_operation("relay.use", changes=True)
async def use(call: Call, args: UseRelay, node: Node) -> RelayStatus:
    """The gate has put a locator in place of the share link."""
    await node.peering.reachability.relays.use(Link.parse(call.scrub.link_for(args["link"])))
    node.peering.reachability.publish()
    return await status(call, NoArguments(), node)


@owner_operation("relay.leave", changes=True)
async def leave(call: Call, args: LeaveRelay, node: Node) -> RelayStatus:
    node.peering.reachability.relays.leave(args["url"])
    node.peering.reachability.publish()
    return await status(call, NoArguments(), node)


def _warn_of_reach(call: Call, node: Node) -> None:
    if (url := node.relay.url) and (reach := limited_reach([url])):
        call.notices.append(
            f"{url} is likely to work only {reach}; give the public one with 'xm relay serve --url URL'"
        )
