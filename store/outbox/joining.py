"""A space becoming a copy of the home node's, and a space of its own again."""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256

from xm.store.journal.entity import (
    FROM_ENTITIES,
    REPORTED,
    Fields,
    entity_from_row,
    entries_of,
    replay,
)
from xm.store.journal.ids import new_id, now
from xm.store.journal.snapshot import Snapshot
from xm.store.mirror.journal_writer import JournalWriter
from xm.store.mirror.writer import store_cursor
from xm.store.outbox import table
from xm.store.outbox.steps import MAX_PURGED, SHARED, change_step, head_of, mark_steps, steps_of
from xm.store.write.purge import PURGED
from xm.store.write.transaction import Transaction


def holds_anything(snapshot: Snapshot) -> bool:
    sql = f"SELECT 1 FROM entities WHERE {SHARED} LIMIT 1"
    return snapshot.catalog.version > 0 or bool(snapshot.db.execute(sql).fetchall())


def last_schema_change(snapshot: Snapshot) -> tuple[int, str | None]:
    """The number and id of its batch."""
    sql = "SELECT seq, id FROM schemas JOIN batches USING (seq) ORDER BY version DESC LIMIT 1"
    return snapshot.db.execute(sql).fetchone() or (0, None)


def has_history_before_schema(snapshot: Snapshot) -> bool:
    """Whether a merge would leave out past values or deleted records."""
    sql = "SELECT 1 FROM changes WHERE seq <= ? AND op IN ('set', 'delete') LIMIT 1"
    return bool(snapshot.db.execute(sql, last_schema_change(snapshot)[:1]).fetchall())


def count_purged(snapshot: Snapshot) -> int:
    return int(snapshot.db.execute(f"SELECT count(*) FROM ({PURGED})").fetchone()[0])


def seed(tx: Transaction, items: Iterable[Fields]) -> bool:
    """Take a device's journal as this space's, unless that holds anything."""
    if holds_anything(tx.batch.snapshot):
        return False
    tx.batch.advance(replace(tx.batch.by, capability=REPORTED))
    (writer := JournalWriter(tx)).write(items)
    # The device's clock may be ahead, and later writes must outrank what it sent.
    tx.batch.advance(tx.batch.by, recorded_at=max(writer.latest + 1, now()))
    tx.batch.begin()
    return True


def become_copy(tx: Transaction, sent_up_to: int, *, shares_schema: bool) -> None:
    """Put the journal after this batch into the outbox. The next sync sends that and makes the copy anew.

    A home node that `shares_schema` has the last schema change, and so all that came before it.
    """
    snapshot, db = tx.batch.snapshot, tx.batch.db
    for name in ("outbox", "confirmed", "mirror"):
        db.execute(f"DELETE FROM {name}")
    store_cursor(db, "", is_exact=True)
    _add_purges(tx)
    migrated = last_schema_change(snapshot)[0]
    sent_up_to = max(sent_up_to, migrated if shares_schema else 0)
    if migrated > sent_up_to:
        _add_state_at(snapshot, migrated)
    sql = """SELECT b.seq FROM batches b LEFT JOIN batches u ON u.seq = b.undoes
             WHERE b.seq > ?1 AND (u.seq IS NULL OR coalesce(u.undoes, u.seq) > ?2)
               AND NOT instr(b.id, ' ')"""
    for (seq,) in db.execute(sql, (max(sent_up_to, migrated), 0 if sent_up_to else migrated)).fetchall():
        snapshot.check()
        table.add(db, head_of(snapshot, seq), map(_undeclared, steps_of(snapshot, seq)))


def _add_purges(tx: Transaction) -> None:
    """The home node may still hold what was purged here."""
    batch, rows = tx.batch, tx.batch.db.execute(PURGED)
    while ids := [id_ for (id_,) in rows.fetchmany(MAX_PURGED)]:
        by = {"node": batch.by.node, "capability": batch.by.capability, "operation": "node.purge"}
        head = by | {"batch": new_id(), "stamp": batch.recorded_at, "made": now()}
        table.add(batch.db, head, [{"op": "purge", "id": ids[0], "ids": ids}])


def _undeclared(step: Fields) -> Fields:
    """The home node's schema decides, and what it does not declare is stored free-form."""
    return {name: value for name, value in step.items() if name != "declared"}


def _add_state_at(snapshot: Snapshot, seq: int) -> None:
    """What was written under an earlier schema may not fit this one, so each entity goes as it then stood."""
    db, head, sent = snapshot.db, head_of(snapshot, seq), set[str]()

    def head_for(name: str) -> Fields:
        id_ = sha256(f"{head['batch']} {name}".encode()).hexdigest()[:24]
        return head | {"batch": id_, "operation": "import"}

    for row in db.execute(f"{FROM_ENTITIES} WHERE e.version > 0 AND e.{SHARED} ORDER BY e.n"):
        snapshot.check()
        entity = entity_from_row(row)
        entries = [each for each in entries_of(db, entity) if each.seq <= seq]
        if (then := replay(entity, entries)).live:
            at = max(each.at for each in entries if each.is_effective)
            step = change_step(snapshot, then, "create", then.at if then.is_link else at, then.fields)
            author = {"node": then.updated_node, "capability": then.updated_capability}
            table.add(db, head_for(entity.id) | author, [_undeclared(step)])
            sent.add(entity.id)
    # Under their own ids, so that a home node which has them does not count them twice.
    marked = "SELECT DISTINCT seq FROM marks JOIN batches USING (seq) WHERE seq <= ? AND undone_by IS NULL"
    for (each,) in db.execute(f"{marked} ORDER BY seq", (seq,)).fetchall():
        steps = [step for step in mark_steps(snapshot, each) if step["id"] in sent]
        table.add(db, head_of(snapshot, each), steps)


def set_aside_forgotten(snapshot: Snapshot, kept: Iterable[str]) -> None:
    """A home node that was restored from a backup lacks later batches. `kept` are the ids of those it has.

    The restore may have been meant to be rid of them, so the owner decides.
    """
    db, reason = snapshot.db, "the home node was restored from a backup that lacks it"
    db.execute("CREATE TEMP TABLE kept (id TEXT PRIMARY KEY) WITHOUT ROWID")
    db.executemany("INSERT OR IGNORE INTO kept VALUES (?)", ((id_,) for id_ in kept))
    db.execute("INSERT OR IGNORE INTO kept SELECT batch FROM outbox")
    sql = "SELECT seq FROM batches WHERE id NOT IN kept AND seq NOT IN epochs AND NOT instr(id, ' ')"
    for (seq,) in db.execute(sql).fetchall():
        table.add(db, head_of(snapshot, seq), steps_of(snapshot, seq), reason)
    db.execute("DROP TABLE kept")


def forget_home(tx: Transaction) -> None:
    """Take all that is about the home node's records out of the outbox, since it has erased them."""
    sql = """SELECT id FROM entities WHERE n IN (SELECT entity FROM changes JOIN batches b USING (seq)
             WHERE b.id NOT IN (SELECT batch FROM outbox))"""
    table.erase(tx.batch.db, {id_ for (id_,) in tx.batch.db.execute(sql)})


def become_own(tx: Transaction) -> None:
    """What was tentative now simply holds."""
    batch, db = tx.batch, tx.batch.db
    known = db.execute("SELECT max(known_time) + 1 FROM mirror").fetchone()[0] or 0
    batch.advance(replace(batch.by, capability=REPORTED), recorded_at=max(known, batch.recorded_at))
    batch.start_epoch()
    db.execute("DELETE FROM outbox WHERE batch IN (SELECT id FROM batches)")
    table.set_all_aside(db, "it no longer applied when the space became this node's own")
    for name in ("confirmed", "mirror"):
        db.execute(f"DELETE FROM {name}")
