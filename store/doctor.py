"""Finding damage in a space: a current state that its journal does not give, and damaged derived files."""

import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from xm.store.journal.batch import Batch
from xm.store.journal.database import damage_in, inspecting, is_damage, remove_database
from xm.store.journal.entity import FROM_ENTITIES, Entity, entity_from_row, entries_of, replay
from xm.store.journal.index_keys import index_keys_of
from xm.store.journal.snapshot import Snapshot
from xm.store.journal.space import DERIVED, Space
from xm.store.mirror.writer import is_mirror
from xm.store.rdf.checkpoints import is_intact

# Each gives a row if the file cannot be right. `:seq` is the journal's last batch.
_WRONG_INDEX = """
    SELECT 1 FROM position WHERE seq > :seq
    UNION ALL SELECT 1 FROM documents LEFT JOIN bodies USING (slot) WHERE gone = 0 AND id IS NULL
    UNION ALL SELECT 1 WHERE (SELECT count(*) FROM postings) = 0
                         AND EXISTS (SELECT 1 FROM bodies WHERE terms != '')
"""
_WRONG_VECTORS = "SELECT 1 FROM vectors WHERE length(vector) != (SELECT length(vector) FROM vectors LIMIT 1)"


def inconsistent_entities(snapshot: Snapshot) -> list[int]:
    """The numbers of the entities whose state, or whose entry in the look-up index, a replay contradicts."""
    found, is_copy = [], is_mirror(snapshot.db)
    for (n,) in snapshot.db.execute("SELECT n FROM entities WHERE version != 0"):
        if n % 256 == 0:
            snapshot.check()
        try:
            if not _is_right(snapshot, _entity(snapshot, n), is_copy=is_copy):
                found.append(n)
        except (ValueError, TypeError, AttributeError):
            found.append(n)
    return found


def _entity(snapshot: Snapshot, n: int) -> Entity:
    return entity_from_row(snapshot.db.execute(f"{FROM_ENTITIES} WHERE e.n = ?", (n,)).fetchone())


def _is_right(snapshot: Snapshot, entity: Entity, *, is_copy: bool) -> bool:
    state = replay(entity, entries_of(snapshot.db, entity))
    # A mirror has its peer's versions, and in its journal only the changes that it saw.
    is_counted = state.version > 0 if is_copy else state.version == entity.version
    if (state.fields, state.live) != (entity.fields, entity.live) or not is_counted:
        return False
    indexed = "SELECT 1 FROM handles WHERE digest = ? AND entity = ?"
    index_keys = index_keys_of(snapshot.catalog, entity, entity.fields) if entity.live else ()
    return all(snapshot.db.execute(indexed, (index_key, entity.n)).fetchall() for index_key in index_keys)


def replay_into(batch: Batch, numbers: list[int]) -> int:
    """Set these entities to what the journal says, and return how many it could say nothing of."""
    db, lost, is_copy = batch.db, 0, is_mirror(batch.db)
    for n in numbers:
        db.execute("SAVEPOINT replay")
        try:
            db.execute("UPDATE entities SET fields = '{}' WHERE n = ?", (n,))  # they may not even parse
            stored = _entity(batch.snapshot, n)
            is_mended = batch.recompute(stored).version > 0
            if is_copy:
                sql = "UPDATE entities SET version = ?, at = ?, updated_seq = ? WHERE n = ?"
                db.execute(sql, (stored.version, stored.at, stored.updated_seq, n))
        except (ValueError, TypeError, AttributeError):
            is_mended = False
        if not is_mended:
            db.execute("ROLLBACK TO replay")
            lost += 1
        db.execute("RELEASE replay")
    if lost < len(numbers):
        batch.start_epoch()
    return lost


def damaged_files(space: Space) -> Iterator[tuple[str, Path]]:
    """The damaged derived files, each with its kind."""
    for path in sorted((space.folder / DERIVED).glob("*/*")):
        if path.is_dir():
            kind, is_sound = "an Oxigraph checkpoint", is_intact(path)
        elif not path.name.rpartition("-")[2].isdigit():
            continue
        elif path.parent == space.vectors_folder:
            kind, is_sound = "a file of embeddings", _is_sound(space, path, _WRONG_VECTORS)
        else:
            kind, is_sound = "a search index", _is_sound(space, path, _WRONG_INDEX)
        # One that has gone meanwhile was replaced by a later one.
        if not is_sound and path.exists():
            yield kind, path


def _is_sound(space: Space, path: Path, wrong: str) -> bool:
    if damage_in(path):
        return False
    try:
        with inspecting(path) as db:
            # The file's snapshot comes first, so a sound one cannot be ahead of the journal's.
            db.execute("BEGIN").execute("SELECT 1 FROM sqlite_master").fetchall()
            with space.snapshot() as snapshot:
                return not db.execute(wrong, {"seq": snapshot.seq}).fetchone()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return False


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        remove_database(path)
