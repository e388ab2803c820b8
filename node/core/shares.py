"""Each link that the owner made has a share of the daemon's threads and time. Its descendants draw on it.

All requests run in one interpreter, so a busy link slows the owner whatever thread it is in. The time that a
link takes, on the event loop, in threads or with a write turn, is therefore measured. Once its work has
overlapped a request of the owner's, the link rests in proportion. No link rests for an idle owner.
"""

import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import trio

from xm.errors import LimitExceeded
from xm.node.core.capabilities.tree import ROOT

T = TypeVar("T")

OWNER_THREADS = 16
THREADS_A_LINK = 2
MAX_REQUESTS = 1_024
# The part of the time that a link gets while it competes with the owner.
PART = 1 / 4
# For how long the owner's write waits for a link's before that is taken back.
OWNER_PATIENCE_SECONDS = 20
# Shorter than a peer waits for an answer.
MAX_REST_SECONDS = 60
# A link competes with the owner for this long after the two last overlapped.
_COMPETING_SECONDS = 10
# A link that has been idle may work this long without a rest.
_BURST_SECONDS = 0.25
# A request of the owner's that takes longer is most likely waiting, as for a model or a change.
_OWNER_REQUEST_SECONDS = 1
_LOOK_AGAIN_SECONDS = 0.5

# Whose time the running task takes. None for the owner and the node itself.
_payer: ContextVar["Share | None"] = ContextVar("payer", default=None)


class _Owner:
    asking_until = -math.inf


class _Debt:
    """A token bucket of time, kept as the moment at which work may go on."""

    def __init__(self, owner: _Owner) -> None:
        self._owner = owner
        self._repaid_at = -math.inf
        # One waiter watches the clock. Waking them all would itself use up the link's time.
        self.queue = trio.Lock()

    def add(self, started: float, ended: float) -> None:
        since = max(self._repaid_at, started - _BURST_SECONDS / PART)
        self._repaid_at = min(since + (ended - started) / PART, ended + MAX_REST_SECONDS)

    @property
    def seconds(self) -> float:
        return min(self._repaid_at, self._owner.asking_until + _COMPETING_SECONDS) - time.monotonic()

    async def sleep_off(self) -> None:
        while (seconds := self.seconds) > 0:
            await trio.sleep(min(seconds, _LOOK_AGAIN_SECONDS))

    async def rest(self) -> None:
        if self.seconds > 0:
            async with self.queue:
                await self.sleep_off()


class Share:
    def __init__(self, owner: _Owner, *, is_owners: bool = False) -> None:
        self._owner = owner
        self._is_owners = is_owners
        self._threads = trio.CapacityLimiter(OWNER_THREADS if is_owners else THREADS_A_LINK)
        self._requests = 0
        self._competes_until = -math.inf
        self._debt = _Debt(owner)
        # Reading rests for the time on the event loop alone. A long pause looks like a dead connection.
        self._loop_debt = _Debt(owner)
        # By the id of a space. The owner waits for one write of each link, not for all that it has sent.
        self.writing: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)

    def charge(self, started: float, *, on_loop: bool = False) -> None:
        """Count the time from `started` until now."""
        if self._is_owners:
            return
        ended = time.monotonic()
        if self._owner.asking_until > started:
            self._competes_until = ended + _COMPETING_SECONDS
        if ended < self._competes_until:
            self._debt.add(started, ended)
            if on_loop:
                self._loop_debt.add(started, ended)

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.charge(started)

    def note_owner_waiting(self) -> None:
        """An owner who has waited long for this link's write is not idle."""
        self._owner.asking_until = time.monotonic()

    def pay_for_this_task(self) -> None:
        """From now on, and for the tasks that it starts."""
        _payer.set(None if self._is_owners else self)

    @contextmanager
    def request(self) -> Iterator[None]:
        if self._requests >= MAX_REQUESTS and not self._is_owners:
            message = f"a share link has at most {MAX_REQUESTS:,} requests under way; try again shortly"
            raise LimitExceeded(message, retry_after=1)
        self._requests += 1
        if self._is_owners:
            self._owner.asking_until = time.monotonic() + _OWNER_REQUEST_SECONDS
        try:
            yield
        finally:
            self._requests -= 1
            if self._is_owners:
                self._owner.asking_until = time.monotonic()

    async def rest(self) -> None:
        await self._debt.rest()

    async def rest_from_reading(self) -> None:
        """For the task that reads a connection, which this share then pays for."""
        self.pay_for_this_task()
        await self._loop_debt.rest()

    @asynccontextmanager
    async def thread(self, *, rests: bool = True) -> AsyncIterator[None]:
        """The right to one thread. Nobody rests with it, so that work which may not rest can go on."""
        await self._threads.acquire()
        if rests and self._debt.seconds > 0:
            self._threads.release()
            async with self._debt.queue:
                await self._debt.sleep_off()
                await self._threads.acquire()
        try:
            yield
        finally:
            self._threads.release()

    async def in_thread(self, work: Callable[[], T], *, rests: bool = True) -> T:
        if self._is_owners:
            return await trio.to_thread.run_sync(work, limiter=self._threads)
        async with self.thread(rests=rests):
            with self.timed():
                return await in_spare_thread(work)


async def in_spare_thread(work: Callable[[], T]) -> T:
    """For a caller that is rationed already. Trio's own limit is common, so links could use it up."""
    return await trio.to_thread.run_sync(work, limiter=trio.CapacityLimiter(1))


class Shares(trio.abc.Instrument):
    """As an instrument of the event loop, it charges each step of a task to the share that pays for it."""

    def __init__(self) -> None:
        owner = _Owner()
        self._by_branch: defaultdict[str | None, Share] = defaultdict(lambda: Share(owner))
        self._by_branch[ROOT] = Share(owner, is_owners=True)
        self._step_started = time.monotonic()

    def of(self, branch: str | None) -> Share:
        """All who have shown no link have one share, that of None."""
        return self._by_branch[branch]

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self._step_started = time.monotonic()

    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        if share := task.context.get(_payer):
            share.charge(self._step_started, on_loop=True)
