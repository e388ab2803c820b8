"""What a schema is, and the one rule for names."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from xm.errors import InvalidInput
from xm.schemas.messages import shown

Scalar = str | int | float | bool
ValueType = Literal["str", "int", "float", "bool", "date", "datetime"]
OnDelete = Literal["cascade", "nullify"]

MAX_NAME_LENGTH = 128

# Controls proper, line separators, direction overrides and lone surrogates. Joiners are absent because
# Persian and emoji need them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Field:
    """`enum` and `default` hold values in their stored form."""

    name: str
    type: ValueType
    required: bool = False
    enum: tuple[Scalar, ...] | None = None
    default: Scalar | None = None
    description: str | None = None


@dataclass(frozen=True)
class ObjectType:
    """`key` names the fields that identify a record. With an empty key, no two records are the same."""

    name: str
    fields: dict[str, Field]
    key: tuple[str, ...]
    description: str | None = None

    def needs(self, field: Field) -> bool:
        """Whether every record has a value for the field."""
        return field.required or field.name in self.key


@dataclass(frozen=True)
class Role:
    """One end of a relation. `type` names an object type."""

    name: str
    type: str
    on_delete: OnDelete
    description: str | None = None


@dataclass(frozen=True)
class Relation:
    """Each of `keys` lists roles. No two links may have the same records in all the roles of a key."""

    name: str
    roles: dict[str, Role]
    keys: dict[str, tuple[str, ...]]
    description: str | None = None


@dataclass(frozen=True)
class Schema:
    objects: dict[str, ObjectType]
    relations: dict[str, Relation]
    title: str | None = None
    description: str | None = None


def check_name(text: str, what: str) -> str:
    """The stored spelling of a name. `what` says what is named, such as "type" or "field"."""
    name = text.strip()
    # Normalising can take quadratic time, and it never shrinks text to less than a quarter.
    if not name.isascii() and len(name) <= 4 * MAX_NAME_LENGTH:
        name = unicodedata.normalize("NFC", name)
    if not name:
        raise InvalidInput(f"the {what} name is empty; give it a name")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"the {what} name {shown(name)} is over {MAX_NAME_LENGTH} characters; shorten it")
    if not name.isprintable() and _CONTROL.search(name):
        raise InvalidInput(f"the {what} name {shown(name)} holds a control character; remove it")
    return name
