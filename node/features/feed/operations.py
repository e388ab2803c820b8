"""The change feed, which mirrors and `xm watch` read."""

from typing import Annotated

from pydantic import Field

from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.features.feed.follower import Follower
from xm.store.journal.entity import encode
from xm.store.read.serialize import Json

MAX_WAIT_SECONDS = 60


class Feed(Arguments):
    cursor: Annotated[str, Field(max_length=4_096)] | None = None
    latest: bool = False
    # A struct on the wire loses the order of its keys, and is slower to read than JSON text.
    as_text: bool = False
    limit: int = Field(default=500, ge=1)
    wait: float = Field(default=0, ge=0, le=MAX_WAIT_SECONDS)


@operation("feed", "read")
async def feed(access: Access, args: Feed, follower: Follower) -> Json:
    """What changed since `cursor`; without one, everything, unless `latest`. `wait` waits for a change."""
    page, cursor = await follower.next_page(args.cursor, args.limit, args.wait, from_now=args.latest)
    items = {"text": encode(page.items)} if args.as_text else {"items": page.items}
    return {**items, "cursor": cursor, "more": page.more, "reshare": access.permits("reshare")}
