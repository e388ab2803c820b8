"""Leaving out hits that say the same as a better one."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from xm.store.journal.ids import DAY
from xm.store.read.view import View
from xm.store.search.hit import Hit
from xm.store.text.sameness import fields_key

_LINKS_COMPARED = 20


def distinct(view: View, hits: Iterable[Hit]) -> Iterator[Hit]:
    seen: set[Hashable] = set()
    for hit in hits:
        if (key := _key(hit.joined or view, hit)) not in seen:
            seen.add(key)
            yield hit


def _key(view: View, hit: Hit) -> Hashable:
    record = hit.record
    if hit.transition:
        return record.id, hit.at, hit.passage
    links = [] if hit.reported else list(islice(view.links_of(record), _LINKS_COMPARED))
    # A schema says for itself which records are the same.
    if view.catalog.object(record.type) or len(links) == _LINKS_COMPARED:
        return record.id
    # Two people named Alex differ in their links, and what happened on two days is two facts.
    ties = frozenset(
        (link.type, role, end)
        for link in links
        if not link.derived
        for role, end in link.fields.items()
        if end != record.id
    )
    return record.type, fields_key(record.fields), ties, None if hit.pool == "notes" else hit.at // DAY
