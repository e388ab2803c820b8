import csv
import io
import json

import pytest
import rdflib
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import xm


def shown(memory):
    skipped = ("space", "version", "updated_by")
    return [{k: v for k, v in each.items() if k not in skipped} for each in memory.client.nodes()["items"]]


def test_json_lines_bring_everything_to_another_node_once(office, there):
    office.client.write("Ada likes tea.", wait=False)
    exported = office.dump()

    first = there.load(exported)

    assert (first["created"], first["linked"]) == (5, 3)
    assert shown(there) == shown(office)
    assert there.dump() == exported
    for memory in (there, office):
        again = memory.load(exported)
        assert (again["unchanged"], again["linked"]) == (5, 0)
        assert memory.dump() == exported


def test_an_import_can_be_undone_and_made_again_and_outlasts_its_schema(office, there):
    exported = office.dump()
    there.load(exported)
    there.client.call("undo")
    assert there.records() == [] and there.client.call("schema.show")["objects"]
    assert there.load(exported)["created"] == 4
    assert there.links() == office.links()
    there.client.call("schema.rollback", allow_loss=True)
    assert len(there.records("note")) == 2


def test_an_old_export_displaces_nothing_newer_and_a_new_one_updates(office, there):
    old = office.dump()
    there.load(old)
    office.client.update("Ada", {"salary": 9})
    office.client.delete("Core")

    assert office.load(old)["skipped"] == 2
    assert office.records("Team") == [] and office.client.get("Ada")["properties"]["salary"] == 9
    assert there.load(office.dump())["updated"] == 1
    assert there.client.get("Ada")["properties"]["salary"] == 9


def test_a_record_that_has_the_key_takes_the_values_and_links(office, there):
    there.client.call("schema.apply", text=office.client.call("schema.show")["text"])
    ada = there.client.create("Person", {"name": "Ada"}, at="2019-01-01")["id"]
    there.load(office.dump())
    assert there.client.get(ada)["properties"]["salary"] == 8
    assert there.links() == office.links()


@pytest.mark.parametrize(
    ("format", "parser"),
    [("turtle", "turtle"), ("ntriples", "nt"), ("nquads", "nt"), ("trig", "turtle"), ("jsonld", "json-ld")],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rdf_is_what_sparql_sees_and_comes_back(office, there, format, parser):
    exported = office.dump(format=format)
    count = office.client.sparql("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")["results"]["bindings"][0]["n"]
    assert len(rdflib.Graph().parse(data=exported, format=parser)) == int(count["value"])

    there.client.call("schema.apply", text=office.client.call("schema.show")["text"])
    there.load(exported)

    assert there.links() == office.links()
    assert sorted(there.dump(format="nt").splitlines()) == sorted(office.dump(format="nt").splitlines())
    if format == "turtle":
        again = office.load(exported)
        assert (again["unchanged"], again["linked"]) == (4, 0)


TEXTS = st.lists(st.sampled_from([*"'=+-@\t\r\n \",;\x00\ufeff", "xm:id", "007"]) | st.text(max_size=2)).map(
    "".join
)
NAMES = st.sampled_from(["id", "type", "xm:id", "'xm:id", "=a", "a,b", "sep=;", "é"])
VALUES = TEXTS | st.integers() | st.booleans() | st.floats(-9, 9) | st.lists(TEXTS, max_size=2)


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(NAMES, VALUES), min_size=1, max_size=6), st.sampled_from(["csv", "tsv"]))
def test_a_table_holds_no_formula_and_comes_back_as_it_was(here, there, records, format):
    here.load("\n".join(json.dumps({"type": "row", "properties": each}) for each in records))
    exported = here.dump(format=format)

    for row in csv.reader(io.StringIO(exported[1:]), delimiter="," if format == "csv" else "\t"):
        for cell in row:
            if cell.lstrip().startswith(("=", "+", "-", "@")):
                assert isinstance(json.loads(cell), int | float)
    there.load(exported)
    assert there.records() == here.records()


def test_a_newer_format_is_refused(here):
    with pytest.raises(xm.InvalidInput, match="upgrade xm"):
        here.load('{"xm_export": 3}')


def test_the_command_writes_a_file_whole_or_not_at_all(office, peer, tmp_path):
    node, file = office.node, tmp_path / "out.ttl"
    file.write_text("before")
    assert "no format" in node.error(2, "export", file, "--format", "xlsx")
    assert file.read_text() == "before"

    peer.run("--remote", node.share(permissions=["read"]), "export", file)

    assert file.read_text() == office.dump(format="turtle")
    assert list(tmp_path.iterdir()) == [file]
    assert node.run("export").stdout == office.dump()
