"""A recalled memory as one line, with its short id, date, source and the passage that matters; or whole."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice
from typing import cast

from xm.schemas.times import format_day
from xm.store.journal.entity import EXCHANGE, MESSAGE, Entity
from xm.store.journal.ids import short_id
from xm.store.journal.index_keys import as_text
from xm.store.read.serialize import ends_json, record_json
from xm.store.read.view import View
from xm.store.search.documents import PASSAGE_CHARACTERS, dated, pool_of, texts_in
from xm.store.text.excerpts import excerpt
from xm.store.text.sections import section_of
from xm.types.recall import Memory, Source

_FILES_NAMED = 5
_LINKS_NAMED = 20
_NODE_CHARACTERS = 10
_RECOGNISABLE = 200
# Control characters and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The tags in which xm and the clients wrap what they add to a context. Stored text must not end them.
_WRAPPERS = re.compile(r"<(?=\s*/?\s*(?:xm-memory|system-reminder|hook_context))", re.IGNORECASE)


@dataclass(frozen=True)
class Recalled:
    item: Memory
    line: str
    at: int
    relevance: float


def one_line(text: str) -> str:
    """On one line, stored text cannot start a heading or an entry of its own."""
    return _WRAPPERS.sub("‹", _CONTROLS.sub("\ufffd", " ".join(text.split())))


@dataclass(frozen=True)
class Wording:
    """`terms` choose the passage, of about `size` characters. What no node of the `reader` wrote is marked.

    In a long value, they choose within the passage that a search `matched`.
    """

    source: Source
    reader: Set[str]
    size: int
    terms: Sequence[str] = ()
    zone: tzinfo | None = None
    matched: str = ""

    def recalled(self, view: View, record: Entity, relevance: float = 0) -> Recalled:
        passage, at = one_line(self._passage(view, record)), dated(view, record, pool_of(view, record))
        other = next((node for node in (record.updated_node, record.origin) if node not in self.reader), None)
        source = f"{self.source}, reported by {other[:_NODE_CHARACTERS]}" if other else self.source
        source += "" if record.live else ", deleted"
        added = {"short_id": short_id(record.id), "source": self.source, "passage": passage}
        line = f"- [{short_id(record.id)}] {format_day(at, self.zone)} {source}: {passage}"
        return Recalled(cast(Memory, {**record_json(view, record), **added}), line, at, relevance)

    def _passage(self, view: View, record: Entity) -> str:
        named = view.catalog.named(record.type, record.fields)
        values = {name: self._from_match(", ".join(texts_in(value))) for name, value in named.items()}
        if record.type == EXCHANGE and "prompt" in values:
            return self._exchange(values, texts_in(named.get("files")))
        if record.type == MESSAGE and {"role", "content", "title"} <= values.keys():
            said = excerpt(values["content"], self.terms, self.size)
            return f"({values['title'][:_RECOGNISABLE]}) {values['role'][:_RECOGNISABLE]}: {said}"
        if (section := section_of(named, self.matched, self.terms)) and section.text:
            return f"({section.place[:_RECOGNISABLE]}) {excerpt(section.text, self.terms, self.size)}"
        if values.keys() == {"content"}:
            return excerpt(values["content"], self.terms, self.size)
        fields = "; ".join(f"{name}: {value}" for name, value in values.items())
        return f"({view.catalog.types.name_of(record.type)}) {excerpt(fields, self.terms, self.size)}"

    def _from_match(self, value: str) -> str:
        start = value.find(self.matched[:_RECOGNISABLE]) if len(value) > PASSAGE_CHARACTERS else 0
        end = start + max(len(self.matched), self.size)
        return f"…{value[start:end]}{'…' * (end < len(value))}" if start > 0 else value

    def _exchange(self, values: dict[str, str], files: list[str]) -> str:
        answer = values.get("answer", "")
        prompt = excerpt(values["prompt"], self.terms, max(self.size // 2, self.size - len(answer)))
        parts = [f"User: {prompt}"]
        if answer:
            parts.append(
                f"Agent: {excerpt(answer, self.terms, max(self.size // 2, self.size - len(prompt)))}"
            )
        if files:
            named = excerpt(", ".join(files[:_FILES_NAMED]), self.terms, self.size // 2)
            more = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
            parts.append(f"Edited: {named}{more}")
        if not self.terms and "branch" in values:
            parts.append(f"Branch: {values['branch'][:100]}")
        return " | ".join(parts)


def whole(view: View, recalled: Recalled) -> str:
    item = recalled.item
    lines = [f"{recalled.line[2:].partition(': ')[0]}, {one_line(item['type'])}"]
    lines += [f"{name}: {as_text(value)}" for name, value in item["properties"].items()]
    links = view.links_of(record, newest_first=True) if (record := view.get(item["id"])) else ()
    for link in (ends_json(view, each) for each in islice(links, _LINKS_NAMED)):
        arrow = {"source": link["source"], "target": link["target"]}
        ends = link["roles"].items() if "roles" in link else arrow.items()
        named = (f"{role} [{short_id(end['id'])}] {end['label']}" for role, end in ends if end)
        lines.append(one_line(f"link {link['type']}: {'; '.join(named)}"))
    return _WRAPPERS.sub("‹", "\n".join(lines))
