"""What the benchmarks share: real nodes in temporary homes, generated records, timing and output."""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import trio
from anyio.from_thread import start_blocking_portal

import xm
from xm.node.core.capabilities.links import Link

XM = str(Path(sys.executable).with_name("xm"))
# Where `make bench` installs mem0 and the MCP memory server.
PEERS = Path(os.environ.get("BENCH_PEERS") or Path(__file__).parents[1] / "build" / "peers")
MEMORY_SERVER = PEERS / "node_modules/@modelcontextprotocol/server-memory"

for name in ("XM_SPACE", "XM_REMOTE", "XM_SESSION"):
    os.environ.pop(name, None)


class Node:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.client = xm.connect(home)

    def run(self, *arguments: str) -> str:
        command = [XM, "--home", str(self.home), *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def share(self, **terms: Any) -> str:
        self.client.call("daemon.listen", listen="tcp://127.0.0.1:0")
        made = self.client.call("cap.attenuate", **terms)
        return self.client.call("cap.export", ref=made["id"])["link"]

    def load(self, lines: Iterable[dict[str, Any]], space: str | None = None) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
            file.flush()
            with xm.connect(self.home, space=space) as client:
                client.import_file(file.name)

    def processes(self) -> list[psutil.Process]:
        daemon = psutil.Process(self.client.call("daemon.status")["pid"])
        return [daemon, *daemon.children()]

    def megabytes(self) -> float:
        """Resident memory of the daemon and its workers."""
        return _megabytes(self.processes()[0])

    def settle(self) -> None:
        """Wait until background indexing is over."""
        self.client.call("doctor", wait=True)
        self.wait_until_idle()

    def wait_until_idle(self) -> None:
        while True:
            time.sleep(1.5)
            with suppress(psutil.NoSuchProcess):
                if all(process.cpu_percent(0.3) < 10 for process in self.processes()):
                    return

    @contextmanager
    def peak_megabytes(self) -> Iterator[list[float]]:
        """Yields a list of samples that grows while the body runs."""
        daemon, samples, done = self.processes()[0], [], threading.Event()

        def sample() -> None:
            while not done.wait(0.05):
                with suppress(psutil.NoSuchProcess):
                    samples.append(_megabytes(daemon))

        threading.Thread(target=sample).start()
        try:
            yield samples
        finally:
            done.set()


def _megabytes(daemon: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in (daemon, *daemon.children())) / 1e6


@contextmanager
def new_node(home: Path | None = None) -> Iterator[Node]:
    """In a temporary home, unless one is given."""
    with tempfile.TemporaryDirectory(prefix="xm-bench-") as folder:
        node = Node(home or Path(folder) / "home")
        try:
            yield node
        finally:
            node.run("daemon", "stop")


@contextmanager
def delayed(link: str, seconds: float) -> Iterator[str]:
    """The same link through a loopback proxy that holds everything back, each way."""
    port = Link.parse(link).address.port

    async def pump(source: trio.SocketStream, sink: trio.SocketStream, both: trio.CancelScope) -> None:
        hand_over, queue = trio.open_memory_channel[tuple[float, bytes]](1000)

        async def deliver() -> None:
            with suppress(trio.BrokenResourceError):
                async for due, data in queue:
                    await trio.sleep_until(due)
                    await sink.send_all(data)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(deliver)
            with suppress(trio.BrokenResourceError):
                async for data in source:
                    await hand_over.send((trio.current_time() + seconds, data))
            both.cancel()

    async def carry(client: trio.SocketStream) -> None:
        async with await trio.open_tcp_stream("127.0.0.1", port) as server, trio.open_nursery() as both:
            both.start_soon(pump, client, server, both.cancel_scope)
            both.start_soon(pump, server, client, both.cancel_scope)

    with start_blocking_portal("trio") as portal:
        serving, listeners = portal.start_task(partial(trio.serve_tcp, carry, 0, host="127.0.0.1"))
        try:
            yield link.replace(f":{port}/", f":{listeners[0].socket.getsockname()[1]}/")
        finally:
            serving.cancel()


def sentences(seed: int = 1) -> Iterator[str]:
    """Made-up words with the skewed frequencies of real text."""
    rng = random.Random(seed)
    syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(20, len(words) + 20)))
    while True:
        yield " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(8, 30)))


ITEM_SCHEMA = """
objects:
  Item:
    fields:
      name: {type: str, required: true}
      notes: {type: str}
      size: {type: int}
      team: {type: str}
"""


def items(count: int) -> Iterator[dict[str, Any]]:
    """Lines of an import: each has a name, a text, a number and one of twenty teams."""
    for n, notes in zip(range(count), sentences(), strict=False):
        properties = {"name": f"item {n}", "notes": notes, "size": n, "team": f"team {n % 20}"}
        yield {"type": "Item", "properties": properties}


def without_embedder() -> None:
    """For the nodes that start from here on. Embedding runs apart, and would take most of the time."""
    os.environ["XM_EMBEDDER"] = "none"


def timed(work: Callable[[], object]) -> float:
    """Milliseconds."""
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Median milliseconds of each. They take turns, so that a busy moment slows all of them alike."""
    samples = [[timed(work) for work in works] for _ in range(rounds + max(3, rounds // 10))]
    return [statistics.median(column) for column in zip(*samples[-rounds:], strict=True)]


def report(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)
