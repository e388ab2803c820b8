"""How others reach this node: its port, the addresses that it advertises, and its relays."""

import logging

from xm import captp
from xm.captp import Address, Hint
from xm.errors import InvalidInput, XmError
from xm.node.core.capabilities.links import DEFAULT_PORT
from xm.node.core.network.addresses import WILDCARDS, limited_reach, parse_address, parse_addresses
from xm.node.core.network.ports import Port
from xm.node.core.registry import Registry
from xm.node.features.peers.addresses import own_addresses
from xm.node.features.peers.relays import Relays

log = logging.getLogger(__name__)

_HOW_TO_LISTEN = f"'xm daemon start --listen tcp://0.0.0.0:{DEFAULT_PORT}'"


class Reachability:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._port = Port("listen")
        self.relays = Relays(registry)
        self.problem: str | None = None

    async def start(self, vat: captp.Vat) -> None:
        self._vat = vat
        self.relays.start(vat)
        if remembered := self._registry.setting("listen"):
            try:
                await self.listen(remembered)
            except XmError as error:
                # A port in use must not lock the owner out of their memory.
                self.problem = error.message
                log.warning("%s", error.message)
        self.publish()

    @property
    def listening(self) -> Address | None:
        return self._port.address

    async def listen(self, text: str) -> None:
        scheme, _, rest = text.strip().rpartition("://")
        if scheme not in ("", "tcp"):
            raise InvalidInput("--listen takes tcp://HOST:PORT; the connection is always TLS")
        address = parse_address(rest.removesuffix("/"), DEFAULT_PORT)
        self._registry.set("listen", str(await self._port.move_to(address, self._vat.tasks, self._vat.take)))
        self.problem = None
        self.publish()

    def stop_listening(self) -> None:
        self._registry.set("listen", None)
        self._port.close()
        self.problem = None
        self.publish()

    def advertise(self, text: str) -> None:
        """An empty text goes back to the listener's own addresses."""
        self._registry.set("advertise", text)
        self.publish()

    def publish(self) -> None:
        """Tell the connected nodes, if the hints have changed."""
        self._vat.advertise(captp.as_locator_hints(self.hints))

    @property
    def advertised(self) -> list[Address]:
        """Where the node listens, or would."""
        own = self.listening or parse_address(self._registry.setting("listen") or WILDCARDS[0], DEFAULT_PORT)
        chosen = self._registry.setting("advertise")
        return parse_addresses(chosen, own.port) if chosen else own_addresses(own)

    @property
    def hints(self) -> tuple[Hint, ...]:
        """Where it can be reached."""
        return captp.ordered([*(self.advertised if self.listening else ()), *self.relays.hints])

    @property
    def link_hints(self) -> tuple[Hint, ...]:
        """A link that is made too early works once the node listens."""
        return self.hints or tuple(self.advertised[:1])

    def warnings(self) -> list[str]:
        """Why a link that is made now may not work from elsewhere."""
        if not (hints := self.hints):
            return [
                f"this node is not listening, so the share link does not work yet; run {_HOW_TO_LISTEN}, "
                "or export it again after 'xm relay use LINK'"
            ]
        found = self.relays.problems()
        if reach := limited_reach(hints):
            found.append(
                f"the share link is likely to work only {reach}, at {', '.join(map(str, hints))}; "
                "for other networks, see 'xm relay use', or give a public address with "
                "'xm daemon start --advertise HOST'"
            )
        return found
