"""The files of other memory systems: the MCP memory server's and mem0's."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from xm.errors import InvalidInput
from xm.schemas.times import parse_end
from xm.store.exchange.items import Item, Link, Record, Source
from xm.store.exchange.jsonl import short_text, time_in
from xm.store.journal.entity import Fields, encode
from xm.store.journal.ids import now
from xm.store.read.serialize import Json, quoted
from xm.store.write.validation import check_size

# The type of an entity that a relation names but no line describes.
_UNDESCRIBED = "entity"
# mem0 computes `hash` from the text, and `score` for one search. `source_payload` repeats the other keys.
_MEM0_BOOKKEEPING = ("id", "memory", "created_at", "updated_at", "run_id", "hash", "score", "source_payload")
# The keys that its TypeScript SDK spells in another way.
_CAMEL_CASE = {
    re.sub("_(.)", lambda found: found[1].upper(), name): name
    for name in ("created_at", "updated_at", "expiration_date", "user_id", "agent_id", "app_id", "run_id")
}


def read_mcp(source: Source) -> Iterator[Item]:
    """An entity is known by its name. It may have several lines, and they may follow its relations."""
    db = source.staging
    db.execute("CREATE TABLE lines (line INTEGER, name TEXT, data TEXT)")
    for data in source.objects(("entities", "relations")):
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
    pages: list[tuple[Fields, int]] = []
    for given in source.objects(("results", "records", "relations"), lambda *page: pages.append(page)):
        data = {_CAMEL_CASE[key] if _is_respelled(key, given) else key: value for key, value in given.items()}
        if "relationship" in data and "memory" not in data:
            end = "destination" if "destination" in data else "target"
            yield from _relation(source, data, "source", "relationship", end)
            continue
        id_, created_at = short_text(data, "id"), time_in(data, "created_at")
        rest = {k: v for k, v in data.items() if k not in _MEM0_BOOKKEEPING and v not in (None, {}, [])}
        if (expiry := _expiry(data)) is not None and expiry <= now():
            source.notice("some memories have expired, so only a search with --archived finds them")
        yield Record(
            source.type or "memory",
            {"memory": _text(data, "memory")},
            id_ and f"mem0:{id_}",
            at=created_at,
            session=short_text(data, "run_id"),
            created_at=created_at,
            updated_at=time_in(data, "updated_at"),
            expires_at=expiry,
            extras=rest | ({"mem0_id": id_} if id_ else {}),
        )
    held = sum(count for _, count in pages)
    total = max((each["count"] for each, _ in pages if type(each.get("count")) is int), default=0)
    if total > held or (pages and (pages[0][0].get("previous") or pages[-1][0].get("next"))):
        share = f", with {held:,} of {total:,} memories" if total > held else ""
        source.notice(f"the file is one page of several{share}; import the other pages too")


def _is_respelled(key: str, data: Json) -> bool:
    return key in _CAMEL_CASE and _CAMEL_CASE[key] not in data


def _expiry(data: Json) -> int | None:
    """mem0 shows a memory to the end of that day, in UTC. Some of its SDKs keep the date in `metadata`."""
    for holder in (data, data.get("metadata")):
        if isinstance(holder, dict) and isinstance(day := holder.get("expiration_date"), str):
            with suppress(InvalidInput):  # nor does mem0 mind what is no date
                return parse_end(day)
    return None
