"""Writes and questions in plain language, their jobs, and schemas that a model writes."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Across,
    Author,
    Counted,
    Expiring,
    Filtered,
    Identified,
    Limits,
    Paged,
    Read,
    Waiting,
    Write,
)
from xm.types.records import Effect, Link
from xm.types.schema import Consenting, Migration, Step
from xm.types.search import Found, FromPeers

MAX_DESCRIPTION_CHARACTERS = 20_000

Mode = Literal["fast", "deep"]


class TextOptions(Write, Waiting, Expiring, total=False):
    mode: Mode | None


class Text(TextOptions):
    """By default, `mode` is `fast` and the call waits for the job."""

    text: str


class JobRef(Identified, Waiting):
    pass


class ListJobs(Paged, total=False):
    status: Literal["queued", "completed", "failed"] | None


class AskOptions(Read, Filtered, Across, total=False):
    limit: Annotated[int, Limits(ge=1, le=100)] | None


class Ask(AskOptions):
    """`limit` is that of the evidence, and 10 by default."""

    question: str


class Generate(TypedDict, total=False):
    description: Annotated[str, Limits(max_length=MAX_DESCRIPTION_CHARACTERS)] | None
    sample: str | None
    revise: bool | None


class RunCases(TypedDict):
    text: str
    filename: NotRequired[str | None]
    schema_text: NotRequired[str | None]
    schema_filename: NotRequired[str | None]
    mode: NotRequired[Mode | None]


class SuggestionRef(Identified, total=False):
    allow_loss: bool | None


class AcceptSuggestion(Identified, Consenting):
    pass


class Evidence(Found):
    links: list[Link]


class Caveat(TypedDict):
    """A passage about records of the answer that had no place in the schema, with the id of its `text`."""

    passage: str
    at: str
    text: str
    about: list[str]


class Answer(FromPeers):
    answer: str | None
    mode: str
    outcome: str
    sparql: str | None
    rows: list[dict[str, Any]]
    evidence: list[Evidence]
    quotes: NotRequired[list[str]]
    caveats: NotRequired[list[Caveat]]
    note: str | None
    trace: str | None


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


class Backfill(TypedDict):
    """`last` is the id of the last job."""

    queued: int
    last: str | None


class Trace(TypedDict):
    """`cost` is in US dollars, where the model's price is known."""

    id: str
    kind: str
    at: str
    steps: list[dict[str, Any]]
    calls: int
    tokens_in: int
    tokens_cached: NotRequired[int]
    tokens_out: int
    cost: float | None


class Generated(TypedDict):
    text: str
    reason: str
    steps: list[Step]
    trace: str


class Case(TypedDict):
    place: str
    text: str
    differences: list[dict[str, Any]]
    dropped: list[Any]
    passed: bool


class Tested(Counted):
    items: list[Case]
    passed: int
    trace: str


class Suggested(TypedDict):
    """With no gaps there is no suggestion, and `id` is null."""

    id: str | None
    gaps: list[dict[str, str]]
    reason: NotRequired[str]
    text: NotRequired[str]
    migration: NotRequired[Migration]


class Rejected(Identified):
    status: Literal["rejected"]
