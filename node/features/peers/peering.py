"""This node among its peers: who they are, the connections to them, and the mirrors to keep current."""

import math

import trio

from xm.node.core.core import Core
from xm.node.features.peers.directory import Directory, Mirror
from xm.node.features.peers.network import Network


class Peering:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.directory = Directory(core.registry)
        self.network = Network(core.identity, core.registry, core.scratch, self.directory.address_of)
        self._to_follow, self.mirrors_to_follow = trio.open_memory_channel[Mirror](math.inf)
        for mirror in self.directory.mirrors.values():
            self._to_follow.send_nowait(mirror)

    def start_following(self, mirror: Mirror) -> None:
        self.directory.save_mirror(mirror)
        self._to_follow.send_nowait(mirror)
