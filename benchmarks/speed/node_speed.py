"""How quick and how small one node is."""

import statistics
import subprocess
import sys
import time

from harness import Node, medians, new_node, report, sentences, timed


def first_command() -> float:
    with new_node() as node:
        return timed(lambda: node.run("node", "create", "-t", "note", "-p", "name=first"))


def _memory(node: Node) -> str:
    daemon = node.processes()[0].memory_info().rss / 1e6
    return f"daemon {daemon:.0f} MB; {node.megabytes():.0f} MB with its helper processes"


def main() -> None:
    report(
        "First command on a new home",
        f"{statistics.median(first_command() for _ in range(5)) / 1e3:.2f} s",
        "1.5 s",
    )
    with new_node() as node:
        texts = sentences()
        node.client.create("note", {"name": "wanted", "content": next(texts)})
        (create,) = medians(2000, lambda: node.client.create("note", {"content": next(texts)}))
        report("Durable create, Python client", f"{create:.2f} ms", "3 ms")
        (get,) = medians(2000, lambda: node.client.get("wanted"))
        report("Get by name, Python client", f"{get:.2f} ms")
        command, floor = medians(
            60,
            lambda: node.run("node", "get", "wanted"),
            lambda: subprocess.run(
                [sys.executable, "-c", "import click, json, socket"], check=True, capture_output=True
            ),
        )
        report(
            "Warm `xm node get`",
            f"{command:.0f} ms, {command / floor:.2f}x of importing click, json and socket",
            "1.3x",
        )
        node.client.sparql("ASK { ?s a xm:note }")
        node.settle()
        time.sleep(15)
        report("Idle memory", _memory(node), "150 MB")
        node.client.search("wanted")
        report("Memory for five minutes after a search, while the embedder is loaded", _memory(node))


if __name__ == "__main__":
    main()
