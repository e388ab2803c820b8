"""SPARQL through the gate, beside pyoxigraph in this process on the same quads."""

import argparse
import tempfile
from pathlib import Path

from harness import items, medians, new_node, report, without_embedder
from pyoxigraph import RdfFormat, Store

import xm
from xm.schemas.vocabulary import PREFIXES

QUERIES = {
    "a sum over one team in twenty": 'SELECT (SUM(?n) AS ?sum) { ?s xm:team "team 3"; xm:size ?n }',
    "a count of all": "SELECT (COUNT(*) AS ?n) { ?s a xm:Item }",
    "a count for each team": "SELECT ?team (COUNT(*) AS ?n) { ?s xm:team ?team } GROUP BY ?team",
    "the ten largest": "SELECT ?name { ?s xm:size ?n; xm:name ?name } ORDER BY DESC(?n) LIMIT 10",
    "a filter on text": 'SELECT ?s { ?s xm:name ?name FILTER CONTAINS(?name, "777") }',
    "a join with 500 rows": 'SELECT ?s ?name { ?s xm:team "team 3"; xm:name ?name } LIMIT 500',
    "a join with 5,000 rows": 'SELECT ?s ?name { ?s xm:team "team 3"; xm:name ?name } LIMIT 5000',
}


def compare(client: xm.Client, folder: Path) -> dict[str, tuple[float, float]]:
    """The ratio and the raw time of each query. Both sides end with every value as a Python string."""
    client.export_file(quads := folder / "view.nq")
    store = Store(folder / "raw")
    store.bulk_load(path=quads, format=RdfFormat.N_QUADS)

    def ours(query: str) -> list[list[str]]:
        return [
            [each["value"] for each in row.values()] for row in client.sparql(query)["results"]["bindings"]
        ]

    def raw(query: str) -> list[list[str]]:
        return [[each.value for each in row] for row in store.query(query, prefixes=PREFIXES)]

    figures = {}
    for name, query in QUERIES.items():
        assert len(ours(query)) == len(raw(query))
        gated, floor = medians(15, lambda q=query: ours(q), lambda q=query: raw(q))
        figures[name] = gated / floor, floor
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    count = parser.parse_args().records
    without_embedder()
    with new_node() as node, tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        node.load(items(count))
        node.settle()
        made = node.client.call("cap.attenuate", permissions=["read", "query"], hide=["notes"])
        narrowed = xm.connect(node.home, cap=made["id"])
        node.settle()
        whole, narrow = compare(node.client, Path(first)), compare(narrowed, Path(second))
    for name, (ratio, floor) in whole.items():
        figure = f"{ratio:.2f}x of {floor:.0f} ms; with a field hidden, {narrow[name][0]:.2f}x"
        report(f"At {count:,} records, {name}", figure, "1.3x")


if __name__ == "__main__":
    main()
