"""Where this node serves as a relay, and on what terms."""

import logging
from dataclasses import asdict, replace

import trio

from xm import captp
from xm.captp import Address
from xm.errors import InvalidInput, XmError
from xm.node.core.core import Core
from xm.node.core.network.addresses import (
    WILDCARDS,
    parse_address,
    parse_url,
    public_host,
)
from xm.node.core.network.ports import Port
from xm.node.transports.relay.server import RelayServer
from xm.node.transports.relay.tenants import Quota, Usage
from xm.schemas.times import parse_duration
from xm.types.daemon import RelayGrant, ServeRelay, Serving

log = logging.getLogger(__name__)

DEFAULT_PORT = 8557
_SETTING = "relay"


class RelayListener:
    def __init__(self, core: Core, netlayer: captp.TlsNetlayer) -> None:
        self._core, self._netlayer = core, netlayer
        self._port = Port("serve as a relay")
        self.problem: str | None = None

    async def open(self, tasks: trio.Nursery) -> None:
        self._tasks, self._server = tasks, RelayServer(self._core, self._netlayer, tasks)
        if (setting := self._core.registry.setting(_SETTING)) and not setting.get("stopped"):
            try:
                await self.serve({})
            except XmError as error:
                # A port in use must not lock the owner out of their memory.
                self.problem = error.message
                log.warning("%s", error.message)

    async def serve(self, wishes: ServeRelay) -> None:
        setting = self._core.registry.setting(_SETTING) or {}
        if (listen := wishes.get("listen") or setting.get("listen")) is None:
            raise InvalidInput(f"say where to listen, like --listen 0.0.0.0:{DEFAULT_PORT}")
        if listen.strip().isdigit():  # it would be read as a host
            raise InvalidInput(f"--listen takes HOST:PORT, like 0.0.0.0:{DEFAULT_PORT}")
        address = parse_address(listen.strip().removeprefix("tcp://"), DEFAULT_PORT)
        url = setting.get("url") if (given := wishes.get("url")) is None else given and str(parse_url(given))
        quota = Quota(**setting.get("quota", {}))
        quota = replace(
            quota,
            connections=wishes.get("connections") or quota.connections,
            daily_megabytes=wishes.get("daily_megabytes") or quota.daily_megabytes,
            idle_seconds=parse_duration(idle) if (idle := wishes.get("idle")) else quota.idle_seconds,
        )
        bound = await self._port.move_to(address, self._tasks, self._server.take)
        self._server.quota, self.problem = quota, None
        self._core.registry.set(_SETTING, {"listen": str(bound), "url": url, "quota": asdict(quota)})

    def stop(self) -> None:
        """Its grants, URL and limits stay, for when it serves again."""
        if setting := self._core.registry.setting(_SETTING):
            self._core.registry.set(_SETTING, setting | {"stopped": True})
        self._port.close()
        self._server.hang_up()
        self.problem = None

    @property
    def url(self) -> captp.WebSocketUrl | None:
        """The one that grants and links carry, if it serves."""
        if (bound := self._port.address) is None:
            return None
        if chosen := self._core.registry.setting(_SETTING)["url"]:
            return parse_url(chosen)
        if bound.host in WILDCARDS:
            bound = Address(public_host(self._core.registry.setting("advertise")), bound.port)
        return captp.WebSocketUrl(bound, has_tls=False)

    def describe(self) -> Serving | None:
        if (url := self.url) is None:
            return None
        tree, server, grants = self._core.capabilities, self._server, list[RelayGrant]()
        for each in (each for each in tree.managed_by(tree.root) if "relay" in each.grant.permissions):
            usage, registration = (
                server.usage.get(each.branch) or Usage(),
                server.registered.get(each.grant.holder or ""),
            )
            grants.append(
                {
                    "id": each.id,
                    "name": each.name_for(tree.root),
                    "status": tree.status(each),
                    "node": each.grant.holder,
                    "registered": registration is not None and registration.capability == each.id,
                    "connections": usage.connections,
                    "bytes": usage.bytes_today,
                }
            )
        quota = server.quota
        return {
            "listen": str(self._port.address),
            "url": str(url),
            "connections": quota.connections,
            "daily_megabytes": quota.daily_megabytes,
            "idle_seconds": quota.idle_seconds,
            "grants": grants,
        }
