"""Structured reads, and SPARQL."""

from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Counted,
    Filters,
    Joined,
    Limits,
    MemoryType,
    Paged,
    Read,
)
from xm.types.records import End, Link, Record


class ListingOptions(Read, Paged):
    pass


class NodesOptions(ListingOptions, total=False):
    in_session: str | None
    memory_type: MemoryType | None


class Nodes(NodesOptions, total=False):
    type: str | None
    filters: Filters | None


class ListDeleted(Paged, total=False):
    """With a `text`, only those that hold all of its words."""

    text: str | None


class ListTypes(Paged, total=False):
    """The fields of a type that no schema declares are those of its newest records, or else `all_fields`."""

    all_fields: bool | None


class Backlinks(ListingOptions):
    ref: str


class Path(Read):
    source: str
    target: str


class Graph(Read):
    """By default, at most 50 records within one link."""

    ref: str
    depth: NotRequired[Annotated[int, Limits(ge=1, le=10)] | None]
    limit: NotRequired[Annotated[int, Limits(ge=1, le=1_000)] | None]


class SparqlOptions(Read, total=False):
    timeout: Annotated[float, Limits(ge=0.001)] | None
    join: Joined | None


class Sparql(SparqlOptions):
    """`timeout` is in seconds, and 10 by default."""

    query: str


class Backlink(TypedDict):
    type: str
    role: str
    source: Record


class Neighbourhood(TypedDict):
    items: list[End]
    links: list[Link]
    truncated: bool


class TypeSummary(TypedDict):
    type: str
    records: int
    declared: bool
    fields: list[str]


class LinkShape(TypedDict):
    """`roles` has the type of the record in each role."""

    type: str
    roles: dict[str, str]


class Types(Counted):
    items: list[TypeSummary]
    links: list[LinkShape]


class Route(Counted):
    items: list[Record]
    links: list[Link]


# The value of a triple term is an object.
Term = TypedDict(
    "Term", {"type": str, "value": Any, "datatype": NotRequired[str], "xml:lang": NotRequired[str]}
)


class Bindings(TypedDict):
    bindings: list[dict[str, Term]]


class Variables(TypedDict, total=False):
    vars: list[str]


class Solutions(TypedDict):
    """W3C SPARQL results: `boolean` for ASK, otherwise `results`.

    A graph comes as rows of `subject`, `predicate` and `object`.
    """

    head: Variables
    results: NotRequired[Bindings]
    boolean: NotRequired[bool]
