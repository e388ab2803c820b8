"""Feedback, archiving and consolidation."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from xm.types.common import Trial


class Feedback(TypedDict):
    ref: str
    helped: bool


class Archive(TypedDict):
    ref: str
    into: NotRequired[str | None]
    restore: NotRequired[bool | None]


class Consolidate(Trial, total=False):
    without_model: bool | None


class Consolidated(TypedDict):
    """How many memories were archived for each reason, related or distilled, and what was left undone."""

    id: str | None
    duplicate: int
    contradicted: int
    decayed: int
    related: int
    distilled: int
    changes: list[dict[str, Any]]
    offers: list[dict[str, Any]]
    skipped: list[str]
    dry_run: NotRequired[bool]
