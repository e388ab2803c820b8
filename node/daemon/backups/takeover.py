"""Having a home to oneself, whatever its clients do meanwhile."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xm import wire
from xm.errors import XmError

_PATIENCE = 60


@contextmanager
def without_daemon(home: Path) -> Iterator[None]:
    """Stop the daemon and hold its lock. A client that would start another waits."""
    with (home / wire.START_LOCK).open("a") as turn, (home / wire.LOCK).open("a") as lock:
        fcntl.flock(turn, fcntl.LOCK_EX)
        deadline = time.monotonic() + _PATIENCE
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise XmError(f"the daemon does not stop, so nothing was changed; see {home / wire.LOG}")
            _ask_to_stop(home)
            time.sleep(0.01)
        yield


def _ask_to_stop(home: Path) -> None:
    """Not through a client, which would try to start a daemon that has just ended."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as link, wire.socket_address(str(home)) as address:
        link.settimeout(_PATIENCE)
        link.connect(address)
        link.sendall(wire.to_line({"v": wire.VERSION, "op": "daemon.stop", "args": {}}))
        link.recv(1)
