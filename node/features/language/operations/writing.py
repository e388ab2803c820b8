"""Writes in plain language, their jobs and their traces."""

from typing import cast

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.node.core.common import paging, write
from xm.node.core.interfaces import Retrieval
from xm.node.core.table import ANY_HOLDER, operation
from xm.node.features.language.jobs import Jobs
from xm.node.features.language.traces import Traces
from xm.node.features.language.write_back import without_echoes
from xm.node.features.language.writing import Reading, read_text, store_draft
from xm.node.models.calls import Calls
from xm.schemas.times import parse_time, utc_offset
from xm.store.journal.ids import now
from xm.store.read.serialize import Json
from xm.store.write.editor import Editor
from xm.store.write.texts import queue_text
from xm.types.common import MAX_SOURCE_CHARACTERS, Identified, NoArguments, Page
from xm.types.language import Backfill, Job, JobRef, ListJobs, Text, Trace


@operation("write", "create", changes=True)
async def write_text(access: Access, args: Text, jobs: Jobs, calls: Calls, retrieval: Retrieval) -> Job:
    """Store a text, then have a model turn it into changes. Each change needs its own permission."""
    if not args["text"].strip():
        raise InvalidInput("there is nothing to write: the text is empty")
    if len(args["text"]) > MAX_SOURCE_CHARACTERS:
        raise LimitExceeded(f"a text holds at most {MAX_SOURCE_CHARACTERS:,} characters; write it in parts")
    # The default is part of what an idempotency key stands for.
    mode = args["mode"] = args["mode"] or "fast"
    content = await without_echoes(access, args["text"])
    if args["dry_run"]:
        calls.require()
        access.open_space(create=True)
        at = now() if args["at"] is None else parse_time(args["at"])
        reading = Reading(
            content, at, utc_offset(args["at"], access.zone), mode, memory_type=args["memory_type"]
        )
        async with calls.traced("write") as trace:
            result = await store_draft(access, reading, await read_text(calls, retrieval, reading), None)
        return cast(Job, {"id": trace.id, "status": "completed", **result, "batch": None, "dry_run": True})

    def store(editor: Editor) -> Json:
        return {"id": queue_text(editor, content, mode, utc_offset(args["at"], access.zone), args["expires"])}

    job = await write(access, args, store, [args["text"], args["at"]])
    return await jobs.report(job["id"], wait=args["wait"] is not False)


@operation("job.status", ANY_HOLDER)
async def status(access: Access, args: JobRef, jobs: Jobs) -> Job:
    return await jobs.report(args["id"], wait=bool(args["wait"]))


@operation("job.list", ANY_HOLDER)
async def listing(access: Access, args: ListJobs, jobs: Jobs) -> Page[Job]:
    """The jobs of the caller's capability and of those made with it, newest first."""
    return await jobs.page(args["status"], paging(args))


@operation("job.retry", "create", changes=True)
async def retry(access: Access, args: JobRef, jobs: Jobs) -> Job:
    """Queue a failed job again. It still runs with the authority of its author."""
    await jobs.retry(args["id"])
    return await jobs.report(args["id"], wait=bool(args["wait"]))


@operation("job.backfill", "schema", changes=True, whole=True)
async def backfill(access: Access, args: NoArguments, jobs: Jobs) -> Backfill:
    """Read stored texts again, for the fields, types and relations that the schema has gained since."""
    queued = await jobs.backfill()
    return {"queued": len(queued), "last": queued[-1] if queued else None}


@operation("trace", ANY_HOLDER)
async def trace(access: Access, args: Identified, traces: Traces) -> Trace:
    """Each model call of a job or a question, with its retries, queries, tokens and cost."""
    return await traces.show(args["id"])
