"""Spaces."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


class ListSpaces(Paged, total=False):
    """Records and links are counted unless `counts` is false."""

    counts: bool | None


class Space(TypedDict):
    id: str
    name: str
    records: NotRequired[int]
    links: NotRequired[int]
