"""The console's routes: its files, signing in, and the operations that its pages use.

A session travels in a header that only the page's own script sets. There is no cookie, which a browser
would also send to every other port of this host, and with other sites' requests.
"""

from dataclasses import replace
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
from xm.node.features.peers.peering import Peering
from xm.node.transports.console.sessions import SignIns, Visitor
from xm.node.transports.forwarding import forward
from xm.node.transports.web.application import guarded
from xm.node.transports.web.bodies import arguments_of
from xm.node.transports.web.callers import audit_stranger
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.replies import Refusal, json_response
from xm.store.read.serialize import Json

# These change nothing and call no language model.
PREVIEWED = (
    *("space.list", "schema.show", "node.get", "node.history", "link.list", "search", "context"),
    *("query.types", "query.nodes", "query.deleted", "query.graph", "query.sparql"),
    *("recall", "recall.timeline", "recall.get", "recall.start", "recall.prompt"),
)
# These are sent on to the node of a remote link.
FORWARDED = (
    *PREVIEWED,
    *("cap.inspect", "node.create", "node.update", "apply", "undo", "remember", "forget"),
    *("instruct", "instruction.promote", "ask", "job.list", "job.status", "job.retry", "trace"),
)
OFFERED = (
    *FORWARDED,
    *("cap.list", "cap.attenuate", "cap.confirm", "cap.export", "cap.revoke", "audit"),
    *("peer.list", "peer.sync", "proposal.list", "proposal.accept", "proposal.reject"),
    *("schema.apply", "schema.suggest", "schema.accept", "schema.reject"),
    *("instruction.offers", "consolidate", "node.merge", "node.archive"),
    *("device.list", "device.sync", "device.remove", "relay.status"),
    *("outbox.list", "outbox.retry", "outbox.drop"),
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


def build_app(sign_ins: SignIns, peering: Peering, core: Core, metrics: Metrics) -> Starlette:
    files = {
        f"/{path.relative_to(_FILES)}": path for path in _FILES.rglob("*") if path.suffix in _MEDIA_TYPES
    }
    files["/"] = files.pop("/index.html")
    app = guarded(
        core,
        metrics,
        _no_route,
        routes=[
            *(Route(url, partial(_file, path), name="file") for url, path in files.items()),
            *(Route(f"/v1/{op}", partial(_operate, op), methods=["POST"], name=op) for op in OFFERED),
            Route("/sign-in", _sign_in, methods=["POST"]),
            Route("/visitor", _who, methods=["POST"]),
            Route("/layout", _lay_out, methods=["POST"]),
            Route("/sign-out", _sign_out, methods=["POST"]),
        ],
    )
    app.state.sign_ins, app.state.peering = sign_ins, peering
    return app


async def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), headers=_FILE_HEADERS, media_type=_MEDIA_TYPES[path.suffix])


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


async def _sign_in(request: Request) -> Response:
    core: Core = request.app.state.core
    visitor = request.app.state.sign_ins.tickets.take(_bearer(request))
    if visitor is None:
        reason = "This sign-in link was used already, or has expired."
        audit_stranger(core, reason)
        raise Refusal(401, Denied(f"{reason} Run “xm ui” for a new one."))
    return json_response({"session": request.app.state.sign_ins.sessions.issue(visitor)})


async def _sign_out(request: Request) -> Response:
    request.app.state.sign_ins.sessions.take(_bearer(request))
    return json_response({})


def _visitor(request: Request) -> Visitor:
    visitor: Visitor | None = request.app.state.sign_ins.sessions.find(_bearer(request))
    if visitor is None:
        raise Refusal(401, Denied("Run “xm ui” for a sign-in link."))
    request.state.connection.branch = visitor.capability.branch
    return visitor


async def _who(request: Request) -> Response:
    return json_response({"node": request.app.state.core.id, "remote": _visitor(request).remote is not None})


async def _lay_out(request: Request) -> Response:
    """It reads nothing of the node, so it is no operation."""
    share = request.app.state.core.shares.of(_visitor(request).capability.branch)
    picture = await arguments_of(request, share).read()

    def work() -> Json:
        from xm.node.transports.console.layout import lay_out  # only here: it loads networkx

        return {"places": lay_out(picture)}

    return json_response(await share.in_thread(work))


async def _operate(name: str, request: Request) -> Response:
    core: Core = request.app.state.core
    visitor, terms = _visitor(request), request.query_params
    caller = Caller(visitor.capability, core.id, True, terms.get("space"), timezone=terms.get("timezone"))
    if visitor.remote is not None:
        if name not in FORWARDED or "preview" in terms:
            raise Denied("this console shows what another node shares, and does not manage a node")
        sent = await arguments_of(request, core.shares.of(caller.capability.branch)).read()
        return json_response(await forward(request.app.state.peering, caller, visitor.remote, name, sent))
    if previewed := terms.get("preview"):
        caller = _through(core, caller, previewed, name)
    elif "as_agent" in terms:
        caller = _in_project(core, caller)
    arguments = arguments_of(request, core.shares.of(caller.capability.branch))
    return json_response(await gate.call(core, caller, name, arguments))


def _through(core: Core, caller: Caller, id_: str, operation: str) -> Caller:
    """The holder of a capability or a draft, on another node."""
    gate.admit(core, caller)
    if operation not in PREVIEWED:
        raise Denied("a preview only reads")
    child = core.capabilities.get(id_) or core.capabilities.draft_of(caller.capability, id_)
    if child is None or not caller.capability.manages(child):
        raise NotFound("no such capability to preview")
    holder = child.grant.holder or f"preview:{child.id}"
    return replace(caller, capability=child, node=holder, local=False, preview=True)


def _in_project(core: Core, caller: Caller) -> Caller:
    """An agent that works in the space's repository, and so reads its owner's own space too."""
    space = core.spaces.named(caller.space or "") if caller.capability.is_root else None
    checkout = space and core.projects.checkout_in(space)
    return replace(caller, space=None, checkout=checkout) if checkout else caller


async def _no_route(request: Request, error: Exception) -> Response:
    return Refusal(404, NotFound("the console has no such page or operation")).response
