"""Bulk import beside pyoxigraph's bulk load of the same quads. Arguments: the numbers of records."""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness import ITEM_SCHEMA, Node, items, new_node, report, timed, without_embedder
from pyoxigraph import RdfFormat, Store


def bulk_load(quads: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return timed(lambda: Store(folder).bulk_load(path=quads, format=RdfFormat.N_QUADS))


def imported(node: Node, file: Path, count: int) -> tuple[float, float]:
    """With the most megabytes that the daemon and its helpers took."""
    node.client.call("schema.apply", text=ITEM_SCHEMA)
    node.settle()
    with node.peak_megabytes() as samples:
        took = timed(lambda: node.client.import_file(file))
    assert node.client.nodes(limit=1)["total"] == count
    return took, max(samples)


def catch_up(node: Node, count: int) -> None:
    start, last = time.perf_counter(), f"item {count - 1}"
    with node.peak_megabytes() as samples:
        assert node.client.sparql(f'ASK {{ ?s xm:name "{last}" }}', timeout=600)["boolean"]
        sparql = time.perf_counter() - start
        node.client.call("doctor", wait=True)
        assert node.client.search(last)["items"]
    report(
        f"After an import of {count:,}, until SPARQL has caught up, and until search has too",
        f"{sparql:.1f} s, {time.perf_counter() - start:.1f} s; {max(samples):.0f} MB at most",
    )


def measure(count: int, folder: Path) -> None:
    files = {
        "JSON Lines": folder / "plain.jsonl",
        "JSON Lines with ids and times, as exported": folder / "exported.jsonl",
        "N-Quads": (quads := folder / "exported.nq"),
    }
    plain, *exports = files.values()
    with plain.open("w") as file:
        file.writelines(json.dumps(line) + "\n" for line in items(count))
    for name, path in files.items():
        with new_node() as node:
            took, megabytes = imported(node, path, count)
            if path == plain:
                catch_up(node, count)
                for export in exports:
                    node.client.export_file(export)
        # Each import has a floor of its own, taken close to it.
        floor = bulk_load(quads)
        figure = f"{took / 1e3:.1f} s: {took / floor:.1f}x; {megabytes:.0f} MB at most"
        report(f"{count:,} records as {name}", figure, "2x")


def main() -> None:
    without_embedder()
    for count in map(int, sys.argv[1:] or [100_000]):
        with tempfile.TemporaryDirectory(prefix="xm-bench-") as folder:
            measure(count, Path(folder))


if __name__ == "__main__":
    main()
