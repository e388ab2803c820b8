"""Writes in plain language, their jobs and their traces."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Literal

from xm.errors import Conflict, InvalidInput, LimitExceeded, NotFound, from_json
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import MAX_SOURCE_CHARACTERS, NoArguments, Paged, Write, write
from xm.node.features.language.extraction import Mode
from xm.node.features.language.job_states import listed
from xm.node.features.language.writing import Reading, read_text, store_draft
from xm.node.features.search.write_back import without_echoes
from xm.node.models.calls import Calls, obstacle
from xm.node.models.tracing import trace_json, traced
from xm.schemas.times import format_time, parse_time, utc_offset
from xm.store.journal import jobs
from xm.store.journal.ids import new_id, now
from xm.store.journal.jobs import Job
from xm.store.read.listing import MAX_PAGE_ITEMS, page_from
from xm.store.read.serialize import Json, quoted
from xm.store.write.texts import add_text
from xm.store.write.transaction import Transaction


class Text(Write):
    text: str
    mode: Mode = "fast"
    wait: bool = True


class Chosen(Arguments):
    id: str


class Status(Chosen):
    wait: bool = False


class Listing(Paged):
    status: Literal["queued", "completed", "failed"] | None = None


def _obstacle(access: Access, job: Job) -> str | None:
    """Why a queued job cannot run now. One whose capability has ended can: it fails."""
    tree = access.node.capabilities
    author = tree.get(job.capability)
    return obstacle(access, author if author and tree.status(author) == "active" else tree.root)


def _job_json(access: Access, job: Job) -> Json:
    status, note = job.status, None
    if status == "queued" and job.id in access.node.jobs.running:
        status = "running"
    elif status == "queued" and (note := _obstacle(access, job)):
        status = "waiting_for_model"
    return {
        "id": job.id,
        "status": status,
        "changes": [],
        "text": job.text,
        "mode": job.mode,
        "created_at": format_time(job.created_at),
        "by": {"node": job.node, "capability": job.capability},
        **({"note": note} if note else {}),
        **job.details,
    }


async def _find(access: Access, id_: str) -> Job:
    job = await access.consult(lambda snapshot: jobs.get(snapshot, id_))
    if job is None or not access.answers_for(job.capability):
        raise NotFound(f"no job {quoted(id_)} in this space; see 'xm job list'")
    return job


async def _report(access: Access, id_: str, *, wait: bool) -> Json:
    """With `wait`, the job's end, or that it waits for a model; its failure is then raised."""
    board = access.node.jobs
    # Also makes the queue notice a waiting job whose capability has ended since.
    board.announce(access.space().id)
    with listed(board.awaited, id_) if wait else nullcontext():
        while True:
            changed = board.changed
            result = _job_json(access, await _find(access, id_))
            is_settled = result["status"] not in ("queued", "running") and id_ not in board.running
            if not wait or (is_settled and not changed.is_set()):
                break
            await changed.wait()
    if wait and result["status"] == "failed":
        # A purge takes the error too.
        error = result.get("error") or NotFound(jobs.TEXT_GONE).to_json()
        is_kept = error["message"] != jobs.TEXT_GONE
        advice = f"; the text is kept, and 'xm job retry {id_}' reads it again" if is_kept else ""
        raise from_json(error | {"message": error["message"] + advice, "job": id_})
    if "note" in result:
        access.notices.append(f"the text is stored and waits: {result['note']}")
    return result


@operation("write", "create", changes=True)
async def write_text(access: Access, args: Text) -> Json:
    """Store a text, then have a model turn it into changes. Each change needs its own permission."""
    if not args.text.strip():
        raise InvalidInput("there is nothing to write: the text is empty")
    if len(args.text) > MAX_SOURCE_CHARACTERS:
        raise LimitExceeded(f"a text holds at most {MAX_SOURCE_CHARACTERS:,} characters; write it in parts")
    content = await without_echoes(access, args.text)
    if args.dry_run:
        return await _dry_run(access, args.model_copy(update={"text": content}))

    def store(editor: Transaction) -> Json:
        by, text = editor.batch.by, add_text(editor, content) if content else None
        job = Job(
            new_id(),
            text.id if text else "",
            by.capability,
            by.node,
            by.session,
            args.mode,
            editor.batch.recorded_at,
            utc_offset(args.at),
            status="queued" if text else "completed",
        )
        jobs.enqueue(editor.batch.snapshot, job)
        return {"id": job.id}

    id_ = (await write(access, args, store, [args.text, args.at]))["id"]
    return await _report(access, id_, wait=args.wait)


async def _dry_run(access: Access, args: Text) -> Json:
    calls = Calls.required(access)
    access.pin(access.space(create=True))
    reading = Reading(
        args.text,
        now() if args.at is None else parse_time(args.at),
        utc_offset(args.at),
        args.mode,
        memory_type=args.memory_type,
    )
    async with traced(calls, "write") as trace:
        result = await store_draft(access, reading, await read_text(calls, reading), None)
    return {"id": trace.id, "status": "completed", **result, "batch": None, "dry_run": True}


@operation("job.status")
async def status(access: Access, args: Status) -> Json:
    return await _report(access, args.id, wait=args.wait)


@operation("job.list")
async def listing(access: Access, args: Listing) -> Json:
    """The jobs of the caller's capability and of those made with it, newest first."""
    tree, me = access.node.capabilities, access.capability
    ids = None if me.is_root else [each.id for each in (me, *tree.managed_by(me))]
    access.node.jobs.announce(access.space().id)
    limit, offset = min(args.limit, MAX_PAGE_ITEMS), args.paging.offset
    found, total = await access.consult(lambda snapshot: jobs.page(snapshot, ids, args.status, limit, offset))
    return page_from(found, total, lambda job: _job_json(access, job), args.paging)


@operation("job.retry", "create", changes=True)
async def retry(access: Access, args: Status) -> Json:
    """Queue a failed job again. It still runs with the authority of its author."""
    job = await _find(access, args.id)
    if job.status == "completed":
        raise Conflict(f"job {job.id} has completed; after a schema change, see 'xm job backfill'")
    await access.write(lambda editor: jobs.requeue(editor.batch.snapshot, job))
    return await _report(access, job.id, wait=args.wait)


@operation("job.backfill", "schema", changes=True, reach="whole")
async def backfill(access: Access, args: NoArguments) -> Json:
    """Read stored texts again, for the fields, types and relations that the schema has gained since."""
    for permission in ("read", "create", "update"):
        access.require(permission)
    tree, me = access.node.capabilities, access.capability
    authors = {each.id for each in (me, *tree.managed_by(me)) if tree.status(each) == "active"}

    def queue(editor: Transaction) -> Json:
        snapshot, queued = editor.batch.snapshot, []
        for job, version in jobs.read_under_older_schemas(snapshot):
            # With its author's authority: a text from a narrow link must not gain the caller's.
            again = replace(
                job, id=new_id(), created_at=now(), since_schema=version, status="queued", outcome=None
            )
            if job.capability in authors:
                jobs.enqueue(snapshot, again)
                queued.append(again.id)
            else:
                editor.notice("texts are left out whose capability has ended, or is not yours to manage")
        return {"queued": len(queued), "last": queued[-1] if queued else None}

    space = access.space()
    result = await access.write(queue)
    access.node.jobs.announce(space.id)
    return result


@operation("trace")
async def trace(access: Access, args: Chosen) -> Json:
    """Each model call of a job or a question, with its retries, queries, tokens and cost."""
    return await trace_json(access, args.id)
