import socket
import subprocess

import psutil
import pytest
from nodes import ENDLESS_QUERY, wait_for

import xm


@pytest.fixture
def endpoint():
    """The IRI of a listener that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"<http://127.0.0.1:{server.getsockname()[1]}/>"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def stocked(client):
    """A space with a record, which still answers after the test."""
    client.create("note", {"content": "service"})
    yield client
    assert client.sparql("ASK { ?s a xm:note }")["boolean"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE URL { ?s ?p ?o } }",
        "ASK { sErViCe silent URL { ?s ?p ?o } }",
        "ASK{SERVICESILENTURL{?s ?p ?o}}",
        "PREFIX e: URL ASK { SERVICEe:x { ?s ?p ?o } }",
        "PREFIX : URL PREFIX servicx: URL PREFIX service: URL ASK { ?s ?p ?o . service:x { ?s ?p ?o } }",
        "ASK { SERVICE # why\n URL { ?s ?p ?o } }",
        "ASK { VALUES ?at { URL } SERVICE ?at { ?s ?p ?o } }",
        "ASK { ?s ?p ?o FILTER EXISTS { { SELECT * { SERVICE URL { ?s ?p ?o } } } } }",
        "CONSTRUCT { ?s ?p ?o } { ?s ?p 1SERVICE URL { ?s ?p ?o } }",
        "ASK { ?s ?p '''\n#'''.SERVICE URL { ?s ?p ?o } }",
    ],
)
def test_service_is_refused_in_every_spelling(stocked, endpoint, query):
    with pytest.raises(xm.InvalidInput, match="SERVICE is refused"):
        stocked.sparql(query.replace("URL", endpoint), timeout=60)


@pytest.mark.parametrize("keyword", [r"\u0053ERVICE", r"SERVIC\U00000045", "ſERVICE"])
def test_an_escaped_service_does_not_parse(stocked, endpoint, keyword):
    with pytest.raises(xm.InvalidInput):
        stocked.sparql(f"ASK {{ {keyword} {endpoint} {{ ?s ?p ?o }} }}", timeout=60)


def test_the_word_service_is_fine_as_a_name_or_text(stocked, select):
    stocked.create("Service", {"service": "billing"})
    query = "SELECT ?service { ?s a xm:Service ; xm:service ?service . ?n xm:content 'service' } # SERVICE"
    assert select(stocked, query) == [("billing",)]


def test_from_fetches_nothing(stocked, endpoint):
    assert not stocked.sparql(f"ASK FROM {endpoint} {{ ?s ?p ?o }}")["boolean"]


@pytest.mark.parametrize(
    "update",
    [
        "LOAD URL",
        "# select\nPREFIX ask: URL insert data { ask:a a xm:note }",
        "DELETE WHERE { ?s ?p ?o }",
        "CLEAR ALL",
    ],
)
def test_updates_are_refused(stocked, endpoint, update):
    with pytest.raises(xm.InvalidInput, match=r"updates .* are refused"):
        stocked.sparql(update.replace("URL", endpoint))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (" ", "the query is empty"),
        ("# add all\nSELECT * { ?s ?p", r"line 2, column 17 \('SELECT \* { \?s \?p'\)$"),
        ("SELECT * { ?s a xm:service", "syntax error .* line 1"),
        ("ASK { ?s foaf:name ?o }", "Prefix not found$"),
        ("SELECT ?o { ?s ?p ?o } GROUP BY ?s", "variable that is unbound$"),
        ("SELECT ?x { BIND(xm:f(1) AS ?x) }", "function .* not supported"),
    ],
)
def test_a_bad_query_is_an_error_that_names_the_place_or_cause(stocked, query, message):
    with pytest.raises(xm.InvalidInput, match=message):
        stocked.sparql(query)


def test_a_cross_join_stops_at_its_deadline(node, stocked):
    stocked.sparql("ASK {}")
    workers = node.workers()
    with pytest.raises(xm.LimitExceeded, match=r"time limit of 0\.2 s"):
        stocked.sparql(ENDLESS_QUERY, timeout=0.2)
    assert not all(worker.is_running() for worker in workers)


def test_a_running_query_blocks_nobody_and_ends_with_its_client(new_node):
    node = new_node().start()
    with node.client() as client:
        client.create("note", {})
        client.sparql("ASK {}")
        (worker,) = node.workers()
        idle = worker.cpu_times().user
        with subprocess.Popen(node.command("query", "sparql", ENDLESS_QUERY, "--timeout", 600)) as command:
            try:
                wait_for(lambda: worker.cpu_times().user > idle + 0.1)
                client.create("other", {})
                assert client.sparql("ASK { ?s a xm:other }")["boolean"]
            finally:
                command.kill()
    wait_for(lambda: not psutil.pid_exists(worker.pid))


def test_a_query_that_crashes_the_engine_is_an_error(stocked):
    with pytest.raises(xm.LimitExceeded, match="too deeply nested"):
        stocked.sparql("ASK " + "{" * 40_000 + "}" * 40_000)


def doubled(times):
    """A pattern that binds `?text` to 16 * 2**times characters."""
    steps = " ".join(f"BIND(CONCAT(?x{n}, ?x{n}) AS ?x{n + 1})" for n in range(times))
    return f"BIND('0123456789abcdef' AS ?x0) {steps} BIND(?x{times} AS ?text)"


def product(width, *names):
    return " ".join(f"VALUES ?{name} {{ {' '.join(map(str, range(width)))} }}" for name in names)


def test_a_query_that_hoards_memory_is_stopped(stocked):
    hoard = f"{{ {doubled(16)} }} {product(2000, 'n')} BIND(CONCAT(?text, STR(?n)) AS ?copy)"
    with pytest.raises(xm.LimitExceeded, match="MiB of memory"):
        stocked.sparql(f"SELECT ?n {{ {hoard} }} ORDER BY ?copy", timeout=120)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        pytest.param("ASK {}" + " " * 100_000, "100,000 characters", id="query"),
        pytest.param(f"SELECT ?c {{ {product(317, 'a', 'b')} }}", "100,000 rows", id="rows"),
        pytest.param(
            f"CONSTRUCT {{ [] xm:p ?a }} {{ {product(317, 'a', 'b')} }}", "100,000 rows", id="triples"
        ),
        pytest.param(f"SELECT ?text {{ {{ {doubled(16)} }} {product(65, 'n')} }}", "64 MiB", id="bytes"),
    ],
)
def test_what_is_too_large_is_refused_and_never_cut_short(stocked, query, message):
    with pytest.raises(xm.LimitExceeded, match=message):
        stocked.sparql(query, timeout=120)
