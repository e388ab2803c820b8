import io

import pyoxigraph
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result

from xm.node.transports.http.negotiation import choose
from xm.node.transports.http.sparql import GRAPH_FORMATS

XM = rdflib.Namespace("https://xm.dev/ns/v1#")
NAME = 'Åda "<&>", L'
NAMES = "SELECT ?name { ?s xm:name ?name }"


@pytest.fixture
def path(node, owner):
    owner.create("Person", {"name": NAME, "salary": 10})
    return f"/spaces/{node.space}/sparql"


@pytest.fixture
def client(api, token, path):
    return api(token("query"))


def test_a_query_comes_by_get_or_either_post(client, path):
    replies = [
        client.get(path, params={"query": NAMES}),
        client.get("/sparql", params={"query": NAMES + " #" + "long" * 5_000}),
        client.post(path, data={"query": NAMES}),
        client.post(path, content=NAMES, headers={"content-type": "application/sparql-query; charset=UTF-8"}),
    ]
    for reply in replies:
        assert reply.headers["content-type"] == "application/sparql-results+json"
        assert reply.json()["results"]["bindings"] == [{"name": {"type": "literal", "value": NAME}}]


def test_rows_come_in_each_format(client, path):
    for name, accept in ("xml", "application/sparql-results+xml"), ("csv", "text/csv"), ("tsv", "text/*"):
        reply = client.get(path, params={"query": NAMES}, headers={"accept": accept})
        assert [str(row[0]) for row in Result.parse(io.BytesIO(reply.content), name)] == [NAME]


def test_a_graph_comes_in_each_format(client, path):
    query = "# select\nPREFIX select:<urn:x#>BASE <urn:y> construct WHERE { ?s xm:name ?name }"
    for accept in GRAPH_FORMATS:
        reply = client.get(path, params={"query": query}, headers={"accept": accept})
        format_ = pyoxigraph.RdfFormat.from_media_type(reply.headers["content-type"])
        assert format_.media_type == accept
        assert [quad.object.value for quad in pyoxigraph.parse(reply.content, format_)] == [NAME]


def test_rows_that_look_like_triples_stay_rows(client, path):
    query = "PREFIX construct: <urn:x> SELECT ?subject ?predicate ?object { ?subject ?predicate ?object }"
    assert client.get(path, params={"query": query}, headers={"accept": "text/turtle"}).status_code == 406


def test_a_format_that_cannot_hold_the_answer_is_refused(client, path):
    cases = {
        "application/sparql-results+xml": r"SELECT ('\u001B' AS ?escape) {}",
        "application/ld+json": "CONSTRUCT { ?s xm:says <<( ?s a ?type )>> } { ?s a ?type }",
    }
    for accept, query in cases.items():
        assert client.get(path, params={"query": query}, headers={"accept": accept}).status_code == 406
        assert client.get(path, params={"query": query}).status_code == 200


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "a/one"),
        ("B/Two", "b/two"),
        ("*/*;q=0.1, b/*", "b/two"),
        ("a/one;q=0, */*", "b/two"),
        ("a/one; charset=utf-8; q=.2, b/two;q=0.15", "a/one"),
        ("c/three", None),
        ("nonsense, b/two", "b/two"),
        ("c/three, *; q=.2", "a/one"),
        ('a/one;note="x;q=1";q=0, b/two;q=0.1', "b/two"),
    ],
)
def test_the_most_welcome_type_is_chosen(accept, chosen):
    assert choose(accept, ["a/one", "b/two"]) == chosen


def test_what_the_endpoint_does_not_do_is_refused_by_name(client, path):
    update = "DELETE WHERE { ?s ?p ?o }"
    cases = [
        (client.post(path, data={"update": update}), "updates"),
        (client.post(path, data={"query": update}), "updates"),
        (client.post(path, content=update, headers={"content-type": "application/sparql-update"}), "updates"),
        (client.get(path, params={"query": NAMES, "default-graph-uri": "urn:g"}), "default-graph-uri"),
        (client.post(path, params={"named-graph-uri": "urn:g"}, data={"query": NAMES}), "named-graph-uri"),
        (client.post(path, params={"query": NAMES}, data={"query": NAMES}), "exactly one"),
        (client.get(f"{path}?query=%E9"), "UTF-8"),
        (client.get(path, params={"query": "SELECT"}), "syntax"),
    ]
    for reply, cause in cases:
        assert (reply.status_code, cause in reply.json()["error"]["message"]) == (400, True), cause
    assert client.post(path, json={"query": NAMES}).status_code == 415
    assert client.get(path, params={"query": NAMES}, headers={"accept": "*/*," * 2000}).status_code == 422


def test_without_a_query_the_service_describes_itself(client, path, url):
    assert rdflib.URIRef(url + path) in rdflib.Graph().parse(data=client.get(path).text).objects()


def test_the_endpoint_answers_from_the_capabilitys_view(api, token, path):
    everything = {"query": "CONSTRUCT WHERE { ?s ?p ?o }"}
    narrow = api(token("query", hide=["salary"]))
    text = narrow.get(path, params=everything).text
    assert ("xm:name" in text, "salary" in text) == (True, False)
    assert narrow.get("/spaces/other/sparql", params=everything).status_code == 403
    assert api(token("read")).get(path, params=everything).status_code == 403
    assert api().get(path, params=everything).status_code == 401


@pytest.mark.filterwarnings("ignore:Dataset.default_context")
@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
def test_rdflib_queries_it_unchanged(url, path, token, method):
    store = SPARQLStore(url + path, auth=("xm", token("query")), method=method)
    for graph in rdflib.Graph(store), rdflib.Dataset(store):
        assert [each.toPython() for each in graph.objects(None, XM.salary)] == [10]
        assert graph.query("ASK { ?s a xm:Person }").askAnswer
        assert len(graph.query("CONSTRUCT WHERE { ?s xm:name ?name }").graph) == 1
