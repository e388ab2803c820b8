"""The files in which a space keeps embeddings, one for each embedder. Nothing here loads NumPy."""

import sqlite3
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

from xm.store.journal.database import remove_database
from xm.store.journal.entity import encode
from xm.store.journal.space import Space, make_room_for

_IN_CONTEXT = "context"


def vectors_path(space: Space, embedder: str, *, in_context: bool = False) -> Path:
    # The number is the format: another one is simply another file.
    name = sha256(embedder.encode()).hexdigest()[:16]
    return space.vectors_folder / f"{name}.{_IN_CONTEXT if in_context else 'plain'}-1"


def _marker(space: Space) -> Path:
    return space.vectors_folder / "unfinished"


def needs_resuming(space: Space, embedder: str, *, in_context: bool) -> bool:
    """Whether embedding was cut off, or was done by another embedder."""
    has_files = any(space.vectors_folder.glob("*"))
    return _marker(space).exists() or (
        has_files and not vectors_path(space, embedder, in_context=in_context).exists()
    )


def mark_unfinished(space: Space) -> None:
    make_room_for(_marker(space))
    _marker(space).touch()


def mark_finished(space: Space, embedder: str) -> None:
    """Record that embedding is complete, and delete the files of other embedders."""
    _marker(space).unlink(missing_ok=True)
    own = vectors_path(space, embedder).stem
    if others := [path for path in space.vectors_folder.glob("*") if not path.name.startswith(own)]:
        # If that embedder were chosen again, a pooled connection would write to the deleted file.
        space.pool.close()
        for path in others:
            path.unlink(missing_ok=True)


def erase_purged(space: Space) -> None:
    """Delete the vectors of purged records, since a vector gives away much of its text.

    A vector that was made in context also gives away its neighbours, so those files are deleted whole.
    """
    with space.snapshot() as snapshot:
        # A relation outlives a purged record, and its transitions named it.
        rows = snapshot.db.execute("SELECT n FROM entities WHERE version = 0 OR kind = 'relation'")
        purged = encode([n for (n,) in rows])
    space.pool.close()
    for path in space.vectors_folder.glob("*-1"):
        if _IN_CONTEXT not in path.name:
            with (
                suppress(sqlite3.DatabaseError),
                closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db,
            ):
                db.execute("DELETE FROM vectors WHERE entity IN (SELECT value FROM json_each(?))", (purged,))
                db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
                continue
        remove_database(path)
