"""What the API and the console share: their routes stand behind the guard."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Route
from starlette.types import ExceptionHandler

from xm.node.core.core import Core
from xm.node.transports.web.guard import Guard
from xm.node.transports.web.metrics import Metrics


def guarded(core: Core, metrics: Metrics, no_route: ExceptionHandler, routes: Sequence[Route]) -> Starlette:
    app = Starlette(
        routes=routes,
        middleware=[Middleware(Guard, core, metrics)],
        exception_handlers={HTTPException: no_route},
    )
    app.router.redirect_slashes = False
    app.state.core = core
    return app
