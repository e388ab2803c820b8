import pytest
from nodes import Node

import xm


def names(node):
    return [space["name"] for space in node.json("space", "list", "--limit", 10_000)["items"]]


def test_only_a_write_that_succeeds_creates_a_space(node):
    fresh = Node(node.home, f"{node.space}-fresh")
    assert "xm space list" in fresh.error(4, "search", "anything")
    fresh.error(2, "import", "-", input="oops")
    fresh.run("node", "create", "-t", "note", "--dry-run")
    assert fresh.space not in names(node)

    fresh.run("node", "create", "-t", "note")
    assert fresh.space in names(node)


@pytest.mark.parametrize("name", ["../outside", "a/b", "Büro 東京", ".", "100%?#"])
def test_a_space_name_is_never_a_path(node, name):
    with xm.connect(node.home, space=name) as client:
        assert client.create("note", {"content": "here"})["space"] == name
        assert client.search("here")["total"] == 1
    assert not (node.home / "outside").exists()


def test_dropping_a_space_erases_it_and_leaves_the_others_whole(new_node):
    home = new_node().start()
    work, private = Node(home.home, "work"), Node(home.home, "private")
    for space, word in ((work, "aardvark"), (private, "zeppelin")):
        with space.client() as client:
            client.create("note", {"content": word})
            assert client.search("aardvark zeppelin")["total"] == 1
            assert len(client.sparql("SELECT * { ?s xm:content ?c }")["results"]["bindings"]) == 1

    home.run("space", "drop", "private", "--yes")

    assert home.files_holding("zeppelin") == []
    home.kill()
    home.start()
    assert names(home) == ["default", "work"]
    assert work.json("search", "aardvark")["total"] == 1
    assert work.json("query", "sparql", "ASK { ?s xm:content 'aardvark' }")["boolean"]
    home.error(4, "space", "drop", "private", "--yes")
    home.run("space", "create", "private")
    assert not private.json("query", "sparql", "ASK { ?s ?p ?o }")["boolean"]

    home.run("node", "create", "-t", "note")
    home.run("space", "drop", "default", "--yes")
    assert home.json("query", "nodes")["total"] == 0
