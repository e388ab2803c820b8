"""Where the node answers HTTP. The server's libraries are loaded only once that is turned on."""

import logging
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import trio

from xm.captp import Address
from xm.errors import InvalidInput, XmError
from xm.node.core.core import Core
from xm.node.core.network.addresses import (
    parse_address,
)
from xm.node.core.network.ports import Port

if TYPE_CHECKING:
    from xm.node.transports.web.connections import Server
    from xm.node.transports.web.site import Site

log = logging.getLogger(__name__)

DEFAULT_PORT = 8556
_LOOPBACK = "127.0.0.1"


class HttpListener:
    def __init__(self, core: Core, mcp_endpoint: Callable[[], Callable[..., Any]]) -> None:
        self._mcp_endpoint = mcp_endpoint
        self._core = core
        self._port = Port("serve HTTP")
        self._server: Server | None = None
        self._changing = trio.Lock()
        self.site: Site | None = None
        self.problem: str | None = None

    async def open(self, tasks: trio.Nursery) -> None:
        self._tasks = tasks
        if self._core.registry.setting("http"):
            try:
                await self.listen()
            except (XmError, OSError) as error:
                # A port in use must not lock the owner out of their memory.
                self.problem = str(error)
                log.warning("%s", error)

    async def listen(self, text: str | None = None, pem: str | None = None) -> None:
        """`pem` is the owner's certificate and key. What is not given stays as it was."""
        async with self._changing:
            setting: dict[str, Any] = self._core.registry.setting("http") or {}
            address = _address(setting.get("address", str(DEFAULT_PORT)) if text is None else text)
            pem = pem or setting.get("pem")
            await trio.to_thread.run_sync(import_module, "xm.node.transports.http.app")
            from xm.node.transports.http.app import build_app
            from xm.node.transports.web.connections import Server
            from xm.node.transports.web.site import plan_site

            site = await trio.to_thread.run_sync(plan_site, self._core, address, pem)
            self._server = self._server or Server(
                self._core, self._tasks, partial(build_app, self._mcp_endpoint())
            )
            bound = await self._port.move_to(address, self._tasks, self._server.take)
            self.site = self._server.site = site = site.on_port(bound.port)
            self.problem = None
            self._core.registry.set("http", {"address": str(site.address), "pem": pem})

    async def stop(self) -> None:
        """Also ends open connections, and forgets the owner's certificate."""
        async with self._changing:
            self._core.registry.set("http", None)
            self._port.close()
            self.site = self.problem = None
            if self._server:
                self._server.hang_up()


def _address(text: str) -> Address:
    text = text.strip()
    if (port := text.removeprefix(":")).isdigit():
        text = f"{_LOOPBACK}:{port}"
    try:
        return parse_address(text, DEFAULT_PORT)
    except InvalidInput:
        raise InvalidInput(
            f"--http takes PORT or HOST:PORT, like {_LOOPBACK}:{DEFAULT_PORT}, with an IPv6 host in brackets"
        ) from None
