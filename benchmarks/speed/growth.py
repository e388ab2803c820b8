"""Writes, reads, start-up and disk use as a space grows, beside raw SQLite and Oxigraph."""

import argparse
import itertools
import multiprocessing
import random
import sqlite3
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import ITEM_SCHEMA, Node, items, medians, new_node, report, sentences, timed, without_embedder
from pyoxigraph import Literal, NamedNode, Quad, Store

import xm

SIZES = (1_000, 10_000, 100_000, 1_000_000)
WRITERS = 16
WRITING_SECONDS = 5

rng, texts = random.Random(1), sentences(2)


def fill(node: Node, count: int) -> xm.Client:
    client = xm.connect(node.home, space=str(count))
    if str(count) not in {space["name"] for space in node.client.call("space.list")["items"]}:
        client.call("schema.apply", text=ITEM_SCHEMA)
        node.load(items(count), str(count))
    return client


def create(client: xm.Client) -> None:
    client.create("Item", {"name": f"new {time.time_ns()}", "notes": next(texts), "size": 1, "team": "new"})


def get(client: xm.Client, count: int) -> None:
    client.get(f"item {rng.randrange(count)}")


def update(client: xm.Client, count: int) -> None:
    assert (
        client.create("Item", {"name": f"ITEM {rng.randrange(count)}", "notes": next(texts)})["version"] > 1
    )


def raw_write(folder: Path) -> Callable[[], None]:
    """One synced row, and the nine quads of one record in one transaction."""
    folder.mkdir(exist_ok=True)
    db, store = sqlite3.connect(folder / "raw.sqlite", isolation_level=None), Store(folder / "raw")
    db.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE IF NOT EXISTS rows (text)"
    )
    predicates = [NamedNode(f"urn:raw:p{n}") for n in range(9)]

    def write() -> None:
        subject, text = NamedNode(f"urn:raw:{time.time_ns()}"), next(texts)
        db.execute("INSERT INTO rows VALUES (?)", (text,))
        values = itertools.chain([text], map(str, range(8)))
        store.extend([Quad(subject, p, Literal(value)) for p, value in zip(predicates, values, strict=True)])

    return write


def one_record(node: Node, clients: dict[int, xm.Client]) -> None:
    sizes = ", ".join(f"{count:,}" for count in clients)

    def row(what: str, times: list[float]) -> None:
        figures = ", ".join(f"{each:.2f}" for each in times)
        report(f"{what} at {sizes} records", f"{figures} ms: {max(times) / times[0]:.2f}x", "1.5x")

    floor, *creates = medians(
        600, raw_write(node.home.with_name("floor")), *(partial(create, each) for each in clients.values())
    )
    row("Durable create", creates)
    report(
        "The slowest of those, beside a raw SQLite commit and Oxigraph transaction",
        f"{max(creates) / floor:.1f}x of {floor:.2f} ms",
        "3x",
    )
    for what, work in (("Get by name", get), ("Keyed update", update)):
        row(what, medians(600, *(partial(work, each, count) for count, each in clients.items())))


def disk_use(node: Node, count: int) -> None:
    (id_,) = (space["id"] for space in node.client.call("space.list")["items"] if space["name"] == str(count))
    folder = node.home / "spaces" / id_

    def size(pattern: str) -> float:
        return sum(path.stat().st_size for path in folder.glob(pattern)) / count

    parts = size("journal.sqlite*"), size("derived/*/*.search-*"), size("derived/*/*.graph-*/*")
    report(
        f"Disk for a record, at {count:,}",
        f"{sum(parts):,.0f} bytes: " + "journal {:.0f}, search index {:.0f}, Oxigraph {:.0f}".format(*parts),
    )


def query_after_write(client: xm.Client, count: int) -> None:
    def query(notes: str | None = None) -> None:
        (row,) = client.sparql('SELECT ?n { ?s xm:name "item 7"; xm:notes ?n }')["results"]["bindings"]
        assert notes in (None, row["n"]["value"])

    def after_write() -> float:
        client.update("item 7", {"notes": (notes := next(texts))})
        return timed(lambda: query(notes))

    fresh = statistics.median(after_write() for _ in range(200))
    report(
        f"Small SPARQL query at {count:,}, straight after a write that it sees", f"{fresh:.1f} ms", "80 ms"
    )
    report("The same, with nothing changed", f"{medians(500, query)[0]:.1f} ms", "2 ms")


def start_up(node: Node, count: int) -> None:
    def first(*command: str) -> float:
        node.run("daemon", "stop")
        return timed(lambda: node.run("--space", str(count), *command)) / 1e3

    for what, command in (
        ("get", ("node", "get", "item 7")),
        ("SPARQL query", ("query", "sparql", 'ASK { ?s xm:name "item 7" }')),
        ("search", ("search", "item 7", "--limit", "10")),
    ):
        seconds = statistics.median(first(*command) for _ in range(5))
        report(f"From no daemon to the answer of a {what}, at {count:,}", f"{seconds:.2f} s", "2 s")


def _write_for(home: Path, start: float) -> int:
    with xm.connect(home, space="writers") as client:
        client.create("note", {"content": "warm"})
        time.sleep(max(0, start - time.time()))
        written = 0
        while time.time() < start + WRITING_SECONDS:
            client.create("note", {"content": next(texts)})
            written += 1
        return written


def many_writers(node: Node) -> None:
    """Each is a process. Any error ends the run."""

    def rate(count: int) -> float:
        with multiprocessing.get_context("fork").Pool(count) as pool:
            written = pool.starmap(_write_for, [(node.home, time.time() + 1)] * count, chunksize=1)
        node.settle()
        return sum(written) / WRITING_SECONDS

    one, many = rate(1), rate(WRITERS)
    report(
        f"Writes a second of {WRITERS} clients at once, and of one",
        f"{many:,.0f} and {one:,.0f}: {many / one:.1f}x, no error",
        "over 1x",
    )


def migration(count: int) -> None:
    steps: list[str] = []
    with new_node() as node, xm.connect(node.home, on_progress=steps.append) as client:
        client.call("schema.apply", text=ITEM_SCHEMA.replace("int", "str"))
        node.load(items(count))
        node.settle()
        with node.peak_megabytes() as samples:
            text, plan = ITEM_SCHEMA.replace("notes", "remarks"), "rename: {Item.notes: remarks}"
            took = timed(lambda: client.call("schema.apply", text=text, plan=plan))
            node.settle()
        assert client.get("item 7")["properties"]["size"] == 7 and steps
    report(
        f"Migration of {count:,} records (a rename and a conversion)",
        f"{took / 1e3:.0f} s; {max(samples):.0f} MB at most, reindexing included",
        "1 GB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument(
        "--home", type=Path, help="keep the home there, so that a second run need not fill it"
    )
    arguments = parser.parse_args()
    largest, middle = max(arguments.sizes), min(100_000, max(arguments.sizes))
    without_embedder()
    with new_node(arguments.home) as node:
        clients = {count: fill(node, count) for count in arguments.sizes}
        node.settle()
        disk_use(node, largest)
        start_up(node, largest)
        query_after_write(fill(node, middle), middle)
        one_record(node, clients)
        node.settle()
        many_writers(node)
    migration(middle)


if __name__ == "__main__":
    main()
