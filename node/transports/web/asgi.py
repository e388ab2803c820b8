"""HTTP/1.1 on one stream, for an ASGI application. h11 reads and writes the protocol.

The ready-made servers accept connections themselves. The node has to count, slow down and close each one by
the link that uses it, so it needs a server that is handed one stream at a time.
"""

from contextlib import suppress
from email.utils import formatdate
from typing import Any, NoReturn, Protocol
from urllib.parse import unquote

import h11
import trio
from starlette.types import ASGIApp, Message, Scope

_READ_BYTES = 2**16
# Reading ahead of the application is how the end of the stream is noticed while a request runs.
_READS_AHEAD = 1


class Stream(Protocol):
    async def receive_some(self, max_bytes: int) -> bytes | bytearray: ...

    async def send_all(self, data: bytes) -> None: ...


class HttpSession:
    """The requests of one connection, one after another. When the stream ends, its request is cancelled."""

    def __init__(self, stream: Stream, max_head_bytes: int) -> None:
        self._stream = stream
        self._h11 = h11.Connection(h11.SERVER, max_head_bytes)
        self._read_ahead, self._incoming = trio.open_memory_channel[bytes](_READS_AHEAD)
        self._running = trio.CancelScope()

    async def serve(self, app: ASGIApp, state: dict[str, Any], head_seconds: float) -> None:
        """Return when the connection should be closed, which is left to the caller."""
        with self._running:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._read)
                while await self._serve_request(app, state, head_seconds):
                    self._h11.start_next_cycle()
                self._running.cancel()

    async def _serve_request(self, app: ASGIApp, state: dict[str, Any], head_seconds: float) -> bool:
        """Whether the connection can carry another request."""
        request = None
        with trio.move_on_after(head_seconds):
            request = await self._next_event()
        if not isinstance(request, h11.Request):
            return False
        self._is_head, self._answered = request.method.upper() == b"HEAD", trio.Event()
        await app(_scope_of(request, state), self._receive, self._send)
        return self._answered.is_set() and self._h11.our_state is self._h11.their_state is h11.DONE

    async def _read(self) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            while data := await self._stream.receive_some(_READ_BYTES):
                await self._read_ahead.send(bytes(data))
        self._running.cancel()

    async def _next_event(self) -> object:
        try:
            while (event := self._h11.next_event()) is h11.NEED_DATA:
                if self._h11.they_are_waiting_for_100_continue:
                    await self._write(h11.InformationalResponse(status_code=100, headers=[]))
                self._h11.receive_data(await self._incoming.receive())
        except h11.RemoteProtocolError as error:
            if self._h11.our_state in (h11.IDLE, h11.SEND_RESPONSE):
                headers = [(b"content-length", b"0"), (b"connection", b"close")]
                await self._write(_response(error.error_status_hint, headers))
            await self._hang_up()
        return event

    async def _receive(self) -> Message:
        if self._h11.their_state is not h11.SEND_BODY:
            await self._answered.wait()
            return {"type": "http.disconnect"}
        event = await self._next_event()
        body = bytes(event.data) if isinstance(event, h11.Data) else b""
        return {"type": "http.request", "body": body, "more_body": isinstance(event, h11.Data)}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            # It goes out with the first piece of the body, which saves a packet.
            self._response = _response(message["status"], message.get("headers", []))
            return
        events: list[h11.Event] = [self._response] if self._h11.our_state is h11.SEND_RESPONSE else []
        # An empty piece would end a chunked body.
        if (body := message.get("body")) and not self._is_head:
            events.append(h11.Data(body))
        if message.get("more_body"):
            await self._write(*events)
        else:
            await self._write(*events, h11.EndOfMessage())
            self._answered.set()

    async def _write(self, *events: h11.Event) -> None:
        pieces = (piece for event in events for piece in self._h11.send_with_data_passthrough(event) or ())
        try:
            await self._stream.send_all(b"".join(pieces))
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            await self._hang_up()

    async def _hang_up(self) -> NoReturn:
        """Cancel the request. An exception would look to the application like a fault of its own."""
        self._running.cancel()
        await trio.sleep_forever()


def _response(status: int, headers: list[tuple[bytes, bytes]]) -> h11.Response:
    return h11.Response(status_code=status, headers=[*headers, (b"date", formatdate(usegmt=True).encode())])


def _scope_of(request: h11.Request, state: dict[str, Any]) -> Scope:
    path, _, query = request.target.partition(b"?")
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.1"},
        "http_version": request.http_version.decode(),
        "method": request.method.decode().upper(),
        "path": unquote(path.decode()),
        "raw_path": path,
        "query_string": query,
        "headers": list(request.headers),
        "state": dict(state),
    }
