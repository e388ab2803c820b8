"""Named peers and their mirrors."""

from typing_extensions import TypedDict

from xm.types.common import (
    Named,
)


class AddPeer(Named):
    link: str


class MovePeer(Named):
    address: str


class Follow(Named, total=False):
    into: str | None
    source: str | None
    keep: bool | None


class Sync(TypedDict, total=False):
    name: str | None
