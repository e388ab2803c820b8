"""A relay's connections: nodes that register, those who dial them, and nodes that come for a dialler.

The relay dials nothing. A node is registered under the key that it has proved, and under no other.
"""

import logging
import secrets
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

import trio

from xm import captp
from xm.errors import InvalidInput, XmError
from xm.node.core import gate
from xm.node.core.call import Caller
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core
from xm.node.core.network import relaying
from xm.node.core.network.addresses import (
    is_loopback,
)
from xm.node.transports.relay.splicing import Splice
from xm.node.transports.relay.tenants import Quota, Registration, Ticket, Usage

log = logging.getLogger(__name__)

# Both well within the daemon's 8,192 descriptors. A dialler takes two.
MAX_NODES, MAX_DIALLERS = 3_000, 2_000
_HANDSHAKES, _HANDSHAKE_SECONDS = 384, 10
_SILENT_SECONDS = 5 * relaying.PING_SECONDS
_MESSAGES_A_SECOND = 200


class RelayServer:
    def __init__(self, core: Core, netlayer: captp.TlsNetlayer, tasks: trio.Nursery) -> None:
        self._core, self._netlayer, self._tasks = core, netlayer, tasks
        self._handshakes = captp.Slots(_HANDSHAKES, _HANDSHAKE_SECONDS)
        self._tickets: dict[str, Ticket] = {}
        self._open: set[trio.CancelScope] = set()
        self.quota = Quota()
        # By the node's id, and by that of the grant.
        self.registered: dict[str, Registration] = {}
        self.usage = defaultdict[str, Usage](Usage)

    def take(self, connection: socket.socket, address: str) -> None:
        self._tasks.start_soon(self._serve, captp.Channel(connection), address, name="relay connection")

    def hang_up(self) -> None:
        for scope in self._open:
            scope.cancel()

    async def _serve(self, channel: captp.Channel, address: str) -> None:
        self._open.add(scope := trio.CancelScope())
        try:
            with closing(channel), scope:
                rest = None
                with self._handshakes.hold(address):
                    rest = await self._begin(channel, address)
                if rest:
                    await rest()
        except Exception as error:
            # One connection's trouble must not end the daemon.
            log.debug("a relay connection failed with %s", type(error).__name__)
        finally:
            self._open.discard(scope)

    async def _begin(self, channel: captp.Channel, address: str) -> Callable[[], Awaitable[None]] | None:
        """Returns what is left to do once the connection has shown what it is for."""
        upgrade = await captp.accept_websocket(channel)
        # A proxy may leave its own prefix in front.
        path = upgrade.path[max(0, upgrade.path.rfind("/xm/v1/")) :]
        if path == captp.REGISTER and len(self.registered) < MAX_NODES:
            upgrade.answer(101)
            return await self._sign_in(channel)
        if path.startswith(captp.NODE):
            if is_loopback(address):
                # The last is what the proxy in front has seen itself.
                address = upgrade.headers.get(b"x-forwarded-for", b"").rpartition(b",")[2].decode("latin-1")
            return partial(self._dial, channel, upgrade, path.removeprefix(captp.NODE), address)
        ticket = self._tickets.get(path.removeprefix(captp.ACCEPT))
        if ticket and not ticket.taker:
            upgrade.answer(101)
            ticket.taker = channel
            ticket.is_taken.set()
            return ticket.is_over.wait
        upgrade.answer(429 if path == captp.REGISTER else 404)
        return None

    async def _sign_in(self, channel: captp.Channel) -> Callable[[], Awaitable[None]] | None:
        node = await self._netlayer.secure_inbound(channel)
        token = (await relaying.receive(channel)).get("token")
        try:
            if not isinstance(token, str):
                raise InvalidInput("a registration starts with the token of a grant")
            capability = gate.signed_in(self._core, token, node, "relay.register", needs="relay")
            gate.claim(self._core, capability, node)
            reply = await gate.call(self._core, Caller(capability, node, False), "relay.register", {})
        except XmError as error:
            relaying.send(channel, error=error.to_json())
            return None
        relaying.send(channel, **reply)
        return partial(self._keep_registered, channel, node, capability)

    async def _keep_registered(self, channel: captp.Channel, node: str, capability: Capability) -> None:
        if earlier := self.registered.get(node):
            earlier.scope.cancel()  # the node has lost that connection, as after a change of address
        registration = self.registered[node] = Registration(
            capability.id, self.usage[capability.branch], channel
        )
        try:
            with registration.scope:
                with self._core.running.under(capability):
                    self._core.running.mark_passive()
                    for id_, ticket in self._tickets.items():
                        if ticket.node == node and not ticket.taker:
                            relaying.send(channel, dial=id_)
                    await self._hear(channel, node)
                try:
                    self._core.capabilities.check(capability, node)
                except XmError as error:
                    relaying.send(channel, error=error.to_json())
        finally:
            if self.registered.get(node) is registration:
                del self.registered[node]

    async def _hear(self, channel: captp.Channel, node: str) -> None:
        while True:
            with trio.fail_after(_SILENT_SECONDS):
                message = await relaying.receive(channel)
            if (ticket := self._tickets.get(str(message.get("known")))) and ticket.node == node:
                ticket.is_known.set()
            relaying.send(channel, pong=True)
            await trio.sleep(1 / _MESSAGES_A_SECOND)

    async def _dial(self, channel: captp.Channel, upgrade: captp.Upgrade, node: str, address: str) -> None:
        registration = self.registered.get(node)
        capability = registration and self._core.capabilities.get(registration.capability)
        if not (registration and capability):
            return upgrade.answer(404)
        usage = registration.usage
        is_full = usage.connections >= self.quota.connections or len(self._tickets) >= MAX_DIALLERS
        if is_full or not usage.has_bytes_left(self.quota):
            return upgrade.answer(429)
        ticket = self._tickets[id_ := secrets.token_hex(16)] = Ticket(node)
        try:
            with self._core.running.under(capability):
                self._core.running.mark_passive()
                with usage.strangers.hold(address), trio.move_on_after(_HANDSHAKE_SECONDS - 2):
                    with suppress(OSError):  # it is sent again when the node registers anew
                        relaying.send(registration.channel, dial=id_)
                    await ticket.is_taken.wait()
                upgrade.answer(101 if ticket.taker else 504)
                if ticket.taker:
                    await Splice(ticket, usage, lambda: self.quota).run(channel, ticket.taker, address)
        finally:
            del self._tickets[id_]
            ticket.is_over.set()
