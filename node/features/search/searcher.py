"""The way into search for other operations."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from xm.node.core.access import Access
from xm.schemas.times import parse_time
from xm.store.journal.entity import Entity
from xm.store.journal.ids import now
from xm.store.read.view import View

if TYPE_CHECKING:
    from xm.node.features.search.search import Search
    from xm.store.search.hit import Hit

T = TypeVar("T")


def new_search(access: Access, text: str, as_of: str | None, **terms: Any) -> "Search":
    """`terms` are further fields of a `Query`."""
    # Only here, so that a daemon starts quickly and stays small until it searches.
    from xm.node.features.search.search import Search
    from xm.store.search.ranking import Query

    return Search(
        access,
        Query(
            text,
            now() if as_of is None else parse_time(as_of),
            lifetimes=access.node.config.lifetimes,
            **terms,
        ),
        as_of,
    )


async def best_notes(access: Access, text: str, limit: int, work: Callable[[View, list[Entity]], T]) -> T:
    """Run `work` on the notes that best match the words of a text. No model is asked."""
    without = frozenset({"entities", "time", "links", "neighbours", "freshness"})
    search = new_search(access, text, None, pools=["notes"], without=without)
    return await search.read(lambda view: work(view, [hit.record for hit in search.rank(view, limit).hits]))


async def best_evidence(
    access: Access,
    text: str,
    limit: int,
    as_of: str | None,
    work: Callable[[View, list["Hit"]], T],
    *,
    past: bool,
) -> T:
    """Run `work` on the best matches without their repeats. `past` adds transitions."""
    from xm.store.packs.duplicates import distinct

    search = new_search(access, text, as_of, pools=["events", "notes", *(["transitions"] if past else [])])
    await search.prepare()
    return await search.read(
        lambda view: work(view, list(islice(distinct(view, search.rank(view, 2 * limit).hits), limit)))
    )
