"""`xm context --hook`, which stands in the files of clients that an earlier setup has written."""

import json
import os
import socket

from nodes import Node

from xm import wire


def start_session(node, folder):
    event = json.dumps({"cwd": str(folder / "billing" / "src"), "source": "startup"})
    return node.run("context", "--hook", input=event)


def test_it_gives_the_projects_rules_and_fits_the_limit(node, tmp_path):
    (tmp_path / "billing" / ".git").mkdir(parents=True)
    with node.client() as client:
        client.call("instruct", text="Never push to main", project="billing")
        client.call("instruct", text="Indent with tabs", project="website")
        for number in range(40):
            client.create("note", {f"field{number}": "internationalization " * 25})
        assert len(client.context(format="markdown")["text"]) > 10_000
    pack = start_session(node, tmp_path).stdout
    assert "Never push to main" in pack and "internationalization" in pack
    assert "Indent with tabs" not in pack
    assert len(node.run("context", "--hook", "--budget", 8000, "--format", "markdown").stdout) <= 10_000


def test_a_broken_home_does_not_fail_the_client(tmp_path):
    (home := tmp_path / "it's $broken").mkdir()
    (home / "node.sqlite").write_text("not a database" * 100)
    done = start_session(Node(home), tmp_path)
    assert done.stdout == "" and "xm gave no context" in done.stderr


def test_a_daemon_that_never_answers_does_not_block_the_client(tmp_path):
    os.mkdir(home := tmp_path / "home")
    with socket.socket(socket.AF_UNIX) as silent, wire.socket_address(str(home)) as address:
        silent.bind(address)
        silent.listen()
        done = Node(home).run("context", "--hook")
    assert done.stdout == "" and "no answer" in done.stderr
