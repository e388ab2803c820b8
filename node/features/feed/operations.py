"""The change feed, which mirrors and `xm watch` read."""

from typing import Annotated

from pydantic import Field

from xm.types.feed import Feed
from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.features.feed.follower import Follower
from xm.store.journal.entity import encode
from xm.store.read.serialize import Json

MAX_WAIT_SECONDS = 60




@operation("feed", "read")
async def feed(access: Access, args: Feed, follower: Follower) -> Json:
    """What changed since `cursor`; without one, everything, unless `latest`. `wait` waits for a change."""
    page, cursor = await follower.next_page(args['cursor'], args['limit'], args['wait'], from_now=args['latest'])
    items = {"text": encode(page.items)} if args['as_text'] else {"items": page.items}
    return {**items, "cursor": cursor, "more": page.more, "reshare": access.permits("reshare")}
