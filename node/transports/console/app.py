"""The console's routes: its files, signing in, and the operations that its pages use.

A session travels in a header that only the page's own script sets. There is no cookie, which a browser
would also send to every other port of this host, and with other sites' requests.
"""

from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from xm.errors import Denied, NotFound
from xm.node.core import gate
from xm.node.core.call import Caller
from xm.node.core.core import Core
from xm.node.transports.console.sessions import SignIns
from xm.node.transports.web.application import guarded
from xm.node.transports.web.bodies import arguments_of
from xm.node.transports.web.callers import audit_stranger
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.replies import Refusal, json_response

# These change nothing and call no language model.
PREVIEWED = (
    *("space.list", "schema.show", "node.get", "node.history", "link.list", "search", "context"),
    *("query.types", "query.nodes", "query.graph", "query.sparql"),
)
OFFERED = (
    *PREVIEWED,
    *("node.update", "node.delete", "undo", "ask", "job.list", "job.status", "job.retry", "trace"),
    *("cap.inspect", "cap.list", "cap.attenuate", "cap.export", "cap.revoke", "audit"),
    *("peer.list", "peer.sync", "proposal.list", "proposal.accept", "proposal.reject"),
    *("schema.apply", "schema.suggest", "schema.accept", "schema.reject"),
    *("instruction.offers", "instruction.promote"),
)

_FILES = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILE_HEADERS = {
    # Trusted Types with no policy: the browser refuses to make markup of any string.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
}


def build_app(sign_ins: SignIns, core: Core, metrics: Metrics) -> Starlette:
    files = {f"/{path.name}": path for path in _FILES.iterdir() if path.suffix in _MEDIA_TYPES}
    files["/"] = files.pop("/index.html")
    app = guarded(
        core,
        metrics,
        _no_route,
        routes=[
            *(Route(url, partial(_file, path), name="file") for url, path in files.items()),
            *(Route(f"/v1/{op}", partial(_operate, op), methods=["POST"], name=op) for op in OFFERED),
            Route("/sign-in", _sign_in, methods=["POST"]),
            Route("/sign-out", _sign_out, methods=["POST"]),
        ],
    )
    app.state.sign_ins = sign_ins
    return app


async def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), headers=_FILE_HEADERS, media_type=_MEDIA_TYPES[path.suffix])


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


async def _sign_in(request: Request) -> Response:
    core: Core = request.app.state.core
    capability = request.app.state.sign_ins.tickets.take(_bearer(request))
    if capability is None:
        reason = "This sign-in link was used already, or has expired."
        audit_stranger(core, reason)
        raise Refusal(401, Denied(f"{reason} Run “xm ui” for a new one."))
    return json_response({"session": request.app.state.sign_ins.sessions.issue(capability)})


async def _sign_out(request: Request) -> Response:
    request.app.state.sign_ins.sessions.take(_bearer(request))
    return json_response({})


async def _operate(name: str, request: Request) -> Response:
    core: Core = request.app.state.core
    capability = request.app.state.sign_ins.sessions.find(_bearer(request))
    if capability is None:
        raise Refusal(401, Denied("Run “xm ui” for a sign-in link."))
    request.state.connection.branch = capability.branch
    space, timezone = map(request.query_params.get, ("space", "timezone"))
    caller = Caller(capability, core.id, True, space, timezone=timezone)
    if previewed := request.query_params.get("preview"):
        gate.admit(core, caller)
        if name not in PREVIEWED:
            raise Denied("a preview only reads")
        if (child := core.capabilities.get(previewed)) is None or not capability.manages(child):
            raise NotFound("no such capability to preview")
        holder = child.grant.holder or f"preview:{child.id}"
        caller = Caller(child, holder, False, space, preview=True, timezone=timezone)
    arguments = arguments_of(request, core.shares.of(caller.capability.branch))
    return json_response(await gate.call(core, caller, name, arguments))


async def _no_route(request: Request, error: Exception) -> Response:
    return Refusal(404, NotFound("the console has no such page or operation")).response
