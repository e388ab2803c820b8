"""This node on the network: where it listens, and its calls to other nodes."""

import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import trio

from xm import captp
from xm.errors import Denied, InvalidInput, LimitExceeded, Unreachable, XmError, from_json
from xm.node.core.capabilities.links import DEFAULT_PORT, TRANSPORT, Address, Link
from xm.node.core.keyring import json_text
from xm.node.core.registry import Registry
from xm.store.journal.ids import now
from xm.store.read.serialize import Json

log = logging.getLogger(__name__)

_WILDCARDS = ("0.0.0.0", "::")
_LINKS_A_SESSION = 256

# Checking a signature costs more than a remote read.
parse_link = lru_cache(maxsize=1024)(Link.parse)


class WrongNode(Denied):
    """Another node answers at the address. That says nothing about the link."""


class ReplyLost(Unreachable):
    """The request may have been carried out."""

    timed_out = False


class Network:
    def __init__(
        self,
        identity: captp.Identity,
        registry: Registry,
        scratch: Path,
        address_of: Callable[[str], Address | None],
    ) -> None:
        """`address_of` knows where a node is whose links may name an earlier address."""
        self._registry = registry
        self._address_of = address_of
        # The ssl module takes its key only from a file.
        pem = scratch / "identity.pem"
        pem.write_bytes(identity.to_pem())
        self._netlayer = captp.TlsNetlayer(identity, pem)
        self._listener: captp.Listener | None = None
        self._fetched: WeakKeyDictionary[captp.Session, dict[str, captp.Reference]] = WeakKeyDictionary()
        self._changing = trio.Lock()
        self.listening: Address | None = None
        self.problem: str | None = None

    @asynccontextmanager
    async def open(
        self, fetch: Callable[[bytes, str], captp.Target], pace: captp.Pace
    ) -> AsyncIterator[None]:
        async with captp.open_vat(self._netlayer, fetch=fetch, pace=pace) as self._vat:
            if remembered := self._registry.setting("listen"):
                try:
                    await self.listen(remembered)
                except XmError as error:
                    # A port in use must not lock the owner out of their memory.
                    self.problem = error.message
                    log.warning("%s", error.message)
            yield

    async def listen(self, text: str) -> None:
        scheme, _, rest = text.strip().rpartition("://")
        if scheme not in ("", "tcp"):
            raise InvalidInput("--listen takes tcp://HOST:PORT; the connection is always TLS")
        address = Address.parse(rest.removesuffix("/"), DEFAULT_PORT)
        async with self._changing:
            previous = self.listening
            if previous and previous.host == address.host and address.port in (0, previous.port):
                return
            if previous and previous.port == address.port:
                self._close()
            try:
                await self._bind(address)
            except OSError as error:
                if previous and not self.listening:
                    await self._bind(previous)
                raise XmError(f"cannot listen on {address}: {error.strerror or error}") from None
            # With the real port, so that links outlive a restart even after `:0`.
            self._registry.set("listen", str(self.listening))

    async def _bind(self, address: Address) -> None:
        listener = await self._vat.listen(address.host, address.port)
        self._close()
        self._listener, self.listening, self.problem = listener, Address(address.host, listener.port), None
        self._vat.advertise(self.advertised.host, self.advertised.port)

    def _close(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = self.listening = self.problem = None

    def stop_listening(self) -> None:
        self._registry.set("listen", None)
        self._close()

    def advertise(self, text: str) -> None:
        """An empty text goes back to the listener's own address."""
        if text:
            Address.parse(text, DEFAULT_PORT)
        self._registry.set("advertise", text)
        self._vat.advertise(self.advertised.host, self.advertised.port)

    @property
    def advertised(self) -> Address:
        """The address that new links carry."""
        own = self.listening or Address.parse(self._registry.setting("listen") or _WILDCARDS[0], DEFAULT_PORT)
        if chosen := self._registry.setting("advertise"):
            return Address.parse(chosen, own.port)
        return Address(socket.gethostname(), own.port) if own.host in _WILDCARDS else own

    async def call(
        self,
        link: Link,
        operation: str,
        arguments: object,
        context: Json,
        seconds: float,
        *,
        hang_up: bool = False,
    ) -> Json:
        """A peer's reply, which is not to be trusted. With `hang_up`, silence means a dead connection."""
        json_text([operation, arguments, context])
        try:
            with trio.fail_after(seconds):
                reply = await self._send(link, captp.Symbol(operation), arguments, context)
        except captp.WrongKey:
            raise WrongNode(
                f"the node at {link.address} has another key than the link names; the token was not sent"
            ) from None
        except captp.ConnectFailed as error:
            if link.token.expires_at and link.token.expires_at <= now():
                raise Denied("capability has expired") from None
            raise Unreachable(f"cannot reach {link.address}: {error}; is it listening?") from None
        except captp.Disconnected:
            raise ReplyLost(f"the connection to {link.address} broke before it answered") from None
        except trio.TooSlowError:
            if hang_up:
                self.hang_up(link.token.issuer)
            lost = ReplyLost(f"{link.address} did not answer within {seconds:g} s")
            lost.timed_out = True
            raise lost from None
        except captp.LimitError as error:
            raise LimitExceeded(str(error)) from None
        except captp.Broken as broken:
            raise _peer_error(broken.reason) from None
        if not (
            isinstance(reply, dict)
            and isinstance(reply.get("result"), dict)
            and isinstance(reply.get("notices"), list)
        ):
            raise XmError(f"{link.address} gave a reply that is not xm's")
        return {"result": reply["result"], "notices": [str(notice) for notice in reply["notices"]]}

    def hang_up(self, node: str) -> None:
        if session := self._vat.sessions.by_peer.get(node):
            session.close()

    async def _connect(self, node: str, address: Address) -> captp.Session:
        hints = {"host": address.host, "port": str(address.port)}
        try:
            return await self._vat.connect(captp.Location(node, TRANSPORT, hints))
        except captp.ConnectFailed:
            if (known := self._address_of(node)) is None or known == address:
                raise
        return await self._connect(node, known)

    async def _send(self, link: Link, *message: object) -> Any:
        session = await self._connect(link.token.issuer, link.address)
        for ended in [each for each in self._fetched if each.closed]:
            del self._fetched[ended]
        fetched = self._fetched.setdefault(session, {})
        if link.token.text not in fetched:
            if len(fetched) >= _LINKS_A_SESSION:
                fetched.clear()
            # Not awaited: the first call rides on the promise, in the same round trip.
            fetched[link.token.text] = session.fetch(link.token.text.encode())
        try:
            return await fetched[link.token.text].send(*message).result()
        except captp.Broken:
            # It may be the fetch that failed, for a reason that passes.
            fetched.pop(link.token.text, None)
            raise


def _peer_error(reason: Any) -> XmError:
    if isinstance(reason, dict) and all(isinstance(key, str) for key in reason) and "message" in reason:
        return from_json(reason)
    return XmError(f"the peer refused: {str(reason)[:200]}")
