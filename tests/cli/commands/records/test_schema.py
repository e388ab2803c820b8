import json
import sqlite3
from contextlib import closing

import pytest

import xm


def test_what_show_prints_as_json_can_be_applied(node):
    with node.client() as client, node.client(space=f"{node.space}-copy") as copy:
        client.apply_schema("tasks", strict=True)
        text = node.run("schema", "show", "--json").stdout
        assert node.run("schema", "apply", "-", input=text).stderr == ""
        copy.call("schema.apply", text=text)
        assert copy.schema() == client.schema()
        with pytest.raises(xm.InvalidInput, match="unknown key 'version'"):
            copy.call("schema.apply", text="version: 1\nobjects: {}")


def test_of_an_edited_output_the_objects_count(node):
    notices = []
    with node.client(on_notice=notices.append) as client:
        client.apply_schema("tasks")
        shown = client.schema()
        shown["objects"]["Extra"] = {"fields": {"name": {"type": "str"}}}
        client.call("schema.apply", text=json.dumps(shown))
        assert "Extra" in client.schema()["objects"] and "'text' says something else" in notices[0]


def test_schema_history_and_an_empty_review_do_not_wait_for_a_writer(node):
    with node.client() as client:
        client.apply_schema("tasks")
        (space,) = (each for each in client.each(client.spaces) if each["name"] == node.space)
        with closing(sqlite3.connect(node.home / "spaces" / space["id"] / "journal.sqlite")) as writer:
            writer.execute("BEGIN IMMEDIATE")
            assert client.call("schema.history")["total"] == 1
            assert client.call("proposal.list")["total"] == 0
