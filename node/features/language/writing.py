"""One text, from the model's reading to the stored batch."""

from collections.abc import Callable
from dataclasses import dataclass, field

from xm.errors import Conflict, Denied
from xm.node.core.access import Access
from xm.node.core.interfaces import Retrieval
from xm.node.features.language.applying import plan
from xm.node.features.language.briefing import MAX_KNOWN, PLAIN, Knowledge, knowledge_of
from xm.node.features.language.caveats import concerned
from xm.node.features.language.draft import Draft
from xm.node.features.language.extraction import extract
from xm.node.models.calls import Calls
from xm.node.models.excerpts import moment
from xm.schemas.model import Schema
from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.journal.jobs import ABOUT, Job
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.write.editor import Editor
from xm.store.write.proposals import propose
from xm.store.write.texts import apply_cited, complete_job
from xm.types.common import MemoryType
from xm.types.language import Mode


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


async def read_text(calls: Calls, retrieval: Retrieval, reading: Reading) -> Draft:
    access = calls.access
    schema = await access.read(schema_of)

    async def recall(text: str) -> Knowledge:
        if not access.permits("read"):
            return Knowledge()
        return await retrieval.best_notes(
            text,
            MAX_KNOWN,
            lambda view, hits: knowledge_of(view, text, hits, schema.objects, reading.yielded),
        )

    return await extract(
        calls, schema, reading.text, moment(reading.at, reading.utc_offset), reading.mode, recall
    )


async def store_draft(access: Access, reading: Reading, draft: Draft, job: Job | None) -> Json:
    """Apply the draft and, in the same transaction, complete the job. Without one it is a dry run."""
    dropped = list(draft.dropped)

    def apply(editor: Editor) -> Json:
        return apply_cited(editor, plan(editor, draft, reading.earlier, as_proposal=False))

    def offer(editor: Editor) -> Json:
        id_ = propose(
            editor, [cited.change for cited in plan(editor, draft, reading.earlier, as_proposal=True)]
        )
        return {"changes": [], "proposal": id_ if job else None}

    async def attempt(work: Callable[[Editor], Json]) -> Json:
        def run(editor: Editor) -> Json:
            if schema_of(editor.view) != draft.schema:
                raise SchemaChanged("the schema changed while the text was read; try again")
            draft.dropped = list(dropped)
            result = work(editor) | {
                "dropped": draft.dropped,
                "unstored": [each.passage for each in draft.unstored],
            }
            if job:
                about = [concerned(editor.view, each) for each in draft.unstored]
                complete_job(editor, job, result | ({ABOUT: about} if about else {}))
            return result

        return await access.write(
            run,
            at=format_time(reading.at),
            source=reading.text,
            text=reading.text_id,
            memory_type=reading.memory_type,
            commit=job is not None,
        )

    try:
        return await attempt(apply)
    except Denied:
        if not access.permits("propose"):
            raise
    return await attempt(offer)
