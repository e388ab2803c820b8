"""LangGraph's long-term store, kept in xm."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from xm import Client, Conflict, Denied, NotFound
from xm.adapters.extras import needs_extra
from xm.adapters.langgraph_matching import filter_test, fits_pattern
from xm.adapters.langgraph_records import TYPE, Change, Stored, change_for, holding_labels, name_of
from xm.adapters.verbatim import valid_unicode

with needs_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
    )

__all__ = ["XmStore"]

Namespace = tuple[str, ...]

_PAGE = 1_000
# What xm's search takes. A query is often a whole message of any length.
_QUERY_CHARACTERS = 10_000


class XmStore(BaseStore):
    """A `BaseStore` whose items are records, and whose queries go through xm's search.

    `memory` comes from `xm.connect`, and its maker closes it. `space` is given a namespace, or the prefix of
    a search or listing, and names the space that holds it; None means the client's own.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Client,
        *,
        space: Callable[[Namespace], str | None] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if not isinstance(memory, Client):
            raise TypeError("XmStore takes a client from xm.connect(), also in an async graph")
        self._memory = memory
        self._space = space
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads come first and the last put of a key wins.

        The puts to one space are applied all or none.
        """
        ops = list(ops)
        puts = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}
        changes = defaultdict[str | None, list[Change]](list)
        for (namespace, _), put in puts.items():
            changes[self._space_of(namespace)].append(change_for(put))
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for space, batch in changes.items():
            _apply(self._client(space), batch)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def sweep_ttl(self, namespace_prefix: Namespace = ()) -> int:
        """Delete the expired items under a prefix, which reads leave out already. Returns their number."""
        memory = self._client(self._space_of(namespace_prefix))
        removals = [each.removal() for each in _listed(memory, namespace_prefix) if each.has_expired]
        return sum(_apply(memory, removals[n : n + _PAGE]) for n in range(0, len(removals), _PAGE))

    def _space_of(self, namespace: Namespace) -> str | None:
        return self._space(tuple(namespace)) if self._space else None

    def _client(self, space: str | None) -> Client:
        return self._memory if space is None else self._memory.in_space(space)

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return _get(self._client(self._space_of(op.namespace)), op)
        if isinstance(op, SearchOp):
            return _search(self._client(self._space_of(op.namespace_prefix)), op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        raise ValueError(f"a store has no operation {type(op).__name__}")

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        pattern = next((each.path for each in conditions if each.match_type == "prefix"), ())
        prefix = tuple(takewhile(lambda label: label != "*", pattern))
        stored = _listed(self._client(self._space_of(prefix)), prefix)
        found = {
            namespace[: op.max_depth]
            for namespace in {each.namespace for each in stored if not each.has_expired}
            if all(fits_pattern(namespace, each.match_type, each.path) for each in conditions)
        }
        return sorted(found)[op.offset : op.offset + op.limit]


def _get(memory: Client, op: GetOp) -> Item | None:
    try:
        stored = Stored.of(memory.get(name_of(op.namespace, op.key), type=TYPE))
    except NotFound:
        return None
    if stored.has_expired:
        return None
    if op.refresh_ttl:
        _renew(memory, [stored])
    return Item(**stored.item_fields())


def _search(memory: Client, op: SearchOp) -> list[SearchItem]:
    passes = filter_test(op.filter or {})
    found = (
        (stored, score)
        for stored, score in _ranked(memory, op)
        if not stored.has_expired and passes(stored.value)
    )
    page = list(islice(found, op.offset, op.offset + op.limit))
    if op.refresh_ttl:
        _renew(memory, [stored for stored, _ in page])
    return [SearchItem(**stored.item_fields(), score=score) for stored, score in page]


def _ranked(memory: Client, op: SearchOp) -> Iterator[tuple[Stored, float | None]]:
    """In LangGraph a query orders the items and drops none, so the rest follow the matches."""
    prefix, seen = tuple(op.namespace_prefix), set[str]()
    # A filter is tested here, so nobody knows how many records fill the page.
    size = _PAGE if op.filter else min(op.offset + op.limit, _PAGE)
    if query := valid_unicode(op.query or "").strip()[:_QUERY_CHARACTERS]:
        filters = [*holding_labels(prefix), ("content", {"exists": True})]
        # Consolidation may archive an item, which is no reason for the store to lose it.
        hits = memory.each(memory.search, query, types=[TYPE], filters=filters, archived=True, limit=size)
        with suppress(NotFound):
            for hit in hits:
                if hit["id"] not in seen and (stored := Stored.of(hit)).namespace[: len(prefix)] == prefix:
                    seen.add(hit["id"])
                    yield stored, hit["score"]
    listed = _listed(memory, prefix, max(size, 100))
    yield from ((stored, None) for stored in listed if stored.record["id"] not in seen)


def _listed(memory: Client, prefix: Namespace, size: int = _PAGE) -> Iterator[Stored]:
    with suppress(NotFound):  # the first write makes the space
        for record in memory.each(memory.nodes, TYPE, holding_labels(prefix), limit=size):
            if (stored := Stored.of(record)).namespace[: len(prefix)] == tuple(prefix):
                yield stored


def _renew(memory: Client, read: list[Stored]) -> None:
    with suppress(Denied):  # a capability that only reads
        _apply(memory, [each.renewal() for each in read if each.ttl is not None])


def _apply(memory: Client, changes: list[Change]) -> int:
    """Apply all but the changes whose record has gone or moved on. Returns the number applied."""
    while changes:
        try:
            memory.apply(changes)
            break
        except (NotFound, Conflict) as error:
            failed = changes.pop(error.details.get("change", 1) - 1)
            is_absent = failed["op"] == "delete" and isinstance(error, NotFound)
            if not (is_absent or "expected_version" in failed):
                raise
    return len(changes)
