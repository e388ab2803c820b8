import json
import os
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

from nodes import wait_for

import xm

PARTS = 20


def batch(name):
    puts = [
        {"op": "put", "type": "part", "values": {"name": f"{name}-{n}", "batch": name}} for n in range(PARTS)
    ]
    return [*puts, {"op": "link", "type": "next", "roles": {"source": f"{name}-0", "target": f"{name}-1"}}]


def parts_by_batch(node):
    """As listings, search and SPARQL each see them."""

    def counted(read):
        page = read(limit=10_000)
        found = page["items"]
        while page["next"]:
            page = read(limit=10_000, cursor=page["next"])
            found += page["items"]
        return Counter(record["properties"]["batch"] for record in found)

    with node.client() as client:
        rows = client.sparql("SELECT ?b { ?s xm:batch ?b }")["results"]["bindings"]
        queried = Counter(row["b"]["value"] for row in rows)
        return counted(client.nodes), counted(partial(client.search, "part")), queried


def test_kill_9_during_concurrent_writes_loses_no_acknowledged_write_and_leaves_no_half_batch(new_node):
    node, done, numbers = new_node().start(), threading.Event(), count()
    by_command, by_client = [], []

    def write_commands():
        while not done.is_set():
            name = f"b{next(numbers)}"
            if node.run("apply", "-", input=json.dumps(batch(name)), code=None).returncode == 0:
                by_command.append(name)

    def write_and_read():
        with node.client() as client:
            while not done.is_set():
                try:
                    client.apply(batch(name := f"b{next(numbers)}"))
                    by_client.append(name)
                    assert client.search("part", limit=1)["total"] % PARTS == 0
                except xm.XmError as error:
                    assert "the daemon" in error.message

    with ThreadPoolExecutor() as pool:
        writers = [
            pool.submit(work) for work in (write_commands, write_commands, write_and_read, write_and_read)
        ]
        try:
            for _ in range(2):
                commands, calls = len(by_command) + 1, len(by_client) + 5
                wait_for(lambda: len(by_command) >= commands and len(by_client) >= calls)  # noqa: B023
                node.run("query", "sparql", "ASK { ?s a xm:part }")
                os.kill(node.status["pid"], signal.SIGKILL)
        finally:
            done.set()
    for writer in writers:
        writer.result()

    listed, searched, queried = parts_by_batch(node)
    assert listed == searched == queried
    assert set(listed.values()) == {PARTS}
    assert listed.keys() >= {*by_command, *by_client}
    assert node.json("link", "list")["total"] == len(listed)


def test_an_import_cut_off_by_a_crash_or_by_its_client_leaves_nothing(new_node, tmp_path):
    node = new_node().start()
    node.run("node", "create", "-t", "part", "-p", "batch=before")
    (wal,) = node.home.glob("spaces/*/journal.sqlite-wal")
    line = json.dumps({"type": "part", "properties": {"batch": "cut", "text": "x" * 300}})
    (tmp_path / "big.jsonl").write_text(f"{line}\n" * 100_000)

    for cut in (subprocess.Popen.kill, lambda command: node.kill()):
        node.restart()
        with subprocess.Popen(
            node.command("import", tmp_path / "big.jsonl"), stderr=subprocess.PIPE
        ) as command:
            wait_for(lambda: wal.exists() and wal.stat().st_size > 500_000)
            cut(command)
            assert command.wait() != 0
        node.start()
        node.run("node", "update", node.json("query", "nodes")["items"][0]["id"], "-p", "seen=yes")
        assert parts_by_batch(node) == ({"before": 1},) * 3
