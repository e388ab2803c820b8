"""The parts of a node that every request needs, and the changes that concern several of them."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import Any, Protocol

import trio

from xm import wire
from xm.captp import Identity
from xm.errors import Denied
from xm.node.core.audit import Audit
from xm.node.core.capabilities.running import RunningRequests
from xm.node.core.capabilities.tree import Capability, CapabilityTree
from xm.node.core.capabilities.upgrade import upgrade_scopes
from xm.node.core.config import Config, Settings
from xm.node.core.keyring import Keyring
from xm.node.core.projects import Projects
from xm.node.core.registry import Registry
from xm.node.core.shares import Shares
from xm.node.core.spaces import HeldSpace, Spaces
from xm.node.core.transfers import Transfers
from xm.node.core.workers.pool import Workers
from xm.node.core.workers.warming import WARM_AFTER_CHANGES, Warming
from xm.store.journal.database import keep_temporary_files_in
from xm.store.write.proposals import withdraw
from xm.types.peers import MirrorState


class Mirror(Protocol):
    """As much of a mirror as the rules of authority need."""

    reshare: bool
    writable: bool
    clock_offset: int
    following: trio.CancelScope

    @property
    def is_own(self) -> bool:
        """Whether it is a device's copy of one of the owner's own spaces."""

    def permissions_to_write(self, *, local: bool) -> Set[str] | None:
        """The most that a write may use. None if it takes none from such a caller."""

    def note_writes(self, count: int) -> None: ...

    @property
    def staleness(self) -> str | None: ...

    def to_json(self) -> MirrorState: ...


class Core:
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
        self.projects = Projects(self.registry, self.spaces)
        upgrade_scopes(self.registry, self.spaces.with_id)
        self.capabilities = CapabilityTree(self.registry)
        for link in self.capabilities.managed_by(self.capabilities.root):
            if link.parent is self.capabilities.root:
                self.note_revocation(link)  # the last daemon may have stopped before it erased them
        self.audit = Audit(self.registry)
        self.shares = Shares()
        self.workers = Workers(self.scratch)
        self.transfers = Transfers(
            self.scratch, lambda each: each.is_root or each.id in self.device_capabilities
        )
        self.running = RunningRequests()
        self.warming = Warming(self.workers, self.registry, self.capabilities, self.running)
        self.warming.resume(self.spaces)
        self.settings = Settings(home, self.announce_model_change)

        # The daemon fills these in, so that the core need not know the features.
        self.services: dict[object, Callable[[Any], object]] = {}
        # By the id of its space.
        self.mirrors: Mapping[str, Mirror] = {}
        # The ids of the capabilities of the owner's devices, and the names of the spaces that those lack.
        self.device_capabilities: Set[str] = frozenset()
        self.left_out: Set[str] = frozenset()
        # The owner's other nodes, past ones too: the name of each, by its id.
        self.own_nodes: Mapping[str, str] = {}
        # Whether this is a device, and its home node has yet to get that space.
        self.awaits_home: Callable[[HeldSpace], bool] = lambda space: False
        self.on_space_dropped: list[Callable[[HeldSpace], None]] = []
        self.on_copies_outdated: list[Callable[[HeldSpace], None]] = []
        self.on_model_change: list[Callable[[], None]] = []

    @property
    def config(self) -> Config:
        return self.settings.current()

    def announce_model_change(self) -> None:
        """Work that waits for a model, or for a budget, may be able to go on."""
        for listener in self.on_model_change:
            listener()

    def require_shareable(self, spaces: Iterable[str]) -> None:
        if any(mirror and not (mirror.reshare or mirror.is_own) for mirror in map(self.mirrors.get, spaces)):
            raise Denied("capability is for a mirror, whose own link does not permit 'reshare'")

    def is_synced(self, space: HeldSpace) -> bool:
        """Whether the owner's devices share it. What a peer has lent stays here, with its conversation."""
        beside = self.spaces.with_id(space.captured_for) if space.captured_for else None
        mirror = self.mirrors.get(space.id)
        is_lent = mirror is not None and not mirror.is_own
        return not (is_lent or space.name in self.left_out) and (beside is None or self.is_synced(beside))

    async def drop_space(self, space: HeldSpace) -> None:
        """With the conversation that was captured beside it."""
        if conversations := self.spaces.conversations_of(space):
            await self.drop_space(conversations)
        with trio.CancelScope() as scope:
            if mirror := self.mirrors.get(space.id):
                scope.shield = True
                mirror.following.cancel()  # or a long sync would keep the turn
            async with space.write_turn:
                if space.state != "live":
                    return
                scope.shield = True
                await self.spaces.drop(space)
                for listener in self.on_space_dropped:
                    listener(space)
                space.announce_change()
                await self.close_copies(space)
                await trio.to_thread.run_sync(self.spaces.erase, space)

    async def forget_copies(self, space: HeldSpace) -> None:
        """After a purge or schema change, no index or RDF copy of the earlier state may stay."""
        with trio.CancelScope(shield=True):
            await self.close_copies(space)
            await trio.to_thread.run_sync(space.discard_derived)
        space.unindexed = WARM_AFTER_CHANGES
        space.needs_upkeep()

    async def close_copies(self, space: HeldSpace) -> None:
        """Let go of all that is derived from the space and is open, in this process and in the workers."""
        self.transfers.discard_copies(space.id)
        await self.workers.reset(space.folder)
        for listener in self.on_copies_outdated:
            listener(space)
        await trio.to_thread.run_sync(self.spaces.pool.close)

    def note_revocation(self, capability: Capability) -> list[HeldSpace]:
        """The spaces in which it, or what was made from it, may have left proposals."""
        spaces = self.open_to_proposals(capability)
        for space in spaces:
            space.has_withdrawn = True
            space.needs_upkeep()
        return spaces

    def open_to_proposals(self, capability: Capability) -> list[HeldSpace]:
        terms = capability.grant
        return self.spaces.of(terms.spaces) if "propose" in terms.permissions else []

    async def erase_withdrawn(self, space: HeldSpace) -> None:
        """While a write is under way, this is left for the next call."""

        def is_revoked(id_: str) -> bool:
            return (author := self.capabilities.get(id_)) is None or author.is_revoked

        if space.has_withdrawn and not space.write_turn.locked():
            async with space.write_turn:
                space.has_withdrawn = False
                if space.state == "live":
                    await trio.to_thread.run_sync(withdraw, space, is_revoked)

    async def close(self) -> None:
        await self.workers.reset()
        await self.audit.flush()
        await self.capabilities.save_pending()
        self.spaces.pool.close()
        self.registry.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
