"""What a device asks of its home node. Each needs the capability of a device."""

from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.features.peers.devices.managing import Home
from xm.types.feed import Changes
from xm.types.peers import AskNews, News, Offer, Offered, ReadJournal, Seed, Seeded


@operation("device.news", "admin", whole=True)
async def news(access: Access, args: AskNews, home: Home) -> News:
    """Which spaces have changed since `cursor`. `wait` waits for one."""
    return await home.news(args)


@operation("device.journal", "admin", whole=True)
async def journal(access: Access, args: ReadJournal, home: Home) -> Changes:
    """The rows that a space's journal has gained since `cursor`."""
    return await home.journal(args)


@operation("device.offer", "admin", changes=True, whole=True)
async def offer(access: Access, args: Offer, home: Home) -> Offered:
    """Find or make the space that one of the device's becomes."""
    return await home.offer(args)


@operation("device.seed", "admin", changes=True, whole=True, unscrubbed=("text",))
async def seed(access: Access, args: Seed, home: Home) -> Seeded:
    """Give a space the device's journal, unless it holds anything."""
    return {"seeded": await home.seed(args)}
