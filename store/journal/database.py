"""SQLite files: durable settings, versioned formats and a pool of open connections."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from xm.errors import XmError
from xm.store.journal.memo import Memo

Connection = sqlite3.Connection

_IDLE_CONNECTIONS = 32
_SHARED_REGION_BYTES = 2**15
# Indexes a write-ahead log of 1 GiB.
_SHARED_BYTES = 2**21
# The first is also what a missing table gives.
_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)


def open_database(path: Path, migrations: Sequence[str], *, create: bool = False) -> Connection:
    """Open a file whose format is the number of `migrations` applied to it, and bring it up to date."""
    db = sqlite3.connect(
        f"{path.as_uri()}?mode={'rwc' if create else 'rw'}",
        uri=True,
        timeout=30,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            raise XmError(
                f"{path.name} has format {version}, but this xm reads up to {len(migrations)}; "
                "it was written by a newer xm, so upgrade xm"
            )
        if version == 0 and not create:
            raise XmError(f"{path.name} is empty or not xm's; restore it from a backup")
        db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;"
            "PRAGMA journal_size_limit=16777216; PRAGMA cache_size=-8000; PRAGMA secure_delete=ON"
        )
        for number, script in enumerate(migrations[version:], start=version + 1):
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version={number}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def regrow_shared_memory(path: Path) -> None:
    """SQLite maps this side file, so using a connection after it was cut short would end the process."""
    shared = f"{path}-shm"
    with suppress(FileNotFoundError):
        size = os.stat(shared).st_size
        if size < _SHARED_BYTES and (size == 0 or size % _SHARED_REGION_BYTES):
            # By name: closing a descriptor of it would release this process's locks.
            os.truncate(shared, _SHARED_BYTES)


def inspecting(path: Path) -> closing[Connection]:
    """A connection of its own, for reading a file as it is. It leaves no side file that was not there."""
    regrow_shared_memory(path)
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    return closing(
        sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=30, isolation_level=None)
    )


def texts_holding(path: Path, part: str) -> Iterator[str]:
    """Every text in the file, of any table and column, that holds `part`."""
    with inspecting(path) as db:
        columns = db.execute(
            """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND c.type = 'TEXT'"""
        ).fetchall()
        for table, column in columns:
            for (text,) in db.execute(
                f'SELECT "{column}" FROM "{table}" WHERE instr("{column}", ?)', (part,)
            ):
                yield text


def compact(db: Connection) -> None:
    """Rewrite the file, so that nothing erased stays in free pages or the write-ahead log."""
    db.execute("VACUUM")
    # A long reader, such as a backup, can outlast one wait.
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
        time.sleep(0.01)


def is_damage(error: sqlite3.Error) -> bool:
    """As opposed to a full disk or a busy file."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE


def damage_in(path: Path) -> str | None:
    """What is wrong with the file, in a few words that quote none of its content."""
    if not path.is_file():
        return "the file is missing"
    try:
        with inspecting(path) as db:
            if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                return "it fails SQLite's integrity check"
            return None if db.execute("SELECT 1 FROM sqlite_master").fetchall() else "the file is empty"
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return str(error)


def keep_temporary_files_in(folder: Path) -> None:
    """For the whole process: they hold stored text. SQLITE_TMPDIR is read too early to be set from here."""
    with closing(sqlite3.connect(":memory:")) as db:
        (literal,) = db.execute("SELECT quote(?)", (str(folder),)).fetchone()
        db.execute(f"PRAGMA temp_store_directory = {literal}")


def remove_database(path: Path) -> None:
    """With its write-ahead log and shared memory."""
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink(missing_ok=True)


@contextmanager
def transaction(db: Connection, *, write: bool = False) -> Iterator[None]:
    """One snapshot, or one write that commits unless the body raises or rolls it back."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


class ConnectionPool:
    """Keeps the most recently used connections open, so that any number of spaces needs few descriptors."""

    def __init__(self) -> None:
        self._idle: list[tuple[Path, Connection]] = []
        self._lock = threading.Lock()
        self._generation = 0
        self.memo = Memo()

    @contextmanager
    def borrow(self, path: Path, opener: Callable[[Path], Connection]) -> Iterator[Connection]:
        with self._lock:
            generation = self._generation
            found = next((entry for entry in self._idle if entry[0] == path), None)
            if found:
                self._idle.remove(found)
        db = found[1] if found else opener(path)
        try:
            yield db
        finally:
            with self._lock:
                if generation == self._generation:
                    self._idle.insert(0, (path, db))
                    surplus = [self._idle.pop()[1]] if len(self._idle) > _IDLE_CONNECTIONS else []
                else:
                    surplus = [db]
            for connection in surplus:
                connection.close()

    def close(self) -> None:
        """Close the idle connections now and the borrowed ones when they return. The pool stays usable."""
        self.memo.clear()
        with self._lock:
            self._generation += 1
            idle, self._idle = self._idle, []
        for path, db in idle:
            regrow_shared_memory(path)
            db.close()
