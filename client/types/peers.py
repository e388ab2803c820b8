"""Named peers and their mirrors."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Named,
)


class AddPeer(Named):
    link: str


class MovePeer(Named):
    address: str


class Follow(Named, total=False):
    into: str | None
    source: str | None
    keep: bool | None


class Sync(TypedDict, total=False):
    name: str | None


class MirrorState(TypedDict):
    peer: str
    state: Literal["current", "stale", "ended"]
    synced_at: str | None
    stale_seconds: float | None
    problem: str | None
    keep: bool


class MirrorSpace(MirrorState):
    space: str | None
    records: NotRequired[int]


class HintState(TypedDict):
    """The hint that was taken has no `problem`."""

    hint: str
    problem: str | None


class PeerState(TypedDict):
    """`address` is the hint that was taken, or else the first. It is `incoming` if the peer dialled us."""

    name: str
    node: str
    address: str
    way: Literal["direct", "relay", "incoming"] | None
    hints: list[HintState]
    reachable: bool
    status: Literal["active", "refused", "unreachable"]
    problem: str | None
    permissions: list[str] | None
    expires_at: str | None
    mirrors: list[MirrorSpace]


class RemovedPeer(Named):
    removed: bool
