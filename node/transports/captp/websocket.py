"""Where other OCapN implementations reach this node, once its owner has turned that on."""

import logging
from functools import partial

import trio

from xm import captp
from xm.errors import InvalidInput, XmError
from xm.node.core.core import Core
from xm.node.core.network.addresses import is_loopback, parse_address, parse_url
from xm.node.core.network.ports import Port
from xm.node.transports.captp.facet import fetch_as_bearer, pace

log = logging.getLogger(__name__)

_SETTING = "websocket"
_DEFAULT_PORT = 8558
_LIMITS = captp.Limits(connections=128, handshakes=64, total_bytes=192 * 2**20)


class WebSocketListener:
    """A vat of its own, so that a name that nobody has proved never stands beside those of real peers."""

    def __init__(self, core: Core) -> None:
        self._core, self._port = core, Port("serve OCapN over WebSocket")
        self.location: captp.Location | None = None
        self.problem: str | None = None

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        core = self._core
        netlayer, fetch = captp.WebSocketNetlayer(core.identity), partial(fetch_as_bearer, core)
        async with captp.open_vat(
            netlayer, fetch=fetch, pace=partial(pace, core), limits=_LIMITS
        ) as self._vat:
            if core.registry.setting(_SETTING):
                try:
                    await self.listen(None, None)
                except XmError as error:
                    # A port in use must not lock the owner out of their memory.
                    self.problem = error.message
                    log.warning("%s", error.message)
            task_status.started()
            await trio.sleep_forever()

    async def listen(self, text: str | None, url: str | None) -> None:
        """What is not given stays as it was. An empty `url` goes back to the listener's own."""
        setting = self._core.registry.setting(_SETTING) or {}
        text = (setting.get("address", str(_DEFAULT_PORT)) if text is None else text).strip()
        address = parse_address(f"127.0.0.1:{text}" if text.isdigit() else text, _DEFAULT_PORT)
        url = setting.get("url") if url is None else url
        public = parse_url(url) if url else None
        hosts = [address.host, *([public.address.host] if public else [])]
        if not (public and public.has_tls) and not all(map(is_loopback, hosts)):
            raise InvalidInput(
                "this WebSocket hides nothing, so it stays on loopback; "
                "behind a proxy with TLS, add --websocket-url wss://HOST"
            )
        bound = await self._port.move_to(address, self._vat.tasks, self._vat.take)
        self._vat.advertise({"url": str(public or captp.WebSocketUrl(bound, has_tls=False))})
        self.location, self.problem = self._vat.location, None
        self._core.registry.set(_SETTING, {"address": str(bound), "url": url})

    def stop(self) -> None:
        self._core.registry.set(_SETTING, None)
        self._port.close()
        self.location = self.problem = None
        for session in self._vat.sessions:
            session.close()
