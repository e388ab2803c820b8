"""Deleting, archiving or purging every record that a filter matches, as one batch of any size."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from xm.errors import InvalidInput
from xm.store.journal.entity import FACT, Entity
from xm.store.journal.marks import archived, has_expired
from xm.store.read.filters import Filters, verdict
from xm.store.read.provenance import facts_from
from xm.store.read.queries import matching
from xm.store.read.selection import Selection
from xm.store.read.serialize import brief
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.marking import mark_with_facts
from xm.store.write.purge import purge
from xm.store.write.record_edits import forget
from xm.store.write.transaction import Transaction
from xm.types.records import Matched

_EXAMPLES = 10


@dataclass(frozen=True)
class Choice:
    type: str | None
    filters: Filters
    session: str | None
    # The token of the dry run that the caller decided on.
    shown: str | None

    def among(self, view: View, *, dead: bool = False) -> Iterator[Entity]:
        selection, test = matching(view, self.type, self.filters, {"session": self.session})
        if verdict(test) and self.session is None:
            raise InvalidInput(
                "an empty filter chooses nothing; give --filter or --in-session, or use 'xm space drop'"
            )
        return (each for each in view.scan(selection, dead=dead) if test.holds(view.catalog, each))


@edit("read", "delete")
def delete_matching(tx: Transaction, choice: Choice) -> Matched:
    numbers, result = _counted(tx, choice.among(tx.view))
    facts, matched = 0, set(numbers)
    for record in _each(tx, numbers):
        forget(tx, record, max(tx.batch.at, record.last_at))
        facts += sum(each.after.type == FACT and each.after.n not in matched for each in tx.effects)
        tx.effects.clear()
    return _decided(tx, choice, result | {"facts": facts})


@edit("read", "delete")
def archive_matching(tx: Transaction, choice: Choice, *, restore: bool) -> Matched:
    def is_due(record: Entity) -> bool:
        if restore:
            return bool(archived(record)) or has_expired(record, tx.batch.recorded_at)
        return not archived(record)

    numbers, result = _counted(tx, filter(is_due, choice.among(tx.view)))
    for record in _each(tx, numbers):
        tx.require_all_visible(record, "archiving")
        if restore:
            mark_with_facts(tx, record, "restored")
        else:
            mark_with_facts(tx, record, "archived", {"reason": "archived", "by": None})
    return _decided(tx, choice, result)


@edit("read", "admin", whole=True)
def purge_matching(tx: Transaction, choice: Choice) -> Matched:
    """Deleted records too, by the values that they last had."""
    records = list(choice.among(tx.view, dead=True))
    facts = {fact.id for each in records for fact in facts_from(tx.view, each, dead=True)}
    _, result = _counted(tx, iter(records))
    if records:
        purge(tx, *records)
    return _decided(tx, choice, result | {"facts": len(facts - {each.id for each in records})})


def _counted(tx: Transaction, records: Iterator[Entity]) -> tuple["array[int]", Matched]:
    """Only their numbers are kept, so that any count of them fits in memory."""
    numbers, first = array("q"), list(islice(records, _EXAMPLES))
    for part in (first, records):
        for record in part:
            numbers.append(record.n)
            tx.outcome.add(record.id, record.version)
    examples = [brief(tx.view, record) for record in first]
    return numbers, {"count": len(numbers), "examples": examples, "facts": 0, "batch": None, "shown": ""}


def _each(tx: Transaction, numbers: "array[int]") -> Iterator[Entity]:
    """Whole, and as it is when its turn comes: an earlier one may have taken it along."""
    for n in numbers:
        tx.view.check()
        yield from list(tx.whole.scan(Selection("e.n = ?", (n,))))


def _decided(tx: Transaction, choice: Choice, result: Matched) -> Matched:
    tx.outcome.add(tx.batch.by.operation, result["facts"])
    tx.outcome.require(choice.shown, "see it again with --dry-run")
    return result | {"batch": tx.batch.id if tx.batch.written else None, "shown": tx.outcome.token}
