"""A port that the owner can move or close while the daemon runs."""

import socket
from collections.abc import Callable

import trio

from xm.captp import Address, Listener
from xm.errors import XmError

Take = Callable[[socket.socket, str], None]


class Port:
    """Moving or closing it leaves the open connections alone."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._listener: Listener | None = None
        self._changing = trio.Lock()
        # With the real port, so that what was handed out outlives a restart even after `:0`.
        self.address: Address | None = None

    async def move_to(self, address: Address, tasks: trio.Nursery, take: Take) -> Address:
        """If that fails, it stays where it was."""
        async with self._changing:
            previous = self.address
            if previous and previous.host == address.host and address.port in (0, previous.port):
                return previous
            if previous and previous.port == address.port:
                self.close()
            try:
                return await self._bind(address, tasks, take)
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", None) or error
                raise XmError(f"cannot {self._purpose} on {address}: {cause}") from None
            finally:
                if previous and not self.address:
                    with trio.CancelScope(shield=True):
                        await self._bind(previous, tasks, take)

    async def _bind(self, address: Address, tasks: trio.Nursery, take: Take) -> Address:
        listener = await Listener.bind(address.host, address.port)
        self.close()
        self._listener, self.address = listener, Address(address.host, listener.port)
        listener.serve(tasks, take)
        return self.address

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = self.address = None
