"""Import and export."""

from collections.abc import Sequence
from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from xm.types.common import Limits, Write, Written


class Piece(TypedDict):
    text: str
    upload: NotRequired[str | None]


class File(TypedDict, total=False):
    """`filename` only hints at the format."""

    format: str | None
    filename: str | None
    type: str | None


class ImportFile(Piece, File, Write):
    """`leave_out` names columns or properties that are not imported."""

    leave_out: NotRequired[Annotated[Sequence[str], Limits(max_length=16_384)] | None]


class ImportNotes(Piece, Write):
    """The text has a line of JSON for each note that is new, changed or gone; SPEC.md describes them.

    `folder` only tells this folder from others. The node never opens it.
    """

    folder: Annotated[str, Limits(min_length=1, max_length=5_000)]
    type: NotRequired[str | None]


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


class Skipped(TypedDict):
    file: str
    reason: str


class ImportedNotes(Imported):
    """`imported` and `links` count the notes that were sent and the links that were new to them."""

    skipped_files: list[Skipped]
    renamed: NotRequired[int]
    deleted: NotRequired[int]
    unlinked: NotRequired[int]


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
