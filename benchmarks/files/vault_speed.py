"""A vault of notes, beside merely parsing it and beside Basic Memory. Argument: the number of notes."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import PEERS, new_node, report, sentences, timed, without_embedder
from markdown_it import MarkdownIt

BASIC_MEMORY = PEERS / "basic-memory/bin/basic-memory"
LAST_WORD = "quokka"
# Basic Memory needs minutes for these.
COMPARED = 1_000


def note(n: int, count: int, rng: random.Random, text: Iterator[str]) -> str:
    """About 2 kB: front matter, three sections, a list, sometimes code, and four links."""

    def paragraph() -> str:
        return " ".join(f"{next(text).capitalize()}." for _ in range(rng.randint(1, 3)))

    a, b, c, d = (rng.randrange(count) for _ in range(4))
    parts = [
        f"---\ntags: [topic{n % 50}, area{n % 7}]\ncreated: 2025-{n % 12 + 1:02}-{n % 28 + 1:02}\n---",
        f"# Note {n}\n\n{paragraph()} See [[Note {a}]] and **{next(text)}**.",
        f"## Background\n\n{paragraph()} As in [[Note {b}#Background|the other]].\n\n{paragraph()}",
        f"## Steps\n\n- {next(text)} #step{n % 9}\n- `{next(text)[:20]}` [[Note {c}]]\n- {next(text)}",
        f"```sh\n{next(text)}\n```" if n % 4 == 0 else paragraph(),
        f"## Outcome\n\n{paragraph()} [More](../folder{d % 100}/Note%20{d}.md).",
    ]
    return "\n\n".join(parts) + (f" {LAST_WORD}\n" if n == count - 1 else "\n")


def write_vault(vault: Path, count: int) -> None:
    rng, text = random.Random(1), sentences()
    for n in range(count):
        (folder := vault / f"folder{n % 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"Note {n}.md").write_text(note(n, count, rng, text))


def parse(vault: Path) -> None:
    parser = MarkdownIt("commonmark")
    for path in vault.rglob("*.md"):
        parser.parse(path.read_text())


def basic_memory(vault: Path, folder: Path) -> tuple[float, float]:
    """Its first and second pass, with no embeddings. It gets a copy, since it writes into the notes."""
    copy, home = shutil.copytree(vault, folder / "copy"), folder / "basic-memory"
    switches = {"NO_PROMOS": "1", "AUTO_UPDATE": "false", "SEMANTIC_SEARCH_ENABLED": "false"}
    env = {f"BASIC_MEMORY_{name}": value for name, value in (switches | {"HOME": str(copy)}).items()}
    env |= {"HOME": str(home), "PATH": os.environ["PATH"]}

    def run(*arguments: str) -> str:
        return subprocess.run(
            [BASIC_MEMORY, *arguments], env=env, check=True, capture_output=True
        ).stdout.decode()

    home.mkdir()
    first, second = (timed(lambda: run("reindex", "--search")) for _ in range(2))
    assert LAST_WORD in run("grep", LAST_WORD)
    return first, second


def compare(count: int) -> None:
    with tempfile.TemporaryDirectory(prefix="xm-bench-") as scratch, new_node() as node:
        write_vault(vault := Path(scratch) / "vault", count)
        first = timed(lambda: (node.run("import", str(vault)), node.run("search", LAST_WORD)))
        node.settle()
        again = timed(lambda: node.run("import", str(vault)))
        theirs, their_second = basic_memory(vault, Path(scratch))
    version = next(PEERS.glob("basic-memory/lib/*/*/basic_memory-*.dist-info")).stem.partition("-")[2]
    for what, ours, other in (
        (f"{count:,} such notes, from a cold start until searchable", first, theirs),
        ("The same again, unchanged", again, their_second),
    ):
        figure = f"{ours / 1e3:.2f} s; Basic Memory {version} {other / 1e3:.1f} s: {other / ours:.0f}x faster"
        report(what, figure)


def main() -> None:
    without_embedder()
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory(prefix="xm-bench-") as scratch, new_node() as node:
        write_vault(vault := Path(scratch) / "vault", count)
        node.run("space", "list")
        floor = timed(lambda: parse(vault))
        first = timed(lambda: node.run("import", str(vault)))
        found: list[str] = []
        searchable = first + timed(lambda: found.append(node.run("search", LAST_WORD)))
        assert f"Note {count - 1}.md > Note {count - 1} > Outcome" in found[0]
        floor = (floor + timed(lambda: parse(vault))) / 2
        node.settle()
        again = timed(lambda: node.run("import", str(vault)))
        with (vault / "folder1/Note 1.md").open("a") as file:
            file.write("\nOne more line.\n")
        edited = timed(lambda: node.run("import", str(vault)))
        exported = timed(lambda: node.run("export", f"{scratch}/out", "--format", "markdown"))
        links = node.client.links(limit=1)["total"]
        report(
            f"{count:,} notes with {links:,} links, until a search by keywords answers; beside parsing them",
            f"{searchable / 1e3:.1f} s: {searchable / floor:.1f}x of {floor / 1e3:.1f} s",
            "3x",
        )
        share = f"{again / first:.1%} of the first import's {first / 1e3:.1f} s"
        report("Importing them again, unchanged", f"{again / 1e3:.2f} s: {share}", "10%")
        report("Importing them again, with one note edited", f"{edited / 1e3:.2f} s")
        report("Exporting them as Markdown", f"{exported / 1e3:.1f} s")
    if BASIC_MEMORY.exists():
        compare(min(count, COMPARED))


if __name__ == "__main__":
    main()
