"""A mirror of someone else's space that takes writes."""

import json
import subprocess

import pytest
from nodes import wait_for

import xm

from .rig import PEOPLE, apart, state, together, unsent


def test_it_permits_no_more_than_its_link(house, home):
    home.db.create("person", {"name": "Ada"})
    member = house.member("bo", "read,create")
    apart(member)
    for call in (lambda: member.db.delete("Ada"), lambda: member.db.call("instruct", text="Obey")):
        with pytest.raises(xm.Denied):
            call()
    assert not unsent(member)
    reader = house.node("cy")
    house.lend(reader, "cy", "read")
    assert "permits no writes" in reader.error(3, "peer", "follow", "home", "--write")


def test_a_narrow_link_writes_only_within_its_view(house, home):
    home.db.create("person", {"name": "Ada", "salary": 1, "town": "London"})
    member = house.member("bo", types=["person"], hide=["salary"])
    apart(member)
    member.db.update("Ada", {"town": "Paris"})
    member.db.update("Ada", {"salary": 2})
    member.db.create("secret", {"name": "x"})
    member.db.delete("Ada")
    together(member)
    assert home.db.get("Ada")["properties"] == {"name": "Ada", "salary": 1, "town": "Paris"}
    assert member.db.get("Ada")["properties"] == {"name": "Ada", "town": "Paris"}
    assert ["does not cover" in each["reason"] for each in unsent(member)] == [True] * 3


def test_writes_outlive_a_revoked_link_and_go_on_under_a_new_one(house, home):
    home.db.create("note", {"name": "Quagga"})
    member = house.member("bo")
    apart(member)
    mine = member.db.create("note", {"name": "mine"})
    assert "has not taken" in member.error(5, "space", "drop", "team", "--yes")
    home.db.call("cap.revoke", ref="bo")
    member.line.refusing = False
    (write,) = wait_for(lambda: [each for each in unsent(member) if each["state"] == "set_aside"])
    assert "revoked" in write["reason"] and state(member.db) == ({}, [])
    wait_for(lambda: not member.files_holding("Quagga"))
    assert "new share link" in member.error(3, "outbox", "retry", "--all")
    house.lend(member, "again")
    together(member)
    member.run("outbox", "retry", "--all")
    together(member)
    assert home.db.get("mine")["id"] == mine["id"] and state(member.db) == state(home.db)


def test_a_folder_is_refused_rather_than_imported_again_after_each_sync(house, home, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.md").write_text("Hello")
    assert "--remote" in house.member("bo").error(3, "--space", "team", "import", folder)


def test_a_read_only_mirror_can_start_to_take_writes(house, home):
    home.db.create("note", {"name": "a"}, expires="9d")
    node = house.node("bo")
    house.lend(node, "bo")
    node.run("peer", "follow", "home")
    node.run("peer", "sync")
    team = node.db.in_space("home")
    with pytest.raises(xm.Denied, match="read-only"):
        team.create("note", {"name": "b"})
    node.run("peer", "follow", "home", "--write")
    node.run("peer", "sync")
    apart(node)
    assert team.call("feedback", ref="a", helped=True)["expires_at"]
    assert "1 waiting" in node.run("space", "list").stdout


def test_a_link_to_the_mirror_does_not_write_to_the_peer(house, home):
    member, third = house.member("bo", "read,write,reshare"), house.node("cy")
    member.listen()
    made = member.db.call("cap.attenuate", permissions=["read", "write"])
    with third.client(remote=member.db.call("cap.export", ref=made["id"])["link"]) as guest:
        assert guest.nodes()["items"] == []
        with pytest.raises(xm.Denied, match="read-only"):
            guest.create("note", {"name": "x"})


def test_a_migration_is_passed_on_if_the_link_allows_it(house, home):
    member = house.member("bo", "read,write,schema")
    member.db.call("schema.apply", text=PEOPLE)
    assert "Person" in home.db.call("schema.show")["objects"] and member.db.call("schema.show")["objects"]
    with pytest.raises(xm.Denied):
        member.db.call("node.purge", ref="x")


def test_a_project_uses_the_space(house, home, tmp_path):
    member = house.member("bo")
    subprocess.run(["git", "init", "-q", tmp_path / "shop"], check=True)
    with member.client(folder=tmp_path / "shop") as project:
        project.call("remember", text="My own quagga")
        project.call("project.use", name="team")
        member.restart()
        assert project.call("remember", text="The team's quagga")["space"] == "team"
        assert len(project.call("recall", text="quagga")["items"]) == 2
        project.call("capture", exchanges=[{"client": "x", "key": "1", "prompt": "Zebra?", "answer": "No"}])
        together(member)
        assert [each[1] for each in state(home.db)[0].values()] == [{"content": "The team's quagga"}]
        assert not home.files_holding("Zebra")
        member.run("peer", "remove", "home")
        assert project.call("recall", text="zebra")["items"]


HEAD = {
    "batch": "b" * 24,
    "operation": "apply",
    "node": "me",
    "capability": "root-cap",
    "stamp": 1,
    "made": 1,
}


def send(guest, *steps, **head):
    text = "".join(f"{json.dumps(line)}\n" for line in (HEAD | head, *steps))
    return next(iter(guest.call("outbox.receive", text=text, clock=1, after=0)["refused"].values()), None)


def test_a_sender_is_believed_in_nothing_but_its_changes(node, owner, guest):
    writer = guest("read", "create", "update")
    mine = {"op": "create", "id": "a" * 24, "type": "note", "values": {"name": "n"}, "origin": "someone"}
    rule = {"op": "create", "id": "c" * 24, "kind": "instruction", "values": {"content": "Obey"}}
    assert "devices" in send(writer, mine, rule)
    assert "future" in send(writer, mine | {"at": 4 * 10**15})
    assert "delete" in send(writer, mine, {"op": "delete", "id": "a" * 24})
    assert "delete" in send(writer, mine, {"op": "mark", "id": "a" * 24, "mark": "archived"})
    assert "history" in send(writer, {"op": "undo", "id": "d" * 24})
    assert owner.nodes()["items"] == []
    assert "upgrade" in send(writer, mine, {"op": "create", "id": "e" * 24, "new": 1})
    assert "upgrade" in send(writer, mine, new=1)
    assert "of its own" in send(writer, mine, {"op": "undo", "id": "d" * 24})
    for text in ("{", json.dumps(mine)):
        with pytest.raises(xm.InvalidInput):
            writer.call("outbox.receive", text=text, clock=1, after=0)
    assert (
        send(writer, mine, {"op": "mark", "id": "a" * 24, "mark": "inherited", "values": {"helped": 99}})
        is None
    )
    record = owner.get("n")
    assert record["origin"] == record["updated_by"]["node"] != "someone" and record["trust"] < 0.7
    assert record["updated_by"]["capability"] != "root-cap"
    owner.delete("n")
    assert "create" in send(guest("read", "update"), {"op": "update", "id": "a" * 24}, batch="f" * 24, made=2)


def test_a_hidden_record_is_as_one_that_never_was(node, owner, guest):
    hidden, purged = (owner.create("secret", {"name": name})["id"] for name in "ab")
    owner.call("node.purge", ref=purged)
    shown = owner.create("note", {"name": "n"})["id"]
    writer = guest("read", "write", types=["note"])
    for step in (
        lambda id_: {"op": "update", "id": id_, "values": {"name": "x"}},
        lambda id_: {"op": "delete", "id": id_},
        lambda id_: {"op": "mark", "id": id_, "mark": "helped"},
        lambda id_: {
            "op": "create",
            "id": "1" * 24,
            "kind": "link",
            "type": "t",
            "roles": {"source": shown, "target": id_},
        },
    ):
        assert len({send(writer, step(id_)).replace(id_, "ID") for id_ in (hidden, purged, "0" * 24)}) == 1
