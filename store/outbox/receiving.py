"""Taking a run of writes from an outbox. Each is a batch of its own, and applies whole or not at all."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from xm.errors import Conflict, InvalidInput, XmError
from xm.store.journal.batch import Provenance
from xm.store.outbox.clock import time_of
from xm.store.outbox.replaying import Replay
from xm.store.outbox.steps import Head, Line, Step, Unreadable, parse_line
from xm.store.write.transaction import Transaction
from xm.wire import parse_json

L = TypeVar("L", Head, Step)


@dataclass
class Verdicts:
    """The reasons for refusals, by batch, and the time at which the last write that applied counts."""

    refused: dict[str, str]
    time: int


class _Malformed(InvalidInput):
    """The lines after it cannot be told apart, so none of the request applies."""


def parsed(lines: Iterable[str], scrub: Callable[[object, str], object] | None = None) -> Iterator[Line]:
    try:
        for line in filter(str.strip, lines):
            data = parse_json(line)
            yield parse_line(scrub(data, line) if scrub else data)
    except XmError as error:
        raise _Malformed(error.message) from None


def receive(tx: Transaction, lines: Iterator[Line], offset: int, after: int, *, trusted: bool) -> Verdicts:
    """`offset` is how far the sender's clock is behind, and `after` the time of its last write.

    A batch keeps its id, so one that is sent again is known for as long as the journal lasts.
    """
    verdicts, caller, batch = Verdicts({}, after), tx.batch.by, tx.batch
    wrote, following = batch.written, next(lines, None)

    def rest() -> Iterator[Line]:
        nonlocal following
        while (following := next(lines, None)) and _batch_of(following) is None:
            tx.view.check()
            yield following

    while head := following:
        if (id_ := _batch_of(head)) is None:
            raise InvalidInput("a sent write starts with its head")
        own = rest()
        try:
            with taken_back_on_error(tx):
                made = _apply(tx, caller, readable(head, Head), own, offset, verdicts.time, trusted)
                verdicts.time, wrote = max(verdicts.time, made), wrote or batch.written
        except _Malformed:
            raise
        except XmError as error:
            tx.view.check()
            verdicts.refused[id_] = error.message
        for _ in own:
            pass
    batch.written = wrote
    tx.notices.clear()
    return verdicts


def _batch_of(line: Line) -> str | None:
    return None if isinstance(line, Step) else line.batch


def readable(line: Line, kind: type[L]) -> L:
    if isinstance(line, Unreadable):
        raise InvalidInput(line.problem)
    assert isinstance(line, kind)
    return line


@contextmanager
def taken_back_on_error(tx: Transaction) -> Iterator[None]:
    db = tx.batch.db
    db.execute("SAVEPOINT sent")
    try:
        yield
    except XmError:
        db.execute("ROLLBACK TO sent")
        db.execute("RELEASE sent")
        tx.batch.forget_timelines()
        raise
    db.execute("RELEASE sent")


def _apply(
    tx: Transaction,
    caller: Provenance,
    head: Head,
    steps: Iterator[Line],
    offset: int,
    after: int,
    trusted: bool,
) -> int:
    """Returns the time at which it counts."""
    if known := tx.batch.db.execute("SELECT node, at FROM batches WHERE id = ?", (head.batch,)).fetchall():
        if not trusted and known[0][0] != caller.node:
            raise Conflict(f"the id {head.batch} is taken")
        return min(int(known[0][1]), tx.batch.recorded_at)
    source = tx.whole.get(head.text, dead=True) if head.text and tx.view.scope.whole else None
    open_batch(
        tx, caller, head, source.id if source and (trusted or source.origin == caller.node) else None, trusted
    )
    tx.batch.at = made = time_of(head, offset, after, tx.batch.recorded_at)
    tx.batch.begin()
    # What a model read from a message or a text that is purged by now would bring its words back.
    if head.text and head.text not in tx.batch.vacant and tx.view.was_purged(head.text):
        tx.batch.db.execute("UPDATE batches SET source = NULL WHERE seq = ?", (tx.batch.seq,))
        return made
    replay = Replay(tx, head, made, trusted=trusted)
    with as_its_author(tx, head):
        for step in steps:
            replay.take(readable(step, Step))
    return made


def as_its_author(tx: Transaction, head: Head) -> AbstractContextManager[None]:
    return tx.confined_to(head.scope, tx.permissions if head.permissions is None else head.permissions)


def open_batch(tx: Transaction, caller: Provenance, head: Head, text: str | None, trusted: bool) -> None:
    """A device says who wrote there. Anyone else writes in its own name."""
    # The rules take a change of that operation for a migration's.
    operation = "apply" if head.operation.startswith("schema.") else head.operation
    by = replace(caller, operation=operation, session=head.session, source=head.source, text=text)
    tx.batch.advance(replace(by, node=head.node, capability=head.capability) if trusted else by, head.batch)
