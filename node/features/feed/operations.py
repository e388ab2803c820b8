"""The change feed, which mirrors and `xm watch` read."""

from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.features.feed.follower import Follower
from xm.store.journal.entity import encode
from xm.store.journal.ids import now
from xm.types.feed import Changes, Feed

_PAGE_ITEMS = 500


@operation("feed", "read")
async def feed(access: Access, args: Feed, follower: Follower) -> Changes:
    """What changed since `cursor`; without one, everything, unless `latest`. `wait` waits for a change."""
    page, cursor = await follower.next_page(
        args["cursor"], args["limit"] or _PAGE_ITEMS, args["wait"] or 0, from_now=bool(args["latest"])
    )
    result = Changes(cursor=cursor, more=page.more, reshare=access.permits("reshare"), clock=now())
    return result | {"text": encode(page.items)} if args["as_text"] else result | {"items": page.items}
