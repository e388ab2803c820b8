"""A space's schema, and migrations to another."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Author,
    Decision,
)


class SchemaSource(TypedDict, total=False):
    """The text of a schema or, without one, the name of a bundled schema."""

    text: str | None
    filename: str | None


class Consenting(Decision, total=False):
    allow_loss: bool | None


class MigrationOptions(Consenting, total=False):
    strict: bool | None
    plan: str | None
    plan_filename: str | None


class ApplySchema(SchemaSource, MigrationOptions):
    pass


class ShowSchema(TypedDict, total=False):
    """The format is `xmd` by default."""

    format: Literal["xmd", "json-schema", "shacl"] | None


class Schema(TypedDict):
    xmd_version: str
    title: NotRequired[str]
    description: NotRequired[str]
    objects: dict[str, dict[str, Any]]
    relations: dict[str, dict[str, Any]]
    version: int | None
    strict: bool
    text: str | None


class Summary(TypedDict):
    title: str | None
    objects: list[str]
    relations: list[str]


class Valid(Summary):
    valid: bool


class Step(TypedDict):
    action: str
    kind: str
    name: str
    detail: str


class Migration(Summary):
    """With `read`, it also counts each kind of loss. `refusal` says why a dry run would not be applied."""

    version: int
    changed: bool
    steps: list[Step]
    shown: str
    records_touched: NotRequired[int]
    records_deleted: NotRequired[int]
    links_deleted: NotRequired[int]
    values_dropped: NotRequired[int]
    values_unconvertible: NotRequired[int]
    key_collisions: NotRequired[int]
    required_missing: NotRequired[int]
    examples: NotRequired[list[str]]
    dry_run: NotRequired[bool]
    refusal: NotRequired[str | None]


class SchemaVersion(TypedDict):
    version: int
    batch: str
    recorded_at: str
    by: Author
    status: str
    steps: list[Step]


class Shapes(TypedDict):
    """SHACL, as Turtle."""

    text: str


JsonSchema = dict[str, Any]
