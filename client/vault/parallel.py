"""Parsing many notes on all cores."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_A_CHUNK, _CHUNKS_A_PROCESS, _MOST_PROCESSES = 50, 10, 8


def mapped(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `map`. It forks, which is safe only in a program that has no other thread."""
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, len(items) // (_A_CHUNK * _CHUNKS_A_PROCESS))
    if processes < 2 or threading.active_count() > 1:
        yield from map(work, items)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(processes, get_context("fork"), _follow_parent)
    try:
        yield from pool.map(work, items, chunksize=_A_CHUNK)
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """The parent handles an interrupt. If it is killed, its workers must not wait for ever."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
