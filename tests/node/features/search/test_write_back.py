"""A pack that is written back stores nothing twice, and loses nothing that is new."""

import pytest

from .memories import note

FORMATS = ("toon", "markdown", "json")
FACT = "The ledger really runs on the Postgres cluster"


@pytest.fixture
def node(shared_node, new_space):
    return new_space(shared_node)


def written(client, text):
    """What was stored of a text."""
    id_ = client.write(text)["text"]
    items = client.context(pools=["events"], budget=20_000)["items"]
    return next((item["properties"]["content"] for item in items if item["id"] == id_), None)


@pytest.mark.parametrize("format_", FORMATS)
def test_a_fact_stands_once_however_often_its_pack_is_written_back(client, format_):
    note(client, FACT, 'ledger: "a", b; content: c\n## d\t\x07', "ledger " + "and more words. " * 120)
    client.write("The ledger is audited in May")
    client.create("a team", {"name": "ledger", "size": 4, "tags": ["x", "007"], "_id": "mine"})
    client.create("a team", {"name": "core; ledger", "open": True, "share": 1.0, "empty": ""})
    client.link("ledger", "core; ledger", "needs")
    client.update("ledger", {"size": 5})
    client.call("instruct", text="Never push to main", layer="org")
    client.call("instruct", text="Always push to main")
    before = client.context("ledger", format=format_)["text"]
    for compress in (False, True, False):
        job = client.write(client.context("ledger", format=format_, compress=compress)["text"])
        assert client.call("job.status", id=job["id"])["status"] == "completed"
    assert client.context("ledger", format=format_)["text"] == before
    assert before.count(FACT) == 1


@pytest.mark.parametrize("format_", FORMATS)
def test_other_words_and_edited_lines_are_kept(client, format_):
    ids = note(client, FACT, "The port is 80")
    pack = client.context(format=format_)["text"].replace("is 80", "is 90")
    kept = written(client, f"I knew this: {pack}\nThe cache is Redis")
    assert all(part in kept for part in ("I knew this:", "port is 90", "cache is Redis", ids[0]))
    assert FACT not in kept


def test_a_stale_line_brings_back_no_former_value_and_confirms_no_guess(client, holder):
    (id_,) = note(client, "The port is 80")
    pack = client.context(format="markdown")["text"]
    assert holder("create").write(pack)["text"]
    client.update(id_, {"content": "The port is 90"})
    assert holder("read,create").write(pack)["text"]
    assert not client.write(pack)["text"]
    client.delete(id_)
    assert not client.write(pack)["text"]


def test_a_pack_from_another_space_is_stored_whole(node, client, connect):
    note(client, FACT)
    pack = client.context()["text"]
    assert written(connect(node, space=f"{node.space}-other"), pack) == pack
