"""The life of the daemon process."""

import ctypes
import fcntl
import logging
import os
import resource
import signal
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

import xm.node.daemon.table  # noqa: F401 - fills the table
from xm import wire
from xm.errors import Conflict, XmError
from xm.home import make_private
from xm.node.daemon import background
from xm.node.daemon.node import Node
from xm.node.features.consolidation.idle import consolidate_when_idle
from xm.node.features.language.queue import run_queue
from xm.node.features.peers.following import follow_mirrors
from xm.node.features.recall.distilling import distil_in_background
from xm.node.features.search.background import embed_in_background, resume_embedding
from xm.node.transports.captp.facet import fetch, pace
from xm.node.transports.local import server as local

_LOG_BYTES = 2**20
_DESCRIPTORS = 8192
_WATCH_SECONDS = 2
_M_ARENA_MAX = -8


def serve(home: str, on_ready: Callable[[], None]) -> None:
    """Own `home` until a signal or `daemon.stop`. `on_ready` runs in a thread once requests are answered."""
    os.umask(0o077)
    make_private(home)
    lock = _take_lock(home)
    _tune_process()
    trio.run(_run, Path(home), lock, on_ready)


def _take_lock(home: str) -> int:
    lock = os.open(os.path.join(home, wire.LOCK), os.O_RDWR | os.O_CREAT)
    # A client that looks at the lock holds it for an instant.
    for _ in range(20):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.01)
    raise Conflict("a daemon already runs in this home; stop it with 'xm daemon stop'")


def _tune_process() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # A long scan in one thread must not keep the others waiting for the interpreter.
    sys.setswitchinterval(0.0005)
    # glibc gives threads heaps of their own, and what one frees is then of no use to the others.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    # Nothing here multiplies large matrices, and NumPy's threads would spin for a while after it is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _DESCRIPTORS:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(_DESCRIPTORS, hard), hard))


async def _run(home: Path, lock: int, on_ready: Callable[[], None]) -> None:
    try:
        node = Node(home)
    except (OSError, sqlite3.Error) as error:
        raise XmError(f"cannot open the home {home}: {error}") from None
    trio.lowlevel.add_instrument(node.shares)
    try:
        async with (
            node.peering.open(partial(fetch, node), partial(pace, node)),
            trio.open_nursery() as nursery,
        ):
            node.warming.tasks = nursery
            nursery.start_soon(_stop_on_signal, node)
            await node.http.open(nursery)
            await node.relay.open(nursery)
            await nursery.start(node.websocket.run)
            node.console.tasks = nursery
            await nursery.start(
                trio.serve_listeners, partial(local.serve_client, node.peering), [local.open_listener(home)]
            )
            nursery.start_soon(node.audit.run)
            nursery.start_soon(node.warming.serve_capabilities)
            nursery.start_soon(background.clean_up, node)
            nursery.start_soon(background.maintain_spaces, node)
            nursery.start_soon(background.return_free_memory)
            nursery.start_soon(consolidate_when_idle, node)
            nursery.start_soon(distil_in_background, node)
            nursery.start_soon(run_queue, node, node.job_states)
            nursery.start_soon(embed_in_background, node, node.indexes, node.models.encoders)
            nursery.start_soon(resume_embedding, node)
            nursery.start_soon(follow_mirrors, node.peering)
            nursery.start_soon(node.syncer.run)
            node.models.run_in(nursery)
            nursery.start_soon(_watch_home, node, lock)
            await trio.to_thread.run_sync(on_ready)
            await node.stopping.wait()
            # Lets the reply to `daemon.stop` out.
            await trio.sleep(0.02)
            nursery.cancel_scope.cancel()
    finally:
        await node.close()


async def _stop_on_signal(node: Node) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async for _ in signals:
            node.stop()


async def _watch_home(node: Node, lock: int) -> None:
    log = node.home / wire.LOG
    while _still_owns(node.home, lock):
        if not (node.home / wire.SOCKET).exists():
            node.stop()  # no client can reach this daemon, and none can start another
        with suppress(OSError):
            if log.stat().st_size > _LOG_BYTES:
                log.write_bytes(log.read_bytes()[-_LOG_BYTES // 2 :])
        await trio.sleep(_WATCH_SECONDS)
    # The home was deleted or moved. Its path may be another daemon's by now, so touch nothing.
    os._exit(0)


def _still_owns(home: Path, lock: int) -> bool:
    try:
        return os.path.samestat(os.fstat(lock), (home / wire.LOCK).stat())
    except OSError:
        return False
