"""The routes. Each that is not public signs its caller in and then goes through the gate."""

from functools import partial

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from xm.errors import InvalidInput, NotFound
from xm.node.core import gate
from xm.node.core.core import Core
from xm.node.transports.http import sparql
from xm.node.transports.http.openapi import document, offered_operations
from xm.node.transports.web.application import guarded
from xm.node.transports.web.bodies import arguments_of
from xm.node.transports.web.callers import sign_in
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.replies import Refusal, json_response


def build_app(mcp: ASGIApp, core: Core, metrics: Metrics) -> Starlette:
    return guarded(
        core,
        metrics,
        _no_route,
        routes=[
            *(
                Route(path, partial(_operate, each.name), methods=["POST"], name=each.name)
                for path, each in offered_operations().items()
            ),
            Route("/sparql", sparql.answer, methods=["GET", "POST"], name="sparql"),
            Route("/spaces/{space:path}/sparql", sparql.answer, methods=["GET", "POST"], name="sparql"),
            Route("/mcp", mcp, name="mcp"),
            Route("/healthz", _health, name="healthz"),
            Route("/metrics", metrics.show, name="metrics"),
            Route("/openapi.json", _openapi, name="openapi"),
        ],
    )


async def _operate(name: str, request: Request) -> Response:
    core, caller = request.app.state.core, sign_in(request)
    arguments = arguments_of(request, core.shares.of(caller.capability.branch))
    return json_response(await gate.call(core, caller, name, arguments))


async def _health(request: Request) -> Response:
    return json_response({"status": "ok"})


async def _openapi(request: Request) -> Response:
    return json_response(await trio.to_thread.run_sync(document))


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405 and error.headers:
        return Refusal(405, InvalidInput(f"this path takes {error.headers['Allow']}"), error.headers).response
    return Refusal(error.status_code, NotFound("no such path; /openapi.json lists them")).response
