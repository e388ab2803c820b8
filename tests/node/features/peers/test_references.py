import json

import pytest

from xm.errors import Conflict, InvalidInput, NotFound

from .views import names


@pytest.fixture
def linked(source, me, befriend):
    """The peer's record, to which `billing` links here."""
    database = source.create("database", {"name": "orders-db", "engine": "postgres"})
    me.create("service", {"name": "billing"})
    befriend()
    me.link("billing", "bob:orders-db", "depends-on")
    return database


def test_a_link_reaches_a_record_on_a_peer_and_stores_nothing_of_it(node, linked, source, reader, me):
    source.update("orders-db", {"engine": "sqlite"})

    (reference,) = reader.json("node", "get", "billing", "--follow")["references"]
    assert (reference["type"], reference["node"]) == ("depends-on", node.status["node_id"])
    assert reference["record"]["properties"]["engine"] == "sqlite"
    assert "reported by bob" in reader.run("node", "get", linked["iri"], "--follow").stdout
    for ref in ("bob:orders-db", linked["id"], linked["iri"]):
        assert [each["source"]["properties"]["name"] for each in me.backlinks(ref)["items"]] == ["billing"]
    assert names(me.nodes()) == ["billing"]
    assert me.search("reference")["total"] == 0
    assert me.sparql(f"ASK {{ ?s xm:depends-on <{linked['iri']}> }}")["boolean"]
    assert not me.sparql(f"ASK {{ <{linked['iri']}> ?p ?o }}")["boolean"]
    assert source.backlinks("orders-db")["total"] == 0
    assert reader.files_holding("postgres") == []


def test_a_reference_outlives_its_link_and_says_why_it_cannot_be_followed(linked, source, me):
    source.delete("orders-db")
    assert me.get("billing", follow=True)["references"][0]["error"]["code"] == "not_found"
    me.call("peer.remove", name="bob")
    assert "xm peer add" in me.get("billing", follow=True)["references"][0]["error"]["message"]
    assert me.backlinks(linked["id"])["total"] == 1


def test_references_are_unlinked_undone_and_purged_but_not_changed(linked, source, me):
    source.create("database", {"name": "other"})
    assert me.backlinks("bob:other")["total"] == 0
    with pytest.raises(NotFound, match="peer 'bob'"):
        me.link("billing", "bob:missing", "depends-on")
    with pytest.raises(InvalidInput, match="on a peer"):
        me.update(linked["id"], {"node": "x"})
    me.call("undo")
    assert me.links()["total"] == 0
    me.link("billing", "bob:orders-db", "depends-on")
    me.unlink("billing", f"bob:{linked['id']}", "depends-on")
    assert me.links()["total"] == 0
    me.call("node.purge", ref=linked["id"])
    with pytest.raises(Conflict, match="purged"):
        me.link("billing", "bob:orders-db", "depends-on")


def test_an_export_keeps_references(linked, source, me, reader, tmp_path):
    me.export_file(file := tmp_path / "memory.jsonl")
    with reader.client(space=f"copy-of-{reader.space}") as copy:
        assert [copy.import_file(file)["linked"] for _ in range(2)] == [1, 0]
        (reference,) = copy.get("billing", follow=True)["references"]
        assert reference["record"]["properties"]["engine"] == "postgres"
    source.import_file(file)
    assert source.backlinks("orders-db")["total"] == 1


def test_a_mirror_shows_the_times_of_imported_records(source, me, befriend, mirror):
    times = {"created_at": "2020-01-01T00:00:00Z", "updated_at": "2021-01-01T00:00:00Z"}
    source.call("import", text=json.dumps({"type": "note", "properties": {"name": "old"}, **times}))
    befriend()
    me.call("peer.follow", name="bob")
    me.call("peer.sync")
    assert times.items() <= mirror.get("old").items()


def test_a_local_name_comes_before_a_peers(linked, me):
    mine = me.create("note", {"name": "bob:orders-db"})
    assert me.get("bob:orders-db")["id"] == mine["id"]


def test_sparql_joins_a_space_with_a_mirror(linked, source, reader, me):
    me.call("peer.follow", name="bob")
    query = "SELECT ?engine ?g { ?s xm:depends-on ?d . ?d xm:engine ?engine GRAPH ?g { ?d a xm:database } }"

    def engines():
        me.call("peer.sync")
        rows = me.sparql(query, join=["bob"])["results"]["bindings"]
        return [(row["engine"]["value"], row["g"]["value"]) for row in rows]

    assert engines() == [("postgres", "urn:xm:space:bob")]
    source.update("orders-db", {"engine": "sqlite"})
    assert engines() == [("sqlite", "urn:xm:space:bob")]
    assert "sqlite" in reader.run("query", "sparql", query, "--join", "bob").stdout
    source.call("node.purge", ref="orders-db")
    assert engines() == []
