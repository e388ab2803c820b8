"""Pages of results. A cursor tells nothing that the page itself does not."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xm.errors import InvalidInput
from xm.store.journal.entity import Entity, encode
from xm.store.read.selection import Selection
from xm.store.read.view import View
from xm.types.common import Page

T = TypeVar("T")
R = TypeVar("R")

MAX_PAGE_ITEMS = 10_000
# With the largest record added, still under the limit of a message to a peer.
MAX_PAGE_BYTES = 8_000_000

_ITEM_BYTES = 200

_BAD_CURSOR = "that cursor is not from this listing; start again without --cursor"


@dataclass(frozen=True)
class Paging:
    limit: int = 100
    cursor: str | None = None

    @property
    def offset(self) -> int:
        if self.cursor and not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 10):
            raise InvalidInput(_BAD_CURSOR)
        return int(self.cursor or 0)


def fill_page(items: Iterable[T], render: Callable[[T], R], limit: int) -> tuple[list[R], T | None]:
    """The rendered items that fit a page and, if more follow, the last item on it."""
    page: list[R] = []
    size, last = 0, None
    for item in items:
        if len(page) >= min(limit, MAX_PAGE_ITEMS) or size > MAX_PAGE_BYTES:
            return page, last
        page.append(render(item))
        size, last = size + len(repr(page[-1]).encode()), item
    return page, None


def page_from(items: Iterable[T], total: int, render: Callable[[T], R], paging: Paging) -> Page[R]:
    """A page by position, of `items` that start at the cursor."""
    page, _ = fill_page(items, render, paging.limit)
    end = paging.offset + len(page)
    return {"items": page, "total": total, "next": str(end) if page and end < total else None}


def page_of(items: Sequence[T], render: Callable[[T], R], paging: Paging) -> Page[R]:
    return page_from(map(items.__getitem__, range(paging.offset, len(items))), len(items), render, paging)


def page_of_many(
    view: View, key: Hashable, find: Callable[[], list[T]], render: Callable[[T], R], paging: Paging
) -> Page[R]:
    """A page of what takes a long pass to `find`. Its items, kept for the next pages, must be small."""
    return page_of(view.remembered(key, find, lambda items: _ITEM_BYTES * len(items)), render, paging)


def page_of_entities(
    view: View,
    selection: Selection,
    render: Callable[[Entity], R],
    paging: Paging,
    keep: Callable[[Entity], bool] | None = None,
    keep_key: object = None,
) -> Page[R]:
    """A page that continues after a named entity, so that writes between pages neither skip nor repeat.

    `keep_key` tells one `keep` from another.
    """
    after = 0
    if paging.cursor:
        previous = view.get(paging.cursor, dead=True)
        if previous is None:
            raise InvalidInput(_BAD_CURSOR)
        after = previous.n
    entities = (each for each in view.scan(selection, after=after) if keep is None or keep(each))
    page, last = fill_page(entities, render, paging.limit)
    if last is None and not after:
        total = len(page)
    else:
        total = view.remembered(
            ("total", encode([selection.where, selection.parameters, keep_key])),
            lambda: sum(map(keep, view.scan(selection))) if keep else view.count(selection),
            lambda _: len(encode([selection.parameters, keep_key])),
        )
    return {"items": page, "total": total, "next": last.id if last else None}


def as_is(item: R) -> R:
    """The `render` of items that are results already."""
    return item


def only_page(items: list[R]) -> Page[R]:
    return {"items": items, "total": len(items), "next": None}
