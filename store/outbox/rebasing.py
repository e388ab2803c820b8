"""Bringing a mirror's tentative writes on top of what its peer now holds.

All of it happens in the transaction that writes the peer's feed, so no reader sees a write gone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Protocol

from xm.store.journal.entity import REPORTED
from xm.store.journal.jobs import fail_orphans
from xm.store.journal.tentative import Tentative
from xm.store.outbox import table
from xm.store.outbox.receiving import parsed, receive
from xm.store.outbox.steps import SHARED
from xm.store.write.purge import drop_results_naming
from xm.store.write.transaction import Transaction


class Written(Protocol):
    """What a feed said was purged, and the latest time that it gave."""

    erased: set[str]
    latest: int


@dataclass
class Judged:
    """What the peer has said of the outbox since the copy was last brought up to date."""

    up_to: int = 0
    refusals: dict[str, str] = field(default_factory=dict)


def rebase(tx: Transaction, write: Callable[[], Written], judged: Judged, clock: int, offset: int) -> None:
    """`write` applies a feed that was read after the peer had `judged`, when its clock read `clock`."""
    batch, db = tx.batch, tx.batch.db
    confirmed_seq, known_time = table.last_confirmed(db)
    own = replace(batch.by, capability=REPORTED)
    batch.advance(own, recorded_at=max(known_time, clock))
    batch.begin()
    vacant = {} if confirmed_seq is None else _take_back(tx, confirmed_seq)
    written = write()
    known_time = max(known_time, clock, written.latest)
    db.execute("UPDATE mirror SET confirmed_seq = NULL, known_time = ?", (known_time,))
    table.settle(db, judged.up_to, judged.refusals)
    batch.erases |= table.erase(db, written.erased)
    if own_purged := vacant.keys() & written.erased:
        batch.erases = True
        drop_results_naming(db, own_purged)
    batch.vacant = {id_ for id_ in vacant.keys() - written.erased if tx.whole.was_purged(id_)}
    (last,) = db.execute("SELECT max(seq) FROM batches").fetchone()
    batch.snapshot.tentative = Tentative(last, known_time, offset)
    if table.last_row(db):
        lines = chain.from_iterable(row.lines() for row in table.rows(db, "outbox"))
        receive(tx, parsed(lines), offset, 0, trusted=True)
        table.note_confirmed(db, last)
    batch.advance(own)
    batch.snapshot.tentative = None
    if _clear_away(tx, vacant) or judged.refusals:
        # No index can tell what it had of them.
        batch.start_epoch()
        fail_orphans(db)
    batch.written = True


def _take_back(tx: Transaction, confirmed_seq: int) -> dict[str, str | None]:
    """Returns the id of each entity that is left empty, with its ends if it was a link."""
    batch, db = tx.batch, tx.batch.db
    touched = f"SELECT n FROM entities WHERE seq > :confirmed AND {SHARED}"
    numbers = {"confirmed": confirmed_seq, "seq": batch.seq, "reported": REPORTED}
    for name in ("changes", "marks"):
        db.execute(f"DELETE FROM {name} WHERE seq > :confirmed AND +entity IN ({touched})", numbers)
    db.execute(f"DELETE FROM citations WHERE +seq > :confirmed AND entity IN ({touched})", numbers)
    db.execute(
        f"""UPDATE entities SET (fields, live, version, at, last_at, updated_seq, marks) =
            (SELECT fields, live, version, at, last_at, updated_seq, marks
             FROM confirmed WHERE n = entities.n)
            WHERE n IN (SELECT n FROM confirmed) AND {SHARED}"""
    )
    db.execute("DELETE FROM confirmed")
    made = (
        f"n IN ({touched}) AND version > 0 AND NOT EXISTS (SELECT 1 FROM changes WHERE entity = entities.n)"
    )
    ends = "CASE WHEN kind IN ('link', 'relation') THEN fields END"
    vacant = dict(db.execute(f"SELECT id, {ends} FROM entities WHERE {made}", numbers).fetchall())
    emptied = "fields = '{}', live = 0, version = 0, session = NULL, marks = NULL, updated_seq = :seq"
    db.execute(f"UPDATE entities SET {emptied} WHERE {made}", numbers)
    batch.size += db.execute(f"UPDATE entities SET seq = :seq WHERE n IN ({touched})", numbers).rowcount
    # The rows stay, for the cursors of those who follow this mirror. Their ids come back from the peer.
    db.execute(
        """UPDATE batches SET id = id || ' ' || seq, capability = :reported, session = NULL, source = NULL,
           text = NULL WHERE seq > :confirmed AND seq < :seq AND id IN (SELECT batch FROM outbox)""",
        numbers,
    )
    batch.forget_timelines()
    return vacant


def _clear_away(tx: Transaction, vacant: Mapping[str, str | None]) -> bool:
    """Whether something that was made here is gone, or is a link with other ends now."""
    db, differs = tx.batch.db, False
    for id_, ends in vacant.items():
        for version, fields in db.execute(
            "SELECT version, fields FROM entities WHERE id = ?", (id_,)
        ).fetchall():
            differs |= version == 0 or ends not in (None, fields)
            if version == 0 and id_ in tx.batch.vacant:
                db.execute("DELETE FROM entities WHERE id = ?", (id_,))
    return differs
