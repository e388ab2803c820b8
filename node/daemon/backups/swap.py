"""Putting other files in the place of a home's, so that a crash leaves all of the old or all of the new.

They are prepared in `restore.tmp/new`. Renaming that to `restore.ready` commits. Whoever next holds the
home's lock then finishes the moves, each of which can be repeated, before anything is opened.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xm.errors import Conflict
from xm.files import sync_folder
from xm.node.core.registry import REGISTRY, SPACES
from xm.store.journal.space import DERIVED

# Holds a folder for each home that a restore replaced.
REPLACED = "replaced-homes"
STORED = (REGISTRY, f"{REGISTRY}-wal", f"{REGISTRY}-shm", SPACES, "config.toml")

_STAGING, _READY = "restore.tmp", "restore.ready"
# The new files have the first name until the old ones are out of the way, and the second from then on.
_NEW, _ARRIVING = "new", "arriving"
_OLD, _KEPT = "old", "kept"


@contextmanager
def staging(home: Path) -> Iterator[Path]:
    """An empty folder for the new files. Unless they are committed, they are removed."""
    descriptor = os.open(home, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("another restore is under way in this home") from None
        shutil.rmtree(home / _STAGING, ignore_errors=True)
        (home / _STAGING / _NEW).mkdir(parents=True)
        try:
            yield home / _STAGING / _NEW
        finally:
            shutil.rmtree(home / _STAGING, ignore_errors=True)
    finally:
        os.close(descriptor)


def commit(home: Path, keep_as: str | None) -> None:
    """The old files go to the folder `keep_as` under REPLACED or, without one, are deleted."""
    work = home / _STAGING
    (work / _KEPT / keep_as if keep_as else work / _OLD).mkdir(parents=True)
    for folder, _, _ in os.walk(work):
        sync_folder(Path(folder))
    _move(work, home / _READY)
    finish(home)


def is_pending(home: Path) -> bool:
    return (home / _READY).exists()


def finish(home: Path) -> None:
    """Only the holder of the home's lock may call this."""
    if not is_pending(home):
        return
    work = home / _READY
    kept = next((work / _KEPT).glob("*"), None)
    if (work / _NEW).exists():
        _move_all(home, kept or work / _OLD)
        _move(work / _NEW, work / _ARRIVING)
    _move_all(work / _ARRIVING, home)
    if kept:
        for derived in kept.glob(f"{SPACES}/*/{DERIVED}"):
            shutil.rmtree(derived, ignore_errors=True)
        (home / REPLACED).mkdir(exist_ok=True)
        _move(kept, home / REPLACED / kept.name)
    shutil.rmtree(work)


def recover(home: Path) -> None:
    """At a daemon's start: finish a restore that was committed, and clear away one that was not."""
    finish(home)
    if (home / _STAGING).exists():
        with suppress(Conflict), staging(home):
            pass


def _move_all(source: Path, target: Path) -> None:
    for name in STORED:
        if os.path.lexists(source / name):
            _move(source / name, target / name)


def _move(source: Path, target: Path) -> None:
    source.rename(target)
    for folder in {source.parent, target.parent}:
        sync_folder(folder)
