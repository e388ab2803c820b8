"""The shapes of results, for type checkers. Each result is a plain dict, and may gain keys."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

# Before Python 3.12, Pydantic accepts no other, and agent frameworks pass a tool's types to it.
from typing_extensions import TypedDict

T = TypeVar("T")


class Page(TypedDict, Generic[T]):
    """`next` is the `cursor` of the following page."""

    items: list[T]
    total: int
    next: str | None


class Author(TypedDict):
    node: str
    capability: str


class Archived(TypedDict):
    reason: str
    at: str
    by: str | None


class Written(TypedDict):
    """A write that was only proposed, or made without `read`, returns no more than this and what it sent."""

    id: str
    status: NotRequired[Literal["applied", "proposed", "dry_run"]]
    dry_run: NotRequired[bool]


class Record(Written):
    iri: str
    type: str
    space: str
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


class Deleted(Written):
    deleted: bool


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


class Backlink(TypedDict):
    type: str
    role: str
    source: Record


class Route(Page[Record]):
    links: list[Link]


Difference = TypedDict("Difference", {"from": Any, "to": Any})


class Event(TypedDict):
    """An event has `diff` and `properties`, or else `link`."""

    action: str
    at: str
    recorded_at: str
    by: Author
    batch: str
    operation: str
    source: str | None
    undone: bool
    diff: NotRequired[dict[str, Difference]]
    properties: NotRequired[dict[str, Any]]
    link: NotRequired[Ends]


class Effect(TypedDict):
    """That on a record has `label` and `diff`, and that on a link has its ends."""

    id: str
    action: str
    type: str
    label: NotRequired[str]
    diff: NotRequired[dict[str, Difference]]
    source: NotRequired[End | None]
    target: NotRequired[End | None]
    roles: NotRequired[dict[str, End]]


class Batch(Written):
    changes: list[Effect]
    undone: NotRequired[str]
    shown: NotRequired[str]


class Found(Record):
    pool: NotRequired[str]
    transition: NotRequired[dict[str, Any]]
    superseded: NotRequired[bool]


class Hit(Found):
    score: float
    explain: NotRequired[dict[str, float]]


class Hits(Page[Hit]):
    mode: str


class Evidence(Found):
    links: list[Link]


class Answer(TypedDict):
    answer: str | None
    mode: str
    outcome: str
    sparql: str | None
    rows: list[dict[str, Any]]
    evidence: list[Evidence]
    quotes: NotRequired[list[str]]
    note: str | None
    trace: str | None


Instruction = TypedDict(
    "Instruction",
    {
        "id": str,
        "type": str,
        "content": str,
        "layer": str,
        "for": str | None,
        "locked": bool,
        "section": str | None,
        "paths": list[str] | None,
        "file": str | None,
        "origin": str,
        "created_at": str,
        "yields_to": NotRequired[str | None],
        "dry_run": NotRequired[bool],
    },
)


class Pack(TypedDict):
    text: str
    tokens: int
    tokenizer: str
    format: str
    full: bool
    items: list[Found]
    instructions: list[Instruction]
    instructions_left_out: int


Term = TypedDict(
    "Term", {"type": str, "value": str, "datatype": NotRequired[str], "xml:lang": NotRequired[str]}
)


class Bindings(TypedDict):
    bindings: list[dict[str, Term]]


class Solutions(TypedDict):
    """W3C SPARQL results: `boolean` for ASK, otherwise `results`."""

    head: dict[str, list[str]]
    results: NotRequired[Bindings]
    boolean: NotRequired[bool]


class Job(TypedDict):
    """A dry run has no `text`, `mode`, `created_at` or `by`."""

    id: str
    status: Literal["queued", "running", "completed", "failed", "waiting_for_model"]
    changes: list[Effect]
    text: NotRequired[str]
    mode: NotRequired[str]
    created_at: NotRequired[str]
    by: NotRequired[Author]
    note: NotRequired[str]
    batch: NotRequired[str | None]
    proposal: NotRequired[str | None]
    dropped: NotRequired[list[Any]]
    unstored: NotRequired[list[Any]]
    error: NotRequired[dict[str, Any]]
    dry_run: NotRequired[bool]


class Capability(TypedDict):
    id: str
    name: str | None
    status: str
    permissions: list[str]
    expires_at: str | None
    spaces: list[str] | None
    types: list[str] | None
    memory_types: list[str] | None
    fields: dict[str, list[str]] | None
    link_types: list[str] | None
    records: list[str] | None
    model_budget: int | None
    holder: str | None
    rate: str | None
    parent: str | None
    depth: int
    created_at: str | None
    last_used_at: str | None
    issuer: str


class Shared(Capability):
    link: str


class Space(TypedDict):
    id: str
    name: str
    records: NotRequired[int]
    links: NotRequired[int]


class Schema(TypedDict):
    xmd_version: str
    title: NotRequired[str]
    description: NotRequired[str]
    objects: dict[str, dict[str, Any]]
    relations: dict[str, dict[str, Any]]
    version: int | None
    strict: bool
    text: str | None
