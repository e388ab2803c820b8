"""The daemon itself, for its local owner."""

import os

from xm import wire
from xm.errors import Denied, InvalidInput
from xm.node.core.call import Call
from xm.node.core.capabilities.links import DEFAULT_PORT
from xm.node.core.network.addresses import (
    parse_addresses,
)
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.types.common import NoArguments
from xm.types.daemon import Listen, Status, Stopped


@owner_operation("daemon.status")
async def status(call: Call, args: NoArguments, node: Node) -> Status:
    reach, websocket = node.peering.reachability, node.websocket.location
    model = node.config.model
    call.notices += filter(
        None, [each.problem for each in (reach, node.http, node.relay, node.websocket, node.settings)]
    )
    # Only refusals, since no relay has answered yet just after a start.
    call.notices += reach.relays.problems(Denied)
    site = node.http.site
    return {
        "running": True,
        "pid": os.getpid(),
        "node_id": node.id,
        "listen": [f"tcp://{reach.listening}"] if reach.listening else [],
        "advertise": str(reach.advertised[0]),
        "hints": list(map(str, reach.hints)),
        "websocket": websocket.hints["url"] if websocket else None,
        "http": site.url if site else None,
        "http_certificate": str(site.certificate_file) if site and site.certificate_file else None,
        "home": str(node.home),
        "model": model,
        "build": wire.BUILD,
    }


@owner_operation("daemon.listen", changes=True)
async def listen(call: Call, args: Listen, node: Node) -> Status:
    reach, http = node.peering.reachability, node.http
    if args["stop"] and args["listen"] is not None:
        raise InvalidInput("give --listen or --no-listen, not both")
    if (args["http_cert"] is None) != (args["http_key"] is None):
        raise InvalidInput("give --http-cert and --http-key together")
    pem = None if args["http_cert"] is None else f"{args['http_cert']}\n{args['http_key']}"
    if args["stop_http"] and (args["http"] is not None or pem):
        raise InvalidInput("give --http or --no-http, not both")
    if args["advertise"]:
        parse_addresses(args["advertise"], DEFAULT_PORT)  # refused before anything has changed
    if args["stop"]:
        reach.stop_listening()
    elif args["listen"] is not None:
        await reach.listen(args["listen"])
    if args["advertise"] is not None:
        reach.advertise(args["advertise"])
    if args["stop_http"]:
        await http.stop()
    elif args["http"] is not None or pem or (http.site and args["advertise"] is not None):
        await http.listen(args["http"], pem)
    if args["stop_websocket"]:
        node.websocket.stop()
    elif args["websocket"] is not None or args["websocket_url"] is not None:
        await node.websocket.listen(args["websocket"], args["websocket_url"])
    return await status(call, NoArguments(), node)


@owner_operation("daemon.stop")
async def stop(call: Call, args: NoArguments, node: Node) -> Stopped:
    node.stop()
    return {"running": False}
