from datetime import datetime, timedelta

import pytest
from nodes import wait_for

import xm


def found(client):
    return [bool(each["items"]) for each in (client.search("door"), client.context("door"), client.context())]


def test_a_memory_leaves_search_and_packs_at_its_moment_and_stays_stored(node, owner, guest):
    made = node.json("node", "create", "-t", "note", "-p", "name=door code", "--expires", "3d")
    start, end = (datetime.fromisoformat(made[name]) for name in ("created_at", "expires_at"))
    assert end - start == timedelta(days=3) and found(owner) == [True] * 3
    node.run("node", "update", "door code", "--expires", "0.3s")
    wait_for(lambda: found(owner) == [False] * 3)
    assert found(guest("read", types=["note"])) == [False] * 3
    assert owner.search("door", archived=True)["total"] == owner.get("door code")["version"] == 1
    owner.undo()
    assert owner.get("door code")["expires_at"] == made["expires_at"]
    assert "expires_at" not in owner.update("door code", {}, expires="never")


def test_a_write_keeps_an_expiry_unless_it_has_passed(owner, notices):
    owner.apply([{"op": "put", "type": "note", "values": {"name": "door"}, "expires": "2999-01-01"}])
    assert owner.update("door", {"code": 1})["expires_at"] == "2999-01-01T00:00:00Z"
    owner.update("door", {}, expires="1 March 2020")
    assert "has passed" in notices[-1]
    assert "expires_at" not in owner.update("door", {"code": 2}) and found(owner) == [True] * 3


@pytest.mark.parametrize("expires", ["3", "soon", "", "0d", "3M", "-3d", "2030-13-45"])
def test_an_unclear_expiry_is_refused(owner, expires):
    with pytest.raises(xm.InvalidInput):
        owner.create("note", {"name": "door"}, expires=expires)
    assert owner.nodes()["total"] == 0


def test_hiding_a_stored_record_by_an_expiry_needs_the_right_to_delete(owner, holder):
    editor = holder("read,create,update")
    editor.create("note", {"name": "door"}, expires="1d")
    editor.update("door", {}, expires="2d")
    with pytest.raises(xm.Denied, match="delete"):
        editor.update("door", {}, expires="1h")


def test_what_is_remembered_for_a_while_does_not_stand_in_for_what_lasts(node):
    passing = node.json("remember", "The door is open", "--expires", "1h")
    assert node.json("node", "get", passing["id"])["expires_at"]
    assert node.json("remember", "The door is open")["new"]


def test_a_reviewer_is_shown_a_proposed_expiry_and_gets_it(owner, holder):
    owner.create("note", {"name": "door"})
    holder("propose").update("door", {}, expires="3d")
    (waiting,) = owner.call("proposal.list")["items"]
    assert waiting["changes"][0]["diff"]["(expires)"]["from"] is None
    owner.call("proposal.accept", id=waiting["id"], shown=waiting["shown"])
    assert owner.get("door")["expires_at"]


def test_expired_records_can_be_restored_by_filter(owner):
    owner.create("note", {"name": "door"}, expires="2020-01-01")
    assert owner.archive_all({"name": "door"}, restore=True)["count"] == 1 and found(owner) == [True] * 3
