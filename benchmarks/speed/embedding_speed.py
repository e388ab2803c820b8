"""Embedding a backlog, beside bare ONNX Runtime on the same passages in batches of like length."""

import argparse
import sqlite3
from contextlib import closing
from functools import partial
from itertools import islice

from harness import new_node, report, sentences, timed
from search_floors import Embedder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5_000)
    count, bare, texts = parser.parse_args().records, Embedder(), sentences()
    for what, records, each in (("short records", count, 1), ("long records", count // 20, 12)):
        with new_node() as node:
            node.run("config", "set", "embedder", "none")
            contents = (". ".join(islice(texts, each)) for _ in range(records))
            node.load({"type": "note", "properties": {"content": text}} for text in contents)
            node.settle()
            (index,) = node.home.glob("spaces/*/derived/*/*.search-?")
            with closing(sqlite3.connect(index)) as db:
                passages = [text for (text,) in db.execute("SELECT text FROM bodies")]
            floor = timed(partial(bare.by_length, passages))
            node.run("config", "unset", "embedder")
            own = timed(lambda: node.client.call("doctor", wait=True))
            assert node.client.call("doctor")["caught_up"]
        figure = f"{own / floor:.2f}x of {floor / 1e3:.1f} s"
        report(f"{len(passages):,} passages of {what}", figure, "1.3x")


if __name__ == "__main__":
    main()
