"""Ranked search and context packs."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Across,
    Counted,
    Filtered,
    Limits,
    MemoryType,
    Paged,
    Read,
    Situated,
)
from xm.types.instructions import Instruction
from xm.types.records import Record

Expansion = Literal["queries", "hyde"]
Signal = Literal[
    "keywords",
    "meaning",
    "entities",
    "time",
    "links",
    "neighbours",
    "freshness",
    "speaker",
    "standing",
]


class Recall(Read, Filtered, Across, total=False):
    pools: Annotated[Sequence[Literal["events", "notes", "transitions"]], Limits(min_length=1)] | None
    since: str | None
    until: str | None
    without: Sequence[Signal] | None
    expand: Expansion | None
    memory_types: Annotated[Sequence[MemoryType], Limits(min_length=1)] | None
    archived: bool | None


class SearchOptions(Recall, Paged, total=False):
    explain: bool | None


class Search(SearchOptions):
    text: str


class ContextOptions(Recall, Situated, total=False):
    budget: Annotated[int, Limits(ge=1)] | None
    format: Literal["toon", "markdown", "json"] | None
    focus: str | None
    compress: bool | None


class Context(ContextOptions, total=False):
    """By default, a pack is TOON of at most 2,000 tokens."""

    text: str | None


class Found(Record):
    """A note from a file has `file`, and the `heading` above its match with those above that: `A > B`."""

    file: NotRequired[str]
    heading: NotRequired[str | None]
    pool: NotRequired[str]
    transition: NotRequired[dict[str, Any]]
    superseded: NotRequired[bool]
    passage: NotRequired[str]


class Hit(Found):
    score: float
    explain: NotRequired[dict[str, float]]


class PeerOutcome(TypedDict):
    name: str
    node: str
    status: str
    error: str | None
    count: int
    answer: str | None


class FromPeers(TypedDict, total=False):
    """Added to a result when peers were asked. It is `partial` if one of them gave nothing."""

    peers: list[PeerOutcome]
    partial: bool


class Hits(Counted, FromPeers):
    items: list[Hit]
    mode: str


class Pack(FromPeers):
    text: str
    tokens: int
    tokenizer: str
    format: str
    full: bool
    items: list[Found]
    instructions: list[Instruction]
    instructions_left_out: int


class IndexedSpace(TypedDict):
    name: str
    passages: int
    unembedded: int


class Indexing(TypedDict):
    caught_up: bool
    embedder: str | None
    spaces: list[IndexedSpace]
