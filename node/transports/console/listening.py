"""The console's own port. It is always on loopback, and takes no link, whatever `--http` says."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import trio

from xm.captp import Address, Listener
from xm.errors import XmError
from xm.node.features.peers.peering import Peering
from xm.node.transports.console.sessions import SignIns

if TYPE_CHECKING:
    from xm.node.transports.web.connections import Server

_LOOPBACK = "127.0.0.1"


class Console:
    tasks: trio.Nursery

    def __init__(self, peering: Peering) -> None:
        self._core, self._peering = peering.core, peering
        self._listener: Listener | None = None
        self._server: Server | None = None
        self._changing = trio.Lock()
        self.sign_ins = SignIns()

    async def listen(self, port: int | None) -> str:
        """Its URL. Without a port, it stays where it is or takes any that is free."""
        async with self._changing:
            await trio.to_thread.run_sync(import_module, "xm.node.transports.console.app")
            from xm.node.transports.console.app import build_app
            from xm.node.transports.web.connections import Server
            from xm.node.transports.web.site import Site

            self._server = self._server or Server(
                self._core, self.tasks, partial(build_app, self.sign_ins, self._peering)
            )
            if self._listener is None or port not in (None, self._listener.port):
                try:
                    listener = await Listener.bind(_LOOPBACK, port or 0)
                except OSError as error:
                    raise XmError(f"cannot serve the console on port {port}: {error.strerror}") from None
                if self._listener:
                    self._listener.close()
                    # Another program may take the old port, and read what its pages stored.
                    self.sign_ins.end_sessions()
                self._listener = listener
                self._server.site = Site(Address(_LOOPBACK, listener.port), _LOOPBACK)
                listener.serve(self.tasks, self._server.take)
            return self._server.site.url
