"""The jobs of one caller's capability, and of those that it manages."""

from contextlib import nullcontext
from dataclasses import replace
from typing import cast

from xm.errors import Conflict, NotFound, from_json
from xm.node.core.call import Call
from xm.node.core.capabilities.tree import Capability
from xm.node.core.interfaces import Extraction
from xm.node.features.language.job_states import JobStates, listed
from xm.node.models.calls import obstacle
from xm.schemas.times import format_time
from xm.store.journal import jobs
from xm.store.journal.ids import new_id, now
from xm.store.journal.jobs import Job
from xm.store.read.listing import MAX_PAGE_ITEMS, Paging, page_from
from xm.store.read.serialize import quoted
from xm.store.write.transaction import Transaction
from xm.types import language
from xm.types.common import Page


class Jobs(Extraction):
    def __init__(self, call: Call, states: JobStates) -> None:
        super().__init__(call)
        self._states, self._tree = states, call.core.capabilities

    @property
    def has_model(self) -> bool:
        return self._call.core.config.model is not None

    def wake(self) -> None:
        self._states.announce(self._call.space().id)

    async def report(self, id_: str, *, wait: bool) -> language.Job:
        """With `wait`, the job's end, or that it waits for a model; its failure is then raised."""
        states = self._states
        # Also makes the queue notice a waiting job whose capability has ended since.
        self.wake()
        with listed(states.awaited, id_) if wait else nullcontext():
            while True:
                changed = states.changed
                result = self._json(await self._find(id_))
                is_settled = result["status"] not in ("queued", "running") and id_ not in states.running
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
            self._call.notices.append(f"the text is stored and waits: {result['note']}")
        return result

    async def page(self, status: str | None, paging: Paging) -> Page[language.Job]:
        ids = None if self._call.capability.is_root else [each.id for each in self._authors()]
        self.wake()
        limit, offset = min(paging.limit, MAX_PAGE_ITEMS), paging.offset
        found, total = await self._call.consult(
            lambda snapshot: jobs.page(snapshot, ids, status, limit, offset)
        )
        return page_from(found, total, self._json, paging)

    async def retry(self, id_: str) -> None:
        self._call.require("create")
        if (job := await self._find(id_)).status == "completed":
            raise Conflict(f"job {job.id} has completed; after a schema change, see 'xm job backfill'")
        await self._call.transact(lambda tx: jobs.requeue(tx.batch.snapshot, job))

    async def backfill(self) -> list[str]:
        """Returns the ids of the new jobs."""
        self._call.require_whole("schema", "read", "create", "update")
        authors = {each.id for each in self._authors() if self._tree.status(each) == "active"}

        def queue(tx: Transaction) -> list[str]:
            snapshot, queued = tx.batch.snapshot, []
            for job, version in jobs.read_under_older_schemas(snapshot):
                if job.capability not in authors:
                    tx.notice("texts are left out whose capability has ended, or is not yours to manage")
                    continue
                # With its author's authority: a text from a narrow link must not gain the caller's.
                again = replace(
                    job, id=new_id(), created_at=now(), since_schema=version, status="queued", outcome=None
                )
                jobs.enqueue(snapshot, again)
                queued.append(again.id)
            return queued

        space = self._call.space()
        queued = await self._call.transact(queue)
        self._states.announce(space.id)
        return queued

    def _authors(self) -> list[Capability]:
        return [self._call.capability, *self._tree.managed_by(self._call.capability)]

    async def _find(self, id_: str) -> Job:
        job = await self._call.consult(lambda snapshot: jobs.get(snapshot, id_))
        if job is None or not self._call.answers_for(job.capability):
            raise NotFound(f"no job {quoted(id_)} in this space; see 'xm job list'")
        return job

    def _obstacle(self, job: Job) -> str | None:
        """Why a queued job cannot run now. One whose capability has ended can: it fails."""
        author = self._tree.get(job.capability)
        payer = author if author and self._tree.status(author) == "active" else self._tree.root
        return obstacle(self._call.core, payer, for_owner=self._call.capability.is_root)

    def _json(self, job: Job) -> language.Job:
        status, note = job.status, None
        if status == "queued" and job.id in self._states.running:
            status = "running"
        elif status == "queued" and (note := self._obstacle(job)):
            status = "waiting_for_model"
        described = {
            "id": job.id,
            "status": status,
            "changes": [],
            "text": job.text,
            "mode": job.mode,
            "created_at": format_time(job.created_at),
            "by": {"node": job.node, "capability": job.capability},
            **({"note": note} if note else {}),
        }
        return cast(language.Job, described | job.details)
