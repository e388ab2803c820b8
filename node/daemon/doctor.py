"""The owner's check of a whole home. It mends what it can, and says what to do about the rest."""

import os
import shutil
import sqlite3
import stat
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import trio

from xm import wire
from xm.errors import XmError
from xm.node.core.call import Call
from xm.node.core.registry import REGISTRY, SPACES
from xm.node.core.spaces import HeldSpace
from xm.node.daemon.backups.swap import REPLACED, STORED
from xm.node.daemon.node import Node
from xm.node.features.peers import following
from xm.store import doctor
from xm.store.journal.database import damage_in
from xm.store.journal.space import DERIVED, JOURNAL, TRACES
from xm.store.journal.traces import TraceStore
from xm.store.mirror.writer import forget_cursor
from xm.store.write.transaction import Transaction
from xm.types.daemon import Health, Problem

_LEAST_FREE_BYTES = 64 * 2**20
_RESTORE = "bring back a backup with 'xm restore FILE'"


class Doctor:
    def __init__(self, call: Call, node: Node, *, rebuild: bool) -> None:
        self._call = call
        self._node = node
        self._home = node.home
        self._rebuild = rebuild
        self._mended: list[str] = []
        self._problems: list[Problem] = []

    async def run(self, spaces: list[HeldSpace]) -> Health:
        call, node = self._call, self._node
        await call.in_thread(self._close_to_others)
        if damage := await call.in_thread(lambda: damage_in(self._home / REGISTRY)):
            self._problem("integrity", f"{REGISTRY} is damaged: {damage}", _RESTORE)
        node.settings.current()
        if node.settings.problem:
            self._problem(
                "config", node.settings.problem, "correct it; until then no model or lifetime is set"
            )
        await call.in_thread(self._check_capture)
        for space in spaces:
            try:
                await self._check_space(space)
            except (XmError, sqlite3.Error, OSError) as error:
                if space.state == "live":
                    self._problem("integrity", f"space '{space.name}' cannot be checked: {error}", _RESTORE)
        free = await call.in_thread(self._check_room)
        if (self._home / REPLACED).is_dir() and any((self._home / REPLACED).iterdir()):
            call.notices.append(
                f"{self._home / REPLACED} holds what a restore replaced, and no purge reaches it; "
                "delete it when you no longer need it"
            )
        reach = node.peering.reachability
        call.notices += filter(None, [reach.problem, node.relay.problem, node.websocket.problem])
        call.notices += reach.relays.problems()
        return {
            "healthy": not self._problems,
            "problems": self._problems,
            "mended": self._mended,
            "free_bytes": free,
        }

    def _problem(self, check: str, message: str, advice: str) -> None:
        self._problems.append({"check": check, "message": message, "advice": advice})

    def _close_to_others(self) -> None:
        """Only xm's own files, since the home may be a folder that holds others too."""
        inner = (
            Path(folder, name) for folder, *names in os.walk(self._home / SPACES) for name in chain(*names)
        )
        closed = 0
        for path in chain([self._home], (self._home / name for name in (*STORED, wire.LOG)), inner):
            try:
                mode = (path.stat() if path == self._home else path.lstat()).st_mode
                wanted = (stat.S_IMODE(mode) & 0o700) | (0o700 if stat.S_ISDIR(mode) else 0o600)
                if wanted != stat.S_IMODE(mode) and not stat.S_ISLNK(mode):
                    path.chmod(wanted)
                    closed += 1
            except FileNotFoundError:
                pass
            except OSError as error:
                self._problem(
                    "permissions", f"cannot make {path} private: {error.strerror}", "make it your own"
                )
        if closed:
            self._mended.append(f"made {closed:,} of the home's files and folders private to their owner")

    def _check_capture(self) -> None:
        for file in sorted((self._home / wire.CAPTURE_FAILURES).glob("*")):
            if lines := file.read_text("utf-8", "replace").splitlines():
                since, cause = lines[0].partition("\t")[0], lines[-1].partition("\t")[2]
                self._problem(
                    "capture",
                    f"capture from {file.name} has been failing since {since} "
                    f"({len(lines):,} in a row): {cause}",
                    f"mend that, and the next capture clears this; or delete {file}",
                )

    def _check_room(self) -> int:
        free, largest = shutil.disk_usage(self._home).free, 0
        for journal in self._home.glob(f"{SPACES}/*/{JOURNAL}"):
            with suppress(OSError):
                largest = max(largest, journal.stat().st_size)
        if free < _LEAST_FREE_BYTES:
            self._problem("disk", f"only {free >> 20:,} MiB are free on the home's disk", "make room there")
        elif free < 2 * largest:
            self._call.notices.append(
                f"{free >> 20:,} MiB are free, and a purge or a backup needs up to {2 * largest >> 20:,} MiB"
            )
        return free

    async def _check_space(self, space: HeldSpace) -> None:
        call, name = self._call, f"space '{space.name}'"
        call.pin(space)
        if call.caller.progress:
            await call.caller.progress(f"checking {name}")
        if damage := await call.in_thread(lambda: damage_in(space.folder / JOURNAL)):
            if space.state == "live":
                advice = f"{_RESTORE}, or give the space up with 'xm space drop'"
                if (mirror := self._node.peering.directory.mirrors.get(space.id)) and not mirror.ended:
                    advice = "drop the mirror with 'xm space drop', and make it again with 'xm peer follow'"
                self._problem("integrity", f"the journal of {name} is damaged: {damage}", advice)
            return
        traces = space.folder / TRACES
        if await call.in_thread(lambda: traces.exists() and damage_in(traces) is not None):
            await call.in_thread(TraceStore(space).erase)
            self._mended.append(
                f"{name}: deleted a damaged notebook.sqlite, with its traces and schema suggestion"
            )
        await self._check_state(space, name)
        waiting, set_aside = await call.unsent()
        if waiting:
            call.notices.append(f"{name}: writes wait for its home node ({waiting:,}); see 'xm outbox list'")
        if set_aside:
            advice = "see why with 'xm outbox list', and retry, export or drop them"
            self._problem("outbox", f"{name}: refused writes are set aside ({set_aside:,})", advice)
        if self._rebuild:
            await self._renew(space, [space.folder / DERIVED])
            self._mended.append(f"{name}: rebuilt everything that is derived")
        elif damaged := await call.in_thread(lambda: list(doctor.damaged_files(space))):
            await self._renew(space, [path for _, path in damaged])
            self._mended += [f"{name}: rebuilt {kind} that was damaged" for kind, _ in damaged]

    async def _check_state(self, space: HeldSpace, name: str) -> None:
        if not (numbers := await self._call.consult(doctor.inconsistent_entities)):
            return
        mirror = self._node.peering.directory.mirrors.get(space.id)
        followed = mirror if mirror and not mirror.ended else None
        left, advice = len(numbers), f"take the journal's word with 'xm doctor --rebuild', or {_RESTORE}"
        advice = "copy it anew from its peer with 'xm doctor --rebuild'" if followed else advice

        def replay(tx: Transaction) -> int:
            forget_cursor(tx.batch.db)
            return doctor.replay_into(tx.batch, numbers)

        # Not unasked: it may be the journal's side that was altered.
        if self._rebuild:
            left, advice = await self._call.transact(replay, mirror=True), _RESTORE
            if left < len(numbers):
                self._mended.append(f"{name}: replayed {len(numbers) - left:,} of its records and links")
            if followed:
                following.copy_anew(self._node.peering, followed)
                advice = "wait for its new copy with 'xm peer sync'"
        if left:
            message = f"{name} differs from a replay of its journal in {left:,} of its records and links"
            self._problem("replay", message, advice)

    async def _renew(self, space: HeldSpace, paths: list[Path]) -> None:
        """The owner's index and RDF copy are built now, and those of narrower views on their next use."""
        node = self._node
        with trio.CancelScope(shield=True):
            for path in paths:
                await self._call.in_thread(partial(doctor.discard, path))
            await node.close_copies(space)
        await node.warming.rebuild(space)
        node.indexes.want(space, node.capabilities.root)
