"""The items that a model returns when it reads a text. `id` is an alias such as "k1", not a stored id."""

from collections.abc import Hashable
from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from xm.node.models.dialogue import Item

MAX_QUOTES = 8


class Mention(Item):
    type: str
    quote: str


class RecordItem(Item):
    id: str
    type: str
    action: Literal["keep", "rename", "delete"] = "keep"
    quote: str

    @property
    def subject(self) -> Hashable:
        return self.id


class FieldItem(Item):
    id: str
    field: str
    quote: str

    @property
    def subject(self) -> Hashable:
        return self.id, self.field


class ValueItem(Item):
    id: str
    field: str
    value: str | None
    quotes: list[str] = Field(validation_alias=AliasChoices("quotes", "quote"), max_length=MAX_QUOTES)

    @property
    def subject(self) -> Hashable:
        return self.id, self.field

    @field_validator("quotes", mode="before")
    @classmethod
    def _as_list(cls, quotes: Any) -> Any:
        """Every other item has one `quote`, and a model that no grammar binds mixes them up."""
        return [quotes] if isinstance(quotes, str | int | float) else quotes

    @field_validator("value", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else value


class RoleItem(Item):
    role: str
    id: str


class LinkItem(Item):
    type: str
    action: Literal["link", "unlink"] = "link"
    roles: list[RoleItem]
    quote: str

    @property
    def subject(self) -> Hashable:
        return self.type, self.action, frozenset(role.id for role in self.roles)


class Unstored(Item):
    fact: str
    quote: str


class Verdict(Item):
    number: int
    supported: bool
