"""What the reader of any format gets, and the items that it yields."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, Protocol

from xm.errors import LimitExceeded, XmError
from xm.json_stream import JsonStream
from xm.store.journal.database import Connection
from xm.store.journal.entity import Fields, Kind
from xm.store.read.view import View
from xm.wire import STRICT_DECODER

MAX_LINE_CHARACTERS = 8_000_000


@dataclass(slots=True)
class Record:
    """`identity` is an xm id, or a foreign id with a prefix for its kind, such as `mem0:7b1f`."""

    type: str
    values: Fields
    identity: str | None = None
    kind: Kind = "record"
    at: int | None = None
    session: str | None = None
    memory_type: str | None = None
    created_at: int | None = None
    updated_at: int | None = None
    origin: str | None = None
    derived: bool = False
    archived: Fields | None = None
    feedback: Fields | None = None
    expires_at: int | None = None
    # Values that the reader added, such as `iri`. They are left out if a declared type has no such field.
    extras: Fields | None = None
    # A note's long text reads best after its short values.
    extras_first: bool = False
    # The file gave no type, so a stored record may have any.
    untyped: bool = False
    # The format has no lists, only sets of values.
    unordered: bool = False


@dataclass(slots=True)
class Link:
    """A link or relation. `roles` holds identities."""

    type: str
    roles: dict[str, str]
    identity: str | None = None
    at: int | None = None
    derived: bool = False


@dataclass(slots=True)
class Reference:
    """A record on a peer, which links point at."""

    id: str
    node: str
    at: int | None


@dataclass(slots=True)
class Session:
    id: str
    agent: str | None
    purpose: str | None
    started_at: int | None
    ended_at: int | None


@dataclass(slots=True)
class SchemaText:
    text: str
    strict: bool


Item = Record | Link | Reference | Session | SchemaText


class Scrub(Protocol):
    def __call__(self, data: Any, parsed_from: str | None = None) -> Any:
        """The data without the secrets in it."""


@dataclass
class Source:
    """A reader passes all that it takes from `file` through `scrub`, and keeps `place` up to date."""

    file: IO[str]
    format: str
    type: str | None
    view: View
    scrub: Scrub
    notice: Callable[[str], None]
    # Counts a step of the work, which also lets it be stopped.
    step: Callable[[], None]
    is_stored: Callable[[str], bool]
    # A temporary database, for sorting and grouping more than fits in memory.
    staging: Connection
    # A line number, or the name of what is being read.
    place: int | str | None = field(default=None, init=False)

    def lines(self) -> Iterator[str]:
        self.file.seek(0)
        number = 0
        while line := self.file.readline(MAX_LINE_CHARACTERS):
            self.place = number = number + 1
            if len(line) == MAX_LINE_CHARACTERS:
                raise LimitExceeded(f"a line holds at most {MAX_LINE_CHARACTERS:,} characters")
            # Files that were joined with `cat` have a byte order mark on later lines too.
            yield line.lstrip("\ufeff")

    def objects(
        self, lists: Collection[str], wrapped: Callable[[Fields, int], None] = lambda *_: None
    ) -> Iterator[Fields]:
        """As `JsonStream.objects`. At the end, `wrapped` gets each of the stream's `wrappers`."""
        stream = JsonStream(self.file.read, STRICT_DECODER, MAX_LINE_CHARACTERS)
        try:
            for data in stream.objects(lists):
                self.place = stream.line
                yield self.scrub(data)
        except XmError:
            self.place = stream.line
            raise
        for wrapper in stream.wrappers:
            wrapped(*wrapper)

    def placed(self, error: XmError, title: str) -> XmError:
        """The same error, saying where it arose. A refusal keeps its fixed wording at the start."""
        if self.place is None:
            return error
        line = {"line": self.place} if isinstance(self.place, int) else {}
        where = f"line {self.place} of" if line else f"{self.place} in"
        message = f"{error.message} ({where} the {title}; nothing was imported)"
        return type(error)(message, **(error.details | line))
