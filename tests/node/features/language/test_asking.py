import pytest

from .replies import configure, query, reading

COUNT = "SELECT (COUNT(?c) AS ?n) { ?c a xm:Customer }"
SEARCH = {"kind": "search"}


@pytest.fixture
def stocked(shop):
    shop.create("Customer", {"name": "Ines", "city": "Graz"}, at="2020-01-01")
    shop.update("Ines", {"city": "Porto"})
    shop.create("Customer", {"name": "Olaf"})
    shop.create("Agent", {"name": "Tom"})
    shop.link("Ines", "Tom", "Account")
    for amount in (0.1, 0.1, 0.1):
        shop.create("Payment", {"amount": amount})
    return shop


ANSWERS = {
    COUNT: "2",
    "SELECT (COUNT(*) AS ?n) { ?c a xm:Agent }": "1",
    "SELECT (SUM(?a) AS ?sum) (GROUP_CONCAT(STR(?p)) AS ?evidence) { ?p xm:amount ?a }": "0.3",
    "SELECT ?a { ?p xm:amount ?a }": "0.1, 0.1, 0.1",
    "SELECT ?n { ?c a xm:Customer ; xm:name ?n FILTER NOT EXISTS { ?x xm:customer ?c } }": "Olaf",
    "SELECT ?c { ?x xm:customer ?c }": "Ines",
    "SELECT ?c { GRAPH xmh:graph { [] rdf:predicate xm:city ; rdf:object ?c ; xmh:until ?end } }": "Graz",
    'ASK { ?c xm:city "Graz" }': "no",
    'SELECT ?n { VALUES ?n { "Ines" "Zed" } ?c xm:name ?n }': "Ines",
    'SELECT (IF(SUM(?a) > 1, "over", "under") AS ?x) { ?p xm:amount ?a }': "under",
    'SELECT ("all" AS ?of) (COUNT(?p) AS ?n) { ?p xm:amount ?a }': "of: all, n: 3",
}


def test_the_engine_computes_the_answer(stocked, server):
    for sparql, answer in ANSWERS.items():
        server.will_say(query(sparql))
        reply = stocked.ask("A question?")
        assert (reply["answer"], reply["sparql"], reply["outcome"]) == (answer, sparql, "answered")
        assert len(server.requests) == 1


FAULTS = {
    "SELECT ?n { ?c xm:name ?n": "",
    "SELECT ?n { ?c xm:surname ?n }": "xm:surname",
    'SELECT ?c { ?c xm:name "ines" }': "stored as",
    'SELECT ?c { ?c xm:name "ines" FILTER(REGEX(STR(?c), "urn")) }': "stored as",
    "SELECT (?count AS ?n) { ?c a xm:Customer BIND(42 AS ?count) }": "written into",
    "PREFIX xm: <urn:other:> SELECT ?n { ?c xm:name ?n }": "prefix",
    "SELECT (42 AS ?n) {}": "stored data",
    'SELECT ("Zed" AS ?n) ?evidence { ?evidence a xm:Customer }': "written into",
    "SELECT (?x AS ?n) { ?c a xm:Customer BIND((6 * 7) AS ?x) }": "written into",
    "SELECT ?n { ?c a xm:Customer VALUES ?n { 42 } }": "written into",
    "CONSTRUCT { ?c xm:name 42 } { ?c a xm:Customer }": "SELECT",
}


def test_a_faulty_query_is_repaired_with_its_error(stocked, server):
    for sparql, complaint in FAULTS.items():
        server.will_say(query(sparql), query(COUNT))
        reply = stocked.ask("How many customers are there?")
        first, second = stocked.call("trace", id=reply["trace"])["steps"]
        assert (reply["answer"], first["query"], second["query"]) == ("2", sparql, COUNT)
        assert complaint in first["error"] and complaint in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("said", ["There are 42.", query('SELECT ("42" AS ?n) { ?c a xm:Customer }')])
def test_without_a_usable_query_there_is_evidence_and_no_answer(stocked, server, said):
    server.will_say(said)
    reply = stocked.ask("How old is Ines?")
    assert (reply["answer"], reply["outcome"], len(server.requests)) == (None, "unanswered", 3)
    assert reply["evidence"][0]["properties"]["name"] == "Ines"


def test_the_command_prints_the_answer_its_rows_or_its_records(node, stocked, server):
    server.will_say(query("SELECT ?city ?evidence { ?evidence xm:city ?city }"))
    assert node.run("ask", "Where?").stdout.startswith("Porto\n\nQuery: SELECT")
    assert node.run("ask", "Where?", "--format", "rows").stdout.lower().split() == ["city", "porto"]
    assert node.run("ask", "Where?", "--format", "records").stdout.startswith("2020-01-01 Customer ")


def test_a_question_can_be_asked_of_the_past(stocked, server):
    server.will_say(query("SELECT ?city { ?c xm:city ?city }"))
    assert stocked.ask("Where is Ines?", as_of="2021-01-01")["answer"] == "Graz"


def test_nothing_stored_differs_from_not_expressible(stocked, server):
    server.will_say(query("SELECT ?n { ?c xm:seats ?n }"))
    assert stocked.ask("How many seats has Ines?")["outcome"] == "nothing_stored"
    server.will_say({"kind": "inexpressible", "missing": "pets"}, {"answer": None, "quotes": []})
    reply = stocked.ask("What pets has Ines?")
    assert (reply["answer"], reply["outcome"]) == (None, "not_expressible")
    assert "pets" in reply["note"]


def test_stored_text_answers_what_the_schema_cannot(shop, server):
    server.will_say(reading())
    shop.write(f"{'It rained all day. ' * 200}Ines keeps two parrots. {'It rained again. ' * 100}")
    server.will_say({"kind": "inexpressible"}, {"answer": "Two parrots.", "quotes": ["keeps two parrots"]})
    reply = shop.ask("What pets does Ines keep?")
    assert (reply["answer"], reply["mode"], reply["outcome"]) == ("Two parrots.", "text", "not_expressible")


def test_with_a_filter_the_model_reads_only_what_passes_it(owner, server):
    owner.create("note", {"team": "red", "content": "The port is 8080"})
    owner.create("note", {"team": "blue", "content": "The port is 9090"})
    server.will_say({"answer": "9090", "quotes": ["The port is 9090"]})
    reply = owner.ask("What is the port?", filters={"team": "blue"})
    assert (reply["answer"], reply["sparql"]) == ("9090", None)
    assert len(server.requests) == 1 and "8080" not in repr(server.requests)


def test_an_answer_from_text_must_be_in_the_text(shop, server):
    server.will_say(reading())
    shop.write("Ines got a parrot yesterday.", at="2024-03-10")
    for answer, quote in (
        ("A cat", "got a cat"),
        ("A cat", "got a"),
        ("7", "a parrot"),
        ("2024-03-01", "yesterday"),
    ):
        server.will_say(SEARCH, {"answer": answer, "quotes": [quote]})
        assert shop.ask("Has Ines got 7 pets?")["answer"] is None
    server.will_say(SEARCH, {"answer": "2024-03-09", "quotes": ["yesterday"]})
    assert shop.ask("When did Ines get the parrot?")["answer"] == "2024-03-09"


def test_a_space_with_no_schema_is_asked_in_the_terms_that_it_uses(owner, server):
    owner.create("service", {"name": "billing", "port": 8080})
    server.will_say(query('SELECT ?port { ?s xm:name "billing" ; xm:port ?port }'))
    assert owner.ask("Which port has billing?")["rows"] == [{"port": 8080}]
    assert "xm:port" in server.requests[0].payload["classes"]["xm:service"]["properties"]


def test_without_a_model_a_question_gets_evidence(node, stocked, server):
    configure(node, server, model=None)
    reply = stocked.ask("Where is Ines?")
    assert (reply["answer"], reply["mode"], bool(reply["evidence"])) == (None, "search", True)


def test_a_trace_gives_the_cost_where_the_price_is_known(node, stocked, server):
    configure(node, server, model="openai/gpt-4o-mini")
    server.will_say("prose", query(COUNT))
    trace = stocked.call("trace", id=stocked.ask("How many?")["trace"])
    assert (trace["calls"], trace["tokens_in"], trace["tokens_out"]) == (2, 2_000, 200)
    assert trace["cost"] > 0
