"""Writes that wait for review."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Decision,
    Identified,
    Limits,
    Paged,
)
from xm.types.records import Effect


class ListProposals(Paged, total=False):
    all: bool | None


class AcceptProposal(Identified, Decision):
    pass


class RejectProposal(Identified, total=False):
    """The proposer is shown the `reason`."""

    reason: Annotated[str, Limits(max_length=2_000)] | None


class Preview(TypedDict, total=False):
    """What accepting a proposal changes, and the token that stands for that."""

    changes: list[Effect]
    shown: str


class Proposed(Preview):
    """One that waits has its `request`. A reviewer also gets a preview, or the `problem` with it."""

    id: str
    status: str
    created_at: str
    node: str
    capability: str
    capability_name: str | None
    request: NotRequired[list[dict[str, Any]]]
    source: NotRequired[str | None]
    at: NotRequired[str | None]
    problem: NotRequired[str]
    decided_at: NotRequired[str]
    reason: NotRequired[str]


class Decided(Preview):
    id: str
    status: Literal["accepted", "rejected", "dry_run"]
    batch: NotRequired[str]
    dry_run: NotRequired[bool]
