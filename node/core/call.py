"""One admitted request, with the node behind it.

This is trusted code, as are the services that are built on it. A handler gets an `Access` in its place.
"""

import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TypeVar, cast

import trio

from xm.errors import Denied, LimitExceeded, NotFound, refusal
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core
from xm.node.core.keyring import Scrubber
from xm.node.core.projects import Checkout
from xm.node.core.shares import OWNER_PATIENCE_SECONDS, in_spare_thread
from xm.node.core.spaces import DEFAULT, HeldSpace
from xm.node.core.workers.warming import Progress
from xm.schemas.model import check_name
from xm.schemas.times import parse_time, parse_zone
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.snapshot import Snapshot
from xm.store.outbox.table import begin_tentative, counts, end_tentative
from xm.store.read.view import View, fingerprint_of
from xm.store.worker.jobs import Job
from xm.store.write.transaction import Transaction
from xm.types.common import MemoryType

T = TypeVar("T")
S = TypeVar("S", bound="Service")

# A query without these words cannot reach a named graph, so it is spared the building of history.
_NAMES_A_GRAPH = re.compile("graph|from", re.IGNORECASE)


@dataclass(frozen=True)
class Caller:
    """`node` is the authenticated node that sent the request: this one, for a local client.

    In a `preview`, a capability's manager looks through it. That is neither counted nor logged.
    A caller that `takes_raw_json` may get a `RawJson` result.
    """

    capability: Capability
    node: str
    local: bool
    space: str | None = None
    session: str | None = None
    progress: Progress | None = None
    preview: bool = False
    takes_raw_json: bool = False
    # Where a local client works, if it has said.
    checkout: Checkout | None = None
    # The caller's time zone, if it has said.
    timezone: str | None = None
    # Whether a read of a space that does not exist finds it empty.
    missing_ok: bool = False

    @property
    def zone(self) -> tzinfo | None:
        return None if self.timezone is None else parse_zone(self.timezone)


@dataclass
class Logged:
    """For the audit log: the space that was last used, and the id of what was made."""

    space: str | None = None
    detail: str | None = None


class Call:
    def __init__(
        self, core: Core, caller: Caller, operation: str, *, rests: bool = False, only_reads: bool = False
    ) -> None:
        self.core = core
        self.caller = caller
        self.capability = caller.capability
        self.grant = caller.capability.grant
        self.operation = operation
        self.share = core.shares.of(caller.capability.branch)
        # Whether work waits while its link has had its part of the time. Not so if others wait for that work.
        self.rests = rests
        self.may_be_absent = only_reads
        self.scrub = Scrubber(core.keyring)
        self.notices: list[str] = []
        self.logged = Logged()
        self._pinned: HeldSpace | None = None
        self._reserved: HeldSpace | None = None

    def service(self, kind: Callable[..., S]) -> S:
        """The daemon says how to make the services that need more than the call."""
        return cast(S, self.core.services.get(kind, kind)(self))

    def permits(self, permission: str) -> bool:
        return permission in self.grant.permissions

    def require(self, permission: str) -> None:
        if not self.permits(permission):
            raise refusal(permission)

    def require_whole(self, *permissions: str) -> None:
        for permission in permissions:
            self.require(permission)
        if not self.grant.scope.whole:
            raise Denied(
                f"capability does not permit '{self.operation}' operation: it sees only part of the space"
            )

    def spaces(self) -> list[HeldSpace]:
        return list(filter(self.covers, self.core.spaces.of(self.grant.spaces)))

    def covers(self, space: HeldSpace) -> bool:
        mirror = self.core.mirrors.get(space.id)
        if mirror and not (self.caller.local or mirror.is_own or (mirror.reshare and self.grant.spaces)):
            return False  # a link for all spaces was not meant for what others have lent
        if self.capability.branch in self.core.device_capabilities and not self.core.is_synced(space):
            return False
        if space.captured_for and not (self.permits("conversations") and self.grant.scope.whole):
            return False
        return self.grant.spaces is None or (space.captured_for or space.id) in self.grant.spaces

    def check_still_covers(self, space: HeldSpace) -> None:
        """For a request that has waited."""
        if space.state != "live" or not self.covers(space):
            raise Denied(f"space '{space.name}' was dropped, or is no longer shared")

    @property
    def may_create_spaces(self) -> bool:
        return self.grant.spaces is None and self.permits("admin")

    def space(self, name: str | None = None, *, create: bool = False) -> HeldSpace:
        """The named space, else the one that the request names, else the capability's own."""
        if self._pinned and name is None:
            return self._pinned
        spaces, is_own, name = self.core.spaces, name is None, name or self.caller.space
        if self.grant.spaces is not None:
            if not self.caller.local:
                self.core.require_shareable(self.grant.spaces)
            space = spaces.named(name) if name else spaces.with_id(next(iter(self.grant.spaces), ""))
            if space is None or not self.covers(space):
                raise Denied(
                    f"capability does not cover space '{name}'"
                    if name
                    else "capability is for a space that was dropped"
                    if self.grant.spaces
                    else "capability covers no space"
                )
        else:
            name = name or DEFAULT
            space = spaces.reserve(name) if create and self.may_create_spaces else spaces.named(name)
            if space is None or not self.covers(space):
                if not (is_own and self.may_be_absent and self.caller.missing_ok):
                    raise NotFound(f"no space '{name}'; see 'xm space list'")
                space = self._pinned = spaces.absent(name)
            if not space.has_files:
                self._reserved = space
        mirror = self.core.mirrors.get(space.id)
        if mirror and space.name != self.logged.space and (staleness := mirror.staleness):
            self.notices.append(f"space '{space.name}': {staleness}")
        self.logged.space = space.name
        return space

    def pin(self, space: HeldSpace) -> None:
        """Stay with this very space, whatever happens to its name while long work goes on."""
        assert self.covers(space)
        self._pinned = space

    def within(self, space: HeldSpace) -> "Call":
        """The same request, in another space that the caller may use."""
        other = copy(self)
        other.pin(space)
        return other

    def joined(self, name: str) -> "Call":
        """The same request, as a read of a further space. A capability's `joins` are open to this alone."""
        if not self.grant.scope.whole:
            raise Denied("capability sees only part of its space, so it cannot join spaces")
        other, space = copy(self), self.core.spaces.named(name := check_name(name, "space"))
        other.logged = Logged()
        if space and space.id in self.grant.joins:
            other.grant = replace(
                self.grant, spaces=(space.id,), permissions=self.grant.permissions & {"read"}
            )
        other.pin(other.space(name))
        return other

    async def projects(self, *, create: bool = False) -> list[HeldSpace]:
        """The spaces of the repository in which a local caller works, as far as it may use them."""
        if (checkout := self.caller.checkout) is None:
            return []
        if self.grant.spaces is None:
            return await self.core.projects.open(checkout, create=create)
        return list(filter(self.covers, self.core.projects.find(checkout)))

    def answers_for(self, capability_id: str) -> bool:
        """Whether the caller is that capability, or manages it."""
        me, other = self.capability, self.core.capabilities.get(capability_id)
        return me.is_root or other is me or (other is not None and me.manages(other))

    @property
    def own_nodes(self) -> Set[str]:
        """The nodes whose words are the caller's own, and not reports."""
        node = self.caller.node
        return {node, *self.core.own_nodes} if node == self.core.id else {node}

    def name_of(self, capability_id: str) -> str | None:
        me, other = self.capability, self.core.capabilities.get(capability_id)
        return other.name_for(me) if other and me.manages(other) else None

    async def consult(self, work: Callable[[Snapshot], T]) -> T:
        """Read what is no part of any view, such as jobs. The service decides what the caller may see."""
        space = self.space()

        def run() -> T:
            with space.snapshot(trio.from_thread.check_cancelled) as snapshot:
                return work(snapshot)

        return await self.in_thread(run)

    async def in_thread(self, work: Callable[[], T]) -> T:
        def run() -> T:
            if self._reserved:
                self.core.spaces.make(self._reserved)
            return work()

        return await self.share.in_thread(run, rests=self.rests)

    def report_progress(self, text: str) -> None:
        """For work in a thread."""
        if self.caller.progress:
            trio.from_thread.run(self.caller.progress, text)

    async def read(
        self, work: Callable[[View], T], as_of: str | None = None, space: HeldSpace | None = None
    ) -> T:
        """Run `work` in a thread, on a snapshot of what the caller may see."""
        chosen, past = space or self.space(), self._past(as_of)
        assert self.covers(chosen)

        def run() -> T:
            with self._view(chosen, past) as view:
                return work(view)

        return await self.in_thread(run)

    def view(self, as_of: str | None) -> AbstractContextManager[View]:
        """For work that is in a thread already, such as a read of several spaces."""
        return self._view(self.space(), self._past(as_of))

    @contextmanager
    def _view(self, space: HeldSpace, past: int | None) -> Iterator[View]:
        with space.snapshot(trio.from_thread.check_cancelled) as snapshot:
            yield View(snapshot, self.grant.scope, past)

    async def sparql(
        self, query: str, as_of: str | None, *, seconds: float, max_bytes: int, join: Sequence[str] = ()
    ) -> bytes:
        """W3C results JSON."""
        others = [self.space(name) for name in join]
        space, scope = self.space(), self.grant.scope
        if not space.has_files:
            await self.in_thread(lambda: None)
        if others and not scope.whole:
            raise Denied("capability sees only part of its space, so it cannot join spaces")
        job = Job(
            str(space.folder),
            space.name,
            "whole" if scope.whole else scope.to_json(),
            query,
            self.permits("history") and _NAMES_A_GRAPH.search(query) is not None,
            self._past(as_of),
            seconds,
            max_bytes,
            joined={each.name: str(each.folder) for each in others},
        )
        if as_of is None and not (job.history or others):
            await self.core.warming.wait(space, scope, "graph", self.caller.progress)
        try:
            return await self.core.workers.run(job, self.capability.branch)
        finally:
            if job.as_of is not None or not scope.whole:
                space.note_narrow_copy(fingerprint_of(scope, job.as_of), self.capability.branch)

    def _past(self, as_of: str | None) -> int | None:
        if as_of is None:
            return None
        self.require("history")
        return parse_time(as_of)

    async def transact(
        self,
        work: Callable[[Transaction], T],
        *,
        at: str | None = None,
        source: str | None = None,
        text: str | None = None,
        memory_type: MemoryType | None = None,
        commit: bool = True,
        mirror: bool = False,
        then: Callable[[], None] = lambda: None,
    ) -> T:
        """Run `work` in a thread as one batch, durable on return. Nothing else changes a space.

        In a mirror the batch is tentative and enters the outbox, unless it is the `mirror`'s own upkeep.
        `then` runs once the batch is stored, before any other write.
        """
        caller = self.caller
        by = Provenance(
            caller.node,
            self.capability.id,
            self.operation,
            caller.session,
            source,
            None if at is None else parse_time(at),
            text,
            memory_type,
            self.capability.branch,
        )
        space, permissions, outbox = self.space(create=True), self.grant.permissions, None

        def check_writable() -> None:
            nonlocal permissions, outbox
            # The request may have waited long, as for a model.
            self.core.capabilities.check(self.capability, caller.node)
            if space.state == "dropped":
                raise NotFound(f"space '{space.name}' was dropped")
            assert space.state != "absent" or not commit
            if outbox := None if mirror else self.core.mirrors.get(space.id):
                if (allowed := outbox.permissions_to_write(local=caller.local)) is None:
                    raise Denied(
                        f"space '{space.name}' is a read-only mirror; write to its peer with --remote"
                    )
                permissions = permissions.intersection(allowed)

        def check() -> None:
            trio.from_thread.check_cancelled()
            if not self.capability.is_root and space.owner_has_waited() > OWNER_PATIENCE_SECONDS:
                raise LimitExceeded(
                    f"this write kept the owner's waiting for {OWNER_PATIENCE_SECONDS} s and was taken back; "
                    "send it again later, or in smaller parts"
                )

        def run() -> tuple[T, Batch, int]:
            self.core.spaces.make(space)
            with space.snapshot(check, write=True) as snapshot:
                if outbox:
                    begin_tentative(snapshot, outbox.clock_offset, is_exact=outbox.is_own)
                tx, unsent = Transaction(Batch(snapshot, by), self.grant.scope, permissions), 0
                tx.answers_for = self.answers_for
                result = work(tx)
                self.notices += tx.notices
                if commit:
                    assert tx.may_commit, "a handler went on after a refusal"
                    if outbox and tx.batch.written:
                        unsent = end_tentative(snapshot, self._authority())
                    snapshot.check()
                    self._charge_for_links()
                    tx.batch.hand_on_timelines()
                    self.core.spaces.confirm(space)
                    if tx.batch.erases:
                        self.core.spaces.begin_erasing(space)
                    with self.core.keyring.keeping(self.scrub.found):
                        snapshot.db.commit()
                else:
                    snapshot.db.rollback()
            return result, tx.batch, unsent

        async with self._write_turn(space):
            check_writable()
            result, batch, unsent = await in_spare_thread(run)
            then()
            if outbox and unsent:
                outbox.note_writes(unsent)
            if commit and batch.written:
                self.logged.detail = f"batch {batch.id}"
                space.unindexed += batch.size
                space.unembedded += batch.size
                space.written_at = trio.current_time()
                space.needs_upkeep()
                space.announce_change()
                if batch.erases:
                    with trio.CancelScope(shield=True):
                        await trio.to_thread.run_sync(self.core.spaces.finish_erasing, space)
                if batch.starts_epoch:
                    await self.core.forget_copies(space)
        return result

    def _authority(self) -> dict[str, object]:
        if self.capability.is_root:
            return {}
        return {"permissions": sorted(self.grant.permissions), "scope": self.grant.scope.to_json()}

    async def unsent(self) -> tuple[int, int]:
        """How many writes to the space wait for its home node, and how many are set aside."""
        awaits_home = self.core.awaits_home(self.space())
        return await self.consult(lambda snapshot: counts(snapshot.db, is_new=awaits_home))

    @asynccontextmanager
    async def _write_turn(self, space: HeldSpace) -> AsyncIterator[None]:
        if self.capability.is_root:
            space.owner_waits.append(since := time.monotonic())
            try:
                await space.write_turn.acquire()
            finally:
                space.owner_waits.remove(since)
            try:
                yield
            finally:
                space.write_turn.release()
            return
        # A guest waits among its own requests first, so that it never holds the turn while it queues.
        async with self.share.writing[space.id], self.share.thread(rests=self.rests), space.write_turn:
            with self.share.timed():
                try:
                    yield
                finally:
                    if space.owner_waits:
                        self.share.note_owner_waiting()

    def _charge_for_links(self) -> None:
        keyring = self.core.keyring
        new = {locator: link for locator, link in self.scrub.found.items() if not keyring.link_at(locator)}
        self.core.capabilities.charge_keyring(self.capability, sum(map(len, (*new, *new.values()))))


class Service:
    """Something that a handler may ask for, by naming its class as the type of a parameter.

    It acts for one call. Its public methods check the caller's authority, and give out nothing that leads to
    the node, a database or a wider view.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
