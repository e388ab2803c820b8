import inspect
import subprocess
import sys
from typing import get_type_hints

import pytest
import rdflib
from pydantic import ConfigDict, TypeAdapter

import xm

XM = rdflib.Namespace("https://xm.dev/ns/v1#")
METHODS = [name for name in vars(xm.Client) if not name.startswith("_") and name != "close"]


class Checked:
    """A client whose every result must have exactly its method's declared shape."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        method = getattr(self._client, name)
        declared = get_type_hints(method)["return"]
        shape = TypeAdapter(list[declared], config=ConfigDict(extra="forbid"))

        def call(*args, **options):
            result = method(*args, **options)
            assert type(result) is dict
            shape.validate_python([result], strict=True)
            return result

        return call


@pytest.fixture
def checked(node):
    with node.client() as client:
        yield Checked(client)


def test_records_and_links_have_their_declared_shapes(checked):
    checked.create("person", {"name": "Ada", "city": "Oslo"})
    checked.apply([{"op": "put", "type": "team", "values": {"name": "Core"}}])
    checked.link("Ada", "Core", "member")
    checked.update("Ada", {"city": "Rome"})
    assert checked.feedback("Ada", helped=True)["trust"] > checked.get("Core")["trust"]
    for page in (checked.nodes(), checked.links(), checked.backlinks("Core"), checked.path("Ada", "Core")):
        assert page["items"]
    assert checked.search("Ada", explain=True)["items"] and checked.ask("Ada")["evidence"]
    assert checked.context("Ada Oslo")["items"]
    assert checked.sparql("SELECT * { ?s ?p ?o }")["results"]["bindings"]
    assert checked.sparql("ASK { ?s ?p ?o }")["boolean"]
    assert checked.unlink("Ada", "Core", "member")["deleted"]
    assert checked.history("Ada")["total"] == 4
    assert checked.add("Hello")["added"] == checked.archive_all({"role": "user"})["count"] == 1
    assert checked.delete_all({"role": "user"})["count"] == checked.purge_all({"role": "user"})["count"] == 1
    assert checked.merge("Core", "Ada", dry_run=True)["clashes"]
    assert checked.delete("Ada")["deleted"]
    checked.undo()
    assert checked.get("Ada")["properties"]["city"] == "Rome"


def test_jobs_rules_and_schemas_have_their_declared_shapes(checked, node):
    job = checked.write("Ada moved to Rome", wait=False)
    assert checked.job(job["id"], wait=True)["status"] == "waiting_for_model"
    assert [each["id"] for each in checked.jobs()["items"]] == [job["id"]]
    rule = checked.instruct("Use tabs")
    assert (
        checked.instructions()["items"][0]["id"] == checked.context()["instructions"][0]["id"] == rule["id"]
    )
    with node.client() as client:
        client.apply_schema("tasks")
    assert checked.schema()["objects"]
    assert checked.spaces()["items"]


def test_a_shared_link_works_narrows_and_ends(checked, node, peer):
    checked.create("note", {"name": "n"})
    shared = checked.share("read,query", ttl="1h", types=["note"])
    with peer.client(remote=shared["link"]) as guest:
        narrower = guest.share(["read"])
        assert guest.get("n") and guest.capabilities()["total"] == 2
        assert checked.capabilities()["items"]
        assert checked.revoke(shared["id"])["status"] == "revoked"
    with peer.client(remote=narrower["link"]) as guest, pytest.raises(xm.Denied):
        guest.get("n")


def test_a_dropped_space_is_gone(node):
    with node.client() as client:
        client.drop_space(node.space)
        assert node.space not in [space["name"] for space in client.each(client.spaces)]


def test_each_goes_through_every_page(node):
    with node.client() as client:
        client.apply([{"op": "put", "type": "note", "values": {"n": n, "text": "tea"}} for n in range(7)])
        for items in (
            client.each(client.nodes, "note", limit=3),
            client.each(client.search, "tea", limit=2),
            client.each(client.call, "query.nodes", limit=1),
        ):
            assert sorted(item["properties"]["n"] for item in items) == list(range(7))


def test_triples_come_as_a_graph(node):
    with node.client() as client:
        ada = rdflib.URIRef(client.create("person", {"name": "Ada", "age": 36})["iri"])
        graph = client.graph()
        assert graph.value(ada, XM.age).toPython() == 36 and (ada, rdflib.RDF.type, XM.person) in graph
        made = client.graph('CONSTRUCT { [] rdfs:label "hei"@no; rdfs:seeAlso ?s } { ?s a xm:person }')
        assert made.value(made.value(None, rdflib.RDFS.seeAlso, ada), rdflib.RDFS.label).language == "no"
        assert not client.graph("CONSTRUCT WHERE { ?s a xm:nothing }")
        for query in ("SELECT * { ?s ?p ?o }", "ASK {}", "SELECT ?subject ?predicate ?object {}"):
            with pytest.raises(xm.InvalidInput, match="CONSTRUCT"):
                client.graph(query)


def test_the_async_client_has_every_method():
    assert [name for name in METHODS if not inspect.iscoroutinefunction(getattr(xm.AsyncClient, name))] == [
        "in_space",
        "each",
    ]


def test_importing_the_package_loads_nothing_that_a_command_does_not_need():
    code = "import sys, xm; print(*sys.modules); assert all(hasattr(xm, name) for name in xm.__all__)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"anyio", "pydantic", "rdflib", "xm.types.common", "xm.transfer"} & set(loaded.split())
