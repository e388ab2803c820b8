"""The owner's get and create while one link does its worst within its terms.

The owner asks on a fixed schedule, and each answer is timed from when it was due. So a stall counts for every
request that it holds up. The link's holder runs in a process of its own, at the lowest priority, since a real
one would not use this machine's cores. Name parts of the rows' titles to run only those.
"""

import itertools
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from ctypes import c_longlong
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
import trio
from harness import ITEM_SCHEMA, Node, items, new_node, report, without_embedder

import xm
from xm import captp
from xm.node.core.capabilities.links import TRANSPORT, Link

RECORDS = 5_000
IDLE_SECONDS, BUSY_SECONDS = 3, 30
PAUSE_SECONDS = 0.05
CROSS_JOIN = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"


@dataclass(frozen=True)
class Load:
    """Each of `connections` sends the request again as soon as it has an answer."""

    connections: int
    operation: str
    arguments: Callable[[], dict[str, Any]]
    rate: str | None = None


def batch(changes: int, **options: Any) -> dict[str, Any]:
    return {"changes": [{"op": "put", "type": "note", "values": {"text": "x" * 20}}] * changes, **options}


def long_terms() -> dict[str, Any]:
    return {"types": ["Item"], "fields": [f"{n:0128}" for n in range(1_000)]}


LOADS = {
    "gets on 200 connections": Load(200, "node.get", lambda: {"ref": "item 7"}),
    "creates on 50 connections": Load(50, "node.create", lambda: {"type": "note", "properties": {"a": "b"}}),
    "pages of 5,000 records": Load(16, "query.nodes", lambda: {"type": "Item", "limit": RECORDS}),
    "batches of 10,000 changes": Load(4, "apply", partial(batch, 10_000, dry_run=True)),
    "batches of 200,000 changes": Load(8, "apply", partial(batch, 200_000)),
    "15 MB past its rate": Load(8, "apply", partial(batch, 200_000), rate="1/min"),
    "children with long terms": Load(8, "cap.attenuate", long_terms),
    "SPARQL that runs to its timeout": Load(8, "query.sparql", lambda: {"query": CROSS_JOIN, "timeout": 5}),
}


def over_http(load: Load, link: str, url: str, answers: c_longlong) -> None:
    body, headers = json.dumps(load.arguments()).encode(), {"Authorization": f"Bearer {link}"}

    def send() -> None:
        while True:
            connection = HTTPConnection(urlsplit(url).netloc)
            with suppress(OSError, HTTPException):
                while True:
                    connection.request("POST", f"/v1/{load.operation}", body, headers)
                    connection.getresponse().read()
                    answers.value += 1
            connection.close()

    for _ in range(load.connections):
        threading.Thread(target=send).start()


def over_captp(load: Load, link: str, url: str, answers: c_longlong) -> None:
    parsed, arguments = Link.parse(link), load.arguments()
    hints = {"host": parsed.address.host, "port": str(parsed.address.port)}

    async def send() -> None:
        # A node has one session with each other node, so every connection needs a key of its own.
        identity = captp.Identity.generate()
        with tempfile.NamedTemporaryFile() as pem:
            Path(pem.name).write_bytes(identity.to_pem())
            netlayer = captp.TlsNetlayer(identity, pem.name)
        async with captp.open_vat(netlayer) as vat:
            while True:
                with suppress(captp.CapTPError):
                    session = await vat.connect(captp.Location(parsed.token.issuer, TRANSPORT, hints))
                    facet = await session.fetch(parsed.token.text.encode()).result()
                    while True:
                        with suppress(captp.Broken):
                            await facet.send(captp.Symbol(load.operation), arguments).result()
                        answers.value += 1
                answers.value += 1  # the node hung up, which is how it refuses too much at once

    async def send_all() -> None:
        async with trio.open_nursery() as nursery:
            for _ in range(load.connections):
                nursery.start_soon(send)

    trio.run(send_all)


TRANSPORTS = {"HTTP": over_http, "CapTP": over_captp}


def hold(transport: str, load: str, link: str, url: str, answers: c_longlong) -> None:
    os.nice(19)
    TRANSPORTS[transport](LOADS[load], link, url, answers)


def on_schedule(work: Callable[[xm.Client], object], home: Path, seconds: float, into: list[float]) -> None:
    with xm.connect(home) as client:
        start, free_at = time.perf_counter(), 0.0
        for due in (start + n * PAUSE_SECONDS for n in range(int(seconds / PAUSE_SECONDS))):
            time.sleep(max(0, due - time.perf_counter()))
            # Waking up late is this process's fault, unless the previous answer was late.
            asked = due if free_at > due else time.perf_counter()
            work(client)
            free_at = time.perf_counter()
            into.append((free_at - asked) * 1e3)


def probe(node: Node, seconds: float) -> tuple[list[float], list[float]]:
    """Milliseconds of each get and each create."""
    gets: list[float] = []
    creates: list[float] = []
    getter = threading.Thread(target=on_schedule, args=(lambda c: c.get("item 1"), node.home, seconds, gets))
    getter.start()
    time.sleep(PAUSE_SECONDS / 2)
    on_schedule(lambda client: client.create("note", {"by": "owner"}), node.home, seconds, creates)
    getter.join()
    return gets, creates


def own_megabytes(node: Node) -> float:
    return sum(path.stat().st_size for path in node.home.glob("node.sqlite*")) / 1e6


def peak_megabytes(process: psutil.Process, done: threading.Event) -> Iterator[float]:
    while not done.wait(0.05):
        yield process.memory_info().rss / 1e6


def measure(transport: str, load: str) -> str:
    with new_node() as node:
        node.client.call("schema.apply", text=ITEM_SCHEMA)
        node.load(items(RECORDS))
        link = node.share(permissions=["read", "query", "write"], rate=LOADS[load].rate)
        url = node.client.call("daemon.listen", http="0")["http"]
        node.settle()
        idle = probe(node, IDLE_SECONDS)
        spawner = multiprocessing.get_context("spawn")
        answers = spawner.RawValue(c_longlong)
        holder = spawner.Process(target=hold, args=(transport, load, link, url, answers))
        memory: list[float] = []
        samples = peak_megabytes(node.processes()[0], done := threading.Event())
        threading.Thread(target=memory.extend, args=(samples,)).start()
        holder.start()
        try:
            while not answers.value and holder.is_alive():
                time.sleep(0.1)
            before_probe = answers.value
            busy = probe(node, BUSY_SECONDS)
            assert holder.is_alive()
        finally:
            done.set()
            holder.kill()
            holder.join()
        get, create = (
            f"{statistics.median(after) / statistics.median(before):.1f}x of "
            f"{statistics.median(before):.1f} ms (longest {max(after):,.0f} ms)"
            for before, after in zip(idle, busy, strict=True)
        )
        sizes = f"daemon {max(memory):,.0f} MB, `node.sqlite` {own_megabytes(node):.0f} MB"
        return f"get {get}, create {create}; {sizes}; {answers.value - before_probe:,} answers to it"


def main() -> None:
    without_embedder()
    for load, transport in itertools.product(LOADS, TRANSPORTS):
        title = f"Over {transport}, {load}"
        if not sys.argv[1:] or any(part in title for part in sys.argv[1:]):
            report(title, measure(transport, load), "3x")


if __name__ == "__main__":
    main()
