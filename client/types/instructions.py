"""Instructions, rule files, and the promotion of learnings."""

from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Counted,
    Limits,
    Paged,
    Situated,
    Trial,
)

Layer = Literal["org", "project", "user", "local", "role"]


class Layered(Situated, Trial, total=False):
    layer: Layer | None


class InstructOptions(Layered, total=False):
    lock: bool | None


class Instruct(InstructOptions):
    """The layer is `project` by default."""

    text: str


class Promote(InstructOptions):
    ref: str
    text: NotRequired[str | None]
    decline: NotRequired[bool | None]


class ListInstructions(Situated, Paged, total=False):
    all: bool | None


class RuleFile(TypedDict):
    """`name` is the file's path as it is shown, and `key` tells it from other files of that name."""

    name: Annotated[str, Limits(max_length=255)]
    key: str
    text: str


class ImportRules(Layered):
    files: Annotated[list[RuleFile], Limits(max_length=500)]


class ExportRules(Situated, total=False):
    """By default, every layer but `local`."""

    layers: list[Layer] | None
    by_file: bool | None


Instruction = TypedDict(
    "Instruction",
    {
        "id": str,
        "type": str,
        "content": str,
        "layer": str,
        "for": str | None,
        "locked": bool,
        "section": str | None,
        "paths": list[str] | None,
        "file": str | None,
        "origin": str,
        "created_at": str,
        "yields_to": NotRequired[str | None],
        "dry_run": NotRequired[bool],
    },
)


class Removed(TypedDict):
    id: str
    removed: bool


class Declined(TypedDict):
    id: str
    declined: bool


class Lint(TypedDict):
    kind: str
    message: str
    ids: list[str]


class ImportedFile(TypedDict):
    file: str
    layer: str
    added: int
    removed: int
    unchanged: int


class ImportedFiles(Counted):
    items: list[ImportedFile]
    dry_run: NotRequired[bool]


class ExportedFile(TypedDict):
    name: str
    text: str


class ExportedRules(TypedDict):
    """It has `text` or, `by_file`, `files`."""

    rules: int
    text: NotRequired[str]
    files: NotRequired[list[ExportedFile]]
