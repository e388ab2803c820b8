import json

import pytest

GOOD = '{"type": "note", "properties": {"content": "kept?"}}\n'


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def test_lines_keep_their_order_values_time_and_session(node):
    values = {"zip": "007", "n": 7, "ok": True, "tags": ["a", "b"], "text": "one\u2028two\x85three\n"}
    text = lines(
        {"type": "message", "properties": values, "at": "2024-03-10T12:00:00+02:00", "session": "s1"},
        {"type": "message", "properties": {"n": 8}, "session": 2},
        {"type": "message", "properties": {"n": 9}},
    )

    assert node.run("import", "-", "--session", "run", input=text).stdout == "Imported 3 records: 3 created\n"

    records = node.json("query", "nodes")["items"]
    assert [record["properties"] for record in records] == [values, {"n": 8}, {"n": 9}]
    assert [record["session"] for record in records] == ["s1", "2", "run"]
    assert records[0]["at"].startswith("2024-03-10T10:00:00")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"type": "note", "properties": {', "not valid JSON"),
        ("[", "one object a line"),
        ("{", "one object a line"),
        ('{"type": "note"}', "'properties' as an object"),
        ('{"type": "note", "propertys": {}}', "unknown key 'propertys'"),
        ('{"type": "", "properties": {}}', "name is empty"),
        ('{"type": "note", "properties": {"a": 1, "a": 2}}', "same key twice"),
        ('{"type": "note", "properties": {"a": NaN}}', "NaN"),
        ('{"type": "note", "properties": {"a": "\\ud800"}}', "Unicode"),
        ('{"type": "note", "properties": {}, "at": "someday"}', "someday"),
        ('{"type": "note", "properties": {}, "at": 1710000000}', "'at' must be"),
        ('{"type": "note", "properties": {}, "session": true}', "'session' must be"),
    ],
)
def test_one_bad_line_is_named_and_nothing_is_imported(node, line, cause):
    error = json.loads(node.run("import", "-", "--json", input=f"{GOOD}\n{line}\n{GOOD}", code=2).stderr)[
        "error"
    ]
    assert cause in error["message"] and "line 3" in error["message"]
    assert error["line"] == 3
    with node.client() as client:
        assert client.nodes()["total"] == client.search("kept")["total"] == 0


def test_a_file_saved_on_windows_is_read(node, tmp_path):
    (tmp_path / "notes.jsonl").write_text(f"{GOOD}\n{GOOD.strip()}", encoding="utf-8-sig", newline="\r\n")
    assert node.json("import", tmp_path / "notes.jsonl")["imported"] == 2


def test_an_unreadable_or_empty_file_is_refused_with_the_cause(node, tmp_path):
    (tmp_path / "wide.jsonl").write_text(GOOD, encoding="utf-16")
    assert "save it as UTF-8" in node.error(2, "import", tmp_path / "wide.jsonl")
    assert "No such file" in node.error(2, "import", tmp_path / "missing.jsonl")
    assert "directory" in node.error(2, "import", tmp_path)
    assert "no records" in node.error(2, "import", "-", input="\n")


def test_a_file_of_several_pieces_is_still_all_or_nothing(node):
    records = [{"type": "page", "properties": {"n": n, "text": "é🎉" * 5000}} for n in range(250)]

    assert "line 251" in node.error(2, "import", "-", input=lines(*records) + "oops")
    assert node.json("query", "nodes")["total"] == 0

    assert node.json("import", "-", input=lines(*records))["imported"] == 250
    with node.client() as client:
        stored = client.nodes(limit=250)["items"]
    assert [each["properties"] for each in stored] == [each["properties"] for each in records]


def test_a_file_of_several_pieces_reaches_another_node(node, peer):
    text = lines(*({"type": "page", "properties": {"text": "🎉" * 10_000}} for _ in range(210)))
    peer.run("--remote", node.share(permissions=["create"]), "import", "-", input=text)
    assert node.json("query", "nodes", "--limit", 1)["total"] == 210


def test_keyed_records_are_updated_and_counted(node):
    node.run("schema", "apply", "tasks")

    def tasks(**statuses):
        return lines(
            *({"type": "Task", "properties": {"title": t, "status": s}} for t, s in statuses.items())
        )

    node.run("import", "-", input=tasks(a="todo", b="todo"))
    counts = node.json("import", "-", input=tasks(a="todo", b="done", c="todo"))
    assert [counts[name] for name in ("created", "updated", "unchanged")] == [1, 1, 1]
    assert "line 2" in node.error(2, "import", "-", input=tasks(a="done", b="perhaps"))
    assert node.json("node", "get", "a")["properties"]["status"] == "todo"


def test_a_dry_run_or_a_repeated_key_imports_nothing(node):
    assert "dry run" in node.run("import", "-", "--dry-run", input=GOOD).stderr
    for _ in range(2):
        node.run("import", "-", "--idempotency-key", "once", input=GOOD)
    assert node.json("query", "nodes")["total"] == 1
