import json
import socket
import sqlite3
from contextlib import closing

import pytest

from xm import wire


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version=99")


def overwritten(path):
    path.write_bytes(b"not a database" * 1000)


def emptied(path):
    path.write_bytes(b"")


@pytest.mark.parametrize(
    ("damage", "cause"), [(from_the_future, "upgrade xm"), (overwritten, "not a database")]
)
def test_a_home_that_cannot_be_read_is_refused_and_left_as_it_is(new_node, damage, cause):
    node = new_node().start()
    node.stop()
    damage(node.home / "node.sqlite")
    before = (node.home / "node.sqlite").read_bytes()

    assert cause in node.error(1, "query", "nodes")

    assert (node.home / "node.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(from_the_future, "upgrade xm"), (overwritten, "not a database"), (emptied, "is empty")],
)
def test_a_space_that_cannot_be_read_is_refused_and_the_others_work(new_node, damage, cause):
    node = new_node().start()
    journal = node.home / "spaces" / node.json("space", "create", "odd")["id"] / "journal.sqlite"
    node.stop()
    damage(journal)
    node.start()

    for command in (["node", "create", "-t", "note"], ["search", "x"], ["query", "sparql", "ASK {}"]):
        assert cause in node.error(1, "--space", "odd", *command)
    node.run("node", "create", "-t", "note")
    listing = node.run("space", "list", "--json")
    assert [space.get("records") for space in json.loads(listing.stdout)["items"]] == [1, None]
    assert "space 'odd' cannot be read" in listing.stderr
    node.run("space", "drop", "odd", "--yes")


def test_a_malformed_request_or_another_version_gets_an_error_and_the_next_is_served(node):
    with socket.socket(socket.AF_UNIX) as link, wire.socket_address(str(node.home)) as address:
        link.connect(address)
        with link.makefile("rb") as replies:

            def reply(line):
                link.sendall(line + b"\n")
                return json.loads(replies.readline())

            for line in (b"", b"\xff", b"[]", b"{}", b"[" * 100_000, b'{"v": 1, "op": [], "args": {}}'):
                assert "error" in reply(line)
            assert "daemon restart" in reply(b'{"v": 0, "op": "space.list", "args": {}}')["error"]["message"]
            assert reply(b'{"v": 0, "op": "daemon.status", "args": {}}')["result"]["running"]
