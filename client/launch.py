"""Starting a home's daemon, and waiting for it to end."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from xm import wire
from xm.errors import Conflict, XmError, from_json
from xm.home import make_private

T = TypeVar("T")

_PATIENCE = 60


def start_daemon(home: str, connect: Callable[[], T | None]) -> T:
    """Start it unless another client is first, and return the connection."""
    make_private(home)
    with _lock_file(home, wire.START_LOCK) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        deadline = time.monotonic() + _PATIENCE
        while (connection := connect()) is None:
            if time.monotonic() > deadline:
                raise XmError(f"the daemon does not answer; see {os.path.join(home, wire.LOG)}")
            if is_locked(home):
                time.sleep(0.02)  # it is starting or stopping
            else:
                _spawn(home)
    return connection


def replace_daemon(home: str, find_outdated: Callable[[], int | None]) -> bool:
    """End an outdated daemon, and start this version's with its variables. False if it has to stay."""
    import psutil

    with _lock_file(home, wire.START_LOCK) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if (pid := find_outdated()) is None:
            return True
        try:
            old = psutil.Process(pid)
            # A service manager, or whoever watches it in a terminal, would lose it.
            if "--foreground" in old.cmdline():
                return False
            # They may hold a model's key, which a hook's own variables lack.
            variables = {
                name: value for name, value in old.environ().items() if not name.startswith("PYTHON")
            }
            # Seen from another process namespace, that pid may be anyone's.
            lock = os.path.realpath(os.path.join(home, wire.LOCK))
            if all(each.path != lock for each in old.open_files()):
                return False
            old.terminate()
        except psutil.Error:
            return False
        deadline = time.monotonic() + _PATIENCE
        while is_locked(home):
            if time.monotonic() > deadline:
                raise XmError(f"the daemon has not stopped; see {os.path.join(home, wire.LOG)}")
            time.sleep(0.01)
        _spawn(
            home, variables | {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
        )
    return True


def wait_until_stopped(home: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    with _lock_file(home, wire.START_LOCK) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        while is_locked(home) and not os.path.exists(os.path.join(home, wire.SOCKET)):
            if time.monotonic() > deadline:
                raise XmError(f"the daemon has not stopped; see {os.path.join(home, wire.LOG)}")
            time.sleep(0.01)


def is_locked(home: str) -> bool:
    """Whether a daemon owns the home. The kernel releases its lock however it ends."""
    with _lock_file(home, wire.LOCK) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def _lock_file(home: str, name: str) -> Iterator[int]:
    descriptor = os.open(os.path.join(home, name), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _spawn(home: str, variables: dict[str, str] | None = None) -> None:
    """Returns when the daemon serves. It reports that, or why not, in one line on its standard output."""
    log = os.path.join(home, wire.LOG)
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as errors:
        logged = os.path.getsize(log)
        # -P keeps the caller's folder off the import path.
        command = [sys.executable, "-P", "-m", "xm.node", home]
        report = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=variables,
            start_new_session=True,
        ).stdout
    if not report:
        with open(log, "rb") as file:
            file.seek(logged)
            cause = file.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise XmError(f"the daemon failed to start{cause and f' ({cause[:300]})'}; see {log}")
    # A conflict means that another daemon was first, and that one will do.
    if (error := json.loads(report).get("error")) and error["code"] != Conflict.code:
        raise from_json(error)
