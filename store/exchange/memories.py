"""The files of other memory systems: the MCP memory server's and mem0's."""

import json
from collections.abc import Iterator
from itertools import groupby

from xm.errors import InvalidInput
from xm.store.exchange.items import Item, Link, Record, Source
from xm.store.exchange.json_stream import JsonStream
from xm.store.exchange.jsonl import short_text, time_in
from xm.store.journal.entity import Fields, encode
from xm.store.read.serialize import Json, quoted
from xm.store.write.validation import check_size

# The type of an entity that a relation names but no line describes.
_UNDESCRIBED = "entity"
# mem0 computes `hash` from the text, and `score` for one search.
_MEM0_BOOKKEEPING = ("id", "memory", "created_at", "updated_at", "run_id", "hash", "score")


def read_mcp(source: Source) -> Iterator[Item]:
    """An entity is known by its name. It may have several lines, and they may follow its relations."""
    db = source.staging
    db.execute("CREATE TABLE lines (line INTEGER, name TEXT, data TEXT)")
    for data in JsonStream(source).objects(("entities", "relations")):
        source.step()
        kind = str(data.pop("type", "relation" if "relationType" in data else "entity")).strip().lower()
        if kind not in ("entity", "relation"):
            raise InvalidInput("'type' must be entity or relation")
        name = _text(data, "name") if kind == "entity" else None
        db.execute("INSERT INTO lines VALUES (?, ?, ?)", (source.place, name, encode(data)))
    entities = db.execute(
        """SELECT name, line, data FROM lines WHERE name IS NOT NULL
           ORDER BY min(rowid) OVER (PARTITION BY name), rowid"""
    )
    for name, rows in groupby(entities, lambda row: row[0]):
        values: Fields = {"name": name}
        for _, source.place, text in rows:
            _add_entity(source, values, json.loads(text))
        type_ = values.pop("entityType", None)
        yield Record(type_ or _UNDESCRIBED, values, f"name:{name}", untyped=not type_)
    for source.place, text in db.execute("SELECT line, data FROM lines WHERE name IS NULL"):
        yield from _relation(source, json.loads(text), "from", "relationType", "to")


def _add_entity(source: Source, values: Fields, line: Json) -> None:
    observations, type_ = line.pop("observations", None) or [], line.pop("entityType", None) or ""
    if not isinstance(observations, list) or not isinstance(type_, str):
        raise InvalidInput("an entity has 'entityType' as text and 'observations' as a list")
    if type_.strip() and values.setdefault("entityType", type_) != type_:
        source.notice(f"{quoted(values['name'])} has several types, and kept the first")
    earlier = set(map(encode, values.get("observations", [])))
    if new := [each for each in observations if encode(each) not in earlier]:
        values["observations"] = values.get("observations", []) + new
    values |= line
    check_size(values)


def _relation(source: Source, data: Json, *keys: str) -> Iterator[Item]:
    start, type_, end = (_text(data, key) for key in keys)
    for key in sorted(data.keys() - keys):
        source.notice(f"{quoted(key)} of relations was not kept, since links have no properties")
    for name in (start, end):
        if not source.is_stored(f"name:{name}"):
            source.notice(f"what only relations name became records of type '{_UNDESCRIBED}'")
            yield Record(_UNDESCRIBED, {"name": name}, f"name:{name}", untyped=True)
    yield Link(type_, {"source": f"name:{start}", "target": f"name:{end}"})


def _text(data: Json, key: str) -> str:
    if not isinstance(text := data.get(key), str) or not text.strip():
        raise InvalidInput(f"'{key}' must be given, as text")
    return text


def read_mem0(source: Source) -> Iterator[Item]:
    for data in JsonStream(source).objects(("results", "relations")):
        if "relationship" in data and "memory" not in data:
            end = "destination" if "destination" in data else "target"
            yield from _relation(source, data, "source", "relationship", end)
            continue
        id_, created_at = short_text(data, "id"), time_in(data, "created_at")
        rest = {k: v for k, v in data.items() if k not in _MEM0_BOOKKEEPING and v not in (None, {}, [])}
        yield Record(
            source.type or "memory",
            {"memory": _text(data, "memory")},
            id_ and f"mem0:{id_}",
            at=created_at,
            session=short_text(data, "run_id"),
            created_at=created_at,
            updated_at=time_in(data, "updated_at"),
            extras=rest | ({"mem0_id": id_} if id_ else {}),
        )
