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


class Conversations(TypedDict):
    """The space that holds what was captured beside another."""

    name: str
    records: NotRequired[int]


class Space(TypedDict):
    """The local owner is told the `folder` of a project."""

    id: str
    name: str
    records: NotRequired[int]
    links: NotRequired[int]
    mirror: NotRequired[MirrorState]
    folder: NotRequired[str | None]
    conversations: NotRequired[Conversations]


class Dropped(Named):
    dropped: bool
