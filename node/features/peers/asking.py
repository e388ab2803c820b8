"""One question to several peers at once, and their answers as far as they can be believed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import trio
from pydantic import Field

from xm.errors import Denied, LimitExceeded, XmError
from xm.node.core.access import Access
from xm.node.core.keyring import json_text
from xm.node.features.peers.directory import Peer
from xm.store.journal.entity import Entity
from xm.store.mirror.reported import Lenient, Reported, checked
from xm.store.read.serialize import Json, reported_json

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

T = TypeVar("T")

MAX_ITEMS_A_PEER = 200
_MESSAGE_CHARACTERS = 300


class _Found(Lenient):
    items: list[dict[str, Any]] = Field(default_factory=list)
    evidence: list[dict[str, Any]] = Field(default_factory=list)
    total: int = Field(default=0, ge=0, lt=2**53)
    answer: Annotated[str, Field(max_length=1_000_000)] | None = None


@dataclass
class Answer:
    peer: Peer
    error: XmError | None = None
    records: list[tuple[Entity, Json]] = field(default_factory=list)
    total: int = 0
    text: str | None = None

    @property
    def items(self) -> list[Json]:
        return [item for _, item in self.records]

    def to_json(self) -> Json:
        return {
            "name": self.peer.name,
            "node": self.peer.node,
            "status": self.error.code if self.error else "ok",
            "error": self.error and self.error.message,
            "count": len(self.records),
            "answer": self.text,
        }


def require_keyring(access: Access) -> None:
    access.require("peers")
    if not access.caller.local:
        raise Denied("capability does not permit 'peers' operation: only a local client uses a node's peers")


async def call_peer(access: Access, peer: Peer, operation: str, arguments: Json, seconds: float) -> Json:
    require_keyring(access)
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        reply = await access.node.network.call(peer.link, operation, given, {}, seconds)
    except XmError as error:
        # It goes into our own messages, and its details into none, but for that one number.
        pause = error.retry_after if isinstance(error, LimitExceeded) else None
        details = {} if pause is None else {"retry_after": pause}
        raise type(error)(" ".join(error.message[:_MESSAGE_CHARACTERS].split()), **details) from None
    result: Json = reply["result"]
    json_text(result)
    return result


def labelled(peer: Peer, data: Json) -> tuple[Entity, Json]:
    """A record that a peer returned, as that peer's whatever it claims."""
    record = checked(Reported, data | {"kind": "record"}).entity(peer.node)
    return record, reported_json(record) | {"node": peer.node, "peer": peer.name}


async def ask_beside(
    access: Access,
    own: Callable[[], Awaitable[T]],
    names: list[str],
    operation: str,
    arguments: Json,
    seconds: float,
) -> tuple[T, list[Answer]]:
    """Do our `own` part while the peers do theirs. One that fails is named in a notice."""
    require_keyring(access)
    answers = [Answer(peer) for peer in access.node.directory.chosen(names)]
    if not answers:
        access.notices.append("this node has no peers; see 'xm peer add'")

    async def ask(answer: Answer) -> None:
        try:
            found = checked(_Found, await call_peer(access, answer.peer, operation, arguments, seconds))
            records = (found.items or found.evidence)[:MAX_ITEMS_A_PEER]
            answer.records = [labelled(answer.peer, record) for record in records]
            answer.total, answer.text = max(found.total, len(records)), found.answer
        except XmError as error:
            answer.error = error

    outcome: T | Exception
    async with trio.open_nursery() as nursery:
        for answer in answers:
            nursery.start_soon(ask, answer)
        try:
            outcome = await own()
        except Exception as error:
            # Raised in here, it would come out as a group.
            outcome = error
            nursery.cancel_scope.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    access.notices += (
        f"the result is partial: peer '{each.peer.name}' gave nothing: {each.error.message}"
        for each in answers
        if each.error
    )
    return outcome, answers


def summary(answers: list[Answer]) -> Json:
    return {"peers": [each.to_json() for each in answers], "partial": any(each.error for each in answers)}


def fuse_items(access: Access, text: str, own: list[Json], answers: list[Answer]) -> list[Json]:
    # Only here: they load a stemmer.
    from xm.store.search.documents import texts_in
    from xm.store.search.fusion import fused

    rankings = [[item | {"node": access.node.id, "peer": None} for item in own], *(a.items for a in answers)]
    return fused(text, rankings, lambda item: " ".join(texts_in([item["type"], item["properties"]])))


def fuse_hits(text: str, own: list["Hit"], answers: list[Answer]) -> list["Hit"]:
    from xm.store.search.documents import texts_in
    from xm.store.search.fusion import fused
    from xm.store.search.hit import Hit

    def hit(record: Entity, item: Json) -> Hit:
        return Hit(record, "notes", 0, " ".join(texts_in(record.fields)), record.at, reported=item)

    reported = ([hit(*each) for each in answer.records] for answer in answers)
    return fused(text, [own, *reported], lambda each: each.passage)
