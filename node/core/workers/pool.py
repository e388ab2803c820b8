"""The pool of SPARQL worker processes. A worker that overruns, crashes or is no longer wanted is killed."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import trio

from xm import wire
from xm.errors import LimitExceeded, XmError, from_json
from xm.node.core.capabilities.tree import ROOT
from xm.node.core.lines import LineReader
from xm.store.journal.ids import new_id
from xm.store.worker.jobs import MAX_WORKER_BYTES, STARTED, Job, Progress, copies_folder

OWNER_WORKERS = 4
WORKERS_A_LINK = 2
GUEST_WORKERS = 8

_MEMORY_POLL_SECONDS = 0.05
_SPARE_IDLE_SECONDS = 10
_LAST_IDLE_SECONDS = 600


class _Worker:
    def __init__(self, process: trio.Process, scratch: Path) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._process = process
        self._pipes = (process.stdin, process.stdout)
        self._replies = LineReader(process.stdout, MAX_WORKER_BYTES)
        self._scratch = scratch
        self.idle_since = 0.0
        self.branch = ROOT
        # The spaces of its latest job, and those of every job that it may hold copies for.
        self.reads: frozenset[str] = frozenset()
        self.copies: set[frozenset[str]] = set()
        # It is not used again.
        self.outdated = False
        self._job_started = 0.0
        # For how long its query had run when it was interrupted.
        self.spent = 0.0

    async def run(self, job: Job, progress: Progress) -> bytes | None:
        """None if the process ended."""
        self.reads, self._job_started = job.folders, time.monotonic()
        self.copies.add(self.reads)
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, psutil.Error):
            await self._pipes[0].send_all(wire.to_line(vars(job)))
            while True:
                with trio.move_on_after(_MEMORY_POLL_SECONDS):
                    while (line := await self._replies.next()) and line.startswith(b'{"progress"'):
                        progress(json.loads(line)["progress"])
                    return line
                if psutil.Process(self._process.pid).memory_info().rss > MAX_WORKER_BYTES:
                    raise LimitExceeded(
                        f"the query needed more than {MAX_WORKER_BYTES >> 20} MiB of memory and was stopped"
                    )
        return None

    def interrupt(self) -> None:
        self.outdated = True
        self._process.kill()
        with suppress(OSError, ValueError):
            # Building a copy does not count against the timeout, so only the worker knows when that began.
            if (started := float((self._scratch / STARTED).read_bytes())) >= self._job_started:
                self.spent = time.monotonic() - started

    def holds(self, folder: str) -> bool:
        return any(folder in each for each in self.copies)

    async def remove_copies(self, folder: str) -> None:
        """Of a space that its job does not read."""
        for name in [copies_folder(each) for each in self.copies if folder in each]:
            await trio.to_thread.run_sync(partial(shutil.rmtree, self._scratch / name, ignore_errors=True))

    async def end(self) -> int:
        self._process.kill()
        with trio.CancelScope(shield=True):
            status = await self._process.wait()
            for pipe in self._pipes:
                await pipe.aclose()
            await trio.to_thread.run_sync(lambda: shutil.rmtree(self._scratch, ignore_errors=True))
        return status


class Workers:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._guests = trio.CapacityLimiter(GUEST_WORKERS)
        self._turns = defaultdict(
            lambda: trio.CapacityLimiter(WORKERS_A_LINK), {ROOT: trio.CapacityLimiter(OWNER_WORKERS)}
        )

    async def run(self, job: Job, branch: str, progress: Progress = lambda done: None) -> bytes:
        """The outcome as JSON.

        Guests never take the owner's workers, and one link never takes all of the guests'.
        """
        async with AsyncExitStack() as turns:
            await turns.enter_async_context(self._turns[branch])
            if branch != ROOT:
                await turns.enter_async_context(self._guests)
            while isinstance(line := await self._attempt(job, branch, progress), Job):
                job = line
        if line.startswith(b'{"error"'):
            raise from_json(json.loads(line)["error"])
        return line

    async def _attempt(self, job: Job, branch: str, progress: Progress) -> bytes | Job:
        """What is left of the job, if the worker was ended for a reason that has nothing to do with it."""
        worker = self._take_idle(branch)
        reused = worker is not None
        worker = worker or await self._spawn()
        worker.branch = branch
        self._busy.add(worker)
        line = None
        try:
            line = await worker.run(job, progress)
        finally:
            self._busy.discard(worker)
            if line is None or worker.outdated:
                status = await worker.end()
            else:
                worker.idle_since = trio.current_time()
                self._idle.append(worker)
        if line is not None:
            return line
        if worker.outdated and status == -signal.SIGKILL:
            return replace(job, spent=job.spent + worker.spent)
        if status == -signal.SIGALRM:
            raise LimitExceeded(
                f"the query was stopped at its time limit of {job.seconds:g} s; narrow it or raise --timeout"
            )
        if status in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL):
            raise LimitExceeded("the query is too deeply nested or too large for the engine")
        if reused or worker.outdated:
            return job
        raise XmError("the query worker failed; the node's daemon.log has the cause")

    def _take_idle(self, branch: str) -> _Worker | None:
        """No link gets a worker of the owner's: its queries would push the copies out, or kill it."""
        usable = [each for each in self._idle if (each.branch == ROOT) == (branch == ROOT)]
        if not usable:
            return None
        worker = max(usable, key=lambda each: (each.branch == branch, each.idle_since))
        self._idle.remove(worker)
        return worker

    async def _spawn(self) -> _Worker:
        scratch = self._scratch / new_id()
        scratch.mkdir()
        command = [sys.executable, "-P", "-m", "xm.store.worker", str(scratch)]
        with trio.CancelScope(shield=True):
            process = await trio.lowlevel.open_process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return _Worker(process, scratch)

    async def reset(self, space: Path | None = None) -> None:
        """End the workers that hold copies of the space in that folder, or all. Its running jobs start again.

        A job on other spaces runs to its end, and its worker ends then.
        """
        folder = str(space)
        workers = [each for each in (*self._idle, *self._busy) if space is None or each.holds(folder)]
        spared = [each for each in workers if space and each in self._busy and folder not in each.reads]
        self._idle = [each for each in self._idle if each not in workers]
        for worker in workers:
            if worker in spared:
                worker.outdated = True
            else:
                worker.interrupt()
        for worker in workers:
            await (worker.remove_copies(folder) if worker in spared else worker.end())

    async def retire_idle(self) -> None:
        """The latest of the owner's workers, and of the guests', stays longer."""
        latest = {each.branch == ROOT: each for each in self._idle}.values()
        for worker in list(self._idle):
            patience = _LAST_IDLE_SECONDS if worker in latest else _SPARE_IDLE_SECONDS
            if worker in self._idle and trio.current_time() - worker.idle_since >= patience:
                self._idle.remove(worker)
                await worker.end()
