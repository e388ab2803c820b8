"""Building a view's RDF copy and search index in the background, so that no request has to."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import trio

from xm.errors import XmError
from xm.node.core.capabilities.running import RunningRequests
from xm.node.core.capabilities.tree import ROOT, Capability, CapabilityTree
from xm.node.core.registry import Registry
from xm.node.core.spaces import HeldSpace, Spaces
from xm.node.core.workers.pool import Workers
from xm.store.journal.fairness import RoundRobin
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.view import fingerprint_of
from xm.store.worker.jobs import Copy, Job

log = logging.getLogger(__name__)

Progress = Callable[[str], Awaitable[None]]

# Fewer changes than this are indexed by the read that needs them.
WARM_AFTER_CHANGES = 1_000
# A narrow view of a smaller space is built in well under a second, when it is first used.
WARM_NARROW_FROM = 5_000
_WAITING_A_LINK = 16
_REPORT_SECONDS, _LONG_SECONDS = 0.5, 2
# The setting that lists the spaces whose copies are being built.
_UNFINISHED = "warming"
_COPIES: dict[Copy, tuple[str, str]] = {"graph": ("query", "SPARQL"), "search": ("read", "search")}


@dataclass
class _Build:
    ended: trio.Event = field(default_factory=trio.Event)
    # From 0 to 1, for the whole space only. For a narrow view it would tell how much is hidden.
    done: float | None = None


class Warming:
    tasks: trio.Nursery

    def __init__(
        self, workers: Workers, registry: Registry, capabilities: CapabilityTree, running: RunningRequests
    ) -> None:
        self._registry = registry
        self._workers, self._capabilities, self._running = workers, capabilities, running
        # Those under way, by the space, the view's fingerprint and the copy.
        self._builds: dict[tuple[HeldSpace, str, Copy], _Build] = {}
        # New capabilities that wait for their copies, by the share link that they descend from.
        self._wanted: dict[str, list[tuple[HeldSpace, Capability]]] = {}
        self._wake = trio.Event()

    def resume(self, spaces: Spaces) -> None:
        """What the last daemon had begun."""
        for space in filter(None, map(spaces.with_id, self._registry.setting(_UNFINISHED) or ())):
            space.unindexed = WARM_AFTER_CHANGES
            space.needs_upkeep()

    async def finish(self, space: HeldSpace, progress: Progress | None = None) -> None:
        """Work a large backlog of the whole space off."""
        for copy in (*_COPIES, *_COPIES):  # more may have been written meanwhile
            await self.wait(space, WHOLE, copy, progress)

    async def rebuild(self, space: HeldSpace) -> None:
        """After copies of the whole space were discarded."""
        space.unindexed = WARM_AFTER_CHANGES
        await self.finish(space)

    async def wait(self, space: HeldSpace, scope: Scope, copy: Copy, progress: Progress | None) -> None:
        """Returns when that copy is not being built. A second build would only slow the first."""
        if not self._builds and space.unindexed < WARM_AFTER_CHANGES:
            return
        fingerprint = fingerprint_of(scope, None)
        is_idle = not any((space, fingerprint, each) in self._builds for each in _COPIES)
        if scope.whole and is_idle and space.unindexed >= WARM_AFTER_CHANGES:
            space.unindexed = 0
            for each in _COPIES:
                self._builds[space, fingerprint, each] = _Build()
            self.tasks.start_soon(self._build_whole, space)
        build = self._builds.get((space, fingerprint, copy))
        while build and not build.ended.is_set():
            # A worker reports only on long work, and not at all on a narrow view.
            if progress and (build.done is not None or not scope.whole):
                done = "" if build.done is None else f", {build.done:.0%}"
                await progress(f"space {space.name}: {_COPIES[copy][1]} is catching up{done}")
            with trio.move_on_after(_REPORT_SECONDS):
                await build.ended.wait()

    def want(self, space: HeldSpace, capability: Capability) -> None:
        waiting = self._wanted.setdefault(capability.branch, [])
        waiting.append((space, capability))
        del waiting[:-_WAITING_A_LINK]
        self._wake.set()

    async def serve_capabilities(self) -> None:
        """One build at a time, in a worker of its own share link, and the share links take turns."""
        turns = RoundRobin()
        while True:
            await self._wake.wait()
            self._wake = trio.Event()
            while self._wanted:
                waiting = self._wanted[branch := turns.pick(self._wanted, lambda each: each)]
                space, capability = waiting.pop(0)
                if not waiting:
                    del self._wanted[branch]
                await self._build_for(space, capability)

    async def _build_whole(self, space: HeldSpace) -> None:
        async with trio.open_nursery() as nursery:
            for copy in _COPIES:
                nursery.start_soon(self._build, space, WHOLE, copy, ROOT)
            # Only long work is worth the writes.
            with trio.move_on_after(_LONG_SECONDS) as waited:
                for build in [self._builds[space, fingerprint_of(WHOLE, None), copy] for copy in _COPIES]:
                    await build.ended.wait()
            if waited.cancelled_caught:
                self._note_unfinished(space, True)
        if waited.cancelled_caught:
            self._note_unfinished(space, False)

    def _note_unfinished(self, space: HeldSpace, is_so: bool) -> None:
        others = [id_ for id_ in self._registry.setting(_UNFINISHED) or () if id_ != space.id]
        with suppress(sqlite3.Error):  # a full disk must not stop reads
            self._registry.set(_UNFINISHED, [*others, space.id] if is_so else others)

    async def _build_for(self, space: HeldSpace, capability: Capability) -> None:
        grant, fingerprint = capability.grant, fingerprint_of(capability.grant.scope, None)
        for copy, (permission, _) in _COPIES.items():
            is_active = self._capabilities.status(capability) == "active" and space.state == "live"
            if is_active and permission in grant.permissions:
                self._builds[space, fingerprint, copy] = _Build()
                with self._running.under(capability):
                    await self._build(space, grant.scope, copy, capability.branch)
                space.note_narrow_copy(fingerprint, capability.branch)

    async def _build(self, space: HeldSpace, scope: Scope, copy: Copy, branch: str) -> None:
        build = self._builds[key := (space, fingerprint_of(scope, None), copy)]
        job = Job(str(space.folder), space.name, "whole" if scope.whole else scope.to_json(), warm=copy)
        try:
            await self._workers.run(job, branch, partial(setattr, build, "done"))
        except (XmError, OSError) as error:
            # The next read of that copy does the work itself.
            log.warning("indexing space %s failed: %s", space.id, error)
        finally:
            del self._builds[key]
            build.ended.set()
