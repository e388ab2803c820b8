"""Tool calls over MCP stdio, beside the reference memory server, through the official client."""

import argparse
import json
import os
import random
import statistics
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import anyio
from harness import MEMORY_SERVER, XM, Node, new_node, report, sentences
from mcp import Client, StdioServerParameters

Request = tuple[str, dict[str, Any]]

# With one call a turn, each fsync of xm would follow the other server's rewrite of its file, and be slowed.
CALLS_A_TURN = 20


def _ours(node: Node) -> StdioServerParameters:
    return StdioServerParameters(command=XM, args=["mcp", "--home", str(node.home)], env=dict(os.environ))


def _theirs(file: Path, notes: dict[str, str]) -> StdioServerParameters:
    entities = ({"type": "entity", **_entity(name, content)} for name, content in notes.items())
    file.write_text("\n".join(map(json.dumps, entities)))
    program = str(MEMORY_SERVER / "dist/index.js")
    return StdioServerParameters(command="node", args=[program], env={"MEMORY_FILE_PATH": str(file)})


def _entity(name: str, content: str) -> dict[str, Any]:
    return {"name": name, "entityType": "note", "observations": [content]}


async def _until_listed(server: StdioServerParameters) -> float:
    start = time.perf_counter()
    async with Client(server) as client:
        assert (await client.list_tools()).tools
        return time.perf_counter() - start


async def _compare(
    what: str,
    target: str,
    clients: list[Client],
    rounds: int,
    make: Callable[[], tuple[str, Request, Request]],
) -> None:
    """The servers take turns. `make` gives a text that each answer must hold, and the request for each."""
    samples: list[list[float]] = [[] for _ in clients]
    for _ in range(rounds // CALLS_A_TURN + 1):
        turn = [make() for _ in range(CALLS_A_TURN)]
        for side, client in enumerate(clients):
            for expected, *requests in turn:
                start = time.perf_counter()
                result = await client.call_tool(*requests[side])
                samples[side].append((time.perf_counter() - start) * 1e3)
                assert not result.is_error and expected in result.content[0].text, result
    ours, theirs = (statistics.median(times[-rounds:]) for times in samples)
    report(what, f"{ours:.1f} ms; the server {theirs:.0f} ms: {theirs / ours:.1f}x faster", target)


async def main(records: int, rounds: int) -> None:
    starts = []
    for _ in range(5):
        with new_node() as node:
            starts.append(await _until_listed(_ours(node)))
    report("Tools listed, on a new home with no daemon", f"{statistics.median(starts):.2f} s", "1.5 s")

    rng, texts = random.Random(1), sentences()
    notes = {f"note-{number}": next(texts) for number in range(records)}
    names = list(notes)

    def get() -> tuple[str, Request, Request]:
        name = rng.choice(names)
        return notes[name], ("get", {"ref": name}), ("open_nodes", {"names": [name]})

    def search() -> tuple[str, Request, Request]:
        # The peer matches substrings, so the words are next to each other in a record.
        words = notes[rng.choice(names)].split()[2:5]
        text = " ".join(words)
        return text, ("search", {"text": text, "limit": 10}), ("search_nodes", {"query": text})

    def write() -> tuple[str, Request, Request]:
        name, content = f"new-{rng.getrandbits(64)}", next(texts)
        ours = {"type": "note", "properties": {"name": name, "content": content}}
        return name, ("create", ours), ("create_entities", {"entities": [_entity(name, content)]})

    with new_node() as node:
        node.load({"type": "note", "properties": {"name": k, "content": v}} for k, v in notes.items())
        node.settle()
        servers = [_ours(node), _theirs(node.home.parent / "memory.jsonl", notes)]
        async with AsyncExitStack() as stack:
            clients = [await stack.enter_async_context(Client(server)) for server in servers]
            for client in clients:
                await client.list_tools()
            await _compare(f"Get by name, of {records:,} records", "8x", clients, rounds, get)
            mode = node.client.search("warm", limit=1)["mode"]
            await _compare(f"Search for three words ({mode})", "1x", clients, rounds, search)
            await _compare("Write one record", "10x", clients, rounds, write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=200)
    given = parser.parse_args()
    anyio.run(main, given.records, given.rounds)
