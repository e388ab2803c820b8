"""Search in a large space of conversations, with the default embedder."""

import argparse
import random
import sqlite3
import statistics
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from harness import Node, new_node, report, sentences, timed
from search_floors import Embedder, Keywords, Nearest

SPEAKERS = ("Ada", "Bo")
TURNS_A_SESSION = 25
ROUNDS = 5


def stored_vectors(node: Node) -> np.ndarray:
    (file,) = node.home.glob("spaces/*/derived/*/*.plain-1")
    with closing(sqlite3.connect(file)) as db:
        return np.array(
            [np.frombuffer(each, np.int8) for (each,) in db.execute("SELECT vector FROM vectors")]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument(
        "--home", type=Path, help="keep the home there, so that a second run need not embed again"
    )
    arguments = parser.parse_args()
    count, rng, texts = arguments.records, random.Random(1), sentences()
    contents = [next(texts) for _ in range(count)]
    lines = (
        {
            "type": "message",
            "properties": {"speaker": SPEAKERS[n % 2], "content": content, "meta": {"shelf": n % 100}},
            "session": f"s{n // TURNS_A_SESSION}",
            "at": (datetime(2020, 1, 1) + timedelta(hours=n // TURNS_A_SESSION * 12)).isoformat(),
        }
        for n, content in enumerate(contents)
    )

    def question() -> str:
        """Words of one record, a name that half the records hold and, now and then, a month."""
        words = " ".join(rng.sample(rng.choice(contents).split(), 5))
        return f"What did {rng.choice(SPEAKERS)} say about {words}{' in March 2020' * (rng.random() < 0.2)}?"

    with new_node(arguments.home) as node:
        if not node.client.nodes(limit=1)["total"]:
            node.load(lines)
        node.settle()
        assert node.client.search(question(), limit=10)["mode"] == "hybrid"

        def measure(what: str, target: str = "", *, before: bool = False, **options: object) -> None:
            times = []
            for _ in range(300):
                if before:
                    node.client.create("message", {"speaker": "Ada", "content": next(texts)})
                times.append(timed(lambda: node.client.search(question(), **options)))
            p95 = statistics.quantiles(times, n=20)[-1]
            report(what, f"median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms", target)

        measure(f"At {count:,} records, 10 results", "25 ms, 60 ms", limit=10)
        embedder, keywords, nearest = Embedder(), Keywords(contents), Nearest(stored_vectors(node))
        questions = [question() for _ in range(100)]
        vectors = iter([embedder.batch([each])[0] for each in questions] * ROUNDS)

        def search(text: str, **filters: object) -> None:
            assert node.client.search(text, limit=10, filters={"meta.shelf": filters} if filters else None)[
                "items"
            ]

        works = (
            lambda text: embedder.batch([text]),
            keywords.search,
            lambda _: nearest.search(next(vectors)),
            search,
            lambda text: search(text, eq=rng.randrange(100)),
            lambda text: search(text, gte=(shelf := rng.randrange(100)), lte=shelf),
        )
        # In rounds, not by turns: after a run, ONNX Runtime's threads spin and would slow the others down.
        rounds = [[[timed(partial(work, q)) for q in questions] for work in works] for _ in range(ROUNDS)]
        *floors, plain, equal, within = np.median(rounds, axis=(0, 2))
        parts = " + ".join(f"{each:.2f}" for each in floors)
        what = "Beside embedding the question, a tantivy query and a usearch query"
        report(what, f"{plain / sum(floors):.1f}x of {parts} ms", "3x")
        report(
            "With a filter that 1% pass: a value; a range",
            f"{equal / plain:.2f}x; {within / plain:.2f}x",
            "1.5x",
        )
        measure("100 results")
        measure("10 results, straight after a write", before=True, limit=10)
        daemon = node.processes()[0].memory_info().rss / 1e6
        report(
            "Memory", f"daemon {daemon:.0f} MB; {node.megabytes():.0f} MB with its helper processes", "1 GB"
        )


if __name__ == "__main__":
    main()
