"""Named peers and their mirrors."""

from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import operation
from xm.node.features.peers.managing import PeerManager
from xm.store.read.listing import only_page
from xm.types.common import Named, Page
from xm.types.peers import AddPeer, Follow, ListPeers, MirrorSpace, MovePeer, PeerState, RemovedPeer, Sync


@operation("peer.add", "peers", changes=True)
async def add(access: Access, args: AddPeer, peers: PeerManager) -> PeerState:
    """Keep a share link under a name. A new share link to the same node replaces the old one."""
    return await peers.add(args["name"], args["link"])


@operation("peer.move", "peers", changes=True)
async def move(access: Access, args: MovePeer, peers: PeerManager) -> PeerState:
    """Give a peer's node a new address. Its share links stay good, since the key says who it is."""
    return await peers.move(args["name"], args["address"])


@operation("peer.list", "peers")
async def listing(access: Access, args: ListPeers, peers: PeerManager) -> Page[PeerState]:
    """List the peers. Each is asked now, so that this says whether its share link works."""
    return await peers.page(paging(args), quiet=bool(args["quiet"]))


@operation("peer.remove", "peers", changes=True)
async def remove(access: Access, args: Named, peers: PeerManager) -> RemovedPeer:
    """Forget a peer's share link. Its mirrors end as if the share link were revoked."""
    return {"name": await peers.remove(args["name"]), "removed": True}


@operation("peer.follow", "peers", changes=True)
async def follow(access: Access, args: Follow, peers: PeerManager) -> MirrorSpace:
    """Keep a copy of what a peer's share link may see, in a space of its own. It takes writes if `write`."""
    return await peers.follow(
        args["name"], args["into"], args["source"], keep=bool(args["keep"]), write=bool(args["write"])
    )


@operation("peer.sync", "peers")
async def sync(access: Access, args: Sync, peers: PeerManager) -> Page[MirrorSpace]:
    """Wait until the mirrors of one peer, or of all, have sent their writes and hold what their peers do."""
    return only_page(await peers.sync(args["name"]))
