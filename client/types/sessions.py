"""Sessions: the conversations and runs that writes belong to."""

from typing import Annotated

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
