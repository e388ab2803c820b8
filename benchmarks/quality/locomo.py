"""Recall@10 of `search` on LoCoMo (Maharana et al., ACL 2024).

Each conversation is a space and each turn a record. A question scores the share of its evidence turns
among the first ten results. Adversarial questions, and those whose evidence does not exist, are left out.
"""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from evidence import Conversation, main

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def turns(conversation: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for session in (key for key in conversation if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        for turn in conversation[session]:
            properties = {
                "speaker": turn["speaker"],
                "content": turn["text"],
                "photo": turn.get("blip_caption"),
            }
            yield turn["dia_id"], {"type": "message", "properties": properties, "at": at, "session": session}


def questions(sample: dict[str, Any], known: set[str]) -> Iterator[tuple[str, str, set[str]]]:
    for qa in sample["qa"]:
        evidence = set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))) & known
        if qa["category"] in CATEGORIES and evidence:
            yield qa["question"], CATEGORIES[qa["category"]], evidence


def conversations(data: Path) -> Iterator[Conversation]:
    for sample in json.loads(data.read_text()):
        lines = dict(turns(sample["conversation"]))
        yield Conversation(sample["sample_id"], lines, list(questions(sample, set(lines))))


if __name__ == "__main__":
    main(__doc__, conversations)
