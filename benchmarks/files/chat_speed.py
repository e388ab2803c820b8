"""A large export of ChatGPT: time and memory. Argument: its size in megabytes."""

import json
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
from harness import XM, Node, new_node, report, sentences, timed


def conversation(n: int, text: Iterator[str]) -> dict[str, object]:
    """Ten prompts of two sentences with answers of twelve, and the keys that a real message has."""
    mapping, parent, start = {}, None, 1_680_000_000 + 1_800 * n
    for turn in range(20):
        id_, role = str(uuid.UUID(int=20 * n + turn)), "assistant" if turn % 2 else "user"
        said = ". ".join(islice(text, 12 if turn % 2 else 2))
        message = {
            "id": id_,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": start + 30.5 * turn,
            "update_time": None,
            "content": {
                "content_type": "text",
                "parts": [f"{said}. The token is in the vault." if turn == 3 else said],
            },
            "status": "finished_successfully",
            "end_turn": bool(turn % 2),
            "weight": 1.0,
            "metadata": {"model_slug": "gpt", "request_id": id_, "citations": [], "content_references": []},
            "recipient": "all",
        }
        mapping[id_], parent = {"id": id_, "message": message, "parent": parent, "children": []}, id_
    about = {"title": next(text)[:40], "create_time": start, "conversation_id": f"conversation-{n}"}
    return about | {"mapping": mapping, "current_node": parent}


def write_export(path: Path, megabytes: int) -> None:
    text, size, n = sentences(), 0, 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while size < megabytes * 10**6:
            size += file.write((b"," if n else b"[") + json.dumps(conversation(n, text)).encode())
            n += 1
        file.write(b"]")


def imported(node: Node, path: Path) -> tuple[dict[str, int], float, float, float]:
    """The result, the seconds, and the most megabytes of the command and of the daemon with its helpers."""
    command, own, start = (
        [XM, "--home", str(node.home), "--json", "import", str(path)],
        0,
        time.perf_counter(),
    )
    with node.peak_megabytes() as samples, subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                own = max(own, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.05)
        result = json.loads(process.communicate()[0])
    return result, time.perf_counter() - start, own / 1e6, max(samples)


def refusal(node: Node, path: Path) -> float:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        file.writelines(b" " * 2**20 for _ in range(1_000))
    command, errors = [XM, "--home", str(node.home), "import", str(path)], list[bytes]()
    took = timed(lambda: errors.append(subprocess.run(command, capture_output=True, check=False).stderr))
    assert b"limit" in errors[0]
    return took


def main() -> None:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 1_000
    with tempfile.TemporaryDirectory(prefix="xm-bench-") as folder, new_node() as node:
        write_export(path := Path(folder) / "export.zip", megabytes)
        result, seconds, own, daemon = imported(node, path)
        report(
            f"{megabytes:,} MB of JSON in a zip, with {result['created']:,} messages",
            f"{seconds:.0f} s; at most {own:.0f} MB for the command and {daemon:.0f} MB for the node",
            "400 MB",
        )
        result, seconds, *_ = imported(node, path)
        assert result["created"] == 0
        report("The same export again", f"{seconds:.0f} s")
        with node.peak_megabytes() as samples:
            took = timed(lambda: node.run("--space", "default.conversations", "search", "token"))
            time.sleep(60)
        figure = f"{took / 1e3:.0f} s; {max(samples):,.0f} MB at most, until a minute later"
        report("The first search of it, which indexes it and starts the embedding", figure)
        report("Refusing a zip of 1 MB that unpacks to 1 GB", f"{refusal(node, path):.0f} ms")


if __name__ == "__main__":
    main()
