"""Feedback, archiving and consolidation."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


class Feedback(TypedDict):
    ref: str
    helped: bool

class Archive(TypedDict):
    ref: str
    into: NotRequired[str | None]
    restore: NotRequired[bool | None]



