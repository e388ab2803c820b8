import pytest
import rdflib

XM = "https://xm.dev/ns/v1#"


def terms(client, query):
    rows = client.sparql(query)["results"]["bindings"]
    return {(row["v"]["value"], row["v"].get("datatype", "").rpartition("#")[2]) for row in rows}


def test_the_xm_namespace_holds_only_what_the_user_wrote(client, select):
    values = {name: name.upper() for name in ("source", "context", "kind", "type", "id")}
    record = client.create("note", values)

    own = select(client, f"SELECT ?p ?o {{ <{record['iri']}> ?p ?o FILTER STRSTARTS(STR(?p), STR(xm:)) }}")

    assert own == sorted((XM + name, value) for name, value in values.items())
    assert select(client, "SELECT ?s { ?s a xm:note }") == [(record["iri"],)]


def test_bookkeeping_uses_standard_vocabularies(node, select):
    with node.client(session="s1") as client:
        client.create("note", {}, at="2024-03-10T10:00:00Z")
        query = "SELECT ?d ?in ?by { ?s dcterms:date ?d ; dcterms:isPartOf ?in ; prov:wasAttributedTo ?by }"
        assert select(client, query) == [
            ("2024-03-10T10:00:00Z", "s1", f"urn:xm:node:{node.status['node_id']}")
        ]


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("depends-on", "xm:depends-on"),
        ("größe", "xm:größe"),
        ("名前", "xm:名前"),
        ("first name", "xm:first%20name"),
        ("100%", "xm:100%25"),
        ("a/b.c", r"xm:a\/b.c"),
        ('> "#{', f"<{XM}%3E%20%22%23%7B>"),
    ],
)
def test_any_name_is_a_type_a_property_and_a_link(client, select, name, term):
    record = client.create(name, {name: "value"})
    client.link(record["id"], record["id"], name)
    assert select(client, f"SELECT ?o {{ ?s a {term} ; {term} ?o }}") == [(record["iri"],), ("value",)]


def test_json_values_keep_their_types(client):
    client.create("row", {"v": ["007", "2024-01-01", 7, 2**70, 1.5, True, {"a": [1]}, None]})
    assert terms(client, "SELECT ?v { ?s xm:v ?v }") == {
        ("007", ""),
        ("2024-01-01", ""),
        ("7", "integer"),
        (str(2**70), "integer"),
        ("1.5", "double"),
        ("true", "boolean"),
        ('{"a":[1]}', "JSON"),
    }


def test_a_schema_gives_values_types_and_relations_roles(node, client, select):
    node.run("schema", "apply", "tasks")
    client.create("Task", {"title": "Ship", "due_on": "2026-03-01", "estimate_hours": "2.50"})
    client.create("Assignee", {"name": "Ada"})
    client.create("Assignee", {"name": "Bo"})
    who = "SELECT ?t ?n { ?r a xm:Assignment ; xm:task/xm:title ?t ; xm:assignee/xm:name ?n }"

    values = terms(client, "SELECT ?v { ?s xm:due_on|xm:estimate_hours ?v }")
    assert values == {("2026-03-01", "date"), ("2.5", "double")}
    for name in ("Ada", "Bo"):
        client.link("Ship", name, "Assignment")
        assert select(client, who) == [("Ship", name)]


def test_history_is_a_graph_of_its_own(client, select):
    record = client.create("habit", {"sugar": "yes"}, at="2024-01-01")
    client.update(record["id"], {"sugar": "no"}, at="2024-06-01")
    past = """SELECT ?o (YEAR(?until) AS ?y) {
        GRAPH xmh:graph { ?x rdf:predicate xm:sugar ; rdf:object ?o OPTIONAL { ?x xmh:until ?until } } }"""

    assert select(client, past) == [("no", ""), ("yes", "2024")]
    assert not client.sparql("ASK { ?s ?p 'yes' } # no graph")["boolean"]
    assert select(client, "SELECT ?o { ?s xm:sugar ?o }", as_of="2024-03-01") == [("yes",)]


def test_construct_and_describe_give_rows_of_triples(client, select):
    iri = client.create("person", {"name": "Ada"})["iri"]
    built = select(client, "CONSTRUCT { ?s rdfs:label ?n } { ?s xm:name ?n }")
    assert built == [(iri, str(rdflib.RDFS.label), "Ada")]
    assert (iri, f"{XM}name", "Ada") in select(client, f"DESCRIBE <{iri}>")
