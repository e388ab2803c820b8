"""Sessions: the conversations and runs that writes belong to."""

from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Limits,
    SessionId,
)

Remark = Annotated[str, Limits(max_length=1_000)]


class StartSession(TypedDict, total=False):
    id: SessionId | None
    agent: Remark | None
    purpose: Remark | None


class EndSession(TypedDict, total=False):
    id: str | None


class Session(TypedDict):
    """One that was never started has only its `id`. A listing counts its `records`."""

    id: str
    agent: str | None
    purpose: str | None
    node: str | None
    capability: str | None
    started_at: str | None
    ended_at: str | None
    records: NotRequired[int]
