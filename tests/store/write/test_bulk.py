"""Deleting, archiving and purging by filter."""

import json

import pytest

import xm

OLD = {"metadata.app": "old"}
METHODS = pytest.mark.parametrize("method", ["delete_all", "archive_all", "purge_all"])


@pytest.fixture
def notes(owner):
    for n in range(15):
        owner.create("note", {"name": f"zebra{n}", "metadata": {"app": "old" if n < 12 else "new"}})
    owner.create("task", {"name": "chore", "metadata": {"app": "old"}})
    owner.link("zebra0", "zebra14", "cites")
    return owner


def state(client):
    return [(each["id"], each["properties"], each["archived"]) for each in client.each(client.nodes)], [
        each["id"] for each in client.links()["items"]
    ]


@METHODS
def test_a_dry_run_counts_and_shows_examples_and_binds_the_real_run(notes, method):
    before, run = state(notes), getattr(notes, method)
    trial = run(OLD, type="note", dry_run=True)
    assert (trial["count"], trial["batch"], state(notes)) == (12, None, before)
    assert [each["label"] for each in trial["examples"]] == [f"zebra{n}" for n in range(10)]
    notes.update("zebra13", {"metadata": {"app": "old"}})
    with pytest.raises(xm.Conflict, match="differ"):
        run(OLD, type="note", shown=trial["shown"])
    notes.undo()
    assert run(OLD, type="note", shown=trial["shown"])["count"] == 12
    assert notes.search("note", types=["note"])["total"] == 3 and notes.get("chore")
    assert run(OLD, type="note")["count"] == 0


@pytest.mark.parametrize("method", ["delete_all", "archive_all"])
def test_one_undo_takes_all_of_it_back(notes, method):
    before = state(notes)
    batch = getattr(notes, method)(OLD)["batch"]
    assert state(notes) != before
    assert notes.undo()["undone"] == batch and state(notes) == before


def test_a_batch_may_be_larger_than_any_request(owner):
    lines = (json.dumps({"type": "row", "properties": {"n": n}}) for n in range(10_050))
    owner.call("import", text="\n".join(lines))
    assert owner.delete_all({"n": {"gte": 1}})["count"] == 10_049
    assert owner.nodes()["total"] == 1
    owner.undo()
    assert owner.nodes()["total"] == 10_050


@METHODS
@pytest.mark.parametrize(
    "empty",
    [None, {}, [], {"AND": []}, {"OR": [{}]}, {"NOT": []}, {"name": {"nin": []}}, {"name": {"contains": ""}}],
)
def test_an_empty_filter_never_means_everything(owner, method, empty):
    owner.create("note", {"name": "n"})
    with pytest.raises(xm.InvalidInput, match="empty filter"):
        getattr(owner, method)(empty, type="note")
    assert owner.search("n")["total"] == 1


def test_a_session_with_its_texts_can_be_chosen_and_archived_records_restored(node, notes, connect):
    (chat := connect(node, session="chat")).add("Hello")
    chat.write("A text")
    assert notes.archive_all(in_session="chat")["count"] == 2
    assert notes.archive_all(in_session="chat", restore=True)["count"] == 2
    assert notes.delete_all(in_session="chat")["count"] == 2


def test_a_purge_reaches_deleted_records_and_every_file(node, notes):
    notes.update("zebra1", {"pin": "quagga-1234"})
    notes.search("quagga")
    notes.delete("zebra1")
    assert notes.purge_all(OLD)["count"] == 13
    assert node.files_holding("quagga-1234") == [] and notes.links()["total"] == 0


def test_a_purge_erases_the_name_of_a_session_that_is_left_empty(node, connect):
    (chat := connect(node, session="okapi-chat")).add("Hello")
    chat.purge_all(in_session="okapi-chat")
    assert node.files_holding("okapi-chat") == []


def test_a_link_removes_only_what_it_sees_and_all_of_it_or_nothing(notes, holder):
    assert holder("read,delete", types=["task"]).delete_all(OLD)["count"] == 1
    notes.link("zebra5", notes.create("diary", {"name": "d"})["id"], "cites")
    before = state(notes)
    for refused in (holder("read,delete", types=["note"]), holder("write"), holder("read,update")):
        with pytest.raises(xm.Denied):
            refused.delete_all(OLD)
    assert state(notes) == before


@pytest.mark.parametrize("verb", ["delete", "archive", "purge"])
def test_the_command_needs_a_filter_and_a_yes(node, notes, verb):
    command = ("node", verb, "--filter", "metadata.app=old", "--type", "note")
    trial = node.run(*command, "--dry-run").stdout
    assert f"Would {verb} 12 records" in trial and "zebra9" in trial and "and 2 more" in trial
    assert "12 records?" in node.error(2, *command)
    assert "name a record" in node.error(2, "node", verb, "--type", "note", "--yes")
    assert "does not go with a REF" in node.error(2, *command, "zebra1", "--yes")
    assert node.json(*command, "--yes")["count"] == 12
    assert node.run(*command).stdout == "No record matches.\n"
