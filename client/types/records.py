"""Records, links, and the batches that change them."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Author,
    Decision,
    Expiring,
    Filters,
    Paged,
    Read,
    SessionId,
    Write,
    Written,
)


class OfType(TypedDict, total=False):
    type: str | None


class Ref(OfType):
    ref: str


class Versioned(Write, total=False):
    expected_version: int | None


class CreateOptions(Versioned, Expiring):
    pass


class Create(CreateOptions):
    type: str
    properties: dict[str, Any]


class GetOptions(Read, OfType, total=False):
    follow: bool | None


class Get(GetOptions, Ref):
    pass


class ChangeOptions(Versioned, OfType):
    pass


class UpdateOptions(ChangeOptions, Expiring):
    pass


class Remove(ChangeOptions, Ref):
    pass


class Update(UpdateOptions, Ref):
    properties: dict[str, Any]


class HistoryOptions(Paged, OfType, total=False):
    newest_first: bool | None
    only: Literal["values", "links"] | None


class History(HistoryOptions, Ref):
    pass


class Roles(Write):
    type: str
    roles: dict[str, str | dict[str, Any] | None]


class LinksOptions(Read, Paged, OfType):
    pass


class ListLinks(LinksOptions, total=False):
    ref: str | None


class Undo(Decision, total=False):
    batch: str | None


class MergeOptions(Decision, OfType):
    pass


class Merge(MergeOptions, Ref):
    into: str


class Matching(Decision, OfType, total=False):
    """It takes a filter or a session, or both."""

    in_session: SessionId | None


class ByFilter(Matching, total=False):
    filters: Filters | None


class ArchiveOptions(Matching, total=False):
    restore: bool | None


class ArchiveByFilter(ByFilter, ArchiveOptions):
    pass


class Archived(TypedDict):
    reason: str
    at: str
    by: str | None


class Record(Written):
    """One that a peer returned has `node` and `peer`, and no `space`."""

    iri: str
    type: str
    space: str | None
    properties: dict[str, Any]
    version: int
    at: str
    session: str | None
    created_at: str
    updated_at: str
    origin: str
    memory_type: str | None
    trust: float
    archived: Archived | None
    updated_by: Author
    expires_at: NotRequired[str]
    node: NotRequired[str]
    peer: NotRequired[str | None]


class FetchError(TypedDict):
    code: str
    message: str


class Reference(TypedDict):
    """A link to a record on a peer, with that record or the reason why it could not be fetched."""

    type: str
    node: str
    id: str
    record: Record | None
    error: FetchError | None


class Followed(Record, total=False):
    references: list[Reference]


class Echo(Written, total=False):
    """What a caller without `read` gets back: only what it sent."""

    iri: str
    type: str
    properties: dict[str, Any]


class Deleted(Written):
    deleted: bool


class Purged(TypedDict):
    id: str
    purged: bool
    links: int


class End(TypedDict):
    id: str
    type: str
    label: str


class Ends(Written):
    type: str
    source: End | None
    target: End | None
    roles: NotRequired[dict[str, End]]


class Link(Ends):
    at: str
    updated_by: Author


class Unlinked(Link):
    deleted: bool


Difference = TypedDict("Difference", {"from": Any, "to": Any})


class Quoted(TypedDict, total=False):
    """The words of a text behind a change as a whole, and behind each of its values."""

    quote: str
    quotes: dict[str, str]


class Event(Quoted):
    """An event has `diff` and `properties`, or else `link`."""

    action: str
    at: str
    recorded_at: str
    by: Author
    # If the caller manages that capability.
    capability_name: NotRequired[str | None]
    # For the owner, if another of their devices made the change.
    device: NotRequired[str]
    batch: str
    operation: str
    source: str | None
    undone: bool
    # The batch that undid it. Undoing that one brings it back.
    undone_by: NotRequired[str]
    diff: NotRequired[dict[str, Difference]]
    properties: NotRequired[dict[str, Any]]
    link: NotRequired[Ends]


class Effect(Quoted):
    """That on a record has `label` and `diff`, and that on a link has its ends.

    A caller without `read` gets the `id` alone.
    """

    id: str
    action: NotRequired[str]
    type: NotRequired[str]
    label: NotRequired[str]
    diff: NotRequired[dict[str, Difference]]
    source: NotRequired[End | None]
    target: NotRequired[End | None]
    roles: NotRequired[dict[str, End]]


class Batch(Written):
    """An undo lists its first 1,000 changes, and `counts` all of them by their action."""

    changes: list[Effect]
    counts: NotRequired[dict[str, int]]
    undone: NotRequired[str]
    shown: NotRequired[str]


class Clash(TypedDict):
    field: str
    kept: Any
    dropped: Any


class Merged(Written):
    """`id` is that of the batch. `record` stayed, and `moved` has the values that it gained."""

    merged: End
    record: Record
    moved: dict[str, Any]
    clashes: list[Clash]
    links_moved: int
    links_dropped: list[Link]
    shown: str


class Matched(TypedDict):
    """`count` records matched, and `examples` has the first ten. `batch` is None if nothing was written."""

    count: int
    examples: list[End]
    # The facts that went with their messages, beside those that matched.
    facts: int
    batch: str | None
    shown: str
    dry_run: NotRequired[bool]
