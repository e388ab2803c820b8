"""The local socket. Whoever can reach it is the owner, since the home is private."""

import json
import logging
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


def open_listener(home: Path) -> trio.SocketListener:
    """Only the holder of the home's lock may call this."""
    (home / wire.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with wire.socket_address(str(home)) as address:
        listener.bind(address)
    listener.listen(socket.SOMAXCONN)
    return trio.SocketListener(trio.socket.from_stdlib_socket(listener))


async def serve_client(peering: Peering, stream: trio.SocketStream) -> None:
    """Answers requests in order. When the client goes away, its running request is cancelled."""
    hand_over, requests = trio.open_memory_channel[bytes](1)

    async def send(line: bytes) -> None:
        with suppress(trio.BrokenResourceError):
            await stream.send_all(line)

    async def progress(text: str) -> None:
        await send(wire.to_line({"progress": text}))

    async def answer() -> None:
        async for line in requests:
            await send(await _reply(peering, line, progress))

    async with stream, trio.open_nursery() as nursery:
        nursery.start_soon(answer)
        reader = LineReader(stream, wire.MAX_REQUEST_BYTES)
        with suppress(trio.BrokenResourceError, XmError):
            while (line := await reader.next()) is not None:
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
    if request["v"] != wire.VERSION and not request["op"].startswith("daemon."):
        raise InvalidInput("the running daemon is of another version of xm; run 'xm daemon restart'")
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
