"""One text, from the model's reading to the stored batch."""

from collections.abc import Callable
from dataclasses import dataclass, field

from xm.errors import Conflict, Denied
from xm.node.core.access import Access
from xm.node.features.language.applying import apply_cited, plan
from xm.node.features.language.briefing import MAX_KNOWN, PLAIN, Knowledge, knowledge_of, moment
from xm.node.features.language.draft import Draft
from xm.node.features.language.extraction import Mode, extract
from xm.node.features.search.searcher import best_notes
from xm.node.models.calls import Calls
from xm.schemas.model import Schema
from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.journal.marks import MemoryType
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.write.apply import describe_effects
from xm.store.write.proposals import propose
from xm.store.write.texts import quotes_of
from xm.store.write.transaction import Transaction


@dataclass(frozen=True)
class Reading:
    """`earlier` and `yielded` are the catalog and the records of an earlier reading of the same text."""

    text: str
    at: int
    utc_offset: int
    mode: Mode
    text_id: str | None = None
    earlier: Catalog | None = None
    yielded: list[str] = field(default_factory=list)
    memory_type: MemoryType | None = None


class SchemaChanged(Conflict):
    """The draft is in the terms of a schema that no longer holds."""


def schema_of(view: View) -> Schema:
    return view.catalog.schema if view.catalog.schema.objects else PLAIN


async def read_text(calls: Calls, reading: Reading) -> Draft:
    access = calls.access
    schema = await access.read(schema_of)

    async def recall(text: str) -> Knowledge:
        if not access.permits("read"):
            return Knowledge()
        return await best_notes(
            access,
            text,
            MAX_KNOWN,
            lambda view, hits: knowledge_of(view, text, hits, schema.objects, reading.yielded),
        )

    return await extract(
        calls, schema, reading.text, moment(reading.at, reading.utc_offset), reading.mode, recall
    )


async def store_draft(
    access: Access, reading: Reading, draft: Draft, finish: Callable[[Transaction, Json], None] | None
) -> Json:
    """Apply the draft and, in the same transaction, call `finish`. Without `finish` it is a dry run."""
    dropped = list(draft.dropped)

    def apply(editor: Transaction) -> Json:
        entities = apply_cited(editor, plan(editor, draft, reading.earlier))
        if not editor.reads:
            return {"changes": [{"id": entity.id} for entity in entities]}
        changes = describe_effects(editor)
        for change, effect in zip(changes, editor.effects, strict=True):
            change |= quotes_of(editor.view, editor.batch.seq, effect.after, reading.text)
        return {"changes": changes, "batch": editor.batch.id if editor.batch.written else None}

    def offer(editor: Transaction) -> Json:
        editor.proposing = True
        changes = [cited.change for cited in plan(editor, draft, reading.earlier)]
        id_ = propose(editor, changes, access.capability.branch)
        return {"changes": [], "proposal": id_ if finish else None}

    async def attempt(work: Callable[[Transaction], Json]) -> Json:
        def run(editor: Transaction) -> Json:
            if schema_of(editor.view) != draft.schema:
                raise SchemaChanged("the schema changed while the text was read; try again")
            draft.dropped = list(dropped)
            result = work(editor) | {"dropped": draft.dropped, "unstored": draft.unstored}
            if finish:
                finish(editor, result)
            return result

        # The model took its time; the capability must still stand.
        access.node.capabilities.check(access.capability, access.caller.node)
        return await access.write(
            run,
            at=format_time(reading.at),
            source=reading.text,
            text=reading.text_id,
            memory_type=reading.memory_type,
            commit=finish is not None,
        )

    try:
        return await attempt(apply)
    except Denied:
        if not access.permits("propose"):
            raise
    return await attempt(offer)
