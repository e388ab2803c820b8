import pytest

import xm


def names(page):
    return [record["properties"]["name"] for record in page["items"]]


@pytest.fixture
def chain(client):
    """a -> b -> c -> d, a shortcut d -> b, and e on its own."""
    for name in "abcde":
        client.create("service", {"name": name})
    for source, target, type_ in ("abx", "bcx", "cdx", "dby"):
        client.link(source, target, type_)


def test_filters_match_whole_values_and_all_must_hold(client):
    client.create("row", {"name": "a", "zip": "007", "tags": ["x", 'say "y"'], "on": True})
    client.create("row", {"name": "b", "zip": 7, "tags": "x", "other": "007"})
    client.create("other", {"name": "c", "zip": "0070"})

    assert names(client.nodes(filters={"zip": "007"})) == ["a"]
    assert names(client.nodes(filters={"zip": "7"})) == ["b"]
    assert names(client.nodes(filters={"tags": "x"})) == ["a", "b"]
    assert names(client.nodes(filters={"tags": 'say "y"'})) == ["a"]
    assert names(client.nodes(filters={"tags": "x", "on": "true"})) == ["a"]
    assert names(client.nodes("other")) == ["c"]
    page = client.nodes(filters={"tags": "x"}, limit=1)
    assert (page["total"], names(client.nodes(filters={"tags": "x"}, cursor=page["next"]))) == (2, ["b"])


def test_a_filter_on_a_declared_type_follows_the_schema(node, client):
    node.run("schema", "apply", "tasks")
    client.create("Task", {"title": "Send invoice", "estimate_hours": 1.5})

    assert client.nodes("task", {"Title": " SEND invoice", "estimate_hours": "1.50"})["total"] == 1
    with pytest.raises(xm.InvalidInput, match="has no field 'titel'"):
        client.nodes("Task", {"titel": "x"})
    with pytest.raises(xm.InvalidInput, match="todo"):
        client.nodes("Task", {"status": "perhaps"})


def test_links_are_listed_by_record_and_type_and_never_twice(client, chain):
    client.link("a", "b", "x")
    assert client.links()["total"] == 4
    assert client.links("b")["total"] == 3
    assert client.links("b", type="y")["total"] == client.links(type="y")["total"] == 1


def test_backlinks_are_the_incoming_links_only(client, chain):
    def sources(**options):
        page = client.backlinks("b", **options)
        return [(item["type"], item["source"]["properties"]["name"]) for item in page["items"]]

    assert sources() == [("x", "a"), ("y", "d")]
    assert sources(cursor=client.backlinks("b", limit=1)["next"]) == [("y", "d")]
    client.delete("a")
    assert sources() == [("y", "d")]


def test_the_other_members_of_a_relation_are_backlinks(node, client):
    node.run("schema", "apply", "tasks")
    client.create("Task", {"title": "Ship"})
    ada = client.create("Assignee", {"name": "Ada"})
    client.link("Ship", "Ada", "Assignment")
    assert client.backlinks("Ship")["items"] == [{"type": "Assignment", "role": "assignee", "source": ada}]
    assert client.path("Ada", "Ship")["total"] == 2


def test_a_path_is_the_shortest_in_either_direction(client, chain):
    path = client.path("a", "d")
    assert (names(path), [link["type"] for link in path["links"]]) == (["a", "b", "d"], ["x", "y"])
    client.unlink("d", "b", "y")
    assert names(client.path("d", "a")) == ["d", "c", "b", "a"]
    assert names(client.path("a", "a")) == ["a"]
    with pytest.raises(xm.NotFound, match="no path"):
        client.path("a", "e")
