import os
import subprocess
import termios

import pytest

HOSTILE = "trap \x1b[2J\x1b]0;title\x07\x9b31m\r\x08\u202e\nforged"


@pytest.mark.parametrize(
    "arguments",
    [
        ["node", "get", "plain"],
        ["node", "history", "plain"],
        ["node", "get", HOSTILE],
        ["query", "nodes"],
        ["query", "backlinks", "plain"],
        ["query", "sparql", "SELECT ?o { ?s ?p ?o }"],
        ["link", "list"],
        ["search", "trap"],
        ["ask", "trap"],
    ],
)
def test_stored_text_cannot_drive_the_terminal(node, arguments):
    with node.client() as client:
        ids = [
            client.create("note", {"name": name, "text": HOSTILE})["id"]
            for name in (HOSTILE, HOSTILE, "plain")
        ]
        client.link(ids[0], ids[2], "cites")

    done = subprocess.run(node.command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    shown = done.stdout.decode()
    assert "trap" in shown
    assert shown.replace("\n", "").isprintable()
    assert "\nforged" not in shown


def test_json_escapes_controls_and_keeps_the_value(node):
    record = node.json("node", "create", "-t", "note", "-p", f"text={HOSTILE}")
    assert record["properties"]["text"] == HOSTILE
    assert not {"\x1b", "\x9b"} & set(node.run("query", "nodes", "--json").stdout)


def test_a_table_is_cut_to_a_terminal_but_never_in_a_pipe(node):
    with node.client() as client:
        client.create("note", {"text": "長" * 200})
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 60))
    subprocess.run(node.command("query", "nodes"), stdout=terminal, check=True)
    with open(screen, encoding="utf-8") as lines:
        _, row = lines.readline(), lines.readline().rstrip()
    os.close(terminal)

    assert row.endswith("長…")
    assert len(row) + row.count("長") <= 60
    assert "長" * 200 in node.run("query", "nodes").stdout
