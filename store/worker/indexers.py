"""Working out the rows of a large search index in several processes. Run as a module, this is one of them.

Each takes every nth stretch of the space, from a snapshot of its own. What is newer there than in the
worker's is indexed early, and is replaced by the next catch-up like any change.
"""

import gc
import marshal
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from xm.errors import XmError
from xm.store.journal.database import ConnectionPool
from xm.store.journal.space import Space
from xm.store.read.scope import WHOLE
from xm.store.read.view import View
from xm.store.search.files.index_rows import Rows, rows_for
from xm.store.worker.jobs import Job, Progress

# Fewer changes are not worth starting a process for.
SHARED_FROM = 10_000
_STRETCH = 2_000
# With more, the worker could not store the rows as fast as they come.
_MOST_PROCESSES = 3


def rows_of(job: Job, progress: Progress | None, view: View, known: int) -> Iterator[Rows]:
    """Of all that changed after batch `known`, in the order of creation."""
    count = min(os.cpu_count() or 1, _MOST_PROCESSES)
    if not view.scope.whole or view.backlog(known, SHARED_FROM) < SHARED_FROM:
        yield from rows_for(view, view.changed_since(known, links=False), history=False)
        return
    first, last = view.extent_since(known)
    with ExitStack() as stack:
        outputs = []
        for n in range(count):
            terms = (view.position[0], known, first + n * _STRETCH, last, count * _STRETCH)
            command = [sys.executable, "-P", "-m", __name__, job.folder, *map(str, terms)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout is not None
            outputs.append(process.stdout)
        for n, start in enumerate(range(first, last + 1, _STRETCH)):
            while data := _receive(outputs[n % count]):
                yield Rows(*marshal.loads(data))
            if progress:
                progress((start - first) / (last - first))


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(head := pipe.read(4))
    if len(head) < 4 or len(data := pipe.read(size)) < size:
        raise XmError("a process that worked on the search index has failed")
    return data


def _send(data: bytes) -> None:
    """An empty message ends a stretch. Once the worker has gone, this ends the process."""
    try:
        sys.stdout.buffer.write(len(data).to_bytes(4) + data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(0)


def main() -> None:
    # The RDF copy is built meanwhile. It takes less time, so it goes first.
    os.nice(10)
    # Rows hold no cycles, and looking for some among them takes a tenth of the time.
    gc.disable()
    epoch, known, first, last, step = map(int, sys.argv[2:])
    with Space(Path(sys.argv[1]), "", ConnectionPool()).snapshot() as snapshot:
        if snapshot.epoch != epoch:
            return
        view = View(snapshot, WHOLE)
        for start in range(first, last + 1, step):
            changed = view.changed_among(known, start, min(start + _STRETCH - 1, last))
            for rows in rows_for(view, changed, history=False):
                _send(marshal.dumps(tuple(rows)))
            _send(b"")


if __name__ == "__main__":
    main()
