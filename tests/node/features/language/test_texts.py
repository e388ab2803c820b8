"""Written texts, while no model reads them."""

import pytest

from xm.errors import Denied

from .replies import configure


@pytest.fixture(autouse=True)
def no_model(node, server):
    configure(node, server, model=None)


def test_a_space_that_holds_only_texts_does_not_look_empty(node, owner, holder):
    owner.write("The zebra budget is 900.")
    assert [each["properties"] for each in owner.nodes("text")["items"]] == [
        {"content": "The zebra budget is 900."}
    ]
    assert owner.nodes()["items"] == owner.nodes("text")["items"]
    assert [(each["type"], each["records"]) for each in owner.call("query.types")["items"]] == [("text", 1)]
    assert next(each for each in owner.each(owner.spaces) if each["name"] == node.space)["records"] == 1
    owner.create("note", {"name": "n"})
    assert [each["type"] for each in owner.each(owner.nodes, limit=1)] == ["text", "note"]
    assert (owner.nodes(limit=1)["total"], holder("read", types=["note"]).nodes()["total"]) == (2, 1)


@pytest.mark.parametrize("operation", ["node.delete", "node.purge", "undo"])
def test_a_waiting_job_ends_with_its_text(owner, operation):
    job = owner.write("Sam earns more now.")
    owner.call(operation, ref=None if operation == "undo" else job["text"])
    assert owner.call("job.status", id=job["id"])["status"] == "failed"


def test_a_purge_names_the_texts_that_still_mention_the_record(node, owner):
    owner.create("person", {"name": "Sam"})
    kept, other = (owner.write(text)["text"] for text in ("Sam earns more now.", "Samples came."))
    notices = node.run("node", "purge", "Sam", "--yes").stderr
    assert kept in notices and other not in notices


def test_a_capability_for_chosen_records_adds_no_text(owner, holder):
    owner.create("person", {"name": "Al"})
    with pytest.raises(Denied, match="chosen records"):
        holder("read,write", records=["Al"]).write("Anything at all.")
