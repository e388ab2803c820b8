"""The route at which the HTTP server offers MCP."""

from importlib import import_module

import trio
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from xm.node.core import gate
from xm.node.transports.web.bodies import SMALL_BYTES, json_body
from xm.node.transports.web.callers import admit, sign_in
from xm.store.read.serialize import Json


class Endpoint:
    """A class, which Starlette calls as an ASGI application."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        core, caller = request.app.state.core, sign_in(request)
        share = core.shares.of(caller.capability.branch)
        # Only calls of operations count against the rate. A large message pays for its first one in advance.
        admitted = not _is_small(request)
        if admitted:
            admit(core, caller, "mcp")
        await share.rest()
        # Read here, since the SDK would turn a refusal of the body into a failure of its own.
        unread: list[Message] = [{"type": "http.request", "body": await json_body(request, share)}]

        async def call(name: str, arguments: Json) -> Json:
            nonlocal admitted
            paid, admitted = admitted, False
            return await gate.call(core, caller, name, arguments, admitted=paid)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # The SDK takes over half a second to import.
        module = await trio.to_thread.run_sync(import_module, "xm.node.transports.mcp.streamable")
        await module.handle(call, scope, replay, send, own=(core.id, caller.node))


def _is_small(request: Request) -> bool:
    headers = request.headers
    return "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= SMALL_BYTES
