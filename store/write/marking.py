"""Feedback, archiving and expiry. They move a memory's rank, and make no new version of it."""

from xm.errors import InvalidInput
from xm.schemas.times import parse_expiry
from xm.store.journal.entity import Entity, Fields
from xm.store.journal.marks import Mark, archived, expiry, is_promotable
from xm.store.read.provenance import facts_only_from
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
        return _marked(tx, mark_with_facts(tx, entity, "restored"))
    if kept and tx.reads and entity.kind == kept.kind == "record" and _has_more(tx, entity, kept):
        tx.notice("its own values and links leave search with it; 'xm node merge' would move them over")
    reason = {"reason": "duplicate" if kept else "archived", "by": kept and kept.id}
    return _marked(tx, mark_with_facts(tx, entity, "archived", reason))


def mark_with_facts(tx: Transaction, entity: Entity, name: Mark, value: Fields | None = None) -> Entity:
    """A message's facts would keep its words in search."""
    for fact in facts_only_from(tx.view, entity):
        tx.batch.mark(fact, name, value)
    return tx.batch.mark(entity, name, value)


def _has_more(tx: Transaction, duplicate: Entity, kept: Entity) -> bool:
    has_links = any(not link.derived for link in tx.view.links_of(duplicate))
    return has_links or not duplicate.fields.keys() <= tx.seen(kept).fields.keys()


def set_expiry(tx: Transaction, entity: Entity, expires: str, *, is_new: bool) -> Entity:
    """To make a stored record leave search sooner is to archive it, and needs the same right."""
    end, before = parse_expiry(expires, tx.batch.recorded_at), expiry(entity)
    if end is not None and not is_new and (before is None or end < before):
        tx.require("delete")
        tx.require_all_visible(entity, "expiry")
    if end is not None and end <= tx.batch.recorded_at:
        tx.notice("that expiry has passed, so only a search with --archived finds this")
    return (
        entity
        if end == before
        else mark_with_facts(tx, entity, "expires", None if end is None else {"at": end})
    )


def _marked(tx: Transaction, entity: Entity) -> Record | Written:
    return record_json(tx.view, tx.seen(entity)) if tx.reads else {"id": entity.id}
