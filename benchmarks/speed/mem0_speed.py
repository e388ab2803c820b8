"""Adding and searching beside mem0, which runs with `infer=False`, local Qdrant and the same embedder."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import psutil
from harness import PEERS, new_node, report, sentences, timed

from xm.node.core.config import DEFAULT_EMBEDDER, LOCAL
from xm.node.models.onnx_side import PINNED

ROUNDS = 200


class Mem0:
    """It times itself, so the pipe costs it nothing."""

    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        self._process, self.folder = process, folder

    def call(self, method: str, text: str | list[str], user: str = "u") -> tuple[float, list[str]]:
        print(json.dumps([method, text, user]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def megabytes(self) -> float:
        return psutil.Process(self._process.pid).memory_info().rss / 1e6


@contextmanager
def started_mem0() -> Iterator[Mem0]:
    model, pipe = DEFAULT_EMBEDDER.removeprefix(LOCAL), subprocess.PIPE
    with tempfile.TemporaryDirectory() as folder:
        command = [PEERS / "venv/bin/python", Path(__file__).with_name("mem0_side.py"), folder, model]
        with subprocess.Popen([*command, PINNED[model][0]], stdin=pipe, stdout=pipe, text=True) as process:
            yield Mem0(process, Path(folder))


def compare(what: str, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = map(statistics.median, zip(*pairs[-ROUNDS:], strict=True))
    report(what, f"{ours:.1f} ms; mem0 {theirs:.0f} ms: {theirs / ours:.1f}x faster", "10x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    count, rng, texts = parser.parse_args().records, random.Random(1), sentences()
    stored = list(islice(texts, count))
    with new_node() as node, started_mem0() as mem0:
        client = node.client

        def add(text: str) -> None:
            client.create("memory", {"content": text})

        theirs = sum(mem0.call("add", text)[0] for text in stored) / 1e3
        start = time.perf_counter()
        added = sum(timed(lambda text=text: add(text)) for text in stored) / 1e3
        assert client.call("doctor", wait=True)["caught_up"]
        report(
            f"{count:,} adds, one at a time, until all are durable, and until all are embedded",
            f"{added:.0f} s and {time.perf_counter() - start:.0f} s; mem0 {theirs:.0f} s",
        )
        node.settle()

        def search(text: str) -> None:
            found = client.search(text, limit=10)
            assert found["mode"] == "hybrid" and found["items"]

        questions = [" ".join(rng.sample(rng.choice(stored).split(), 5)) for _ in range(ROUNDS + 20)]
        pairs = [(timed(lambda text=text: search(text)), mem0.call("search", text)[0]) for text in questions]
        compare(f"Search at {count:,} records, 10 results", pairs)
        pairs = [(timed(lambda t=text: add(t)), mem0.call("add", text)[0]) for text in islice(texts, ROUNDS)]
        compare(f"Add at {count:,} records", pairs)


if __name__ == "__main__":
    main()
