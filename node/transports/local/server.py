"""The local socket. Whoever can reach it is the owner, since the home is private."""

import json
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from xm import wire
from xm.errors import InvalidInput, XmError
from xm.node.core import gate
from xm.node.core.access import RawJson
from xm.node.core.call import Caller
from xm.node.core.keyring import Scrubber
from xm.node.core.lines import LineReader
from xm.node.core.projects import Checkout
from xm.node.features.peers.peering import Peering
from xm.node.transports.forwarding import forward
from xm.store.read.serialize import Json

log = logging.getLogger(__name__)

_READ_BYTES = 2**16


def open_listener(home: Path) -> trio.SocketListener:
    """Only the holder of the home's lock may call this."""
    (home / wire.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with wire.socket_address(str(home)) as address:
        listener.bind(address)
    listener.listen(socket.SOMAXCONN)
    return trio.SocketListener(trio.socket.from_stdlib_socket(listener))


class _Connection(trio.abc.ReceiveStream):
    """A socket that yields to other tasks only to wait, since every turn of the loop slows a request."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream, self._descriptor = stream, stream.socket.fileno()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        while True:
            await trio.lowlevel.wait_readable(self._descriptor)
            try:
                return os.read(self._descriptor, max_bytes or _READ_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                return b""

    async def send(self, line: bytes) -> None:
        sent = 0
        with suppress(OSError):
            sent = os.write(self._descriptor, line)
        if sent < len(line):
            with suppress(trio.BrokenResourceError):
                await self._stream.send_all(memoryview(line)[sent:])

    async def aclose(self) -> None:
        await self._stream.aclose()


async def serve_client(peering: Peering, stream: trio.SocketStream) -> None:
    """Answers requests in order. When the client goes away, its running request is cancelled."""
    hand_over, requests = trio.open_memory_channel[bytes](1)
    connection = _Connection(stream)

    async def progress(text: str) -> None:
        await connection.send(wire.to_line({"progress": text}))

    async def answer() -> None:
        async for line in requests:
            await connection.send(await _reply(peering, line, progress))

    async with connection, trio.open_nursery() as nursery:
        nursery.start_soon(answer)
        reader = LineReader(connection, wire.MAX_REQUEST_BYTES)
        with suppress(XmError):
            while (line := await reader.next()) is not None:
                try:
                    hand_over.send_nowait(line)
                except trio.WouldBlock:
                    await hand_over.send(line)
        nursery.cancel_scope.cancel()


async def _reply(peering: Peering, line: bytes, progress: Callable[[str], Awaitable[None]]) -> bytes:
    try:
        try:
            reply = await _answer(peering, _request(line), progress)
        except XmError as error:
            reply = {"error": error.to_json()}
        if isinstance(result := reply.get("result"), RawJson):
            return b'{"result":%b,%b' % (result.text, wire.to_line({"notices": reply["notices"]})[1:])
        return wire.to_line(reply)
    except Exception as error:
        # Such as a peer's reply that is not JSON. One client's trouble must not end the daemon.
        log.error("a local request failed with %s", type(error).__name__)
        return wire.to_line({"error": XmError("the request or its reply was not valid JSON data").to_json()})


def _request(line: bytes) -> dict[str, Any]:
    request: dict[str, Any] = json.loads(line)
    # Stopping and asking for the status must work across versions, or no upgrade could finish.
    version = request["v"]
    is_served = version == wire.VERSION or (isinstance(version, list) and version <= wire.BUILD)
    if not (is_served or request["op"].startswith("daemon.")):
        raise InvalidInput(wire.OUTDATED)
    return request


async def _answer(
    peering: Peering, request: dict[str, Any], progress: Callable[[str], Awaitable[None]]
) -> Json:
    core = peering.core
    capability = core.capabilities.root
    if (name := request.get("cap")) is not None:
        capability = core.capabilities.find(capability, Scrubber(core.keyring)(name))
    space, session = request.get("space"), request.get("session")
    checkout = Checkout.model_validate(given) if (given := request.get("checkout")) else None
    caller = Caller(
        capability,
        core.id,
        True,
        space,
        session,
        progress,
        takes_raw_json=True,
        checkout=checkout,
        timezone=request.get("timezone"),
        missing_ok=bool(request.get("missing_ok")),
    )
    if request.get("remote") is None:
        return await gate.call(core, caller, request["op"], request["args"])
    return await forward(peering, caller, request["remote"], request["op"], request["args"])
