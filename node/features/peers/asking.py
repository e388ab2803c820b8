"""Reading from peers. Their answers are believed only as far as who sent them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, TypeVar

import trio
from pydantic import Field

from xm.errors import Denied, LimitExceeded, NotFound, XmError
from xm.node.core.call import Call
from xm.node.core.interfaces import Peers
from xm.node.core.keyring import json_text
from xm.node.features.peers.directory import Peer
from xm.node.features.peers.network import Network
from xm.node.features.peers.passing import pass_home
from xm.node.features.peers.peering import Peering
from xm.store.journal.entity import Entity
from xm.store.journal.ids import ID, IRI_PREFIX
from xm.store.journal.tentative import NeedsHome
from xm.store.mirror.answers import MAX_ITEMS_A_PEER, Answer, Answers
from xm.store.mirror.reported import Lenient, Reported, checked
from xm.store.read.lookup import matches
from xm.store.read.serialize import Json, reported_json
from xm.store.read.view import View
from xm.store.write.references import Remote
from xm.types.records import Record

T = TypeVar("T")

_GET_SECONDS = 10
_MESSAGE_CHARACTERS = 300


class _Found(Lenient):
    items: list[dict[str, Any]] = Field(default_factory=list)
    evidence: list[dict[str, Any]] = Field(default_factory=list)
    total: int = Field(default=0, ge=0, lt=2**53)
    answer: Annotated[str, Field(max_length=1_000_000)] | None = None


def require_keyring(call: Call) -> None:
    call.require("peers")
    if not call.caller.local:
        raise Denied("capability does not permit 'peers' operation: only a local client uses a node's peers")


async def call_peer(
    network: Network, peer: Peer, operation: str, arguments: Json, seconds: float, timezone: str | None = None
) -> Json:
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        reply = await network.call(
            peer.link, operation, given, {"timezone": timezone} if timezone else {}, seconds
        )
    except XmError as error:
        # It goes into our own messages, and its details into none, but for that one number.
        wait = error.retry_after if isinstance(error, LimitExceeded) else None
        details = {} if wait is None else {"retry_after": wait}
        raise type(error)(" ".join(error.message[:_MESSAGE_CHARACTERS].split()), **details) from None
    result: Json = reply["result"]
    json_text(result)
    return result


def _labelled(peer: Peer, data: Json) -> tuple[Entity, Record]:
    """A record that a peer returned, as that peer's whatever it claims."""
    record = checked(Reported, data | {"kind": "record"}).entity(peer.node)
    return record, reported_json(record) | {"node": peer.node, "peer": peer.name}


class PeerReader(Peers):
    def __init__(self, call: Call, peering: Peering) -> None:
        super().__init__(call)
        self._peering, self._directory, self._network = peering, peering.directory, peering.network

    async def pass_home(self, refusal: NeedsHome, operation: str, arguments: Json) -> Json:
        return await pass_home(self._peering, self._call, refusal, operation, arguments)

    def require(self) -> None:
        require_keyring(self._call)

    async def ask_beside(
        self,
        own: Callable[[], Awaitable[T]],
        names: Sequence[str],
        operation: str,
        arguments: Json,
        seconds: float,
    ) -> tuple[T, Answers]:
        self.require()
        answers = {peer: Answer(peer.name, peer.node) for peer in self._directory.chosen(names)}
        if not answers:
            self._call.notices.append("this node has no peers; see 'xm peer add'")

        async def ask(peer: Peer, answer: Answer) -> None:
            try:
                zone = self._call.caller.timezone
                found = checked(
                    _Found, await call_peer(self._network, peer, operation, arguments, seconds, zone)
                )
                records = (found.items or found.evidence)[:MAX_ITEMS_A_PEER]
                answer.records = [_labelled(peer, record) for record in records]
                answer.total, answer.text = max(found.total, len(records)), found.answer
            except XmError as error:
                answer.error = error

        outcome: T | Exception
        async with trio.open_nursery() as nursery:
            for each in answers.items():
                nursery.start_soon(ask, *each)
            try:
                outcome = await own()
            except Exception as error:
                # Raised in here, it would come out as a group.
                outcome = error
                nursery.cancel_scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        self._call.notices += (
            f"the result is partial: peer '{answer.peer}' gave nothing: {answer.error.message}"
            for answer in answers.values()
            if answer.error
        )
        return outcome, Answers(self._call.core.id, list(answers.values()))

    async def locate(self, ref: str) -> Remote | None:
        call = self._call
        name, colon, rest = ref.partition(":")
        peer = self._directory.peers.get(name) if call.caller.local and call.permits("peers") else None
        if peer is None or not colon or ref.startswith(IRI_PREFIX):
            return None
        id_ = rest.strip().removeprefix(IRI_PREFIX)

        def known(view: View) -> tuple[bool, bool]:
            reference = view.get(id_) if ID.fullmatch(id_) else None
            is_referred_to = reference is not None and reference.fields == {"node": peer.node}
            return any(matches(view, ref, None)), is_referred_to

        is_local, is_referred_to = await call.read(known, space=call.space(create=True))
        if is_local:
            return None
        return Remote(peer.node, id_ if is_referred_to else (await self._get(peer, rest))["id"])

    async def fetch(self, remote: Remote) -> Record:
        self.require()
        failure: XmError = NotFound(
            f"no peer is the node {remote.node}; add a share link to it with 'xm peer add'"
        )
        for peer in self._directory.on_node(remote.node):
            try:
                if (record := await self._get(peer, remote.id))["id"] == remote.id:
                    return record
            except XmError as error:
                failure = error
        raise failure

    async def _get(self, peer: Peer, ref: str) -> Record:
        try:
            return _labelled(
                peer, await call_peer(self._network, peer, "node.get", {"ref": ref}, _GET_SECONDS)
            )[1]
        except XmError as error:
            raise error.within(f"peer '{peer.name}'") from None
