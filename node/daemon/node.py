"""A whole node: the core, with the features and transports wired to it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import trio

from xm import wire
from xm.node.core.call import Call
from xm.node.core.core import Core
from xm.node.core.interfaces import Addresses, Extraction, Listening, Peers, Retrieval
from xm.node.daemon.backups import swap
from xm.node.features.language.job_states import JobStates
from xm.node.features.language.jobs import Jobs
from xm.node.features.peers.asking import PeerReader
from xm.node.features.peers.devices.managing import Home
from xm.node.features.peers.devices.roster import Roster
from xm.node.features.peers.devices.syncing import Syncer
from xm.node.features.peers.managing import PeerManager
from xm.node.features.peers.outbox.managing import Outboxes
from xm.node.features.peers.peering import Peering
from xm.node.features.search.index_cache import IndexCache
from xm.node.features.search.searcher import Searcher
from xm.node.models.calls import Calls
from xm.node.models.models import Models
from xm.node.transports.captp.websocket import WebSocketListener
from xm.node.transports.console.listening import Console
from xm.node.transports.http.listening import HttpListener
from xm.node.transports.relay.listening import RelayListener


class Node(Core):
    def __init__(self, home: Path) -> None:
        swap.recover(home)
        super().__init__(home)
        self.models = Models(self)
        self.peering = Peering(self)
        self.roster = Roster(self)
        self.syncer = Syncer(self.peering, self.roster)
        self.indexes = IndexCache()
        self.job_states = JobStates()
        self.http = HttpListener(self, _mcp_endpoint)
        self.websocket = WebSocketListener(self)
        self.relay = RelayListener(self, self.peering.network.netlayer)
        self.console = Console(self.peering)
        self.stopping = trio.Event()

        searcher = partial(Searcher, cache=self.indexes, encoders=self.models.encoders)
        jobs = partial(Jobs, states=self.job_states)
        self.services = {
            Addresses: partial(_Addresses, node=self),
            Calls: partial(Calls, models=self.models),
            Extraction: jobs,
            Home: partial(Home, roster=self.roster),
            Jobs: jobs,
            Outboxes: partial(Outboxes, peering=self.peering),
            PeerManager: partial(PeerManager, peering=self.peering),
            Peers: partial(PeerReader, peering=self.peering),
            Retrieval: searcher,
            Searcher: searcher,
        }
        self.mirrors = self.peering.directory.mirrors
        self.on_space_dropped.append(lambda space: self.peering.directory.remove_mirror(space.id))
        self.on_copies_outdated.append(self.indexes.forget)
        self.on_model_change.append(lambda: self.job_states.announce(*self.job_states.held_up))

    def stop(self) -> None:
        # Without the socket, a new client waits for this daemon to end and then starts another.
        (self.home / wire.SOCKET).unlink(missing_ok=True)
        self.stopping.set()


class _Addresses(Addresses):
    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call)
        self._reach, self._http, self._websocket = node.peering.reachability, node.http, node.websocket

    def listening(self) -> Listening:
        return Listening(
            self._reach.link_hints, self._reach.warnings(), self._websocket.location, bool(self._http.site)
        )


def _mcp_endpoint() -> Callable[..., Any]:
    from xm.node.transports.mcp.endpoint import Endpoint  # only here: it loads the server's libraries

    return Endpoint()
