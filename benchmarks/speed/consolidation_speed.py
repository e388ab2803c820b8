"""Consolidation of a large space, and what it costs the reads beside it."""

import random
import statistics
import sys
import threading
from collections.abc import Iterator
from typing import Any

from harness import Node, new_node, report, sentences, timed, without_embedder

import xm


def _notes(count: int) -> Iterator[dict[str, Any]]:
    """One in twenty repeats an earlier note."""
    rng, texts, said = random.Random(1), sentences(), []
    for n in range(count):
        said.append(rng.choice(said) if n % 20 == 19 else next(texts))
        yield {"type": "note", "properties": {"content": said[-1]}}


def beside_reads(node: Node, count: int) -> None:
    node.load(_notes(count))
    node.settle()
    rng, records = random.Random(2), node.client.nodes(limit=1_000)["items"]

    def read() -> tuple[float, float]:
        record = rng.choice(records)
        words = " ".join(record["properties"]["content"].split()[:4])
        return timed(lambda: node.client.get(record["id"])), timed(
            lambda: node.client.search(words, limit=10)
        )

    quiet, busy, outcome = [read() for _ in range(400)][100:], [], {}
    run = threading.Thread(target=lambda: outcome.update(xm.connect(node.home).call("consolidate")))
    run.start()

    def read_meanwhile() -> None:
        while run.is_alive():
            busy.append(read())

    seconds = timed(read_meanwhile) / 1e3
    report(f"Consolidation of {count:,} notes", f"{seconds:.1f} s, {outcome['duplicate']:,} merged")
    for column, name in enumerate(("get", "search")):
        ratios = (
            f([t[column] for t in busy]) / f([t[column] for t in quiet])
            for f in (statistics.median, statistics.mean)
        )
        report(f"A {name} meanwhile", "{:.2f}x at the median, {:.2f}x on average".format(*ratios), "2x")
    report("A second run", f"{timed(lambda: node.client.call('consolidate')) / 1e3:.2f} s")


if __name__ == "__main__":
    without_embedder()
    with new_node() as running:
        beside_reads(running, int(sys.argv[1]) if sys.argv[1:] else 100_000)
