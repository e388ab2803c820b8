"""Prometheus metrics. They tell of every caller, so reading them needs `admin` for all spaces."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response

from xm.errors import Denied
from xm.node.core.audit import Event
from xm.node.core.core import Core
from xm.node.transports.web.callers import admit, sign_in

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    """No label holds anything that a caller chose."""

    def __init__(self, core: Core, connections: Callable[[], int]) -> None:
        self._core = core
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("xm_http_requests", "HTTP requests.", ("route", "status"), registry=registry)
        self._seconds = Histogram(
            "xm_http_request_seconds", "Time to answer.", ("route",), buckets=_BUCKETS, registry=registry
        )
        Gauge("xm_http_connections", "Open HTTP connections.", registry=registry).set_function(connections)
        Gauge("xm_spaces", "Spaces.", registry=registry).set_function(lambda: len(core.spaces.all()))

    def count(self, route: str, status: int | None, seconds: float) -> None:
        self._requests.labels(route, status or "cancelled").inc()
        self._seconds.labels(route).observe(seconds)

    async def show(self, request: Request) -> Response:
        caller = sign_in(request)
        who, grant = caller.capability, caller.capability.grant
        admit(self._core, caller, "metrics")
        if grant.spaces is not None or "admin" not in grant.permissions:
            reason = "capability does not permit 'metrics' operation: it needs admin for all spaces"
            self._core.audit.add(
                Event("refused", caller.node, who.id, "metrics", None, Denied.code, reason, who.branch)
            )
            raise Denied(reason)
        self._core.audit.add(Event("read", caller.node, who.id, "metrics", None, "ok", None, who.branch))
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"content-type": content_type})
