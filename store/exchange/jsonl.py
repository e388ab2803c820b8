"""JSON Lines: xm's own format, which holds all that a view has.

docs/reference/import/exchange.md describes it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

from xm.errors import InvalidInput
from xm.schemas import xmd
from xm.schemas.times import format_time, parse_time
from xm.store.exchange.items import Item, Link, Record, Reference, SchemaText, Session, Source
from xm.store.journal.entity import Entity, Fields, encode
from xm.store.journal.ids import ID
from xm.store.journal.marks import MEMORY_TYPES, VOTES, archived, expiry
from xm.store.read.selection import EXPIRING, LINKS, Selection
from xm.store.read.serialize import Json, ordered_roles, quoted
from xm.store.read.view import View
from xm.wire import parse_json

T = TypeVar("T")

# A file without an expiry is written as format 1, which earlier releases read.
VERSION = 2
REFERENCES = Selection("e.kind = 'reference'")

_RECORD_KEYS = (
    *("type", "properties", "at", "session", "memory_type", "id", "kind"),
    *("created_at", "updated_at", "origin", "derived", "archived", "feedback", "expires_at"),
)
_LINK_KEYS = ("kind", "type", "roles", "id", "at", "derived")
_KEYS = {
    "record": dict.fromkeys(_RECORD_KEYS),
    "text": dict.fromkeys(_RECORD_KEYS),
    "link": dict.fromkeys(_LINK_KEYS),
    "reference": dict.fromkeys(("kind", "id", "node", "at")),
    "session": dict.fromkeys(("kind", "id", "agent", "purpose", "started_at", "ended_at")),
}
_NODE_ID = re.compile(r"[a-z2-7]{52}")
_REASON = re.compile(r"[a-z]{1,32}")
# A record's `at`, `created_at` and `updated_at` are usually equal.
_parse_time = lru_cache(maxsize=8)(parse_time)
_WHAT = {str: "text", bool: "true or false", dict: "an object"}


def lines(view: View, records: Iterable[Entity], sessions: Iterable[Mapping[str, object]]) -> Iterator[str]:
    catalog = view.catalog
    schema = {"schema": xmd.dump(catalog.schema), "strict": catalog.strict} if catalog.schema.objects else {}
    # A view that hides the field `node` does not know where a reference leads.
    nowhere = {each.id for each in view.scan(REFERENCES) if "node" not in each.fields}
    for line in chain(
        [{"xm_export": VERSION if any(view.scan(EXPIRING)) else 1, **schema}],
        ({key: {**each, "kind": "session"}[key] for key in _KEYS["session"]} for each in sessions),
        (record_line(view, record) for record in records),
        (
            {"kind": "reference", "id": each.id, "node": each.fields["node"], "at": format_time(each.at)}
            for each in view.scan(REFERENCES)
            if each.id not in nowhere
        ),
        (_link_line(view, link) for link in view.scan(LINKS) if nowhere.isdisjoint(link.fields.values())),
    ):
        yield encode(line) + "\n"


def record_line(view: View, record: Entity) -> Json:
    mark = archived(record)
    by = view.get(mark["by"]) if mark and mark["by"] else None
    rest = {
        "at": format_time(record.at),
        "session": record.session,
        "memory_type": record.memory_type,
        "created_at": format_time(record.created_at),
        "updated_at": format_time(record.updated_at),
        "origin": record.origin,
        "derived": record.derived,
        "archived": mark and {"reason": mark["reason"], "at": format_time(mark["at"]), "by": by and by.id},
        "feedback": {name: record.marks[name] for name in VOTES if name in record.marks},
        "expires_at": (end := expiry(record)) is not None and format_time(end),
    }
    return {
        **({} if record.kind == "record" else {"kind": record.kind}),
        "id": record.id,
        "type": view.catalog.types.name_of(record.type),
        "properties": view.catalog.named(record.type, record.fields),
        **{key: value for key, value in rest.items() if value},
    }


def _link_line(view: View, link: Entity) -> Json:
    return {
        "kind": "link",
        "id": link.id,
        "type": view.catalog.types.name_of(link.type),
        "roles": ordered_roles(view, link),
        "at": format_time(link.at),
        **({"derived": True} if link.derived else {}),
    }


def read(source: Source) -> Iterator[Item]:
    for line in source.lines():
        if not (line := line.strip()):
            continue
        # A lone brace opens an object that is spread over several lines.
        if line == "{" or not line.startswith("{"):
            raise InvalidInput(
                'expected one object a line, like {"type": "note", "properties": {...}}; '
                "for another format, see --format and --type"
            )
        yield item_of(source.scrub(parse_json(line), line))


def item_of(line: Json) -> Item:
    if line.keys() <= _KEYS["record"].keys() and "kind" not in line:
        return record_of(line)
    given, line = len(line), {key.strip().lower(): value for key, value in line.items()}
    if len(line) < given:
        raise InvalidInput("a key is given twice")
    if "xm_export" in line:
        if line["xm_export"] not in range(1, VERSION + 1):
            raise InvalidInput(
                f"the file has format {quoted(line['xm_export'])}, but this xm reads up to {VERSION}; "
                "upgrade xm"
            )
        return SchemaText(_get(line, "schema", str) or "", bool(_get(line, "strict", bool)))
    if (kind := _get(line, "kind", str) or "record") not in _KEYS:
        raise InvalidInput(f"'kind' must be one of {', '.join(_KEYS)}")
    if unknown := [key for key in line if key not in _KEYS[kind]]:
        advice = "" if "properties" in line or "kind" in line else ". For plain objects, give --type"
        raise InvalidInput(f"unknown key {quoted(unknown[0])}; a line has {', '.join(_KEYS[kind])}{advice}")
    if kind == "link":
        type_, roles = _get(line, "type", str), _get(line, "roles", dict)
        if not type_ or not roles:
            raise InvalidInput("a link needs 'type' as text and 'roles' as an object")
        ends = {role: id_ for role in roles if (id_ := _id(roles, role))}
        return Link(type_, ends, _id(line, "id"), time_in(line, "at"), bool(_get(line, "derived", bool)))
    if kind == "reference":
        id_, node = _id(line, "id"), _matching(line, "node", _NODE_ID, "a node id")
        if not id_ or not node:
            raise InvalidInput("a reference needs the 'id' of a record and the id of its 'node'")
        return Reference(id_, node, time_in(line, "at"))
    if kind == "session":
        if not (id_ := short_text(line, "id")):
            raise InvalidInput("a session needs an 'id'")
        about = short_text(line, "agent"), short_text(line, "purpose", 2000)
        return Session(id_, *about, time_in(line, "started_at"), time_in(line, "ended_at"))
    record = record_of(line)
    if kind == "text":
        record.kind = "text"
    return record


def record_of(line: Json) -> Record:
    type_, properties = line.get("type"), line.get("properties")
    if not isinstance(type_, str) or not isinstance(properties, dict):
        raise InvalidInput("a line needs 'type' as text and 'properties' as an object")
    record = Record(type_, properties)
    for key in line:
        if reader := _READERS.get(key):
            setattr(record, "identity" if key == "id" else key, reader(line, key))
    return record


def _get(line: Json, key: str, kind: type[T]) -> T | None:
    if (value := line.get(key)) is not None and not isinstance(value, kind):
        raise InvalidInput(f"'{key}' must be {_WHAT[kind]}")
    return value


def time_in(line: Json, key: str) -> int | None:
    if not isinstance(text := line.get(key), str | None):
        raise InvalidInput(f"'{key}' must be a time as text, like 2026-03-01T10:00:00Z")
    return _parse_time(text) if text else None


def short_text(line: Json, key: str, most: int = 256) -> str | None:
    if type(text := line.get(key)) is int:
        text = str(text)
    if text is not None and not (isinstance(text, str) and len(text) <= most):
        raise InvalidInput(f"'{key}' must be text of at most {most:,} characters")
    return text or None


def _matching(line: Json, key: str, pattern: re.Pattern[str], what: str) -> str | None:
    if (text := line.get(key)) is not None and not (isinstance(text, str) and pattern.fullmatch(text)):
        raise InvalidInput(f"{quoted(key)} must be {what}")
    return text


def _id(line: Json, key: str) -> str | None:
    return _matching(line, key, ID, "an id of 24 hex digits; other ids belong in 'properties'")


def _memory_type(line: Json, key: str) -> str | None:
    name = (_get(line, key, str) or "").strip().lower()
    if name and name not in MEMORY_TYPES:
        raise InvalidInput(f"'memory_type' must be one of {', '.join(MEMORY_TYPES)}")
    return name or None


def _archived(line: Json, key: str) -> Fields | None:
    if (mark := _get(line, key, dict)) is None:
        return None
    reason = _matching(mark, "reason", _REASON, "one word") or "archived"
    return {"reason": reason, "at": time_in(mark, "at"), "by": _id(mark, "by")}


def _feedback(line: Json, key: str) -> Fields | None:
    votes = _get(line, key, dict) or {}
    if not all(name in VOTES and type(count) is int and 0 <= count < 2**32 for name, count in votes.items()):
        raise InvalidInput(f"'feedback' holds counts of {', '.join(VOTES)}")
    return votes


_READERS: dict[str, Any] = {
    **dict.fromkeys(("at", "created_at", "updated_at", "expires_at"), time_in),
    "id": _id,
    "session": short_text,
    "memory_type": _memory_type,
    "origin": lambda line, key: _matching(line, key, _NODE_ID, "a node id"),
    "derived": lambda line, key: bool(_get(line, key, bool)),
    "archived": _archived,
    "feedback": _feedback,
}
