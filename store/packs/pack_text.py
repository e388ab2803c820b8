"""The entries of a context pack, and their text as TOON, Markdown or JSON."""

import re
from dataclasses import dataclass
from typing import Literal

import toon_format

from xm.store.journal.entity import encode
from xm.store.journal.index_keys import as_text
from xm.store.read.serialize import Json

Format = Literal["toon", "markdown", "json"]

# Characters that could end a line, reorder it or drive a terminal. Escaping them later would add tokens.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Entry:
    """`origin` is None for what the reader's own node alone wrote."""

    id: str
    type: str
    date: str
    origin: str | None
    values: Json

    def flat(self) -> Json:
        # The user's own `_id` must not pass for ours.
        values = {f"{name}_" if name.startswith("_") else name: value for name, value in self.values.items()}
        return {
            "_id": self.id,
            "_date": self.date,
            **({"_reported_by": self.origin} if self.origin else {}),
            **values,
        }


def render(entries: list[Entry], format_: Format) -> str:
    return _CONTROLS.sub("\ufffd", _formatted(entries, format_))


def _formatted(entries: list[Entry], format_: Format) -> str:
    if not entries:
        return ""
    by_type: dict[str, list[Entry]] = {}
    for entry in entries:
        by_type.setdefault(entry.type, []).append(entry)
    if format_ == "json":
        return encode({name: [entry.flat() for entry in group] for name, group in by_type.items()})
    if format_ == "toon":
        return str(toon_format.encode({name: _table(group) for name, group in by_type.items()}))
    return "\n".join(line for name, group in by_type.items() for line in (f"## {name}", *map(_bullet, group)))


def _table(entries: list[Entry]) -> list[Json]:
    """TOON writes the keys once only if every row has them all, and holds plain values."""
    rows = [entry.flat() for entry in entries]
    names = dict.fromkeys(name for row in rows for name in row)
    return [
        {name: as_text(v) if isinstance(v := row.get(name), dict | list) else v for name in names}
        for row in rows
    ]


def phrase(name: str, value: object) -> str:
    """One value as a Markdown entry shows it."""
    return _CONTROLS.sub("\ufffd", " ".join(f"{name}: {as_text(value)}".split()))


def _bullet(entry: Entry) -> str:
    origin = f" reported by {entry.origin}:" if entry.origin else ""
    values = "; ".join(f"{name}: {as_text(value)}" for name, value in entry.values.items())
    # On one line, stored text cannot start a heading or an entry of its own.
    return " ".join(f"- {entry.date} [{entry.id}]{origin} {values}".split())
