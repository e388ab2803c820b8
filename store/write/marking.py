"""Feedback and archiving. They move a memory's rank, and make no new version of it."""

from xm.errors import InvalidInput
from xm.store.journal.entity import Entity
from xm.store.journal.marks import archived, is_promotable
from xm.store.read.serialize import record_json
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.common import Written
from xm.types.records import Record


@edit("update")
def give_feedback(tx: Transaction, ref: str, *, helped: bool) -> Record | Written:
    entity = tx.batch.mark(tx.find(ref, or_text=True), "helped" if helped else "misled")
    if tx.reads and helped and is_promotable(entity):
        tx.notice(f"this keeps helping; 'xm instruction promote {entity.id}' would make it an instruction")
    return _marked(tx, entity)


@edit("delete")
def archive(tx: Transaction, ref: str, into: str | None, *, restore: bool) -> Record | Written:
    entity = tx.find(ref, or_text=True)
    tx.require_all_visible(entity, "archiving")
    kept = None if into is None else tx.find(into, or_text=True)
    if kept and (restore or kept.id == entity.id or archived(kept)):
        raise InvalidInput("--into names another record, which is not archived")
    if restore:
        return _marked(tx, tx.batch.mark(entity, "restored"))
    reason = {"reason": "duplicate" if kept else "archived", "by": kept and kept.id}
    return _marked(tx, tx.batch.mark(entity, "archived", reason))


def _marked(tx: Transaction, entity: Entity) -> Record | Written:
    return record_json(tx.view, tx.seen(entity)) if tx.reads else {"id": entity.id}
