"""Many narrow share links on one space: searches that take turns, and a new link's first query."""

import itertools
import random

from harness import Node, items, medians, new_node, report, timed, without_embedder

import xm

LINKS = 40


def taking_turns(node: Node, count: int) -> None:
    """Each link hides another field, so each has a view and an index of its own."""
    extra = {f"extra{n}": n for n in range(LINKS)}
    lines = list(items(count))
    node.load([*lines, {"type": "Item", "properties": extra}])
    node.settle()
    made = (node.client.share("read", hide=[name])["id"] for name in extra)
    clients, rng = [xm.connect(node.home, cap=id_) for id_ in made], random.Random(1)

    def search(client: xm.Client) -> None:
        words = rng.sample(rng.choice(lines)["properties"]["notes"].split(), 3)
        assert client.search(" ".join(words), limit=10)["items"]

    for client in clients:
        search(client)
    node.wait_until_idle()
    turns = itertools.cycle(clients)
    alone, among = medians(400, lambda: search(clients[0]), lambda: search(next(turns)))
    report(
        f"A search while {LINKS} narrow share links take turns, at {count:,} records",
        f"{among:.1f} ms: {among / alone:.1f}x of one alone; {node.megabytes():.0f} MB in all",
        "3x",
    )


def first_query(node: Node, count: int) -> None:
    node.load(items(count))
    node.settle()

    def new_link(hidden: str) -> xm.Client:
        return xm.connect(node.home, cap=node.client.share("read,query", hide=[hidden])["id"])

    def query(client: xm.Client) -> float:
        return timed(lambda: client.sparql("ASK { ?s a xm:Item }"))

    at_once = query(new_link("notes"))
    node.wait_until_idle()
    client = new_link("size")
    node.wait_until_idle()
    later, search = query(client), timed(lambda: client.search("item 7"))
    report(
        f"A narrow share link's first SPARQL query at {count:,} records, straight away",
        f"{at_once / 1e3:.1f} s",
    )
    report(
        "The same once the node is idle, and then its first search",
        f"{later:.0f} ms, {search:.0f} ms",
        "no wait",
    )


def main() -> None:
    with new_node() as node:
        taking_turns(node, 5_000)
    without_embedder()
    with new_node() as node:
        first_query(node, 100_000)


if __name__ == "__main__":
    main()
