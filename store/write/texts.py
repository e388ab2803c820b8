"""Plain text as it was written, and the spans of it that stored values came from.

A text is an entity of its own kind. It may say anything, so only a view of the whole space sees it.
"""

from dataclasses import dataclass

from xm.errors import Denied
from xm.store.journal import jobs
from xm.store.journal.entity import DISTILLED_FROM, ENTITY, TEXT_TYPE, Entity
from xm.store.journal.ids import new_id
from xm.store.journal.marks import expiry
from xm.store.read.history import quotes_of
from xm.store.read.serialize import Json
from xm.store.write.apply import apply_change, bare_effects, describe_effects
from xm.store.write.edits import edit
from xm.store.write.link_edits import join
from xm.store.write.marking import set_expiry
from xm.store.write.transaction import Transaction
from xm.types.changes import Change
from xm.types.language import Mode


@dataclass(frozen=True)
class Cited:
    """A change, with the span behind each of its fields. The empty name stands for the change as a whole."""

    change: Change
    spans: dict[str, tuple[int, int]]


def require_may_add_text(tx: Transaction, memory_type: str | None) -> None:
    tx.require("create")
    if tx.view.scope.records is not None:
        raise Denied("capability covers chosen records, so it cannot add a text")
    tx.require_memory_type(memory_type)


def _create(tx: Transaction, content: str, expires: str | None) -> str:
    require_may_add_text(tx, memory_type := tx.batch.by.memory_type)
    text = tx.batch.create("text", TEXT_TYPE, {"content": content}, tx.time_of(None), memory_type=memory_type)
    if expires is not None:
        set_expiry(tx, text, expires, is_new=True)
    return text.id


@edit("create")
def store_text(tx: Transaction, content: str, expires: str | None) -> str:
    """One that no model will read. Returns its id."""
    return _create(tx, content, expires)


@edit("create")
def queue_text(tx: Transaction, content: str, mode: Mode, utc_offset: int, expires: str | None) -> str:
    """Store a text, and return the id of the job that will read it. An empty one needs no reading."""
    return queue_reading(
        tx, _create(tx, content, expires) if content else "", mode, utc_offset, tx.batch.by.session
    )


def queue_reading(tx: Transaction, text_id: str, mode: Mode, utc_offset: int, session: str | None) -> str:
    """`text_id` is that of a text or a message. Returns the id of the job."""
    batch, by = tx.batch, tx.batch.by
    author, status = (by.capability, by.node, session), "queued" if text_id else "completed"
    job = jobs.Job(new_id(), text_id, *author, mode, batch.recorded_at, utc_offset, status=status)
    jobs.enqueue(batch.snapshot, job)
    return job.id


@edit()
def apply_cited(tx: Transaction, changes: list[Cited]) -> Json:
    """Apply what was read from the batch's source text, and note where that text states each value."""
    batch, ids = tx.batch, []
    for cited in changes:
        entity = apply_change(tx, cited.change)
        for name, span in cited.spans.items():
            row = (entity.n, batch.seq, name and tx.view.catalog.field_id(entity.type, name), *span)
            batch.db.execute("INSERT OR REPLACE INTO citations VALUES (?, ?, ?, ?, ?)", row)
        ids.append(entity.id)
    if source := batch.by.text and tx.whole.get(batch.by.text):
        _pass_on(tx, source)
    if not tx.reads:
        return {"changes": bare_effects(ids)}
    effects = [
        {**described, **quotes_of(tx.view, batch.seq, effect.after, batch.by.source)}
        for described, effect in zip(describe_effects(tx), tx.effects, strict=True)
    ]
    return {"changes": effects, "batch": batch.id if batch.written else None}


def _pass_on(tx: Transaction, source: Entity) -> None:
    """What was read from a text expires with it. What was read from a message points to it."""
    batch, catalog = tx.batch, tx.whole.catalog
    metadata = catalog.named(source.type, source.fields).get("metadata")
    is_new = {
        each.after.id: each.before is None for each in reversed(tx.effects) if each.after.kind == "record"
    }
    for record in tx.whole.get_many(is_new).values():
        # A person or thing is only a name, which many facts share.
        is_name = record.type == ENTITY and not catalog.object(ENTITY)
        end, own = expiry(source), expiry(record)
        if (
            end != own
            and not is_name
            and (is_new[record.id] or (own is not None and (end is None or end > own)))
        ):
            record = batch.mark(record, "expires", None if end is None else {"at": end})
        if source.kind == "record":
            join(
                tx, "link", DISTILLED_FROM, {"source": record.id, "target": source.id}, batch.at, derived=True
            )
            # So that a filter finds a fact where it finds its message.
            if metadata is not None and is_new[record.id] and not (is_name or catalog.object(record.type)):
                batch.append(record, "set", batch.at, {catalog.field_id(record.type, "metadata"): metadata})


@edit("create")
def complete_job(tx: Transaction, job: jobs.Job, result: Json) -> None:
    """In the batch that it has written, so that it applies exactly once."""
    if job.capability != tx.batch.by.capability:
        raise Denied("a job runs with the capability of its author")
    jobs.complete(tx.batch.snapshot, job, result)
