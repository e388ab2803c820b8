"""The lines in which a client sends a folder's changes."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from xm.errors import InvalidInput
from xm.store.exchange.items import Item, Source
from xm.store.exchange.jsonl import item_of
from xm.store.read.serialize import quoted
from xm.wire import parse_json

_Text = Annotated[str, Field(max_length=5_000)]
_MOST_LINKS = 100_000


class Place(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    folder: _Text
    path: _Text


class Note(BaseModel):
    """`record` is a line of JSON Lines, which needs no type. A declared type need not have the `extras`."""

    model_config = ConfigDict(extra="forbid")

    path: _Text
    digest: Annotated[str, Field(min_length=1, max_length=64)]
    record: dict[str, Any]
    extras: dict[str, Any] = {}
    modified_at: str | None = None
    # Where the same file was imported before: from another root, or before its folder was moved.
    was: Place | None = None
    names: Annotated[list[_Text], Field(max_length=1_000)] = []
    mentions: Annotated[list[tuple[_Text, _Text, bool]], Field(max_length=_MOST_LINKS)] = []
    # In an exported file, the properties that were changed, added or removed since.
    edited: Annotated[list[_Text], Field(max_length=10_000)] = []
    links: Annotated[list[dict[str, Any]], Field(max_length=_MOST_LINKS)] = []

    @property
    def identity(self) -> str | None:
        return id_ if isinstance(id_ := self.record.get("id"), str) else None

    @property
    def content(self) -> str:
        values = self.record.get("properties")
        return str(values.get("content", "")) if isinstance(values, dict) else ""


def read(source: Source) -> Iterator[Note | Place | Item]:
    """A `Place` is that of a file that is gone."""
    for text in filter(str.strip, source.lines()):
        source.step()
        if not isinstance(line := source.scrub(parse_json(text), text), dict):
            raise InvalidInput("expected a JSON object")
        try:
            if line.keys() == {"note"}:
                yield Note.model_validate(line["note"])
            else:
                yield Place.model_validate(line["gone"]) if line.keys() == {"gone"} else item_of(line)
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInput(f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}") from None
