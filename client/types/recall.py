"""Remembering, recalling and forgetting across the project's memory and the user's own."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import MAX_SOURCE_CHARACTERS, Expiring, Limits, Paged, SessionId, Situated, Written
from xm.types.records import Record

MAX_RECALLED = 100
MAX_EXCHANGES = 100
MAX_MESSAGES = 25_000

# `space` is one that the caller named, or that its capability is for.
Source = Literal["project", "user", "conversation", "space"]
_Ids = Annotated[Sequence[str], Limits(max_length=10_000)]
_Short = Annotated[str, Limits(max_length=1_000)]


class Remember(Expiring):
    """The scope is the project's by default, and outside a project the user's."""

    text: Annotated[str, Limits(max_length=MAX_SOURCE_CHARACTERS)]
    scope: NotRequired[Literal["project", "user"] | None]


class Remembered(Written):
    short_id: str
    source: Source
    space: str
    # False if the same statement was already there.
    new: bool


class Question(TypedDict, total=False):
    """Without a text, the newest are recalled. The limit is 10 by default."""

    text: str | None
    limit: Annotated[int, Limits(ge=1, le=MAX_RECALLED)] | None


class Memory(Record):
    short_id: str
    source: Source
    passage: str


class Memories(TypedDict):
    """`text` has one line for each item."""

    items: list[Memory]
    text: str


class Timeline(Paged, total=False):
    only: Literal["memories", "conversations"] | None


class Unseen(TypedDict, total=False):
    """`without` holds the ids of what the agent already has in its context."""

    without: _Ids | None


class Prompt(Unseen):
    text: str


class Start(Unseen, Situated):
    pass


class Briefing(TypedDict):
    """Text for an agent's context, and the ids of the memories in it."""

    text: str
    ids: list[str]


class MemoryRef(TypedDict):
    ref: str


class WholeMemory(Memory):
    """`text` spells out its values and its newest links."""

    text: str


class Match(TypedDict):
    text: str
    deleted: NotRequired[bool | None]


class Matches(Memories):
    total: int


class Forget(TypedDict):
    refs: Annotated[Sequence[str], Limits(min_length=1, max_length=MAX_RECALLED)]
    erase: NotRequired[bool | None]


class Forgotten(Memories):
    erased: bool


class Exchange(TypedDict):
    """A prompt and its answer. Sent again under its `key`, it is brought up to date and never doubled."""

    key: _Short
    prompt: str
    answer: str
    client: _Short
    files: NotRequired[Annotated[Sequence[_Short], Limits(max_length=1_000)]]
    branch: NotRequired[_Short | None]
    at: NotRequired[str | None]
    session: NotRequired[SessionId | None]
    # The ids of the memories that the prompt was given.
    recalled: NotRequired[Annotated[Sequence[_Short], Limits(max_length=MAX_RECALLED)]]


class Capture(TypedDict):
    exchanges: Annotated[list[Exchange], Limits(max_length=MAX_EXCHANGES)]
    dry_run: NotRequired[bool | None]


class Captured(TypedDict):
    ids: list[str]
    added: int


class Message(TypedDict):
    key: _Short
    role: Literal["user", "assistant"]
    content: Annotated[str, Limits(max_length=400_000)]
    files: NotRequired[Annotated[Sequence[_Short], Limits(max_length=100)] | None]
    at: NotRequired[str | None]


class Chat(TypedDict):
    """A conversation, or a part of one. A message that is sent again under its `key` adds nothing."""

    client: _Short
    id: SessionId
    title: NotRequired[_Short | None]
    messages: Annotated[list[Message], Limits(max_length=MAX_MESSAGES)]


class CaptureChats(TypedDict):
    chats: Annotated[list[Chat], Limits(max_length=MAX_MESSAGES)]
    dry_run: NotRequired[bool | None]


class CapturedChats(TypedDict):
    """`private` counts the messages that were left out."""

    space: str
    added: int
    private: int


class OpenProject(TypedDict, total=False):
    create: bool | None


class ProjectSpace(TypedDict):
    """Where the project's writes go. None if it has no space yet."""

    space: str | None
