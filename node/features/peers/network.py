"""This node's sessions with other nodes, and its calls over them."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import trio
from cachetools import LRUCache

from xm import captp
from xm.captp import Address, Hint
from xm.errors import Denied, LimitExceeded, Unreachable, XmError, from_json
from xm.node.core.capabilities.links import TRANSPORT, Link
from xm.node.core.keyring import json_text
from xm.node.features.peers.directory import Directory
from xm.store.journal.ids import now
from xm.store.read.serialize import Json
from xm.types.common import MAX_PEERS

_LINKS_A_SESSION = 256

# Checking a signature costs more than a remote read.
parse_link = lru_cache(maxsize=1024)(Link.parse)


class WrongNode(Denied):
    """Another node answers at the address. That says nothing about the link."""


class ReplyLost(Unreachable):
    """The request may have been carried out."""

    timed_out = False


class Network:
    def __init__(self, identity: captp.Identity, scratch: Path, directory: Directory) -> None:
        self._directory = directory
        # The ssl module takes its key only from a file.
        pem = scratch / "identity.pem"
        pem.write_bytes(identity.to_pem())
        self.netlayer = captp.TlsNetlayer(identity, pem)
        self._last_tried = LRUCache[str, dict[str, str]](MAX_PEERS)
        self._fetched: WeakKeyDictionary[captp.Session, dict[str, captp.Reference]] = WeakKeyDictionary()

    @asynccontextmanager
    async def open(
        self, fetch: Callable[[bytes, str], captp.Target], pace: captp.Pace
    ) -> AsyncIterator[captp.Vat]:
        async with captp.open_vat(self.netlayer, fetch=fetch, pace=pace, located=self._located) as self._vat:
            yield self._vat

    def _located(self, session: captp.Session) -> None:
        """Only of nodes that we have had a use for, since anyone can make a key and dial."""
        directory = self._directory
        if session.dialled or session.peer in directory.addresses or any(directory.on_node(session.peer)):
            # It is behind a forwarded port or a tunnel, if it does not know the address that led to it.
            is_elsewhere = isinstance(session.way, Address) and session.way not in session.first_told
            directory.addresses.note(session.peer, session.told, is_elsewhere=is_elsewhere)

    def hints_for(self, link: Link) -> tuple[Hint, ...]:
        """With those of other links to its node, and those that the node has told us."""
        return captp.ordered(self._directory.hints_for(link))

    def session_with(self, node: str) -> captp.Session | None:
        return self._vat.sessions.by_peer.get(node)

    async def connect(self, link: Link) -> captp.Session:
        """Raises ConnectFailed."""
        if session := self.session_with(node := link.token.issuer):
            session.trust()
            return session
        try:
            return await self._vat.connect(
                captp.Location(node, TRANSPORT, captp.as_locator_hints(self.hints_for(link)))
            )
        except captp.ConnectFailed as error:
            self._last_tried[node] = error.tried
            raise

    def tried(self, node: str) -> dict[str, str]:
        """Why each hint has failed, in the dial that is under way or else in the last one."""
        if dial := self._vat.sessions.dials.get(node):
            return dial.tried()
        return session.tried if (session := self.session_with(node)) else self._last_tried.get(node, {})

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
        with self._within(seconds, link, hang_up=hang_up):
            reply = await self._send(link, captp.Symbol(operation), arguments, context)
        if not (
            isinstance(reply, dict)
            and isinstance(reply.get("result"), dict)
            and isinstance(reply.get("notices"), list)
        ):
            raise XmError(f"{link.address} gave a reply that is not xm's")
        return {"result": reply["result"], "notices": [str(notice) for notice in reply["notices"]]}

    async def knock(self, link: Link, seconds: float) -> None:
        """Raises unless the link works now. It is no request, so the peer neither counts nor logs it."""
        with self._within(seconds, link, hang_up=False):
            await (await self.connect(link)).fetch(link.token.text.encode()).result()

    @contextmanager
    def _within(self, seconds: float, link: Link, *, hang_up: bool) -> Iterator[None]:
        try:
            with trio.fail_after(seconds):
                yield
        except captp.WrongKey:
            raise WrongNode(
                f"the node at {link.address} has another key than the share link names; "
                "the token was not sent"
            ) from None
        except captp.ConnectFailed as error:
            if link.token.expires_at and link.token.expires_at <= now():
                raise Denied("capability has expired") from None
            reasons = "; ".join(f"{hint}: {reason}" for hint, reason in error.tried.items())
            advice = "is it running, and listening or at a relay?"
            raise Unreachable(f"cannot reach {reasons or f'{link.address}: {error}'}; {advice}") from None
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

    def hang_up(self, node: str) -> None:
        if session := self.session_with(node):
            session.close()

    async def _send(self, link: Link, *message: object) -> Any:
        session = await self.connect(link)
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
