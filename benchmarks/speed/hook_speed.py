"""How long the hooks hold an agent up, and how many tokens the lean tools cost it."""

import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import trio
from harness import XM, Node, medians, new_node, report, sentences
from mcp import Client, StdioServerParameters

import xm
from xm.store.text.tokens import count_tokens

MEMORIES = 10_000


def hooks(node: Node, folder: Path) -> None:
    texts, numbers, transcript = sentences(), itertools.count(), folder / "transcript.jsonl"
    client = xm.connect(node.home, folder=folder)
    notes = list(itertools.islice(texts, MEMORIES // 2))
    space = client.call("project.open", create=True)["space"]
    node.load(({"type": "note", "properties": {"content": each}} for each in notes), space)
    for _ in range(MEMORIES // 200):
        said = [{"key": next(texts), "prompt": next(texts), "answer": next(texts)} for _ in range(100)]
        client.call("capture", exchanges=[each | {"client": "codex"} for each in said])
    node.client.create("note", {"name": "wanted"})
    node.settle()

    def hook(step: str, **event: object) -> str:
        event = {"cwd": str(folder), "session_id": f"s{next(numbers)}"} | event
        command = [XM, "--home", str(node.home), "hook", step, "claude-code"]
        done = subprocess.run(command, input=json.dumps(event), check=True, capture_output=True, text=True)
        assert not done.stderr, done.stderr
        return done.stdout

    def prompt() -> None:
        assert hook("prompt", prompt=notes[next(numbers)])

    def capture() -> None:
        with transcript.open("a") as file:
            for role, count in (("user", 2), ("assistant", 10)):
                message = {"content": " ".join(itertools.islice(texts, count))}
                print(json.dumps({"type": role, "uuid": str(next(numbers)), "message": message}), file=file)
        hook("capture", session_id="long", transcript_path=str(transcript))

    for what, work, target in (
        ("Prompt hook", prompt, "1.5x"),
        ("Start hook", lambda: hook("start"), ""),
        ("Capture hook", capture, "1.5x"),
    ):
        taken, get = medians(60, work, lambda: node.run("node", "get", "wanted"))
        report(
            f"{what}, at {MEMORIES:,} memories",
            f"{taken:.0f} ms: {taken / get:.2f}x of `xm node get`",
            target,
        )


async def tokens(node: Node, folder: Path) -> None:
    server = StdioServerParameters(command=XM, args=["--home", str(node.home), "mcp", "--lean"], cwd=folder)

    async def listed(client: Client) -> int:
        tools = (await client.list_tools()).tools
        return count_tokens(json.dumps([each.model_dump(by_alias=True, exclude_none=True) for each in tools]))

    async with Client(server) as client:
        report("Tokens to list the lean tools", f"{await listed(client):,}", "1,200")
        written = await client.call_tool("remember", {"text": "Deploys happen on Tuesdays."})
        report("Tokens to confirm a write", str(count_tokens(written.content[0].text)))
        found = xm.connect(node.home, folder=folder).call("recall", text=next(sentences()))["items"]
        reply = await client.call_tool("recall", {"text": next(sentences())})
        overhead = count_tokens(reply.content[0].text) - sum(count_tokens(each["passage"]) for each in found)
        report("Tokens for each hit, beyond its passage", f"{overhead / len(found):.0f}", "25")
    node.run("--space", "project-shop", "schema", "apply", "coding-project")
    async with Client(server) as client:
        report("Tokens to list them with the schema `coding-project`", f"{await listed(client):,}")


def main() -> None:
    with new_node() as node, tempfile.TemporaryDirectory() as place:
        folder = Path(place, "shop")
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        subprocess.run(["git", "-C", folder, "remote", "add", "origin", "git@example.com:shop"], check=True)
        hooks(node, folder)
        trio.run(tokens, node, folder)


if __name__ == "__main__":
    main()
