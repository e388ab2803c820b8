"""This node among its peers: who they are, the connections to them, and the mirrors to keep current."""

import math
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio

from xm import captp
from xm.node.core.call import Call, Caller
from xm.node.core.capabilities.links import Link
from xm.node.core.core import Core
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers.directory import Directory, Mirror
from xm.node.features.peers.network import Network
from xm.node.features.peers.reachability import Reachability

_ADDRESS_SECONDS = 1


class Peering:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.directory = Directory(core.registry)
        self.network = Network(core.identity, core.scratch, self.directory)
        self.reachability = Reachability(core.registry)
        self._to_follow, self.mirrors_to_follow = trio.open_memory_channel[Mirror](math.inf)
        for mirror in self.directory.mirrors.values():
            if not mirror.is_own:
                self._to_follow.send_nowait(mirror)

    @asynccontextmanager
    async def open(
        self, fetch: Callable[[bytes, str], captp.Target], pace: captp.Pace
    ) -> AsyncIterator[None]:
        async with self.network.open(fetch, pace) as vat:
            await self.reachability.start(vat)
            vat.tasks.start_soon(self._keep_addresses_current, vat)
            try:
                yield
            finally:
                with suppress(sqlite3.Error):
                    self.directory.addresses.save(self.directory.addresses.take_unsaved())

    async def _keep_addresses_current(self, vat: captp.Vat) -> None:
        """When our hints change, the named peers are dialled once, so that they hear of it."""
        registry, book = self.core.registry, self.directory.addresses
        while True:
            await trio.sleep(_ADDRESS_SECONDS)
            with suppress(OSError, sqlite3.Error):
                self.reachability.publish()
                if changes := book.take_unsaved():
                    await trio.to_thread.run_sync(book.save, changes)
                if (hints := dict(vat.location.hints)) != (registry.setting("told") or {}):
                    await trio.to_thread.run_sync(registry.set, "told", hints)
                    for peer in self.directory.peers.values() if hints else ():
                        vat.tasks.start_soon(self._greet, peer.link)

    async def _greet(self, link: Link) -> None:
        with suppress(captp.ConnectFailed):
            await self.network.connect(link)

    def start_following(self, mirror: Mirror) -> None:
        self.directory.save_mirror(mirror)
        if not mirror.is_own:
            self._to_follow.send_nowait(mirror)
        elif space := self.core.spaces.with_id(mirror.space):
            space.announce_change()  # one task follows all of a device's spaces

    def call_in(self, space: HeldSpace) -> Call:
        """For the upkeep of a mirror."""
        call = Call(self.core, Caller(self.core.capabilities.root, self.core.id, True), "peer.sync")
        call.pin(space)
        return call
