"""Import and export."""

from typing import NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Write,
)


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
