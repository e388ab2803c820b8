"""The worker process. It reads jobs from standard input, and exits when the daemon's end closes."""

import json
import os
import resource
import signal
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from pyoxigraph import Store

from xm.errors import XmError
from xm.store.journal.database import ConnectionPool, keep_temporary_files_in
from xm.store.journal.space import Space
from xm.store.rdf.engine import run_query
from xm.store.rdf.joined import Joined, Outdated
from xm.store.rdf.replica import Replica
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.view import View
from xm.store.worker.jobs import STARTED, Job, Progress, copies_folder

_OPEN_REPLICAS = 8
_OPEN_JOINS = 2
_WATCH_SECONDS = 0.5


class Worker:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._started = os.open(scratch / STARTED, os.O_WRONLY | os.O_CREAT)
        self._pool = ConnectionPool()
        self._space: Space | None = None
        self._replicas: dict[Path, Replica] = {}
        self._joins: dict[frozenset[str], Joined] = {}

    def run(self, job: Job) -> bytes:
        if job.joined and job.query and job.scope == "whole":
            return self._run_timed(self._join({job.space: job.folder, **job.joined}).store, job.query, job)
        if self._space is None or self._space.folder != Path(job.folder):
            self._space = Space(Path(job.folder), job.space, self._pool)
        with self._space.snapshot() as snapshot:
            view = View(snapshot, WHOLE if job.scope == "whole" else Scope.from_json(job.scope), job.as_of)
            # Imported late, since most workers only answer queries, and the first one waits for the start.
            if job.survey is not None:
                from xm.store.consolidation.findings import SurveyOptions
                from xm.store.consolidation.survey import survey

                return json.dumps(vars(survey(self._space, view, SurveyOptions(**job.survey)))).encode()
            progress = _reporter() if job.warm and view.scope.whole else None
            if job.warm == "search":
                from xm.store.search.files.index_file import warm
                from xm.store.worker.indexers import rows_of

                warm(self._space, view, partial(rows_of, job, progress))
                return b"{}"
            replica = self._replica(self._space, view, job.history, progress)
        return b"{}" if job.query is None else self._run_timed(replica.store, job.query, job)

    def _join(self, folders: dict[str, str]) -> Joined:
        key = frozenset(folders.values())
        joined = self._joins.pop(key, None) or Joined(self._folder_for(key))
        if len(self._joins) >= _OPEN_JOINS:
            self._joins.pop(next(iter(self._joins))).close()
        try:
            for name, folder in folders.items():
                with Space(Path(folder), name, self._pool).snapshot() as snapshot:
                    joined.catch_up(View(snapshot, WHOLE))
        except Outdated:
            joined.close()
            return self._join(folders)
        self._joins[key] = joined
        return joined

    def _replica(self, space: Space, view: View, history: bool, progress: Progress | None) -> Replica:
        # The number is the format of the RDF: another one is simply another folder.
        path = space.derived_path(view.copy_name("history-1" if history else "graph-1"))
        replica = self._replicas.pop(path, None)
        if replica and not replica.serves(view):
            replica.close()
            replica = None
        if len(self._replicas) >= _OPEN_REPLICAS:
            self._replicas.pop(next(iter(self._replicas))).close()
        replica = replica or Replica(
            view, path, self._folder_for(frozenset({str(space.folder)})), history=history
        )
        replica.catch_up(view, progress)
        # Only now: one that failed half way must not answer again.
        self._replicas[path] = replica
        return replica

    def _folder_for(self, spaces: frozenset[str]) -> Path:
        folder = self._scratch / copies_folder(spaces)
        folder.mkdir(exist_ok=True)
        return folder

    def _run_timed(self, store: Store, query: str, job: Job) -> bytes:
        with suppress(OSError):  # a full disk must not stop reads
            os.pwrite(self._started, b"%24.6f" % time.monotonic(), 0)
        # The engine cannot be interrupted, but this signal ends the process.
        signal.setitimer(signal.ITIMER_REAL, max(job.seconds - job.spent, 1e-3))
        try:
            return run_query(store, query, job.max_bytes)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def _reporter() -> Progress:
    shown = 0

    def report(done: float) -> None:
        nonlocal shown
        if (percent := min(int(100 * done), 99)) > shown:
            shown = percent
            print(json.dumps({"progress": percent / 100}), flush=True)

    return report


def _failure(error: XmError) -> bytes:
    return json.dumps({"error": error.to_json()}).encode()


def _end_with(daemon: int) -> None:
    """A busy worker does not read its input, and with the daemon gone nothing would limit its memory."""
    while os.getppid() == daemon:
        time.sleep(_WATCH_SECONDS)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    # Ctrl-C at a daemon in the foreground reaches its workers too; the daemon ends them itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A heavy query must not slow the daemon down.
    os.nice(5)
    keep_temporary_files_in(scratch := Path(sys.argv[1]))
    worker = Worker(scratch)
    for line in sys.stdin.buffer:
        try:
            reply = worker.run(Job(**json.loads(line)))
        except XmError as error:
            reply = _failure(error)
        except sqlite3.Error as error:
            reply = _failure(XmError(f"the node's storage failed: {error}"))
        except OSError as error:
            # The replica may be damaged: do not answer from it again.
            sys.exit(f"query worker: {error}")
        try:
            sys.stdout.buffer.write(reply + b"\n")
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(0)  # the daemon was killed


if __name__ == "__main__":
    main()
