"""The requests under way, so that the end of a capability ends its work."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from xm.node.core.capabilities.tree import Capability
from xm.store.journal.ids import now


class RunningRequests:
    def __init__(self) -> None:
        self._requests: dict[trio.lowlevel.Task, tuple[Capability, trio.CancelScope, trio.Event]] = {}
        self._passive: set[trio.lowlevel.Task] = set()
        self._last_ended = trio.current_time()

    @property
    def idle_since(self) -> float | None:
        return None if len(self._requests) > len(self._passive) else self._last_ended

    def mark_passive(self) -> None:
        """The calling request only follows changes, so it does not keep the node from being idle."""
        self._passive.add(trio.lowlevel.current_task())

    @contextmanager
    def under(self, capability: Capability) -> Iterator[None]:
        """The body is cancelled, silently, when the capability expires or is revoked."""
        task, scope, done = trio.lowlevel.current_task(), trio.CancelScope(), trio.Event()
        if capability.grant.expires_at is not None:
            scope.deadline = trio.current_time() + (capability.grant.expires_at - now()) / 1e6
        self._requests[task] = (capability, scope, done)
        try:
            with scope:
                yield
        finally:
            del self._requests[task]
            if task not in self._passive:
                self._last_ended = trio.current_time()
            self._passive.discard(task)
            done.set()

    async def stop(self, revoked: Capability) -> None:
        """Returns when nothing but the calling request still runs under `revoked` or its descendants."""
        me = trio.lowlevel.current_task()
        doomed = [
            (scope, done)
            for task, (cap, scope, done) in self._requests.items()
            if task is not me and revoked in cap.chain
        ]
        for scope, _ in doomed:
            scope.cancel()
        for _, done in doomed:
            await done.wait()
