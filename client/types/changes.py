"""The changes that make up a batch, as callers write them.

The store works on these very objects, so they are models. The client never imports this module.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from xm.errors import LimitExceeded
from xm.types.common import Decision, MemoryType, SessionId, Write

MAX_BATCH_CHANGES = 10_000


class _Change(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    at: str | None = None


class _RecordChange(_Change):
    type: str | None = None
    key: dict[str, Any] | None = None
    ref: str | None = None
    expected_version: int | None = None


class Put(_RecordChange):
    """Create a record, or update the one that `ref`, `key` or the key among `values` names."""

    op: Literal["put"] = "put"
    values: dict[str, Any] = Field(default_factory=dict)
    session: SessionId | None = None
    memory_type: MemoryType | None = None
    expires: Annotated[str, Field(max_length=100)] | None = None
    # A name by which later changes of the batch can refer to this record.
    alias: Annotated[str, Field(min_length=1, max_length=128)] | None = None


class Delete(_RecordChange):
    op: Literal["delete"] = "delete"


class _LinkChange(_Change):
    type: str
    roles: dict[str, str | dict[str, Any] | None]


class Link(_LinkChange):
    op: Literal["link"] = "link"


class Unlink(_LinkChange):
    op: Literal["unlink"] = "unlink"


Change = Annotated[Put | Delete | Link | Unlink, Field(discriminator="op")]


class Apply(Write, Decision):
    changes: Annotated[list[Change], Field(fail_fast=True)]


def check_batch_size(changes: int) -> None:
    if changes > MAX_BATCH_CHANGES:
        raise LimitExceeded(f"a batch holds at most {MAX_BATCH_CHANGES:,} changes; use 'xm import' for more")
