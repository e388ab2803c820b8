"""Recall@10 of `search` on BEAM ("Beyond a Million Tokens"), where a user talks with an assistant.

Each conversation is a space and each message a record. docs/benchmarks.md describes the file.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from evidence import Conversation, main


def conversations(data: Path) -> Iterator[Conversation]:
    for sample in json.loads(data.read_text()):
        lines = {
            each["id"]: {
                "type": "message",
                "properties": {"role": each["role"], "content": each["text"]},
                "at": each["at"],
                "session": each["session"],
            }
            for each in sample["messages"]
        }
        questions = [(q["question"], q["kind"], set(q["evidence"])) for q in sample["questions"]]
        yield Conversation(f"chat-{sample['conversation']}", lines, [q for q in questions if q[2]])


if __name__ == "__main__":
    main(__doc__, conversations)
