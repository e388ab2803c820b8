"""What the prompt hook recalls: how often it brings what is needed, and how often anything when nothing is.

A LoCoMo question is put to its own conversation's space, and to that of each other conversation in turn. A
prompt of `coding_prompts.toml` is put to a space with that file's notes.
"""

import argparse
import statistics
import tomllib
from pathlib import Path

import locomo
from harness import Node, new_node, report

import xm
from xm.store.text.tokens import count_tokens


def recalled(client: xm.Client, text: str) -> set[str]:
    briefing = client.call("recall.prompt", text=text)
    assert count_tokens(briefing["text"]) <= 500
    return set(briefing["ids"])


def report_share(what: str, outcomes: list[set[str]], target: str = "") -> None:
    report(what, f"{statistics.mean(map(bool, outcomes)):.1%} of {len(outcomes):,}", target)


def conversations(node: Node, data: Path) -> None:
    clients, asked = [], []
    for place, each in enumerate(locomo.conversations(data)):
        node.load(each.lines.values(), each.name)
        clients.append(client := xm.connect(node.home, space=each.name))
        ids = dict(zip(each.lines, (r["id"] for r in client.nodes(limit=10_000)["items"]), strict=True))
        for text, _, evidence in each.questions:
            asked.append((place, text, {ids[turn] for turn in evidence}))
    node.settle()
    own = [recalled(clients[place], text) & evidence for place, text, evidence in asked]
    report_share("LoCoMo: some evidence from its own space", own, "65%")
    others = [
        recalled(client, text)
        for place, text, _ in asked
        for client in clients
        if client is not clients[place]
    ]
    report_share("LoCoMo: anything from an unrelated space", others, "at most 10%")


def coding(node: Node) -> None:
    data = tomllib.loads(Path(__file__).with_name("coding_prompts.toml").read_text())
    client = xm.connect(node.home, space="coding")
    ids = {note: client.call("remember", text=note)["id"] for note in data["notes"]}
    node.settle()
    needed = [recalled(client, text) & {ids[note]} for note, texts in data["notes"].items() for text in texts]
    report_share("Coding prompts: the note that bears on it", needed)
    report_share(
        "Coding prompts: anything, when no note does", [recalled(client, t) for t in data["other"]["prompts"]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, or a part of it")
    data = parser.parse_args().data
    with new_node() as node:
        conversations(node, data)
        coding(node)


if __name__ == "__main__":
    main()
