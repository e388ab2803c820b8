"""The peers that the owner has named, and which spaces mirror them."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import trio

from xm.captp import Hint
from xm.errors import InvalidInput, LimitExceeded, NotFound
from xm.node.core.capabilities.links import Link
from xm.node.core.registry import Registry
from xm.node.features.peers.addresses import AddressBook
from xm.node.features.peers.staging import Staging
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.read.serialize import quoted
from xm.types.common import MAX_PEERS
from xm.types.peers import MirrorState

ALL = "all"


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
    def staleness(self) -> str | None:
        if self.problem is None:
            return None
        if self.synced_at is None:
            return "this mirror has not had its first sync, so it is empty"
        seconds = max(0, now() - self.synced_at) // 1_000_000
        units = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
        age = next((f"{seconds // n} {unit}" for unit, n in units if seconds >= 2 * n), f"{seconds} s")
        return f"this mirror may be stale: it was last current {age} ago, at {format_time(self.synced_at)}"

    def to_json(self) -> MirrorState:
        age = None if self.synced_at is None else max(0, now() - self.synced_at) / 1e6
        return {
            "peer": self.peer,
            "state": "ended" if self.ended else "stale" if self.problem else "current",
            "synced_at": format_time(self.synced_at) if self.synced_at else None,
            "stale_seconds": age if self.ended or self.problem else 0,
            "problem": self.ended or self.problem,
            "keep": self.keep,
        }


class Directory:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.addresses = AddressBook(registry)
        self.peers = {
            name: Peer(name, Link.parse(link), json.loads(permissions))
            for name, link, permissions in registry.execute("SELECT * FROM peers ORDER BY name")
        }
        registry.execute("DELETE FROM mirrors WHERE space NOT IN (SELECT id FROM spaces)")
        self.mirrors = {row[0]: Mirror(*row) for row in registry.execute("SELECT * FROM mirrors")}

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
        return [mirror for mirror in self.mirrors.values() if mirror.peer == peer.name]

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
        self._registry.execute("INSERT OR REPLACE INTO mirrors VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        self.mirrors[m.space] = m

    def remove_mirror(self, space: str) -> None:
        if mirror := self.mirrors.pop(space, None):
            mirror.following.cancel()
            self._registry.execute("DELETE FROM mirrors WHERE space = ?", space)


def peer_name(text: str) -> str:
    name = check_name(text, "peer")
    if name == ALL or name[0] in "@-" or any(mark in name for mark in ",:/"):
        raise InvalidInput(
            f"a peer's name holds no comma, colon or slash, starts with no @ or -, and is not '{ALL}'"
        )
    return name
