"""Files as people have them."""

import json

import pytest

import xm

PROSE = [
    "We use Postgres, Redis, and Kafka.\nDeploys are on Tuesdays, Thursdays, and Fridays.\n",
    "We use Postgres, not MySQL\nAda likes tea, not coffee\n",
    "Dear Bo,\n\nthanks; see you soon.\nAda\n",
    "milk, eggs\nbread, butter\n",
    "Shopping\nmilk\neggs\n",
    "We paid 1,000\nThey paid 2,000\n",
    "\tIt was late\n\tNobody came\n",
    "[2026-03-01] Deployed, at last\n[2026-03-02] Rolled back, again\n",
    "call(a,b)\ncall(c,d)\n",
    "Deploys\n\nWe ship on Tuesdays.\n\n| who | what |\n|---|---|\n| Ada | DB |\n",
    "Hi Ada,\nthanks for the notes,they help\nWe use Postgres,Redis and more\n",
    "我们使用Postgres,还有Redis\n部署在周二,不在周五\n",
    "Roles\nOwner\tAda\nBackup\tBo\nAsk them first.\n",
    "[ ] buy milk\n[x] call Bo, today\n",
    "<b>Important</b> news, for all\n",
]


@pytest.mark.parametrize("name", ["notes.md", "notes.txt", "notes"])
def test_prose_is_a_note_and_never_a_table(here, tmp_path, name):
    for n, text in enumerate(PROSE):
        (folder := tmp_path / str(n)).mkdir()
        (folder / name).write_text(text)
        here.client.import_file(folder / name, type="note")
    assert here.records() == [{"title": "notes", "file": name, "content": text.rstrip()} for text in PROSE]


@pytest.mark.parametrize("text", [*PROSE[:3], *PROSE[5:]])
def test_prose_without_a_file_is_refused_with_the_ways_to_say_what_it_is(here, text):
    with pytest.raises(xm.InvalidInput, match=r"--format csv.*\.md"):
        here.load(text, type="thing")


def test_a_table_in_a_text_file_is_still_one(here, tmp_path):
    (file := tmp_path / "staff.txt").write_text("Staff\nname\tBorn on\nAda\t1990\n")
    here.client.import_file(file, type="person")
    for text in ("name, age\nBo, 3\n", "name\nCy\n"):
        here.load(text, type="person")
    assert here.records() == [{"name": "Ada", "Born on": "1990"}, {"name": "Bo", "age": "3"}, {"name": "Cy"}]


@pytest.mark.parametrize(
    "text",
    [
        "name,Do you agree?\nAda,yes\n",
        "first name, name\nA, Ada\n",
        ",Staff list\nname,city\nAda,Oslo\n",
        ",,name\na,1,Ada\n",
    ],
)
def test_a_header_may_ask_a_question_or_stand_under_an_indented_title(here, text):
    here.load(text, type="answer")
    assert [each["name"] for each in here.records()] == ["Ada"]


@pytest.mark.parametrize(
    "text", [",city\n0,Oslo\n", '"","city"\r\n"0","Oslo"\r\n', "Cities\n;city\n0;Oslo\n"]
)
def test_a_first_column_without_a_name(here, text):
    here.load(text, type="place")
    assert here.records() == [{"column_1": "0", "city": "Oslo"}] and here.told("column 1 has no name")


def test_a_column_without_a_name_is_left_out_of_a_declared_type(office):
    office.load(",name\n0,Bo\n", type="Person", filename="file.csv")
    assert office.note("Bo") == {"name": "Bo"} and office.told("'column_1' was not kept")


def test_columns_of_one_name_are_all_kept(here):
    here.load("name,note,note,note_2,note\nAda,a,b,c,d\n", type="person")
    assert here.records() == [{"name": "Ada", "note": "a", "note_3": "b", "note_2": "c", "note_4": "d"}]
    assert here.told("two columns are named 'note'")


@pytest.mark.parametrize("text", ["name,Shoe size\nBo,9\n", '[{"name": "Bo", "Shoe size": 9}]'])
def test_a_column_that_the_schema_lacks_can_be_left_out(node, office, text):
    assert "--leave-out 'Shoe size'" in node.error(2, "import", "-", "-t", "Person", input=text)
    done = node.run(
        "import", "-", "-t", "Person", "--leave-out", "shoe_size", "--leave-out", "hat", input=text
    )
    assert office.note("Bo") == {"name": "Bo"} and "no 'hat' to leave out" in done.stderr


@pytest.mark.parametrize("more", [{}, {"memory": "16 GB"}, {"results": [1]}, {"properties": {"a": 1}}])
def test_plain_json_objects_are_one_record_each(here, more):
    objects = [{"id": 1, "name": "A", "size": {"w": 2}, **more}, {"id": 2, "name": "B"}]
    for text in (json.dumps(objects), json.dumps(objects, indent=2), "\n".join(map(json.dumps, objects))):
        assert here.load(text, type="thing", filename="file.json")["created"] == 2
    assert here.records() == objects * 3


def test_plain_objects_need_a_type_and_xms_own_do_not(here):
    with pytest.raises(xm.InvalidInput, match="--type"):
        here.load('[{"name": "A"}]')
    with pytest.raises(xm.InvalidInput, match=r"expected a JSON object \(line 2"):
        here.load('[{"name": "A"},\n3]', type="thing")
    assert here.load('[{"type": "note", "properties": {"a": 1}}]')["created"] == 1


def test_a_carriage_return_stays_in_turtle_and_ends_a_line_in_a_table(here, tmp_path):
    (turtle := tmp_path / "a.ttl").write_bytes(b'<http://e.test/a> <http://e.test/p> """x\ry\r\nz""" .\r\n')
    (table := tmp_path / "b.csv").write_bytes(b'name,p\r\nb,"x\r\ny"\r\n')
    here.client.import_file(turtle)
    here.client.import_file(table, type="row")
    assert (here.note("http://e.test/a")["p"], here.note("b")["p"]) == ("x\ry\r\nz", "x\ny")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ttl", ""),
        ("a.nt", "# none\n"),
        ("a.ttl", "@prefix : <a:> ."),
        ("a.json", "[]"),
        ("a.json", '{"results": []}'),
    ],
)
def test_a_valid_file_with_nothing_in_it_imports_nothing(node, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert node.json("import", tmp_path / name)["imported"] == 0


def test_a_record_is_found_by_what_it_was_imported_as_but_only_by_a_reader_of_that(here, guest):
    uuid = "7b1f0000-0000-4000-8000-000000000001"
    here.load('<http://e.test/a> <http://e.test/name> "A" ; <http://e.test/see> "http://e.test/b" .')
    here.load(json.dumps({"id": uuid, "memory": "Tea"}))
    assert here.note("<http://e.test/a>")["name"] == "A" and here.note(uuid)["memory"] == "Tea"
    for attempt in (
        lambda: here.note("http://e.test/b"),
        lambda: guest("read", types=["resource"], fields=["resource.name"]).note("http://e.test/a"),
        lambda: guest("update").client.update("http://e.test/a", {"name": "B"}),
    ):
        with pytest.raises(xm.NotFound):
            attempt()


def test_mem0s_typescript_spelling_and_its_export(here):
    memory = {
        "id": "1",
        "memory": "Tea",
        "createdAt": "2024-01-02",
        "updatedAt": "2024-03-04",
        "userId": "ada",
    }
    here.load(json.dumps({"version": 1, "kind": "mem0_oss_qdrant_export", "records": [memory]}, indent=2))
    [record] = here.client.nodes()["items"]
    assert (record["at"][:10], record["updated_at"][:10]) == ("2024-01-02", "2024-03-04")
    assert record["properties"] == {"memory": "Tea", "user_id": "ada", "mem0_id": "1"} and not here.notices


@pytest.mark.parametrize(
    ("page", "is_partial"),
    [
        ({"count": 1, "next": None}, False),
        ({"count": 9}, True),
        ({"next": "?page=2"}, True),
        ({"previous": "?"}, True),
    ],
)
def test_one_page_of_several_is_pointed_out(here, page, is_partial):
    here.load(json.dumps(page | {"results": [{"id": "1", "memory": "Tea"}]}))
    assert here.told("one page of several") == is_partial


def test_an_expiration_date_is_an_expiry(here, there):
    memories = [
        {"id": "1", "memory": "Old trial", "expiration_date": "2020-01-31"},
        {"id": "2", "memory": "New trial", "metadata": {"expiration_date": "2999-01-31"}},
    ]

    def found(memory, **options):
        return sorted(e["properties"]["memory"] for e in memory.client.search("trial", **options)["items"])

    assert here.load(json.dumps([*memories, {"memory": "Tea", "metadata": {"expiration_date": "never"}}]))
    assert here.told("have expired")
    there.load(here.dump())
    for memory in (here, there):
        assert found(memory) == ["New trial"] and found(memory, archived=True) == ["New trial", "Old trial"]
        assert "Old" not in memory.client.context("trial")["text"] + memory.client.call("recall")["text"]
        assert memory.client.nodes()["items"][0]["expires_at"] == "2020-01-31T23:59:59.999999Z"
    assert here.load(json.dumps([memories[0] | {"expiration_date": "2998-01-01"}]))["updated"] == 1
    there.client.call("node.archive", ref=there.client.nodes()["items"][0]["id"], restore=True)
    assert found(here) == found(there) == ["New trial", "Old trial"]


@pytest.mark.parametrize("ends", ["2020-01-31", "2999-01-31"])
def test_a_lasting_memory_never_gives_way_to_a_repeat_that_expires(here, ends):
    note = {"type": "note", "properties": {"content": "The trial runs on the staging cluster"}}
    here.load("\n".join(map(json.dumps, [note, note | {"expires_at": f"{ends}T00:00:00Z"}])))
    result = here.client.call("consolidate")
    assert (result["duplicate"], result["offers"]) == (0, [])
    assert [each for each in here.client.search("trial")["items"] if "expires_at" not in each]
