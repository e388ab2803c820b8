"""The writes that wait for a mirror's peer, and those that it has refused."""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from xm.store.journal.database import Connection
from xm.store.journal.entity import Fields, encode
from xm.store.journal.ids import ID, now
from xm.store.journal.snapshot import Snapshot
from xm.store.journal.tentative import Tentative
from xm.store.outbox.steps import SHARED, head_of, ids_in, steps_of

Shelf = Literal["outbox", "set_aside"]
SHELVES: tuple[Shelf, ...] = ("outbox", "set_aside")

_ROW_CHARACTERS = 250_000


@dataclass(frozen=True)
class Row:
    n: int
    batch: str
    head: str | None
    steps: str

    @property
    def text(self) -> str:
        return f"{self.head}\n{self.steps}" if self.head else self.steps

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]


def last_confirmed(db: Connection) -> tuple[int | None, int]:
    """The batch after which all are tentative, if any are, and the latest time known of the peer."""
    rows = db.execute("SELECT confirmed_seq, known_time FROM mirror").fetchall()
    return rows[0] if rows else (None, 0)


def begin_tentative(snapshot: Snapshot, clock_offset: int, *, is_exact: bool) -> None:
    confirmed_seq, known_time = last_confirmed(snapshot.db)
    confirmed_seq = snapshot.seq if confirmed_seq is None else confirmed_seq
    snapshot.tentative = Tentative(confirmed_seq, known_time, clock_offset, is_exact)


def end_tentative(snapshot: Snapshot, authority: Fields) -> int:
    """Put the batches of this transaction into the outbox. Returns how many had anything to send.

    `authority` goes with them, since the mirror's link may allow more than their author's capability.
    """
    db, terms, count = snapshot.db, snapshot.tentative, 0
    assert terms is not None
    for (seq,) in db.execute("SELECT seq FROM batches WHERE seq > ?", (snapshot.seq,)).fetchall():
        times = {"made": now(), "clock_offset": terms.clock_offset, "after": terms.known_time}
        count += add(db, head_of(snapshot, seq) | times | authority, steps_of(snapshot, seq))
    note_confirmed(db, terms.confirmed_seq)
    return count


def note_confirmed(db: Connection, seq: int) -> None:
    db.execute(
        """INSERT INTO mirror (one, cursor, confirmed_seq) VALUES (1, '', ?1)
           ON CONFLICT DO UPDATE SET confirmed_seq = ?1 WHERE confirmed_seq IS NOT ?1""",
        (seq,),
    )


def add(db: Connection, head: Fields, steps: Iterable[Fields], reason: str | None = None) -> bool:
    """Unless it has no step. With a `reason`, it is set aside at once."""
    first: str | None = encode(head)
    for text in _in_rows(steps):
        if reason is None:
            db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (head["batch"], first, text))
        else:
            db.execute(
                "INSERT INTO set_aside VALUES (NULL, ?, ?, ?, ?)", (head["batch"], first, text, reason)
            )
        first = None
    return first is None


def _in_rows(steps: Iterable[Fields]) -> Iterator[str]:
    lines, size = list[str](), 0
    for step in steps:
        lines.append(f"{encode(step)}\n")
        if (size := size + len(lines[-1])) > _ROW_CHARACTERS:
            yield "".join(lines)
            lines, size = [], 0
    if lines:
        yield "".join(lines)


def rows(db: Connection, shelf: Shelf, after: int = 0) -> Iterator[Row]:
    """One at a time, so that the caller may write meanwhile."""
    sql = f"SELECT n, batch, head, steps FROM {shelf} WHERE n > ? ORDER BY n LIMIT 1"
    while found := db.execute(sql, (after,)).fetchall():
        yield (row := Row(*found[0]))
        after = row.n


def writes(db: Connection, shelf: Shelf, after: int = 0) -> Iterator[Iterator[Row]]:
    return (each for _, each in groupby(rows(db, shelf, after), key=lambda row: row.batch))


def counts(db: Connection, *, is_new: bool = False) -> tuple[int, int]:
    """How many writes wait, and how many are set aside. Of a space that `is_new` to its home, all wait."""
    waiting, refused = (db.execute(f"SELECT count(head) FROM {shelf}").fetchone()[0] for shelf in SHELVES)
    if is_new:
        sql = f"SELECT count(DISTINCT c.seq) FROM changes c JOIN entities e ON e.n = c.entity WHERE {SHARED}"
        (waiting,) = db.execute(sql).fetchone()
    return waiting, refused


def last_row(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(n), 0) FROM outbox").fetchone()[0])


def settle(db: Connection, up_to: int, refusals: Mapping[str, str]) -> None:
    """The peer has judged the rows up to this one. `refusals` has its reasons, by batch."""
    judged = db.execute("SELECT n, batch FROM outbox WHERE n <= ?", (up_to,)).fetchall() if refusals else ()
    db.executemany(
        "INSERT INTO set_aside SELECT NULL, batch, head, steps, ? FROM outbox WHERE n = ?",
        [(refusals[batch], n) for n, batch in judged if batch in refusals],
    )
    db.execute("DELETE FROM outbox WHERE n <= ?", (up_to,))


def set_all_aside(db: Connection, reason: str) -> None:
    db.execute("INSERT INTO set_aside SELECT NULL, batch, head, steps, ? FROM outbox ORDER BY n", (reason,))
    db.execute("DELETE FROM outbox")


def erase(db: Connection, ids: Set[str]) -> bool:
    """Take out every step about these purged entities, and the source that may speak of them."""
    erased = False
    for shelf in SHELVES if ids else ():
        for write in writes(db, shelf):
            numbers, head, has_steps, is_touched = [], "", False, False
            for row in write:
                numbers.append(row.n)
                head, kept = head or row.head or "", row.steps
                if not ids.isdisjoint(ID.findall(row.text)):
                    lines = row.steps.split("\n")[:-1]
                    kept = "".join(f"{each}\n" for each in lines if ids.isdisjoint(ids_in(json.loads(each))))
                    db.execute(f"UPDATE {shelf} SET steps = ? WHERE n = ?", (kept, row.n))
                    is_touched = True
                has_steps |= bool(kept)
            if is_touched:
                _without_source(db, shelf, numbers, json.loads(head) if has_steps else None)
            erased |= is_touched
    return erased


def _without_source(db: Connection, shelf: Shelf, numbers: list[int], head: Fields | None) -> None:
    span = numbers[0], numbers[-1]
    if head is None:
        db.execute(f"DELETE FROM {shelf} WHERE n BETWEEN ? AND ?", span)
        return
    head.pop("source", None)
    db.execute(f"UPDATE {shelf} SET head = ? WHERE n = ?", (encode(head), numbers[0]))
    if shelf == "set_aside":
        db.execute("UPDATE set_aside SET reason = 'a part of it was purged' WHERE n BETWEEN ? AND ?", span)
