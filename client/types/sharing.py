"""Capabilities, and the log of their use."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Joined,
    Limits,
    MemoryType,
    Paged,
)

Names = Annotated[Sequence[str], Limits(min_length=1, max_length=1_000)]
Tokens = Annotated[int, Limits(ge=0, le=10**15)]
LinkFormat = Literal["sturdyref", "ocapn", "token", "websocket"]


class ShareOptions(TypedDict, total=False):
    parent: str | None
    name: str | None
    ttl: str | None
    all_spaces: bool | None
    join: Joined | None
    types: Names | None
    records: Names | None
    fields: Names | None
    hide: Names | None
    memory_types: Annotated[Sequence[MemoryType], Limits(min_length=1)] | None
    holder: str | None
    claim: bool | None
    rate: str | None
    model_budget: Tokens | None


class Attenuate(ShareOptions, total=False):
    """A `draft` grants nothing until `cap.confirm` issues it."""

    permissions: list[str] | None
    draft: bool | None


class CapabilityRef(TypedDict):
    ref: str


class Budget(CapabilityRef):
    tokens: Tokens


class Inspect(TypedDict, total=False):
    ref: str | None


class ExportLink(CapabilityRef, total=False):
    """The format is `sturdyref` by default."""

    format: LinkFormat | None


class AuditFilter(Paged, total=False):
    capability: str | None
    outcome: str | None


class Capability(TypedDict):
    id: str
    name: str | None
    status: str
    permissions: list[str]
    expires_at: str | None
    spaces: list[str] | None
    join: NotRequired[list[str]]
    types: list[str] | None
    memory_types: list[str] | None
    fields: dict[str, list[str]] | None
    link_types: list[str] | None
    records: list[str] | None
    model_budget: int | None
    holder: str | None
    # Whether the first node that uses it becomes its holder.
    claim: NotRequired[bool]
    claimed_at: NotRequired[str | None]
    rate: str | None
    parent: str | None
    depth: int
    created_at: str | None
    last_used_at: str | None
    issuer: str
    address: NotRequired[str | None]


class Shared(Capability):
    link: str


class Inspected(TypedDict):
    """What a link says of itself."""

    id: str
    issuer: str
    address: str | None
    expires_at: str | None


class Exported(TypedDict):
    """A share link from the keyring has no `id`."""

    id: NotRequired[str]
    link: str
    token: NotRequired[str]


class AuditEntry(TypedDict):
    at: str
    node: str
    capability: str | None
    capability_name: str | None
    operation: str
    space: str | None
    outcome: str
    detail: str | None
    count: int
