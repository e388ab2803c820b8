"""How much of a question's evidence a search or a pack returns, asked from a second node."""

import argparse
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from harness import Node, new_node, report

import xm
from xm.types.search import Signal


@dataclass
class Conversation:
    name: str
    # Each turn's id in the data set, and its line for `xm import`.
    lines: dict[Any, dict[str, Any]]
    # Each question's text, its kind, and the ids of the turns that hold its evidence.
    questions: list[tuple[str, str, set[Any]]]


@dataclass
class Asked:
    client: xm.Client
    conversation: str
    text: str
    kind: str
    # The ids of the records that hold its evidence.
    evidence: set[str]

    def recall(self, items: list[dict[str, Any]]) -> float:
        return len(self.evidence & {item["id"] for item in items}) / len(self.evidence)


def prepare(a: Node, b: Node, conversations: Iterable[Conversation]) -> Iterator[Asked]:
    link = a.share(permissions=["read"], all_spaces=True)
    loaded = {space["name"] for space in a.client.call("space.list")["items"]}
    for each in conversations:
        if each.name not in loaded:
            a.load(each.lines.values(), each.name)
        client = xm.connect(b.home, remote=link, space=each.name)
        record_of = dict(zip(each.lines, (r["id"] for r in client.nodes(limit=10_000)["items"]), strict=True))
        for text, kind, evidence in each.questions:
            yield Asked(client, each.name, text, kind, {record_of[turn] for turn in evidence})
    assert a.client.call("doctor", wait=True)["caught_up"], "the embedder is not available"


def report_recall(what: str, asked: list[Asked], **options: Any) -> None:
    scores = [(q.kind, q.recall(q.client.search(q.text, limit=10, **options)["items"])) for q in asked]
    means = [
        statistics.mean(score for kind, score in scores if wanted in (None, kind))
        for wanted in (None, *sorted({q.kind for q in asked}))
    ]
    report(what, " | ".join(f"{mean:.3f}" for mean in means))


def report_packs(asked: list[Asked], budget: int, **options: Any) -> None:
    packs = [q.client.context(q.text, budget=budget, **options) for q in asked]
    assert all(pack["tokens"] <= budget for pack in packs)
    recall = statistics.mean(q.recall(pack["items"]) for q, pack in zip(asked, packs, strict=True))
    records = statistics.mean(len(pack["items"]) for pack in packs)
    each = sum(pack["tokens"] for pack in packs) / sum(len(pack["items"]) for pack in packs)
    report(
        f"{budget:,} tokens, {options}",
        f"evidence recall {recall:.3f} | {records:.1f} records | {each:.1f} tokens each",
    )


def main(description: str | None, read: Callable[[Path], Iterable[Conversation]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data set's JSON file")
    parser.add_argument("--signals", action="store_true", help="also switch off each signal in turn")
    parser.add_argument("--packs", action="store_true", help="also measure context packs")
    parser.add_argument("--halves", action="store_true", help="also report every other conversation apart")
    parser.add_argument("--home", type=Path, help="keep the home there, so that a second run need not embed")
    arguments = parser.parse_args()
    with new_node(arguments.home) as a, new_node() as b:
        asked = list(prepare(a, b, read(arguments.data)))
        report(f"Recall@10 of {len(asked)} questions", " | ".join(["all", *sorted({q.kind for q in asked})]))
        report_recall("default", asked)
        names = list(dict.fromkeys(q.conversation for q in asked))
        for half in (names[::2], names[1::2]) if arguments.halves else ():
            report_recall(", ".join(half), [q for q in asked if q.conversation in half])
        for signal in get_args(Signal) if arguments.signals else ():
            report_recall(f"without {signal}", asked, without=[signal])
        if arguments.packs:
            report_packs(asked, 2_000, format="toon")
            for options in (
                {"format": "toon"},
                {"format": "markdown"},
                {"format": "json"},
                {"compress": True},
            ):
                report_packs(asked, 1_000, **options)
