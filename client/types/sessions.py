"""Sessions: the conversations and runs that writes belong to."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


Remark = Annotated[str, Limits(max_length=1_000)]

class StartSession(TypedDict, total=False):
    id: SessionId | None
    agent: Remark | None
    purpose: Remark | None

class EndSession(TypedDict, total=False):
    id: str | None



