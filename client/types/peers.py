"""Named peers and their mirrors."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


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



