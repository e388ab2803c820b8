"""The peers that the owner has named, and which spaces mirror them."""

import json
import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field

import trio

from xm.captp import Address, Hint
from xm.errors import Denied, InvalidInput, LimitExceeded, NotFound
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.node.core.capabilities.links import DEFAULT_PORT, Link
from xm.node.core.network.addresses import parse_hint
from xm.node.core.registry import Registry
from xm.node.features.peers.addresses import AddressBook
from xm.node.features.peers.staging import Staging
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.outbox.rebasing import Judged
from xm.store.read.serialize import quoted
from xm.types.common import MAX_PEERS
from xm.types.peers import MirrorState

ALL = "all"
HOME = "home"


@dataclass(eq=False)
class Peer:
    name: str
    link: Link = field(repr=False)
    # As the peer last reported them.
    permissions: list[str] | None = None

    @property
    def node(self) -> str:
        return self.link.token.issuer


@dataclass(eq=False)
class Outbox:
    """What the daemon knows of a mirror's outbox without reading it."""

    waiting: int = 0
    set_aside: int = 0
    # False only once all that it holds has been judged.
    has_news: bool = True
    judged: Judged = field(default_factory=Judged)
    # The time at which the last write that was sent counts.
    after: int = 0
    # The wait for the peer's next change, which a write ends.
    listening: trio.CancelScope = field(default_factory=trio.CancelScope)

    def note_settled(self) -> None:
        """At once when the verdicts are stored, since later writes get the numbers of those rows."""
        self.judged = Judged()


@dataclass(eq=False)
class Mirror:
    space: str
    peer: str
    # The peer's space, if its link covers several.
    source: str | None = None
    keep: bool = False
    reshare: bool = False
    synced_at: int | None = None
    # Why it is no longer followed.
    ended: str | None = None
    writable: bool = False
    # On a device, the id that the space has on the home node, which is then its `peer`.
    home_space: str | None = None
    # How far the peer's clock is ahead.
    clock_offset: int = 0
    outbox: Outbox = field(default_factory=Outbox)
    # What its link permits, as the peer last reported.
    permissions: Callable[[], list[str] | None] = lambda: None
    # Why it may be out of date. None only while the peer is being listened to.
    problem: str | None = "the peer has not answered yet"
    staging: Staging | None = None
    # On trio's clock: when the request was sent that last made it current, and when the rate allows another.
    current_as_of: float = -math.inf
    may_ask_at: float = -math.inf
    # A link that has met its rate asks for larger pages.
    is_rated: bool = False
    turn: trio.Lock = field(default_factory=trio.Lock)
    following: trio.CancelScope = field(default_factory=trio.CancelScope)

    @property
    def is_own(self) -> bool:
        return self.home_space is not None

    @property
    def context(self) -> dict[str, str]:
        """For a call to its peer."""
        return {"space": self.source} if self.source else {}

    def permissions_to_write(self, *, local: bool) -> Set[str] | None:
        if self.is_own:
            return set(PERMISSIONS)
        if not (self.writable and local) or self.ended:
            return None
        # A peer's feed brings no instructions back, and a proposal would wait here in vain.
        return {*(self.permissions() or PERMISSIONS), "read"} - {"instruct", "propose"}

    def note_writes(self, count: int) -> None:
        self.outbox.waiting += count
        self.outbox.has_news = True
        self.outbox.listening.cancel()

    @property
    def staleness(self) -> str | None:
        if self.problem is None:
            return None
        if self.is_own:
            since = f" since {format_time(self.synced_at)[:19]}Z" if self.synced_at else ""
            return f"not in sync with the home node{since}; see 'xm device list'"
        if self.synced_at is None:
            return f"this mirror has not had its first sync{'' if self.writable else ', so it is empty'}"
        seconds = max(0, now() - self.synced_at) // 1_000_000
        units = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
        age = next((f"{seconds // n} {unit}" for unit, n in units if seconds >= 2 * n), f"{seconds} s")
        return f"this mirror may be stale: it was last current {age} ago, at {format_time(self.synced_at)}"

    def to_json(self) -> MirrorState:
        age = None if self.synced_at is None else max(0, now() - self.synced_at) / 1e6
        state: MirrorState = {
            "peer": self.peer,
            "state": "ended" if self.ended else "stale" if self.problem else "current",
            "synced_at": format_time(self.synced_at) if self.synced_at else None,
            "stale_seconds": age if self.ended or self.problem else 0,
            "problem": self.ended or self.problem,
            "keep": self.keep,
        }
        if self.writable:
            state |= {"waiting": self.outbox.waiting, "set_aside": self.outbox.set_aside, "own": self.is_own}
        return state


class Directory:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.addresses = AddressBook(registry)
        self.peers = {
            name: Peer(name, Link.parse(link), json.loads(permissions))
            for name, link, permissions in registry.execute("SELECT * FROM peers ORDER BY name")
        }
        registry.execute("DELETE FROM mirrors WHERE space NOT IN (SELECT id FROM spaces)")
        self.mirrors: dict[str, Mirror] = {}
        for row in registry.execute("SELECT * FROM mirrors"):
            self._note(Mirror(*row))
        # On a device, the node that has the last word. It is no peer: nothing asks it questions.
        self.home = Peer(HOME, Link.parse(link)) if (link := registry.setting("home link")) else None

    def _note(self, mirror: Mirror) -> None:
        mirror.permissions = lambda: peer.permissions if (peer := self.peers.get(mirror.peer)) else None
        self.mirrors[mirror.space] = mirror

    def peer_of(self, mirror: Mirror) -> Peer:
        if not mirror.is_own:
            return self.peer(mirror.peer)
        if self.home is None:
            raise Denied("this node is no longer a device")
        return self.home

    def set_home(self, link: Link | None) -> None:
        self._registry.set("home link", link and link.sturdyref())
        self.home = Peer(HOME, link) if link else None

    def peer(self, name: str) -> Peer:
        if (found := self.peers.get(name.strip())) is None:
            raise NotFound(f"no peer {quoted(name)}; see 'xm peer list'")
        return found

    def chosen(self, names: Sequence[str]) -> list[Peer]:
        if ALL in names:
            return sorted(self.peers.values(), key=lambda peer: peer.name)
        return list(dict.fromkeys(map(self.peer, names)))

    def on_node(self, node: str) -> Iterator[Peer]:
        return (peer for peer in list(self.peers.values()) if peer.node == node)

    def hints_for(self, link: Link) -> list[Hint]:
        """A node's own word is the newest, so of the link's hints only the first comes before it."""
        named = [hint for peer in self.on_node(link.token.issuer) for hint in peer.link.hints]
        return [link.address, *self.addresses.of(link.token.issuer), *link.others, *named]

    def mirrors_of(self, peer: Peer) -> list[Mirror]:
        return [mirror for mirror in self.mirrors.values() if mirror.peer == peer.name and not mirror.is_own]

    def save_peer(self, peer: Peer) -> None:
        if peer.name not in self.peers and len(self.peers) >= MAX_PEERS:
            raise LimitExceeded(f"a node has at most {MAX_PEERS} peers; remove some")
        row = (peer.name, peer.link.sturdyref(), json.dumps(peer.permissions))
        self._registry.execute("INSERT OR REPLACE INTO peers VALUES (?, ?, ?)", *row)
        self.peers[peer.name] = peer

    def remove_peer(self, peer: Peer) -> None:
        self._registry.execute("DELETE FROM peers WHERE name = ?", peer.name)
        self.peers.pop(peer.name, None)

    def save_mirror(self, m: Mirror) -> None:
        row = (m.space, m.peer, m.source, m.keep, m.reshare, m.synced_at, m.ended)
        sql = f"INSERT OR REPLACE INTO mirrors VALUES ({', '.join('?' * 10)})"
        self._registry.execute(sql, *row, m.writable, m.home_space, m.clock_offset)
        self._note(m)

    def remove_mirror(self, space: str) -> None:
        if mirror := self.mirrors.pop(space, None):
            mirror.following.cancel()
            self._registry.execute("DELETE FROM mirrors WHERE space = ?", space)


def moved(link: Link, to: str) -> Link:
    """A new address leaves its relays as they are, and the other way round."""
    hint = parse_hint(to, link.address.port if isinstance(link.address, Address) else DEFAULT_PORT)
    return Link.to([hint, *(other for other in link.hints if type(other) is not type(hint))], link.token)


def peer_name(text: str) -> str:
    name = check_name(text, "peer")
    if name == ALL or name[0] in "@-" or any(mark in name for mark in ",:/"):
        raise InvalidInput(
            f"a peer's name holds no comma, colon or slash, starts with no @ or -, and is not '{ALL}'"
        )
    return name
