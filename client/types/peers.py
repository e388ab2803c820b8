"""Named peers, their mirrors, and the owner's own devices."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import Limits, Named, Paged
from xm.types.feed import MAX_WAIT_SECONDS


class AddPeer(Named):
    link: str


class ListPeers(Paged, total=False):
    """With `quiet`, no link is used, so its permissions are those last heard."""

    quiet: bool | None


class MovePeer(Named):
    address: str


class Follow(Named, total=False):
    into: str | None
    source: str | None
    keep: bool | None
    write: bool | None


class Sync(TypedDict, total=False):
    name: str | None


class MirrorState(TypedDict):
    peer: str
    state: Literal["current", "stale", "ended"]
    synced_at: str | None
    stale_seconds: float | None
    problem: str | None
    keep: bool
    # Of one that takes writes: how many of them wait, and how many its peer has refused.
    waiting: NotRequired[int]
    set_aside: NotRequired[int]
    # Whether it is a device's copy of one of the owner's own spaces.
    own: NotRequired[bool]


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


_Time = Annotated[int, Limits(ge=0, le=2**58)]
_Count = Annotated[int, Limits(ge=0, le=2**53)]
_Keys = Annotated[list[Annotated[str, Limits(max_length=5_000)]], Limits(max_length=1_000)]


class _Lines(TypedDict):
    """JSON Lines. Longer ones start as an `upload`. `space_id` guards against a space that was made anew."""

    text: str
    upload: NotRequired[str | None]
    space_id: NotRequired[str | None]


class SendWrites(_Lines):
    """In microseconds: the sender's `clock`, and the time at which its last write counted."""

    clock: _Time
    after: _Time


class Judgement(TypedDict):
    """Why each write was refused, by its id, and the time at which the last of the others counts."""

    refused: dict[str, str]
    after: int


class Unsent(TypedDict):
    """`examples` are the first of its `changes`."""

    id: str
    space: str
    state: Literal["waiting", "set_aside"]
    reason: str | None
    operation: str
    made_at: str
    changes: int
    examples: list[dict[str, Any]]


class ChooseUnsent(TypedDict, total=False):
    """Writes that are set aside: these `ids`, or `all`."""

    ids: list[str] | None
    all: bool | None


class RetryUnsent(ChooseUnsent, total=False):
    """`force` uses the owner's authority, checks no version, and leaves only what fails set aside."""

    force: bool | None


class Retried(TypedDict):
    """`failed` says why each of those is still set aside."""

    retried: list[str]
    failed: dict[str, str]


class DroppedUnsent(TypedDict):
    dropped: list[str]


class InviteDevice(Named, total=False):
    leave_out: list[str] | None


class JoinDevice(TypedDict):
    link: str
    leave_out: NotRequired[list[str] | None]
    dry_run: NotRequired[bool | None]


class Meeting(TypedDict):
    """What joining does with one space. `here` and `there` count the records on each side."""

    space: str
    action: Literal["merge", "send", "receive", "leave out"]
    into: str | None
    here: int | None
    there: int | None


class Joined(TypedDict):
    name: str
    home: str
    spaces: list[Meeting]
    dry_run: NotRequired[bool]


class Device(TypedDict):
    """Of another device, `waiting` and `set_aside` are as it last reported them."""

    name: str
    node: str | None
    role: Literal["home", "device"]
    state: Literal["this node", "connected", "away", "invited"]
    seen_at: str | None
    waiting: int
    set_aside: int


class Devices(TypedDict):
    items: list[Device]
    total: int
    next: None
    left_out: list[str]


class LeaveOut(Named, total=False):
    undo: bool | None


class MoveHome(TypedDict):
    address: str


class Promoted(TypedDict):
    spaces: int


class AskNews(TypedDict, total=False):
    """With a `cursor`, a device holds all up to there, unless it is `behind`. `pair` ends the invitation."""

    cursor: Annotated[str, Limits(max_length=100)] | None
    wait: Annotated[float, Limits(ge=0, le=MAX_WAIT_SECONDS)] | None
    waiting: _Count | None
    set_aside: _Count | None
    behind: bool | None
    pair: bool | None


class HomeSpace(TypedDict):
    """`beside` is the id of the space whose conversation it holds. `keys` name a project."""

    id: str
    name: str
    beside: str | None
    keys: list[str]


class News(TypedDict):
    """The `spaces` that have changed or, if it is `whole`, all of them."""

    cursor: str
    whole: bool
    spaces: list[HomeSpace]
    dropped: list[str]
    left_out: list[str]
    name: str
    devices: list[Device]
    # The name of each of the owner's nodes, past ones too, by its id.
    nodes: dict[str, str]


class Offer(Named):
    """A space of a device's. `taken` are the home's spaces that its other ones have become."""

    keys: _Keys
    beside: NotRequired[str | None]
    # If it is the copy of that one already, and only has new keys.
    space_id: NotRequired[str | None]
    taken: _Keys


class Offered(HomeSpace):
    empty: bool


class Seed(_Lines):
    pass


class Seeded(TypedDict):
    seeded: bool


class ReadJournal(TypedDict):
    cursor: NotRequired[Annotated[str, Limits(max_length=4_096)] | None]
    space_id: str
