"""Spaces."""

from typing import NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Named,
    Paged,
)
from xm.types.peers import MirrorState


class ListSpaces(Paged, total=False):
    """Records and links are counted unless `counts` is false."""

    counts: bool | None


class Space(TypedDict):
    id: str
    name: str
    records: NotRequired[int]
    links: NotRequired[int]
    mirror: NotRequired[MirrorState]


class Dropped(Named):
    dropped: bool
