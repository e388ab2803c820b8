"""Accepted HTTP sockets: their TLS, how many there are and how long they may last."""

import logging
import socket
from collections.abc import Callable

import trio
from starlette.types import ASGIApp

from xm.node.core.core import Core
from xm.node.core.network.addresses import is_loopback
from xm.node.core.shares import Shares
from xm.node.transports.web.asgi import HttpSession
from xm.node.transports.web.metrics import Metrics
from xm.node.transports.web.site import Site
from xm.store.journal.fairness import to_evict

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
# With a query in the URL.
MAX_HEAD_BYTES = 128 * 2**10
# For a TLS handshake, and for the whole head of the next request.
HEAD_SECONDS = 15
# For each piece of a reply.
STALL_SECONDS = 30
_PIECE_BYTES = 2**18


class Connection:
    """One client's stream. Cancelling `life` closes it and cancels the work of its request."""

    def __init__(self, accepted: socket.socket, site: Site, shares: Shares) -> None:
        self.site = site
        self._shares = shares
        self._is_new = True
        self.life = trio.CancelScope()
        # The link whose holder last signed in here.
        self.branch: str | None = None
        self.socket = trio.socket.from_stdlib_socket(accepted)
        self._stream: trio.abc.Stream = trio.SocketStream(self.socket)

    async def secure(self) -> None:
        if self.site.tls:
            self._stream = trio.SSLStream(
                self._stream, self.site.tls, server_side=True, https_compatible=True
            )
            with trio.fail_after(HEAD_SECONDS):
                await self._stream.do_handshake()

    async def receive_some(self, max_bytes: int) -> bytes | bytearray:
        data = await self._stream.receive_some(max_bytes)
        # A newcomer's first bytes, with which it shows its token, never wait.
        if data and not self._is_new:
            await self._shares.of(self.branch).rest_from_reading()
        self._is_new = False
        return data

    async def send_all(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            with trio.move_on_after(STALL_SECONDS):
                await self._stream.send_all(data[start : start + _PIECE_BYTES])
                continue
            raise trio.BrokenResourceError

    async def close_when_cancelled(self) -> None:
        """Close the socket at once, even if its request is in work that cannot be interrupted."""
        with self.socket:
            await trio.sleep_forever()


class Server:
    site: Site

    def __init__(
        self, core: Core, tasks: trio.Nursery, build_app: Callable[[Core, Metrics], ASGIApp]
    ) -> None:
        self._tasks = tasks
        self._shares = core.shares
        self._open: list[Connection] = []
        self._app = build_app(core, Metrics(core, lambda: len(self._open)))

    def take(self, accepted: socket.socket, address: str) -> None:
        if not (self.site.tls or is_loopback(address)):
            accepted.close()
            return
        if len(self._open) >= MAX_CONNECTIONS:
            self._make_room()
        self._open.append(connection := Connection(accepted, self.site, self._shares))
        self._tasks.start_soon(self._serve, connection, name="http connection")

    def _make_room(self) -> None:
        """The link with the most connections loses its oldest. All strangers count as one link."""
        oldest = to_evict({each: each.branch for each in self._open})
        self._open.remove(oldest)
        oldest.life.cancel()

    def hang_up(self) -> None:
        for connection in self._open:
            connection.life.cancel()

    async def _serve(self, connection: Connection) -> None:
        try:
            with connection.life:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(connection.close_when_cancelled)
                    await connection.secure()
                    # Requests run in this task, so strangers pay for it until a link signs in.
                    self._shares.of(None).pay_for_this_task()
                    session = HttpSession(connection, MAX_HEAD_BYTES)
                    await session.serve(self._app, {"connection": connection}, HEAD_SECONDS)
                    connection.life.cancel()
        except* Exception as errors:
            # One client's trouble must not end the daemon.
            log.debug("an HTTP connection failed with %s", type(errors.exceptions[0]).__name__)
        finally:
            if connection in self._open:
                self._open.remove(connection)
