"""Import and export."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


class Piece(TypedDict):
    text: str
    upload: NotRequired[str | None]

class File(TypedDict, total=False):
    """`filename` only hints at the format."""

    format: str | None
    filename: str | None
    type: str | None

class ImportFile(Piece, File, Write):
    pass

class NextPiece(TypedDict):
    download: str



