"""The results of operations, as the OpenAPI document describes them. Any may gain keys."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

from xm.types.common import MemoryType


class Result(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Author(Result):
    node: str
    capability: str


class Archived(Result):
    reason: str
    at: str
    by: str | None


class Receipt(Result):
    """All that a write returns to a caller without `read`, or when it was only `proposed`."""

    id: str
    status: str | None = None


class MemoryRecord(Result):
    id: str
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
    updated_by: Author
    memory_type: MemoryType | None
    trust: float
    archived: Archived | None


class Hit(MemoryRecord):
    pool: str
    score: float


class LinkEnd(Result):
    id: str
    type: str
    label: str


class MemoryLink(Result):
    id: str
    type: str
    source: LinkEnd | None
    target: LinkEnd | None
    roles: dict[str, LinkEnd] | None = None
    at: str
    updated_by: Author


class Neighbourhood(Result):
    items: list[LinkEnd]
    links: list[MemoryLink]
    truncated: bool


class Backlink(Result):
    type: str
    role: str
    source: MemoryRecord


class Deletion(Receipt):
    deleted: bool | None = None


class Effect(Result):
    id: str
    action: str | None = None
    type: str | None = None
    label: str | None = None
    diff: dict[str, dict[Literal["from", "to"], Any]] | None = None


class Batch(Result):
    id: str
    status: str
    changes: list[Effect]


class HistoryEvent(Result):
    action: str
    at: str
    recorded_at: str
    by: Author
    batch: str
    operation: str
    source: str | None
    undone: bool
    diff: dict[str, dict[Literal["from", "to"], Any]] | None = None
    properties: dict[str, Any] | None = None


class Pack(Result):
    text: str
    tokens: int
    items: list[MemoryRecord]
    instructions: list[dict[str, Any]]
    full: bool


class Answer(Result):
    answer: str | None
    mode: str
    outcome: str
    sparql: str | None
    evidence: list[MemoryRecord]
    note: str | None


class Job(Result):
    id: str
    status: str
    changes: list[dict[str, Any]]


class Term(Result):
    type: str
    value: Any
    datatype: str | None = None


class Variables(Result):
    vars: list[str] | None = None


class Bindings(Result):
    bindings: list[dict[str, Term]]


class SparqlResults(Result):
    """W3C results JSON. A graph comes as rows of `subject`, `predicate` and `object`."""

    head: Variables
    results: Bindings | None = None
    boolean: bool | None = None


class Space(Result):
    id: str
    name: str
    records: int | None = None
    links: int | None = None


class Capability(Result):
    id: str
    name: str | None
    status: str
    permissions: list[str]
    expires_at: str | None
    spaces: list[str] | None
    types: list[str] | None
    holder: str | None
    rate: str | None
    model_budget: int | None
    parent: str | None
    last_used_at: str | None


class NewCapability(Capability):
    link: str


class Exported(Result):
    id: str
    link: str
    token: str | None = None


class AuditEntry(Result):
    at: str
    node: str
    capability: str | None
    operation: str
    space: str | None
    outcome: str
    detail: str | None
    count: int


class Page(Result):
    """`next` is the `cursor` of the following page."""

    items: list[dict[str, Any]]
    total: int
    next: str | None


def _page(item: Any) -> type[Page]:
    return create_model(f"{item.__name__}Page", __base__=Page, items=(list[item], ...))


_RECORDS = _page(MemoryRecord)

# Any other operation returns a Page if it takes a cursor, and otherwise some object.
RESULTS: dict[str, Any] = {
    "node.get": MemoryRecord,
    "node.create": MemoryRecord | Receipt,
    "node.update": MemoryRecord | Receipt,
    "node.delete": Deletion,
    "node.history": _page(HistoryEvent),
    "link.create": MemoryLink | Receipt,
    "link.delete": Deletion,
    "link.list": _page(MemoryLink),
    "apply": Batch | Receipt,
    "undo": Batch,
    "query.nodes": _RECORDS,
    "query.path": _RECORDS,
    "query.backlinks": _page(Backlink),
    "query.graph": Neighbourhood,
    "query.sparql": SparqlResults,
    "search": _page(Hit),
    "context": Pack,
    "ask": Answer,
    "write": Job | Receipt,
    "job.status": Job,
    "job.retry": Job,
    "job.list": _page(Job),
    "space.list": _page(Space),
    "cap.attenuate": NewCapability,
    "cap.budget": Capability,
    "cap.revoke": Capability,
    "cap.export": Exported,
    "cap.list": _page(Capability),
    "audit": _page(AuditEntry),
    "feed": dict[str, Any],
}
