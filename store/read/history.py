"""What happened to a record and its links, in the order in which it was true."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import cast

from xm.schemas.times import format_time
from xm.store.journal.entity import Entity, Entry, Fields, is_live_after, merged
from xm.store.journal.index_keys import end_key
from xm.store.read.listing import Paging, page_of_many
from xm.store.read.selection import LINKS
from xm.store.read.serialize import ends_json, field_diff
from xm.store.read.view import View
from xm.types.common import Page
from xm.types.records import Event, Quoted

_Event = tuple[Entity, Entry, str, Fields, Fields]

_LINK_ACTIONS = {"created": "linked", "deleted": "unlinked"}


def record_history(
    view: View, record: Entity, paging: Paging, *, only: str | None = None, newest_first: bool = False
) -> Page[Event]:
    """`only` is "values" or "links"."""

    def find() -> list[tuple[int, int, str, int]]:
        """Each event's time and batch, its entity, and its place among the events of that."""
        found = []
        links = () if only == "values" else view.candidates(end_key(record.id), LINKS, dead=True)
        for entity in chain(() if only == "links" else [record], links):
            for place, (_, entry, _, before, after) in enumerate(events(entity)):
                if entity is record or record.id in (before | after).values():
                    found.append((entry.at, entry.seq, entity.id, place))
        return sorted(found, key=lambda each: each[:2])[:: -1 if newest_first else 1]

    def events(entity: Entity) -> list[_Event]:
        return view.from_history(entity, "events", lambda: list(events_of(view, entity)))

    @cache
    def events_by_id(id_: str) -> list[_Event]:
        entity = view.get(id_, dead=True)
        assert entity is not None
        return events(entity)

    def render(item: tuple[int, int, str, int]) -> Event:
        return _event_json(view, *events_by_id(item[2])[item[3]])

    return page_of_many(view, ("history", record.n, only, newest_first), find, render, paging)


def events_of(view: View, entity: Entity) -> Iterator[_Event]:
    live = False
    fields: Fields = {}
    entries = view.entries(entity)
    # A late delete has the record begin again at its next change. That change is what brought it back.
    returns = {each.at: each.seq for each in entries if each.op == "create" and each.is_effective}
    for entry in entries:
        if entry.op == "undo":
            continue
        after, lives = merged(fields, entry.fields), is_live_after(entry.op, live)
        lives |= entry.op == "set" and not entity.is_link and returns.get(entry.at, 0) > entry.seq
        # A record's deletion is shown even where nothing earlier is known of the record.
        if entry.op == "delete" and (live or not entity.is_link):
            yield entity, entry, "deleted", fields, fields
        elif lives and not live:
            yield entity, entry, "created", {}, after
        elif lives and field_diff(view, entity.type, fields, after):
            yield entity, entry, "updated", fields, after
        if not entry.undone:
            live, fields = lives, after


def _event_json(
    view: View, entity: Entity, entry: Entry, action: str, before: Fields, after: Fields
) -> Event:
    event: Event = {
        "action": action,
        "at": format_time(entry.at),
        "recorded_at": format_time(entry.recorded_at),
        "by": {"node": entry.node, "capability": entry.capability},
        "batch": entry.batch,
        "operation": entry.operation,
        "source": entry.source,
        "undone": bool(entry.undone),
    }
    if entry.undone and (undoing := view.undone_by(entry.seq)):
        event["undone_by"] = undoing
    event = cast(Event, {**event, **quotes_of(view, entry.seq, entity, entry.source)})
    if entity.is_link:
        link = ends_json(view, replace(entity, fields=after))
        return {**event, "action": _LINK_ACTIONS.get(action, action), "link": link}
    diff = field_diff(view, entity.type, before, after)
    return {**event, "diff": diff, "properties": view.catalog.named(entity.type, after)}


def quotes_of(view: View, seq: int, entity: Entity, source: str | None) -> Quoted:
    """The words of `source` behind what batch `seq` did to an entity. Whoever has the source may see them."""
    quotes = {id_: source[start:end] for id_, start, end in view.citations(entity, seq)} if source else {}
    whole: Quoted = {"quote": quotes.pop("")} if "" in quotes else {}
    return whole | {"quotes": view.catalog.named(entity.type, quotes)} if quotes else whole
