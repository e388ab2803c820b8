"""MCP over streamable HTTP. It keeps no session, so each request stands on its own capability."""

import logging
from collections.abc import Sequence

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from xm.node.transports.mcp.server import Call, Tools
from xm.wire import MAX_REQUEST_BYTES

# The SDK logs every request, and quotes the malformed ones.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


async def handle(call: Call, scope: Scope, receive: Receive, send: Send, *, own: Sequence[str]) -> None:
    """Serve one ASGI request, whose Host, Origin and token have been checked. `own` is as for `Tools`."""
    manager = StreamableHTTPSessionManager(
        Tools(call, local=False, own=own).server(),
        json_response=True,
        stateless=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        json_cancel_on_disconnect=True,
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
