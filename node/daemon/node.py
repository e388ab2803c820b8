"""The parts of a node, and the changes that concern several of them."""

import math
import os
import shutil
from collections import defaultdict
from pathlib import Path

import trio

from xm import wire
from xm.captp import Identity
from xm.node.core.audit import Audit
from xm.node.core.capabilities.tree import ROOT, Capability, CapabilityTree
from xm.node.core.capabilities.upgrade import upgrade_scopes
from xm.node.core.config import Config, Settings
from xm.node.core.keyring import Keyring
from xm.node.core.registry import Registry
from xm.node.core.running import RunningRequests
from xm.node.core.shares import Shares
from xm.node.core.spaces import HeldSpace, Spaces
from xm.node.core.transfers import Transfers
from xm.node.core.workers import Workers
from xm.node.features.language.job_states import JobStates
from xm.node.features.peers.directory import Directory, Mirror
from xm.node.features.peers.network import Network
from xm.node.features.search.index_cache import IndexCache
from xm.node.models.encoders import Encoders
from xm.node.models.process import ModelProcess
from xm.node.transports.console.listening import Console
from xm.node.transports.http.listening import HttpListener
from xm.store.journal.database import keep_temporary_files_in
from xm.store.worker.jobs import Job
from xm.store.write.proposals import withdraw

# Fewer changes than this are indexed by the read that needs them.
_WARM_AFTER_CHANGES = 1_000


class Node:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.registry = Registry(home)
        self.scratch = home / wire.SCRATCH
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        keep_temporary_files_in(self.scratch)
        if self.registry.setting("keys") is None:
            keys = {"identity": Identity.generate().to_pem().decode(), "keyring": os.urandom(32).hex()}
            self.registry.set("keys", keys)
        keys = self.registry.setting("keys")
        self.identity = Identity.from_pem(keys["identity"].encode())
        self.id = self.identity.node_id
        self.keyring = Keyring(self.registry, bytes.fromhex(keys["keyring"]))
        self.spaces = Spaces(home, self.registry, self.keyring)
        upgrade_scopes(self.registry, self.spaces)
        self.capabilities = CapabilityTree(self.registry)
        for link in self.capabilities.managed_by(self.capabilities.root):
            if link.parent is self.capabilities.root:
                self.note_revocation(link)  # the last daemon may have stopped before it erased them
        self.audit = Audit(self.registry)
        self.directory = Directory(self.registry)
        self._to_follow, self.mirrors_to_follow = trio.open_memory_channel[Mirror](math.inf)
        for mirror in self.directory.mirrors.values():
            self._to_follow.send_nowait(mirror)
        self._changes: defaultdict[str, trio.Event] = defaultdict(trio.Event)
        self.shares = Shares()
        self.network = Network(self.identity, self.registry, self.scratch, self.directory.address_of)
        self.http = HttpListener(self)
        self.console = Console(self)
        self.workers = Workers(self.scratch)
        self.uploads = Transfers(self.scratch)
        self.running = RunningRequests()
        self.jobs = JobStates()
        self.litellm = ModelProcess("litellm_side")
        self.encoders = Encoders(lambda: self.config, self.litellm, self.capabilities)
        self.shelf = IndexCache()
        # The form of structured output that each language model last accepted.
        self.output_forms: dict[str, int] = {}
        self.settings = Settings(home, lambda: self.jobs.announce(*(each.id for each in self.spaces.all())))
        self.stopping = trio.Event()

    @property
    def config(self) -> Config:
        return self.settings.current()

    def stop(self) -> None:
        # Without the socket, a new client waits for this daemon to end and then starts another.
        (self.home / wire.SOCKET).unlink(missing_ok=True)
        self.stopping.set()

    def next_change(self, space: HeldSpace) -> trio.Event:
        return self._changes[space.id]

    def announce_change(self, space: HeldSpace) -> None:
        if (waiting := self._changes.pop(space.id, None)) is not None:
            waiting.set()

    def start_following(self, mirror: Mirror) -> None:
        self.directory.save_mirror(mirror)
        self._to_follow.send_nowait(mirror)

    async def drop_space(self, space: HeldSpace) -> None:
        with trio.CancelScope() as scope:
            if mirror := self.directory.mirrors.get(space.id):
                scope.shield = True
                mirror.following.cancel()  # or a long sync would keep the turn
            async with space.write_turn:
                if space.state != "live":
                    return
                scope.shield = True
                await self.spaces.drop(space)
                self.directory.remove_mirror(space.id)
                self.announce_change(space)
                self.uploads.discard_copies(space.id)
                self.shelf.forget(space)
                await self.workers.reset(space.folder)
                await trio.to_thread.run_sync(self.spaces.erase, space)

    async def forget_copies(self, space: HeldSpace) -> None:
        """After a purge or schema change, no index or RDF copy of the earlier state may stay."""
        self.uploads.discard_copies(space.id)
        with trio.CancelScope(shield=True):
            await self.workers.reset(space.folder)
            self.shelf.forget(space)
            await trio.to_thread.run_sync(self.spaces.pool.close)
            await trio.to_thread.run_sync(space.discard_derived)
        space.unindexed = _WARM_AFTER_CHANGES

    def note_revocation(self, capability: Capability) -> list[HeldSpace]:
        """The spaces in which it, or what was made from it, may have left proposals."""
        terms = capability.grant
        covered = self.spaces.all() if terms.spaces is None else map(self.spaces.with_id, terms.spaces)
        spaces = list(filter(None, covered)) if "propose" in terms.permissions else []
        for space in spaces:
            space.has_withdrawn = True
        return spaces

    async def erase_withdrawn(self, space: HeldSpace) -> None:
        """While a write is under way, this is left for the next call."""

        def is_revoked(id_: str) -> bool:
            return (author := self.capabilities.get(id_)) is None or author.is_revoked

        if space.has_withdrawn and not space.write_turn.locked():
            async with space.write_turn:
                space.has_withdrawn = False
                if space.state == "live":
                    await trio.to_thread.run_sync(withdraw, space, is_revoked)

    async def warm(self, space: HeldSpace) -> None:
        """Have a worker index a large backlog, which in the daemon would slow every request."""
        async with space.warming:
            if space.unindexed >= _WARM_AFTER_CHANGES:
                space.unindexed = 0
                await self.workers.run(Job(str(space.folder), space.name, {}), ROOT)

    async def close(self) -> None:
        await self.workers.reset()
        await self.audit.flush()
        await self.capabilities.save_pending()
        self.spaces.pool.close()
        self.registry.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
