"""Listing, exporting, retrying and dropping the writes of an outbox. They may speak of all of the space."""

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice

from xm.errors import Conflict, XmError
from xm.schemas.times import format_time
from xm.store.journal.database import Connection
from xm.store.journal.entity import Fields
from xm.store.journal.snapshot import Snapshot
from xm.store.outbox import table
from xm.store.outbox.receiving import as_its_author, open_batch, parsed, readable, taken_back_on_error
from xm.store.outbox.replaying import Replay
from xm.store.outbox.steps import Head, Step
from xm.store.write.transaction import Transaction
from xm.types.peers import Unsent

_EXAMPLES = 3


def listing(snapshot: Snapshot, start: int, limit: int) -> list[Unsent]:
    """Those that are set aside come first."""
    rows = snapshot.db.execute(
        """SELECT n, batch, head, reason FROM set_aside WHERE head IS NOT NULL
           UNION ALL SELECT n, batch, head, NULL FROM outbox WHERE head IS NOT NULL LIMIT ? OFFSET ?""",
        (limit, start),
    )
    items: list[Unsent] = []
    for n, batch, text, reason in rows.fetchall():
        head, lines = json.loads(text), _lines(snapshot.db, "outbox" if reason is None else "set_aside", n)
        examples = [json.loads(line) for line in islice(lines, 1, 1 + _EXAMPLES)]
        items.append(
            {
                "id": batch,
                "space": snapshot.space,
                "state": "waiting" if reason is None else "set_aside",
                "reason": reason,
                "operation": head["operation"],
                "made_at": format_time(head["stamp"]),
                "changes": len(examples) + sum(1 for _ in lines),
                "examples": examples,
            }
        )
    return items


def _lines(db: Connection, shelf: table.Shelf, n: int) -> Iterator[str]:
    return chain.from_iterable(row.lines() for row in next(table.writes(db, shelf, n - 1)))


def chosen(db: Connection, ids: Sequence[str] | None) -> list[tuple[int, str, str]]:
    """The first row, id and reason of these writes that are set aside, or of all, in their order."""
    rows = db.execute("SELECT n, batch, reason FROM set_aside WHERE head IS NOT NULL ORDER BY n").fetchall()
    wanted = None if ids is None else set(ids)
    return [row for row in rows if wanted is None or row[1] in wanted]


def exported(snapshot: Snapshot, ids: Sequence[str] | None) -> Iterator[str]:
    """JSON Lines: each head with its reason, then its steps."""
    for n, _, reason in chosen(snapshot.db, ids):
        lines = _lines(snapshot.db, "set_aside", n)
        yield json.dumps(
            json.loads(next(lines)) | {"space": snapshot.space, "reason": reason}, ensure_ascii=False
        )
        yield from lines


def drop(tx: Transaction, ids: Sequence[str] | None) -> list[str]:
    dropped = [batch for _, batch, _ in chosen(tx.batch.db, ids)]
    sql = "DELETE FROM set_aside WHERE batch IN (SELECT value FROM json_each(?))"
    tx.batch.db.execute(sql, (json.dumps(dropped),))
    tx.batch.written = tx.batch.erases = True  # so that no file keeps their text
    return dropped


def retry(tx: Transaction, ids: Sequence[str] | None, *, force: bool) -> dict[str, str | None]:
    """Make each anew, now. Returns, by id, why it fails again, or None.

    Each has its author's authority. With `force` it has the caller's, versions are not checked, and only the
    steps that fail stay set aside.
    """
    db, caller, outcomes, wrote = tx.batch.db, tx.batch.by, dict[str, str | None](), False
    for n, batch, _ in chosen(db, ids):
        first, *others = parsed(_lines(db, "set_aside", n))
        failed, reason = list[Step](), None
        try:
            head, steps = readable(first, Head), [readable(each, Step) for each in others]
            with taken_back_on_error(tx):
                # The peer may have applied it after all, if its reply was lost.
                if not db.execute("SELECT 1 FROM batches WHERE id = ?", (batch,)).fetchall():
                    open_batch(tx, caller, head, head.text, trusted=True)
                    with nullcontext() if force else as_its_author(tx, head):
                        failed, reason = _take(tx, head, steps, force=force)
        except XmError as error:
            tx.view.check()
            db.execute("UPDATE set_aside SET reason = ? WHERE n = ?", (error.message, n))
            outcomes[batch] = error.message
            continue
        wrote |= tx.batch.written
        *_, last = (row.n for row in next(table.writes(db, "set_aside", n - 1)))
        db.execute("DELETE FROM set_aside WHERE n BETWEEN ? AND ?", (n, last))
        if failed:
            tx.batch.advance(caller)
            rest: list[Fields] = [each.model_dump(exclude_defaults=True) for each in failed]
            table.add(
                db,
                head.model_dump(exclude_none=True, exclude={"permissions", "scope"}) | {"batch": tx.batch.id},
                rest,
                reason,
            )
        outcomes[batch] = reason
    tx.batch.written = wrote
    tx.notices.clear()
    return outcomes


def _take(tx: Transaction, head: Head, steps: list[Step], *, force: bool) -> tuple[list[Step], str | None]:
    tx.batch.begin()
    replay, failed, reason = Replay(tx, head, tx.batch.recorded_at, trusted=True), [], None
    for step in steps:
        try:
            with taken_back_on_error(tx):
                waived = {"rests_on": None} | ({"expected_version": None} if force else {})
                replay.take(step.model_copy(update=waived))
        except XmError as error:
            if not force:
                raise
            failed.append(step)
            reason = reason or error.message
    if len(failed) == len(steps):
        raise Conflict(reason or "it holds no change")
    return failed, reason
