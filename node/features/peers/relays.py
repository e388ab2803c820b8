"""Waiting at relays, so that a node with no open port can be dialled.

The node keeps one connection to each relay. Over that it gets a ticket for each dialler, with which it opens
another. What arrives there is a stranger like any other, and has to run TLS with this node's key.
"""

import re
from contextlib import closing, suppress
from dataclasses import dataclass, field

import trio

from xm import captp
from xm.errors import Denied, InvalidInput, LimitExceeded, NotFound, Unreachable, XmError, from_json
from xm.node.core.capabilities.links import Link
from xm.node.core.network import relaying
from xm.node.core.registry import Registry
from xm.node.features.peers.backoff import Backoff
from xm.store.read.serialize import quoted
from xm.types.daemon import RelayInUse

MAX_RELAYS = 4
_SETTING = "relays"
_TICKET = re.compile("[0-9a-f]{32}")
_CONNECT_SECONDS = 8
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_WHEN_REFUSED = 0.1, 2, 60
# A hostile relay must not make this node open connections without end.
_MOST_DIALLERS, _TICKETS_A_SECOND = 256, 100
_MESSAGE_CHARACTERS = 300


@dataclass(eq=False)
class _Relay:
    grant: Link = field(repr=False)
    url: captp.WebSocketUrl
    # Why the node cannot be dialled there now.
    problem: XmError | None = field(default_factory=lambda: Unreachable("it has not answered yet"))
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    channel: captp.Channel | None = None
    diallers: int = 0


class Relays:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._used = [_relay_of(Link.parse(text)) for text in registry.setting(_SETTING) or ()]

    def start(self, vat: captp.Vat) -> None:
        self._vat = vat
        for relay in self._used:
            vat.tasks.start_soon(self._wait_at, relay, None)

    @property
    def hints(self) -> list[captp.WebSocketUrl]:
        return [relay.url for relay in self._used]

    def states(self) -> list[RelayInUse]:
        return [
            {
                "url": str(relay.url),
                "node": relay.grant.token.issuer,
                "state": "refused"
                if isinstance(relay.problem, Denied)
                else "unreachable"
                if relay.problem
                else "registered",
                "problem": relay.problem.message if relay.problem else None,
            }
            for relay in self._used
        ]

    def problems(self, kind: type[XmError] = XmError) -> list[str]:
        return [
            f"relay {each.url}: {each.problem.message}"
            for each in self._used
            if isinstance(each.problem, kind)
        ]

    async def use(self, grant: Link) -> None:
        """It is kept only if the relay takes the grant. A new grant replaces an earlier one of that relay."""
        relay = _relay_of(grant)
        if grant.token.issuer == self._vat.location.designator:
            raise InvalidInput(
                "that share link is this node's own; use a grant on the node that needs the relay"
            )
        if len(self._besides(relay)) >= MAX_RELAYS:
            raise LimitExceeded(f"a node uses at most {MAX_RELAYS} relays; see 'xm relay leave'")
        channel = await self._register(relay)
        relay.problem = None
        self._vat.tasks.start_soon(self._wait_at, relay, channel)
        self._keep([*self._besides(relay), relay])

    def _besides(self, relay: _Relay) -> list[_Relay]:
        """A relay keeps one registration for a node, so two under different URLs would end each other."""
        node = relay.grant.token.issuer
        return [each for each in self._used if each.url != relay.url and each.grant.token.issuer != node]

    def leave(self, url: str | None) -> None:
        """Without a URL, all of them."""
        kept = [
            each for each in self._used if url is not None and str(each.url) != url.strip().removesuffix("/")
        ]
        if url is not None and len(kept) == len(self._used):
            raise NotFound(f"this node uses no relay {quoted(url)}; see 'xm relay status'")
        self._keep(kept)

    def _keep(self, relays: list[_Relay]) -> None:
        self._registry.set(_SETTING, [each.grant.sturdyref() for each in relays])
        for relay in set(self._used) - set(relays):
            relay.scope.cancel()
        self._used = relays

    async def _wait_at(self, relay: _Relay, channel: captp.Channel | None) -> None:
        backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        with relay.scope:
            # The diallers outlast a break of this connection.
            async with trio.open_nursery() as diallers:
                while True:
                    try:
                        with closing(channel or await self._register(relay)) as relay.channel:
                            relay.problem, since = None, trio.current_time()
                            try:
                                await self._take_tickets(relay, relay.channel, diallers)
                            finally:
                                if trio.current_time() - since > _LONGEST_PAUSE:
                                    backoff.reset()
                    except XmError as error:
                        relay.problem = error
                    except OSError:
                        relay.problem = Unreachable("the connection to it broke")
                    channel = relay.channel = None
                    is_refused = isinstance(relay.problem, Denied)
                    await backoff.wait(at_least=_PAUSE_WHEN_REFUSED if is_refused else 0)

    async def _register(self, relay: _Relay) -> captp.Channel:
        token, channel = relay.grant.token, None
        try:
            with trio.fail_after(_CONNECT_SECONDS):
                channel = await captp.open_websocket(relay.url, captp.REGISTER)
                await self._vat.netlayer.secure_outbound(channel, token.issuer)
                relaying.send(channel, token=token.text)
                _raise_error_in(await relaying.receive(channel))
            registered, channel = channel, None
            return registered
        except trio.TooSlowError:
            raise Unreachable(f"the relay at {relay.url} did not answer in time") from None
        except (OSError, UnicodeError, captp.CapTPError) as error:
            raise Unreachable(f"cannot reach the relay at {relay.url}: {captp.failure_of(error)}") from None
        finally:
            if channel:
                channel.close()

    async def _take_tickets(self, relay: _Relay, channel: captp.Channel, diallers: trio.Nursery) -> None:
        # Pings go by the clock. The relay drops a node that it does not hear, however many tickets it sends.
        has_pinged, ping_at = False, trio.current_time() + relaying.PING_SECONDS
        while True:
            with trio.move_on_at(ping_at) as waiting:
                message = await relaying.receive(channel)
            if waiting.cancelled_caught:
                if has_pinged:
                    raise Unreachable("it has stopped answering")
                relaying.send(channel, ping=True)
                has_pinged, ping_at = True, trio.current_time() + relaying.PING_SECONDS
                continue
            has_pinged = False
            _raise_error_in(message)
            ticket = message.get("dial")
            if isinstance(ticket, str) and _TICKET.fullmatch(ticket) and relay.diallers < _MOST_DIALLERS:
                diallers.start_soon(self._take_dialler, relay, ticket)
            await trio.sleep(1 / _TICKETS_A_SECOND)

    async def _take_dialler(self, relay: _Relay, ticket: str) -> None:
        async def vouch(channel: captp.Channel) -> None:
            """The relay holds a stranger to small limits, and cannot see who has shown a link."""
            await channel.is_known.wait()
            if relay.channel:
                with suppress(OSError):
                    relaying.send(relay.channel, known=ticket)

        relay.diallers += 1
        try:
            with trio.fail_after(_CONNECT_SECONDS):
                channel = await captp.open_websocket(relay.url, captp.ACCEPT + ticket)
        except (OSError, captp.CapTPError, trio.TooSlowError):
            pass  # the dialler hears of it from the relay
        else:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(vouch, channel)
                await self._vat.accept(channel, str(relay.url))
                nursery.cancel_scope.cancel()
        finally:
            relay.diallers -= 1


def _relay_of(grant: Link) -> _Relay:
    if not isinstance(grant.address, captp.WebSocketUrl):
        raise InvalidInput(
            "that share link is not a relay's grant; make one there with 'xm relay grant NAME'"
        )
    return _Relay(grant, grant.address)


def _raise_error_in(message: dict[str, object]) -> None:
    if isinstance(error := message.get("error"), dict):
        text = " ".join(str(error.get("message"))[:_MESSAGE_CHARACTERS].split())
        raise from_json({"code": error.get("code"), "message": f"the relay refuses: {text}"})
