"""Written texts, while no model reads them."""

import pytest

from xm.errors import Denied

from .replies import configure


@pytest.fixture(autouse=True)
def no_model(node, server):
    configure(node, server, model=None)


def test_texts_are_listed_by_their_type_and_only_by_it(owner):
    owner.write("The zebra budget is 900.")
    assert [each["properties"] for each in owner.nodes("text")["items"]] == [
        {"content": "The zebra budget is 900."}
    ]
    assert owner.nodes()["total"] == 0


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
