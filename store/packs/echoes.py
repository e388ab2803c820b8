"""Taking the lines of a context pack out of a text that is written back.

If they were stored, the next pack would hold both them and their records, and double with each round. A line
is removed only if its id is in the view and all that it says is stored there, so an edited line stays.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import toon_format

from xm.store.journal.entity import Entity, encode
from xm.store.packs.pack_text import phrase
from xm.store.packs.packing import link_texts, rule_values, values_of
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.search.documents import current_documents, is_long, transitions_of
from xm.store.search.hit import Hit
from xm.store.text.filler import compressed

_BULLET = re.compile(r"- \d{4}-\d\d-\d\d \[([0-9a-f]{24})\] (?:reported by \w+: )?")
_COLUMNS = re.compile(r'(?:^[^\[:"]{0,200}|[\w.]{1,200}|"[^"]{1,200}")\[\d+\](\{_id,_date,.{1,4000}\}:)\s*$')
_ROW = re.compile(r'\s*"?[0-9a-f]{24}"?,')
_JSON = re.compile(r'\{"[^"]{1,200}":\[\{"_id":"')
# Remarks that a pack adds to an entry. They are not stored anywhere, but are removed with it.
_REMARK = re.compile(r"(?:\(superseded\): true|yields_to: [0-9a-f]{24}); ")
_OWN_KEYS = ("_id", "_date", "_reported_by")


def _respaced(text: str) -> str:
    return " ".join(text.split()).replace(" ;", ";")


class Echoes:
    """`rules` are the instructions that the writer may read. With `past`, former values count as stored."""

    def __init__(self, view: View, rules: list[Entity], *, past: bool) -> None:
        self._view, self._rules, self._past = view, {rule.id: rule for rule in rules}, past
        self._known: dict[str, set[str]] = {}
        # The ids of the entries that were removed.
        self.found: list[str] = []

    def removed_from(self, text: str) -> str:
        kept: list[str] = []
        columns, heading = "", None
        # The headings of removed rows, and of rows that stay, by their position in `kept`.
        emptied: dict[int, str] = {}
        needed: set[int] = set()
        for line in text.split("\n"):
            self._view.check()
            if (table := "]{_id," in line and _COLUMNS.search(line)) or line.startswith("## "):
                columns = table[1] if table else ""
                heading = len(kept), line[: table.start()] if table else ""
                kept.append(line)
                continue
            rest = self._rest_of(line, columns)
            if heading and rest != line:
                emptied[heading[0]] = heading[1]
            elif heading and (_ROW.match(line) or _BULLET.match(line)):
                needed.add(heading[0])
            else:
                heading = None
            if rest == line or rest.strip():
                kept.append(rest)
        return "\n".join(
            line if n in needed or n not in emptied else emptied[n]
            for n, line in enumerate(kept)
            if n in needed or emptied.get(n, True)
        )

    def _rest_of(self, line: str, columns: str) -> str:
        with suppress(ValueError, RecursionError):
            if columns and _ROW.match(line):
                rows = toon_format.decode(f"[1]{columns}\n  {line.strip()}")
                return "" if isinstance(rows, list) and self._is_echo(rows[0]) else line
            if (bullet := _BULLET.search(line)) and self._is_stored(bullet[1], line[bullet.end() :]):
                return line[: bullet.start()]
            if found := _JSON.search(line):
                tables, end = json.JSONDecoder().raw_decode(line, found.start())
                if (rest := self._other_rows(tables)) != tables:
                    return line[: found.start()] + (encode(rest) if rest else "") + line[end:]
        return line

    def _other_rows(self, tables: Json) -> Json:
        rest = {
            name: [row for row in rows if not self._is_echo(row)] if isinstance(rows, list) else rows
            for name, rows in tables.items()
        }
        return {name: rows for name, rows in rest.items() if rows or rows == tables[name]}

    def _is_echo(self, row: object) -> bool:
        if not isinstance(row, dict):
            return False
        values = (
            phrase(name.removesuffix("_") if name.startswith("_") else name, value)
            for name, value in row.items()
            if value is not None and name not in _OWN_KEYS
        )
        return self._is_stored(str(row.get("_id")), "; ".join(values))

    def _is_stored(self, id_: str, said: str) -> bool:
        """Whether `said` is a series of the entity's own phrases. A value may itself hold a semicolon."""
        if id_ not in self._known:
            self._known[id_] = set(map(_respaced, self._phrases(id_)))
        known, said, start = self._known[id_], f"{_respaced(said)}; ", 0
        lengths = sorted(set(map(len, known)), reverse=True)
        while known and start < len(said):
            self._view.check()
            ends = (start + length for length in lengths if said.startswith("; ", start + length))
            if end := next((end for end in ends if said[start:end] in known), None):
                start = end + 2
            elif remark := _REMARK.match(said, start):
                start = remark.end()
            else:
                return False
        self.found += [id_] if known else []
        return bool(known)

    def _phrases(self, id_: str) -> Iterator[str]:
        """Every `name: value` phrase that a pack could hold for this id."""
        view = self._view
        if rule := self._rules.get(id_):
            yield from (phrase(*pair) for pair in rule_values(rule).items())
        entity = view.get(id_, dead=self._past)
        if entity is None or entity.kind not in ("record", "text"):
            return
        passages = [each.text for each in current_documents(view, entity)] if is_long(entity) else [""]
        values = [values_of(view, Hit(entity, "notes", 0, passage, 0)) for passage in passages]
        for change in transitions_of(view, entity) if self._past else ():
            values.append(values_of(view, Hit(entity, "transitions", 0, "", 0, change)))
            values += [{change.facts["field"]: change.facts["from"]}] if change.facts["field"] else []
        for name, value in (pair for each in values for pair in each.items()):
            yield phrase(name, value)
            if isinstance(value, str):
                yield phrase(name, compressed(value))
            elif isinstance(value, float) and value.is_integer():
                yield phrase(name, int(value))  # as TOON writes it
        for link in link_texts(view, entity):
            yield from (phrase("(links)", link), link)
