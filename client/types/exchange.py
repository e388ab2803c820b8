"""Import and export."""

from typing import NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Write,
    Written,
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


class Uploading(TypedDict):
    upload: str


class Imported(Written):
    """`imported` and `links` count what the file held. The other counts need `read`."""

    format: str
    imported: int
    links: int
    created: NotRequired[int]
    updated: NotRequired[int]
    unchanged: NotRequired[int]
    skipped: NotRequired[int]
    linked: NotRequired[int]


class Download(TypedDict):
    """A file that the operation `download` hands over."""

    download: str
    bytes: int


class ExportedSpace(Download):
    format: str
    records: int
    links: int
    texts: int


class Downloaded(TypedDict):
    """`data` is in base64."""

    data: str
    last: bool
