"""The routes. Each that is not public signs its caller in and then goes through the gate."""

from functools import partial
from importlib import import_module

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from xm.errors import InvalidInput, NotFound
from xm.node.core import gate
from xm.node.daemon.node import Node
from xm.node.transports.http import sparql
from xm.node.transports.http.openapi import document, offered_operations
from xm.node.transports.web.application import guarded
from xm.node.transports.web.bodies import SMALL_BYTES, arguments_of, json_body
from xm.node.transports.web.callers import admit, sign_in
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.replies import Refusal, json_response
from xm.store.read.serialize import Json


def build_app(node: Node, metrics: Metrics) -> Starlette:
    return guarded(
        node,
        metrics,
        _no_route,
        routes=[
            *(
                Route(path, partial(_operate, each.name), methods=["POST"], name=each.name)
                for path, each in offered_operations().items()
            ),
            Route("/sparql", sparql.answer, methods=["GET", "POST"], name="sparql"),
            Route("/spaces/{space:path}/sparql", sparql.answer, methods=["GET", "POST"], name="sparql"),
            Route("/mcp", _Mcp(), name="mcp"),
            Route("/healthz", _health, name="healthz"),
            Route("/metrics", metrics.show, name="metrics"),
            Route("/openapi.json", _openapi, name="openapi"),
        ],
    )


async def _operate(name: str, request: Request) -> Response:
    node, caller = request.app.state.node, sign_in(request)
    arguments = arguments_of(request, node.shares.of(caller.capability.branch))
    return json_response(await gate.call(node, caller, name, arguments))


class _Mcp:
    """A class, which Starlette calls as an ASGI application."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        node, caller = request.app.state.node, sign_in(request)
        share = node.shares.of(caller.capability.branch)
        # Only calls of operations count against the rate. A large message pays for its first one in advance.
        admitted = not _is_small(request)
        if admitted:
            admit(node, caller, "mcp")
        await share.rest()
        # Read here, since the SDK would turn a refusal of the body into a failure of its own.
        unread: list[Message] = [{"type": "http.request", "body": await json_body(request, share)}]

        async def call(name: str, arguments: Json) -> Json:
            nonlocal admitted
            paid, admitted = admitted, False
            return await gate.call(node, caller, name, arguments, admitted=paid)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # The SDK takes over half a second to import.
        module = await trio.to_thread.run_sync(import_module, "xm.node.transports.mcp.streamable")
        await module.handle(call, scope, replay, send, own=(node.id, caller.node))


def _is_small(request: Request) -> bool:
    headers = request.headers
    return "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= SMALL_BYTES


async def _health(request: Request) -> Response:
    return json_response({"status": "ok"})


async def _openapi(request: Request) -> Response:
    return json_response(await trio.to_thread.run_sync(document))


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405 and error.headers:
        return Refusal(405, InvalidInput(f"this path takes {error.headers['Allow']}"), error.headers).response
    return Refusal(error.status_code, NotFound("no such path; /openapi.json lists them")).response
