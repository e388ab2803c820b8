"""Carrying bytes between a dialler and the node that took it, within the limits of the node's grant."""

from collections.abc import Callable
from contextlib import suppress

import trio

from xm.captp import Channel
from xm.node.transports.relay.tenants import STRANGER_BYTES, Quota, Ticket, Usage


class Splice:
    def __init__(self, ticket: Ticket, usage: Usage, quota: Callable[[], Quota]) -> None:
        self._ticket, self._usage, self._quota = ticket, usage, quota
        self._stranger_bytes = 0
        self._moved_at = trio.current_time()

    async def run(self, dialler: Channel, taker: Channel, address: str) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._pump, dialler, taker, nursery.cancel_scope)
            nursery.start_soon(self._pump, taker, dialler, nursery.cancel_scope)
            await self._watch(address)
            nursery.cancel_scope.cancel()

    async def _watch(self, address: str) -> None:
        """Returns when the connection has to end."""
        usage = self._usage
        with usage.strangers.hold(address):
            await self._ticket.is_known.wait()
        if not self._ticket.is_known.is_set() or usage.connections >= self._quota().connections:
            return
        usage.connections += 1
        try:
            while (end := self._moved_at + self._quota().idle_seconds) > trio.current_time():
                await trio.sleep_until(end)
        finally:
            usage.connections -= 1

    async def _pump(self, source: Channel, sink: Channel, both: trio.CancelScope) -> None:
        """It reads no more until the sink has taken what was read, so the relay holds next to nothing."""
        is_known = self._ticket.is_known
        with suppress(OSError):
            while self._usage.has_bytes_left(self._quota()):
                sink.write(data := await source.read())
                if sink.backlog:
                    await sink.flush()
                self._moved_at = trio.current_time()
                if is_known.is_set():
                    self._usage.count(len(data))
                else:
                    # Not counted against the grant, or a stranger could use it up.
                    self._stranger_bytes += len(data)
                    if self._stranger_bytes > STRANGER_BYTES:
                        await is_known.wait()
        both.cancel()
