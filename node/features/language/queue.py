"""Running the queued jobs: one at a time in each space. Links take turns, each with its oldest job.

A job is marked done in the transaction that applies its batch. So after a crash it is either done or
still queued, and it applies exactly once.
"""

import logging
import sqlite3
from contextlib import suppress
from typing import cast

import trio

from xm.errors import Denied, NotFound, XmError
from xm.node.core.audit import Event
from xm.node.core.call import Call, Caller
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.interfaces import Retrieval
from xm.node.core.spaces import HeldSpace
from xm.node.features.language.job_states import JobStates, listed
from xm.node.features.language.writing import Reading, SchemaChanged, read_text, store_draft
from xm.node.models.calls import Calls, obstacle
from xm.store.journal import jobs
from xm.store.journal.fairness import RoundRobin
from xm.store.journal.jobs import Job
from xm.store.journal.snapshot import Snapshot, read_catalog
from xm.store.read.scope import WHOLE
from xm.store.read.view import View
from xm.types.common import MemoryType

log = logging.getLogger(__name__)

_SPACES_AT_ONCE = 4
_PAUSE_AFTER_TROUBLE = 5


async def run_queue(core: Core, states: JobStates) -> None:
    active, turns = set[str](), trio.CapacityLimiter(_SPACES_AT_ONCE)

    async def drain(space: HeldSpace) -> None:
        rotation = RoundRobin()
        try:
            while call_and_job := await _next_job(core, states, space, rotation):
                async with turns:
                    with listed(states.running, call_and_job[1].id):
                        await _run(core, states, space, *call_and_job)
                states.announce()
        except Exception as error:
            if space.state == "live":
                # Such as a full disk. The job is still queued.
                log.error(
                    "the queue of space %s stalled: %s", space.id, unexpected(error, local=True).message
                )
                await trio.sleep(_PAUSE_AFTER_TROUBLE)
                states.due.add(space.id)
        finally:
            active.discard(space.id)
            states.announce()

    async def resume() -> None:
        """One space at a time, since there may be thousands. A damaged one says so when it is drained."""
        for space in core.spaces.all():
            with suppress(XmError, sqlite3.Error):
                if not await trio.to_thread.run_sync(_heads, space):
                    continue
            states.announce(space.id)

    has_resumed = False
    async with trio.open_nursery() as nursery:
        while True:
            has_model = core.config.model is not None
            if has_model and not has_resumed:
                has_resumed = True
                nursery.start_soon(resume)
            for id_ in states.due - active if has_model else ():
                states.due.discard(id_)
                if space := core.spaces.with_id(id_):
                    active.add(id_)
                    nursery.start_soon(drain, space)
            await states.changed.wait()


def _call_for(core: Core, space: HeldSpace, job: Job) -> Call | None:
    """The authority of the job's author as it is now, if the capability still stands."""
    capability = core.capabilities.get(job.capability)
    if capability is None or core.capabilities.status(capability) != "active":
        return None
    caller = Caller(capability, job.node, job.node == core.id, space.name, job.session)
    call = Call(core, caller, "write")
    call.pin(space)
    return call


def _heads(space: HeldSpace) -> list[Job]:
    with space.snapshot() as snapshot:
        return jobs.first_of_each_capability(snapshot)


async def _next_job(
    core: Core, states: JobStates, space: HeldSpace, rotation: RoundRobin
) -> tuple[Call | None, Job] | None:
    """A job that waits for a budget holds up only the later jobs of its own capability."""
    waiting = [(_call_for(core, space, job), job) for job in await trio.to_thread.run_sync(_heads, space)]
    ready = [
        (call, job)
        for call, job in waiting
        if call is None or obstacle(core, call.capability, for_owner=False) is None
    ]
    (states.held_up.add if len(ready) < len(waiting) else states.held_up.discard)(space.id)
    return (
        rotation.pick(ready, lambda each: each[0].capability.branch if each[0] else None) if ready else None
    )


async def _run(core: Core, states: JobStates, space: HeldSpace, call: Call | None, job: Job) -> None:
    error: XmError | None = Denied("the capability was revoked or expired before the job could apply")
    if call:
        calls = call.service(Calls)
        calls.in_background = lambda: job.id not in states.awaited
        try:
            with core.running.under(call.capability):
                async with calls.traced("write", job.id) as trace:
                    trace.gaps = await _extract(call, calls, job)
                error = None
        except Exception as cause:
            error = cause if isinstance(cause, XmError) else unexpected(cause, local=call.caller.local)
    if error:
        await _mark_failed(space, job, error)
    kind, outcome = ("refused", error.code) if error else ("changed", "ok")
    author = core.capabilities.get(job.capability)
    core.audit.add(
        Event(
            kind,
            job.node,
            job.capability,
            "job",
            space.name,
            outcome,
            f"job {job.id}",
            author.branch if author else "",
        )
    )


async def _extract(call: Call, calls: Calls, job: Job) -> list[str]:
    """Returns the facts for which the schema had no place."""

    def load(snapshot: Snapshot) -> Reading:
        # The author's own words, which a narrow view would not show.
        text = View(snapshot, WHOLE).get(job.text)
        # A message is a record, and so may have been edited.
        content = text and snapshot.catalog.named(text.type, text.fields).get("content")
        if not (text and isinstance(content, str)):
            raise NotFound(jobs.TEXT_GONE)
        earlier = None if job.since_schema is None else read_catalog(snapshot.db, job.since_schema)
        return Reading(
            content,
            text.at,
            job.utc_offset,
            job.mode,
            text.id,
            earlier,
            jobs.yielded_by(snapshot, text.id),
            cast(MemoryType | None, text.memory_type),
        )

    reading = await call.consult(load)
    while True:
        draft = await read_text(calls, call.service(Retrieval), reading)
        with suppress(SchemaChanged):
            await store_draft(calls.access, reading, draft, job)
            return [each.passage for each in draft.unstored]


async def _mark_failed(space: HeldSpace, job: Job, error: XmError) -> None:
    def mark() -> None:
        with space.snapshot(write=True) as snapshot:
            jobs.fail(snapshot, job, error.to_json())

    async with space.write_turn:
        await trio.to_thread.run_sync(mark)
