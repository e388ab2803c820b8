"""The keyword arguments that methods pass on to their operations, for type checkers. None leaves one out."""

from collections.abc import Sequence

from typing_extensions import TypedDict


class Paged(TypedDict, total=False):
    limit: int | None
    cursor: str | None


class Read(TypedDict, total=False):
    as_of: str | None


class Trial(TypedDict, total=False):
    dry_run: bool | None


class Decision(Trial, total=False):
    shown: str | None


class OfType(TypedDict, total=False):
    type: str | None


class Waiting(TypedDict, total=False):
    wait: bool | None


class Situated(TypedDict, total=False):
    project: str | None
    role: str | None


class Write(Trial, total=False):
    at: str | None
    source: str | None
    memory_type: str | None
    idempotency_key: str | None


class Create(Write, total=False):
    expected_version: int | None


class Change(Create, OfType): ...


class Get(Read, OfType, total=False):
    follow: bool | None


class History(Paged, OfType): ...


class Listing(Read, Paged): ...


class Links(Listing, OfType): ...


class Nodes(Listing, total=False):
    in_session: str | None
    memory_type: str | None


class Query(Read, total=False):
    timeout: float | None
    join: Sequence[str] | None


class Across(TypedDict, total=False):
    peers: Sequence[str] | None
    peer_timeout: float | None


class Recall(Read, Across, total=False):
    pools: Sequence[str] | None
    since: str | None
    until: str | None
    without: Sequence[str] | None
    expand: str | None
    memory_types: Sequence[str] | None
    archived: bool | None


class Search(Recall, Paged, total=False):
    explain: bool | None


class Context(Recall, Situated, total=False):
    budget: int | None
    format: str | None
    focus: str | None
    compress: bool | None


class Text(Write, Waiting, total=False):
    mode: str | None


class Ask(Read, Across, total=False):
    limit: int | None


class Jobs(Paged, total=False):
    status: str | None


class Instruct(Situated, Trial, total=False):
    layer: str | None
    lock: bool | None


class Instructions(Situated, Paged, total=False):
    all: bool | None


class Terms(TypedDict, total=False):
    parent: str | None
    name: str | None
    ttl: str | None
    all_spaces: bool | None
    types: Sequence[str] | None
    records: Sequence[str] | None
    fields: Sequence[str] | None
    hide: Sequence[str] | None
    memory_types: Sequence[str] | None
    holder: str | None
    rate: str | None
    model_budget: int | None


class Migration(Decision, total=False):
    strict: bool | None
    allow_loss: bool | None
    plan: str | None
    plan_filename: str | None
