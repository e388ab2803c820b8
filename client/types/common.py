"""What the operations of many features share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar

# Before Python 3.12, Pydantic accepts no other.
from typing_extensions import TypedDict

T = TypeVar("T")

MAX_PEERS = 256
MAX_JOINED = 16
MAX_SOURCE_CHARACTERS = 100_000

MemoryType = Literal["session", "project", "semantic", "episodic", "procedural"]


class Limits:
    """Constraints as Pydantic's `Field` takes them. The client must not pay for importing Pydantic."""

    def __init__(self, **constraints: Any) -> None:
        self._constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import Field

        return handler.generate_schema(Annotated[source, Field(**self._constraints)])


SessionId = Annotated[str, Limits(min_length=1, max_length=256)]
# The names of further spaces that a read covers.
Joined = Annotated[Sequence[str], Limits(max_length=MAX_JOINED)]


class NoArguments(TypedDict):
    pass


class Named(TypedDict):
    name: str


class Identified(TypedDict):
    id: str


class Paged(TypedDict, total=False):
    """A page holds 100 items unless `limit` says otherwise."""

    limit: Annotated[int, Limits(ge=1)] | None
    cursor: str | None


class Read(TypedDict, total=False):
    as_of: str | None


# From a path to a value or to operators. As pairs, a path may stand more than once.
Filters = (
    Annotated[Sequence[tuple[str, Any]], Limits(max_length=100)]
    | Annotated[Mapping[str, Any], Limits(max_length=100)]
)


class Filtered(TypedDict, total=False):
    types: Annotated[Sequence[str], Limits(max_length=100)] | None
    filters: Filters | None
    in_session: SessionId | None
    join: Joined | None


class Across(TypedDict, total=False):
    peers: Annotated[Sequence[str], Limits(min_length=1, max_length=MAX_PEERS)] | None
    peer_timeout: Annotated[float, Limits(gt=0, le=600)] | None


class Situated(TypedDict, total=False):
    project: Annotated[str, Limits(max_length=256)] | None
    role: Annotated[str, Limits(max_length=256)] | None


class Trial(TypedDict, total=False):
    dry_run: bool | None


class Decision(Trial, total=False):
    """`shown` is the token that a dry run or a listing gave."""

    shown: Annotated[str, Limits(max_length=64)] | None


class Write(Trial, total=False):
    at: str | None
    source: Annotated[str, Limits(max_length=MAX_SOURCE_CHARACTERS)] | None
    memory_type: MemoryType | None
    idempotency_key: Annotated[str, Limits(min_length=1, max_length=256)] | None


class Expiring(TypedDict, total=False):
    """`expires` is a duration from now, such as `3d`, a time, or `never`."""

    expires: Annotated[str, Limits(max_length=100)] | None


class Waiting(TypedDict, total=False):
    wait: bool | None


class Counted(TypedDict):
    total: int
    next: str | None


# A page with more keys extends `Counted`: Pydantic would lose the `T` of a base class.
class Page(Counted, Generic[T]):
    """`next` is the `cursor` of the following page."""

    items: list[T]


class Author(TypedDict):
    node: str
    capability: str


class Written(TypedDict):
    """A write that was only proposed, or made without `read`, returns no more than this and what it sent."""

    id: str
    status: NotRequired[Literal["applied", "proposed", "dry_run"]]
    dry_run: NotRequired[bool]
