import json

import pytest

import xm

TURTLE = """
@prefix foaf: <http://xmlns.com/foaf/0.1/> . @prefix s: <https://schema.org/> . @prefix : <http://e.test/> .
:ada a foaf:Person, s:Author ; foaf:name "Ada" ; s:name "A. Lovelace" ; :age 36 ; :height 1.70 ;
    :nick "a", "b" ; :motto "Hello"@en, "Salut"@fr ; foaf:homepage <http://e.test/~ada> ;
    :weight "60"^^:kg ; foaf:knows [ foaf:name "Bo" ] .
"""


def test_foreign_rdf_keeps_what_it_can_and_tells_of_the_rest(here):
    here.load(TURTLE)

    assert here.records("Person") == [
        {
            "name": "Ada",
            "name_2": "A. Lovelace",
            "age": 36,
            "height": 1.7,
            "nick": ["a", "b"],
            "motto": "Hello",
            "motto@fr": "Salut",
            "homepage": "http://e.test/~ada",
            "weight": "60",
            "iri": "http://e.test/ada",
            "types": ["Author"],
        }
    ]
    assert here.links() == {("Ada", "knows", "Bo")}
    assert all(map(here.told, ("name_2", "'@en'", "e.test/kg", "'types'")))
    again = here.load(TURTLE)
    assert (again["unchanged"], again["linked"]) == (2, 0)


def test_a_later_file_adds_to_a_subject_and_links_to_it(here):
    here.load('<http://e.test/a> <http://e.test/name> "A" <http://e.test/g> .')
    here.load('{"@id": "http://e.test/b", "name": "B", "my size": 2, "likes": {"@id": "http://e.test/a"}}')
    assert here.records() == [
        {"name": "A", "iri": "http://e.test/a", "graph": "http://e.test/g"},
        {"name": "B", "my size": 2, "iri": "http://e.test/b"},
    ]
    assert here.links() == {("B", "likes", "A")}


def test_bad_rdf_is_refused_and_the_daemon_lives(here, tmp_path):
    pid = here.node.status["pid"]
    with pytest.raises(xm.InvalidInput, match="line 2 of the Turtle"):
        here.load('<a> <b> "c" .\n<a> <b> ; .', format="turtle")
    with pytest.raises(xm.InvalidInput, match="fetches nothing"):
        here.load(json.dumps({"@context": (tmp_path / "context.jsonld").as_uri(), "name": "A"}))
    with pytest.raises(xm.LimitExceeded, match="nested too deeply"):
        here.load("<a> <b> " + "<<( <a> <b> " * 200_000 + "<c>" + " )>>" * 200_000 + " .")
    assert here.records() == [] and here.node.status["pid"] == pid


@pytest.mark.parametrize(
    "text",
    [
        "name,born_on,salary\nBo,2001-12-30,1200\n",
        "sep=;\nStaff list;;\n\nName;Born on;SALARY;\n;;;\n Bo ;30.12.2001;1200;\n",
        'Staff\nname\tborn_on\tsalary\n"Bo"\t30 Dec 2001\t1200\nname\tborn_on\tsalary\n',
        "```csv\nname,born_on,salary\nBo,2001-12-30,1200\n```\n",
    ],
)
def test_a_table_is_read_as_people_save_it(office, text):
    assert office.load(text, type="person")["created"] == 1
    assert office.client.get("Bo")["properties"] == {"name": "Bo", "born_on": "2001-12-30", "salary": 1200}
    assert office.load(text, type="person")["unchanged"] == 1


def test_a_row_that_looks_like_a_sum_is_pointed_out(here):
    assert here.load("item,cost\nTea,3\nTotal:,3\n", type="expense")["created"] == 2
    assert here.told("line 3 became a record")


@pytest.mark.parametrize(
    ("row", "cause"),
    [("Cy,01/02/2001", "ambiguous"), ("Cy,,extra", "has no name"), ('"Cy,', "quotation mark")],
)
def test_a_bad_row_is_named_by_its_line(office, row, cause):
    with pytest.raises(xm.InvalidInput, match=f"{cause}.*line 4 of the CSV"):
        office.load(f'name,born_on\n"B\no",2001-01-01\n{row}\n', type="Person")
    assert len(office.records("Person")) == 1


def test_the_mcp_memory_file_may_name_a_missing_entity_or_one_twice(here):
    lines = [
        {"type": "relation", "from": "Ada", "to": "Acme", "relationType": "works at"},
        {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Likes tea"]},
        {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Likes tea", "Sails"]},
    ]
    text = "\n".join(map(json.dumps, lines))

    assert here.load(text, filename="memory.json")["format"] == "mcp-memory"

    assert here.records("person") == [{"name": "Ada", "observations": ["Likes tea", "Sails"]}]
    assert here.records("entity") == [{"name": "Acme"}]
    assert here.links() == {("Ada", "works at", "Acme")}
    before = here.dump()
    here.load(text)
    assert here.dump() == before
    with pytest.raises(xm.InvalidInput, match="line 4 of"):
        here.load(text + '\n{"type": "entity", "name": "Bo"\n' + text)


def test_a_mem0_dump_keeps_times_runs_and_metadata(here):
    memory = {
        "id": "7b1f",
        "memory": "Takes sugar",
        "hash": "9e",
        "metadata": {"topic": "tea"},
        "created_at": "2024-07-20T01:30:36.275141-07:00",
        "updated_at": None,
        "user_id": "ada",
        "run_id": "r1",
    }
    here.load(json.dumps({"results": [memory]}, indent=2))

    (record,) = here.client.search("sugar")["items"]
    assert (record["at"], record["session"]) == ("2024-07-20T08:30:36.275141Z", "r1")
    assert record["properties"] == {
        "memory": "Takes sugar",
        "metadata": {"topic": "tea"},
        "user_id": "ada",
        "mem0_id": "7b1f",
    }
    assert here.load(json.dumps([memory]))["unchanged"] == 1
    assert here.load(json.dumps(memory | {"memory": "No sugar", "updated_at": "2025-01-01"}))["updated"] == 1
    assert here.load(json.dumps([memory]))["skipped"] == 1
