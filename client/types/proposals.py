"""Writes that wait for review."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Decision,
    Identified,
    Paged,
)
from xm.types.records import Effect


class ListProposals(Paged, total=False):
    all: bool | None


class AcceptProposal(Identified, Decision):
    pass


class Preview(TypedDict, total=False):
    """What accepting a proposal changes, and the token that stands for that."""

    changes: list[Effect]
    shown: str


class Proposed(Preview):
    """One that waits has its `request`, and a preview or the `problem` that prevents one."""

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


class Decided(Preview):
    id: str
    status: Literal["accepted", "rejected", "dry_run"]
    batch: NotRequired[str]
    dry_run: NotRequired[bool]
