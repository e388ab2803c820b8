"""When an entity held, and with which fields: what late reports and undo have to respect."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from xm.store.journal.entity import Entry, Fields, is_live_after, merged

FOREVER = 2**63


@dataclass(frozen=True)
class Interval:
    start: int
    end: int
    fields: Fields

    def overlaps(self, other: "Interval") -> bool:
        return self.start < other.end and other.start < self.end


def intervals(entries: Iterable[Entry], since: int) -> list[Interval]:
    """The times from `since` on in which the entity was live, one for each state."""
    effective = [entry for entry in entries if entry.is_effective]
    found, live = [], False
    fields: Fields = {}
    for entry, end in zip(effective, [*(entry.at for entry in effective[1:]), FOREVER], strict=False):
        live, fields = is_live_after(entry.op, live), merged(fields, entry.fields)
        if live and (start := max(entry.at, since)) < end:
            found.append(Interval(start, end, fields))
    return found


# Where an entry stands in a history: its time, then the order of writing.
_Place = tuple[int, int]


class Timeline:
    """One entity's effective entries, indexed so that a late report costs no pass over them.

    It answers as `replay` would.
    """

    def __init__(self, entries: Iterable[Entry], size: int) -> None:
        self.size = size
        self._entries: list[Entry] = []
        self._by_op: defaultdict[str, list[_Place]] = defaultdict(list)
        # Entries that make the entity live.
        self._starts: list[_Place] = []
        # By field id.
        self._stated: defaultdict[str, list[_Place]] = defaultdict(list)
        self._cleared: defaultdict[str, list[_Place]] = defaultdict(list)
        self._implied: dict[str, _Place] = {}
        self.first: Entry | None = None
        for entry in entries:
            if entry.is_effective:
                self.add(entry)

    def add(self, entry: Entry) -> None:
        place = entry.at, len(self._entries)
        self._entries.append(entry)
        insort(self._by_op["affirm" if entry.op == "imply" else entry.op], place)
        if is_live_after(entry.op, False):
            insort(self._starts, place)
        if entry.op != "delete" and (self.first is None or entry.at < self.first.at):
            self.first = entry
        for id_, value in entry.fields.items():
            if entry.op == "imply":
                self._implied[id_] = min(place, self._implied.get(id_, place))
                continue
            insort(self._stated[id_], place)
            if value is None:
                insort(self._cleared[id_], place)

    def is_live(self, at: int) -> bool:
        start, end = _last(self._starts, at), _last(self._by_op["delete"], at)
        return start is not None and (end is None or end < start)

    def live_since(self) -> int | None:
        """When its latest life began."""
        if not self._starts:
            return None
        deletes = self._by_op["delete"]
        earlier = bisect_left(deletes, self._starts[-1])
        return self._starts[bisect_right(self._starts, deletes[earlier - 1]) if earlier else 0][0]

    def fields(self, at: int, ids: Iterable[str] | None = None) -> Fields:
        """The values at a time of the chosen fields, or of all, in the order in which they were given."""
        found: list[tuple[_Place, str, Any]] = []
        for id_ in {*self._stated, *self._implied} if ids is None else ids:
            stated, implied = self._stated.get(id_, []), self._implied.get(id_)
            place = _last(stated, at) or (implied if implied and implied[0] <= at else None)
            if place and (value := self._entries[place[1]].fields[id_]) is not None:
                if cleared := _last(self._cleared.get(id_, []), at):
                    given = stated[bisect_right(stated, cleared)]
                else:
                    given = min([*stated[:1], implied or place])
                found.append((given, id_, value))
        order = {
            n: {id_: i for i, id_ in enumerate(self._entries[n].fields)} for n in {f[0][1] for f in found}
        }
        found.sort(key=lambda each: (each[0], order[each[0][1]][each[1]]))
        return {id_: value for _, id_, value in found}

    def later(self, at: int, *ops: str) -> Iterator[Entry]:
        """The entries of these kinds after a time, earliest first."""
        runs = [self._by_op[op] for op in ops]
        tails = [map(run.__getitem__, range(bisect_right(run, (at, FOREVER)), len(run))) for run in runs]
        return (self._entries[n] for _, n in heapq.merge(*tails))


def _last(places: list[_Place], at: int) -> _Place | None:
    count = bisect_right(places, (at, FOREVER))
    return places[count - 1] if count else None
