"""Recall@10 of `search` on LoCoMo (Maharana et al., ACL 2024), asked from a second node.

Each conversation is a space and each turn a record. A question scores the share of its evidence turns
among the first ten results. Adversarial questions, and those whose evidence does not exist, are left out.
"""

import argparse
import json
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import Node, new_node, report

import xm
from xm.store.search.ranking import SIGNALS

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def turns(conversation: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each turn's id in the data set, and its line for `xm import`."""
    for session in (key for key in conversation if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        for turn in conversation[session]:
            properties = {
                "speaker": turn["speaker"],
                "content": turn["text"],
                "photo": turn.get("blip_caption"),
            }
            yield turn["dia_id"], {"type": "message", "properties": properties, "at": at, "session": session}


def questions(sample: dict[str, Any], known: set[str]) -> Iterator[tuple[str, int, set[str]]]:
    for qa in sample["qa"]:
        evidence = set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))) & known
        if qa["category"] in CATEGORIES and evidence:
            yield qa["question"], qa["category"], evidence


@dataclass
class Asked:
    client: xm.Client
    text: str
    category: int
    # The ids of the records that hold its evidence.
    evidence: set[str]

    def recall(self, items: list[dict[str, Any]]) -> float:
        return len(self.evidence & {item["id"] for item in items}) / len(self.evidence)


def prepare(a: Node, b: Node, data: Path) -> Iterator[Asked]:
    link = a.share(permissions=["read"], all_spaces=True)
    for sample in json.loads(data.read_text()):
        lines = dict(turns(sample["conversation"]))
        a.load(lines.values(), sample["sample_id"])
        client = xm.connect(b.home, remote=link, space=sample["sample_id"])
        record_of = dict(zip(lines, (r["id"] for r in client.nodes(limit=10_000)["items"]), strict=True))
        for text, category, evidence in questions(sample, set(lines)):
            yield Asked(client, text, category, {record_of[turn] for turn in evidence})
    assert a.client.call("doctor", wait=True)["caught_up"], "the embedder is not available"


def report_recall(what: str, asked: list[Asked], **options: Any) -> None:
    scores = [(q.category, q.recall(q.client.search(q.text, limit=10, **options)["items"])) for q in asked]
    means = [
        statistics.mean(score for category, score in scores if n in (0, category)) for n in (0, *CATEGORIES)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's JSON file")
    parser.add_argument("--signals", action="store_true", help="also switch off each signal in turn")
    parser.add_argument("--packs", action="store_true", help="also measure context packs")
    arguments = parser.parse_args()
    with new_node() as a, new_node() as b:
        asked = list(prepare(a, b, arguments.data))
        report(f"Recall@10 of {len(asked)} questions", " | ".join(["all", *CATEGORIES.values()]))
        report_recall("default", asked)
        for signal in SIGNALS if arguments.signals else ():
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


if __name__ == "__main__":
    main()
