"""What holds for every request, whatever its route: Host and Origin, the body's bounds, errors, counting."""

import time
from collections import Counter
from typing import TYPE_CHECKING

import trio
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xm import wire
from xm.errors import Denied, LimitExceeded, XmError
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.transports.web.callers import audit_stranger
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.replies import Refusal, error_response

if TYPE_CHECKING:
    from xm.node.transports.web.connections import Connection

# All that the running requests of one link, and of those made with it, have sent.
MAX_HELD_BYTES = 4 * wire.MAX_REQUEST_BYTES
# The replies that they have not read yet.
MAX_UNREAD_BYTES = 128 * 2**20
BODY_SECONDS = 60
_SMALL_REPLY_BYTES = 2**16
_DISCARD_SECONDS = 2

# A route may set its own.
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, core: Core, metrics: Metrics) -> None:
        self._app = app
        self._core = core
        self._metrics = metrics
        self._held: Counter[str | None] = Counter()
        self._unread: Counter[str | None] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]
        scope["scheme"] = connection.site.scheme
        exchange = scope["exchange"] = Exchange(connection, receive, send, self._held, self._unread)
        started = time.perf_counter()
        try:
            self._check_names(connection, Headers(scope=scope))
            await self._app(scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            pass
        except Exception as cause:
            response = error_response(cause if isinstance(cause, XmError) else unexpected(cause, local=False))
            if exchange.status is None:
                await response(scope, exchange.receive, exchange.send)
        finally:
            exchange.release()
            route = getattr(scope.get("route"), "name", "other")
            self._metrics.count(route, exchange.status, time.perf_counter() - started)

    def _check_names(self, connection: "Connection", headers: Headers) -> None:
        host, site = headers.get("host", ""), connection.site
        if not site.answers_to(host):
            status, reason = 421, "this node does not answer to that Host; use the URL in 'xm daemon status'"
        elif any(each.lower() != f"{site.scheme}://{host.lower()}" for each in headers.getlist("origin")):
            status, reason = 403, "a page of another Origin may not call this node"
        elif headers.get("upgrade", "").lower() == "websocket":
            status, reason = 403, "this node takes no WebSocket connections"
        else:
            return
        audit_stranger(self._core, reason)
        raise Refusal(status, Denied(reason))


class Exchange:
    """One request's body and its response."""

    def __init__(
        self,
        connection: "Connection",
        receive: Receive,
        send: Send,
        held: Counter[str | None],
        unread: Counter[str | None],
    ) -> None:
        self._connection = connection
        self._receive = receive
        self._send = send
        self._held = held
        self._unread = unread
        self._received = 0
        self._mine: Counter[str | None] = Counter()
        self._deadline: float | None = None
        self._complete = False
        self.status: int | None = None

    async def _next(self) -> Message:
        message = await self._receive()
        self._complete = not message.get("more_body")
        return message

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        # From the first read, since the request may have had to wait for its turn.
        self._deadline = self._deadline or trio.current_time() + BODY_SECONDS
        with trio.move_on_at(self._deadline):
            message = await self._next()
            self._received += (size := len(message.get("body", b"")))
            if self._received > wire.MAX_REQUEST_BYTES:
                raise Refusal(
                    413, LimitExceeded(f"a request holds at most {wire.MAX_REQUEST_BYTES >> 20} MiB")
                )
            self.hold(size)
            return message
        raise Refusal(408, LimitExceeded(f"a request's body must arrive within {BODY_SECONDS} s"))

    def hold(self, size: int) -> None:
        """Count memory against the link until the response is out. A request on its own always has room."""
        branch = self._connection.branch
        self._mine[branch] += size
        self._held[branch] += size
        if self._held[branch] > max(MAX_HELD_BYTES, self._mine[branch]):
            message = (
                f"a share link's running requests hold at most {MAX_HELD_BYTES >> 20} MiB; try again shortly"
            )
            self.release()  # or requests that arrive together would all be refused
            raise LimitExceeded(message, retry_after=1)

    def release(self) -> None:
        self._held -= self._mine
        self._mine.clear()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            await self._discard_body()
            self.status = message["status"]
            message.setdefault("headers", [])
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
        size, branch = len(message.get("body", b"")), self._connection.branch
        if size <= _SMALL_REPLY_BYTES:
            await self._send(message)
        elif self._unread[branch] and self._unread[branch] + size > MAX_UNREAD_BYTES:
            # The request has been carried out, so an error would mislead.
            self._connection.life.cancel()
        else:
            self._unread[branch] += size
            try:
                await self._send(message)
            finally:
                self._unread[branch] -= size

    async def _discard_body(self) -> None:
        """Closing a socket with unread bytes resets it, and the client would never see the refusal."""
        with trio.move_on_after(_DISCARD_SECONDS):
            while not self._complete:
                await self._next()
