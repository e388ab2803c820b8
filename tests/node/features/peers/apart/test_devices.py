import subprocess

import pytest
from nodes import wait_for

import xm

from .rig import PEOPLE, apart, state, together, unsent, values_in_history

EXACT = ("version", "at", "created_at", "updated_at", "origin", "updated_by", "trust", "archived", "session")
EXCHANGE = {"client": "x", "key": "1", "prompt": "Where is the zebra?", "answer": "In the barn"}


def names(node):
    return [each["name"] for each in node.db.call("space.list")["items"]]


def rules(db, **where):
    return sorted(each["content"] for each in db.call("instruction.list", **where)["items"])


def clone(folder, url="git@example.org:team/shop.git"):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", url], check=True)
    return folder


def test_an_invitation_works_once_and_for_fifteen_minutes(house, home, clocks):
    laptop, thief = house.node("laptop"), house.node("thief")
    late = house.invitation(laptop, "laptop")
    home.clock.advance(hours=0.26)
    assert "expired" in laptop.error(3, "device", "join", late, "--yes")
    link = house.invitation(laptop, "laptop")
    assert "--yes" in laptop.error(2, "device", "join", link)
    assert "other machine" in home.error(2, "device", "join", link, "--yes")
    assert [each["state"] for each in home.json("device", "list")["items"]] == ["this node", "invited"]
    assert "Joined as laptop" in laptop.run("device", "join", link, "--yes").stdout
    assert "claimed" in thief.error(3, "device", "join", link, "--yes")
    assert "used already" in laptop.error(3, "device", "join", link, "--yes")
    assert "home node" in laptop.error(5, "device", "invite", "phone")
    assert "joined already" in home.error(5, "device", "invite", "laptop")
    ordinary = house.carried(thief, home.share(permissions=["read"]))
    assert "no invitation" in thief.error(2, "device", "join", ordinary, "--yes")
    assert "--listen" in thief.error(2, "device", "invite", "phone")
    home.clock.advance(days=30)
    home.restart()
    home.db.create("note", {"name": "later"})
    together(laptop)
    assert laptop.db.get("later")
    assert [each["name"] for each in laptop.json("cap", "list")["items"]] == ["root-cap"]
    assert laptop.json("peer", "list")["items"] == []


def test_all_spaces_follow_both_ways_and_exactly(house, home):
    work = home.db.in_space("work")
    work.call("schema.apply", text=PEOPLE, strict=True)
    work.create("Person", {"name": "Ada", "town": "London"})
    work.update("Ada", {"name": "Ada L"})
    work.call("feedback", ref="Ada L", helped=True)
    home.db.call("instruct", text="Answer briefly", layer="user")
    home.db.call("instruct", text="Use the Xanadu proxy", layer="local")
    laptop, phone = house.device("laptop"), house.device("phone")
    laptop.db.call("instruct", text="Use the Yggdrasil proxy", layer="local")
    laptop.db.call("instruct", text="Write tests", layer="user")
    laptop.db.call("capture", exchanges=[EXCHANGE])
    laptop.db.in_space("later").create("note", {"name": "n"})
    laptop.db.in_space("later").update("n", {"x": 1})
    home.db.call("space.create", name="empty")
    home.run("device", "sync")
    assert names(home) == names(laptop) == names(phone) == ["default", "empty", "later", "work"]
    for space in ("work", "later", "default.conversations"):
        theirs, ours = phone.db.in_space(space), home.db.in_space(space)
        assert state(theirs, *EXACT) == state(ours, *EXACT) != ({}, [])
    assert values_in_history(phone.db.in_space("work"), "Ada L", "name") == ["Ada", "Ada L"]
    assert phone.db.in_space("work").call("schema.show") == work.call("schema.show")
    assert "owner on laptop" in phone.run("--space", "later", "node", "history", "n").stdout
    recalled = phone.db.call("recall", text="zebra")["text"]
    assert "barn" in recalled and "reported" not in recalled
    # A purge makes each copy anew, and the local rules stay where they are.
    home.db.call("node.purge", ref=home.db.create("note", {"name": "x"})["id"])
    together(laptop, phone)
    assert rules(phone.db) == ["Answer briefly", "Write tests"]
    assert rules(laptop.db) == ["Answer briefly", "Use the Yggdrasil proxy", "Write tests"]
    assert not laptop.files_holding("Xanadu") and not home.files_holding("Yggdrasil")
    assert all(each.json("doctor")["healthy"] for each in (home, laptop, phone))


def test_what_a_device_has_is_merged_after_a_preview(house, home, tmp_path):
    laptop = house.node("laptop")
    for node, town in ((home, "London"), (laptop, "Paris")):
        node.db.call("schema.apply", text=PEOPLE)
        node.db.create("Person", {"name": "Ada", "town": town})
        node.db.call("instruct", text="Answer briefly", layer="user")
        with node.client(folder=clone(tmp_path / f"{town}-shop")) as project:
            project.call("remember", text=f"Deploy from {town}")
            project.call("instruct", text=f"Greet {town}")
            project.call("capture", exchanges=[EXCHANGE | {"answer": town}])
        with node.client(folder=clone(tmp_path / town / "site", f"git@example.org:{town}/site")) as other:
            other.call("remember", text=f"The site of {town}")
    laptop.db.call("schema.apply", text=f"{PEOPLE}  Pet: {{fields: {{name: {{type: str}}}}}}")
    rex = laptop.db.create("Pet", {"name": "Rex"})
    laptop.db.link("Ada", "Rex", "has")
    laptop.db.update("Rex", {"name": "Rex II"})
    laptop.db.in_space("diary").create("note", {"name": "Xanadu"})
    home.db.in_space("taxes").create("note", {"name": "Yggdrasil"})
    link = house.invitation(laptop, "laptop", leave_out=["taxes"])
    preview = laptop.json("device", "join", link, "--leave-out", "diary", "--dry-run")["spaces"]
    assert {(each["space"], each["action"], each["into"]) for each in preview} == {
        ("default", "merge", "default"),
        ("diary", "leave out", None),
        ("project-Paris-shop", "merge", "project-London-shop"),
        ("project-site", "send", None),
        ("project-site", "receive", "project-site"),
    }
    assert len(state(home.db)[0]) == 1
    laptop.run("device", "join", link, "--leave-out", "diary", "--yes")
    assert not unsent(laptop) and state(laptop.db, *EXACT) == state(home.db, *EXACT)
    assert values_in_history(home.db, "Ada", "town") == ["London", "Paris"]
    assert values_in_history(home.db, rex["id"], "name") == ["Rex", "Rex II"]
    assert state(home.db)[1] == [("has", home.db.get("Ada")["id"], rex["id"])]
    assert "Pet" in home.db.call("schema.show")["objects"] and rules(laptop.db) == ["Answer briefly"]
    for node, town in ((home, "London"), (laptop, "Paris")):
        with node.client(folder=tmp_path / f"{town}-shop") as project:
            assert len(project.call("recall", text="deploy zebra")["items"]) == 4
            assert rules(project) == ["Answer briefly", "Greet London", "Greet Paris"]
        with node.client(folder=tmp_path / town / "site") as other:
            assert [each["passage"] for each in other.call("recall", text="site")["items"]] == [
                f"The site of {town}"
            ]
    assert not home.files_holding("Xanadu") and not laptop.files_holding("Yggdrasil")
    laptop.run("device", "leave-out", "diary", "--undo")
    together(laptop)
    assert home.db.in_space("diary").get("Xanadu")


def test_two_devices_that_make_one_space_apart_get_one(house, home, tmp_path):
    laptop, phone = house.device("laptop"), house.device("phone")
    apart(laptop, phone)
    for name, node in (("laptop", laptop), ("phone", phone)):
        node.db.in_space("trip").create("note", {"name": name})
        with node.client(folder=clone(tmp_path / f"on-{name}")) as project:
            project.call("remember", text=name)
    together(laptop, phone)
    assert names(home) == ["default", "project-on-laptop", "trip"]
    assert len(state(laptop.db.in_space("trip"))[0]) == 2
    assert state(phone.db.in_space("project-on-phone")) == state(home.db.in_space("project-on-laptop"))


def test_a_project_is_one_on_both_with_its_rules_also_when_it_gains_a_remote(house, home, tmp_path):
    with home.client(folder=clone(tmp_path / "there")) as there:
        there.call("remember", text="Deploy on Tuesdays")
        laptop = house.device("laptop")
        with laptop.client(folder=clone(tmp_path / "here")) as here:
            here.call("instruct", text="Write tests")
            assert here.call("recall", text="deploy")["items"]
        together(laptop)
        assert rules(there) == ["Write tests"]
    subprocess.run(["git", "init", "-q", new := tmp_path / "new"], check=True)
    for remote in (None, "git@example.org:me/new"):
        if remote:
            subprocess.run(["git", "-C", new, "remote", "add", "origin", remote], check=True)
        with laptop.client(folder=new) as here:
            here.call("remember", text="Zebras first")
        together(laptop)
    with home.client(folder=clone(tmp_path / "new-there", remote)) as there:
        assert there.call("recall", text="zebras")["items"]


def test_what_needs_the_home_node_is_passed_there_or_says_so(house, home):
    laptop = house.device("laptop")
    laptop.db.create("Person", {"name": "Quagga"})
    note = laptop.db.call("remember", text="Xanadu")
    laptop.db.in_space("old").create("note", {"name": "Yggdrasil"})
    together(laptop)
    calls = {
        "schema.apply": {"text": PEOPLE},
        "node.purge": {"ref": "Quagga"},
        "forget": {"refs": [note["short_id"]], "erase": True},
        "consolidate": {},
        "space.drop": {"name": "old"},
    }
    apart(laptop)
    for operation, arguments in calls.items():
        with pytest.raises(xm.Unreachable, match="needs a connection"):
            laptop.db.call(operation, **arguments)
    together(laptop)
    laptop.run("cap", "create", "--permissions", "read,admin", "--name", "app")
    assert "only the owner" in laptop.error(3, "--cap", "app", "node", "purge", "Quagga", "--yes")
    for operation, arguments in calls.items():
        laptop.db.call(operation, **arguments)
    assert laptop.db.call("schema.show") == home.db.call("schema.show") and names(laptop) == ["default"]
    for node in (home, laptop):
        wait_for(lambda node=node: not any(map(node.files_holding, ("Quagga", "Xanadu", "Yggdrasil"))))
    laptop.db.call("schema.rollback")
    assert laptop.db.call("schema.history") == home.db.call("schema.history")


def test_a_dropped_space_goes_everywhere_but_for_what_was_never_sent(house, home):
    for space in ("a", "b"):
        home.db.in_space(space).create("note", {"name": "Quagga"})
    laptop = house.device("laptop")
    apart(laptop)
    laptop.db.in_space("b").update("Quagga", {"town": "Xanadu"})
    laptop.db.in_space("b").create("note", {"name": "mine"})
    for space in ("a", "b"):
        home.db.call("space.drop", name=space)
    together(laptop)
    assert names(laptop) == ["b", "default"]
    assert [each["examples"][0]["values"] for each in unsent(laptop)] == [{"name": "mine"}]
    wait_for(lambda: not laptop.files_holding("Quagga") and not laptop.files_holding("Xanadu"))
    laptop.run("outbox", "retry", "--all")
    together(laptop)
    assert home.db.in_space("b").get("mine")


def test_a_removed_device_keeps_ordinary_spaces(house, home):
    home.db.create("note", {"name": "shared"})
    laptop = house.device("laptop")
    apart(laptop)
    laptop.db.create("note", {"name": "unsent"})
    wait_for(lambda: laptop.json("device", "list")["items"][0]["state"] == "away")
    assert laptop.json("device", "list")["items"][1]["waiting"] == 1
    assert home.json("device", "list")["items"][1]["seen_at"]
    home.run("device", "remove", "laptop", "--yes")
    home.db.create("note", {"name": "after"})
    laptop.line.refusing = False
    wait_for(lambda: not laptop.json("device", "list")["items"])
    assert sorted(each[1]["name"] for each in state(laptop.db)[0].values()) == ["shared", "unsent"]
    assert "mirror" not in laptop.json("space", "list")["items"][0] and len(state(home.db)[0]) == 2
    assert "cut this device off" in laptop.error(3, "device", "sync")
    laptop.db.call("undo")
    laptop.db.call("node.purge", ref="shared")
    assert laptop.json("doctor")["healthy"] and not home.json("device", "list")["items"]


def test_a_device_becomes_the_home_and_the_others_bring_what_it_lacks(house, home):
    home.db.create("person", {"name": "Ada", "town": "London"})
    laptop, phone = house.device("laptop"), house.device("phone")
    apart(laptop)
    laptop.db.create("note", {"name": "of the laptop"})
    home.db.update("Ada", {"town": "Paris"})
    home.db.call("feedback", ref="Ada", helped=True)
    together(phone)
    trust = phone.db.get("Ada")["trust"]
    home.stop()
    phone.db.create("note", {"name": "of the phone"})
    assert "home of 1 space" in laptop.run("device", "promote", "--yes").stdout
    house.listen(laptop)
    phone.run("device", "join", house.invitation(phone, "phone", home=laptop), "--yes")
    assert state(laptop.db, *EXACT) == state(phone.db, *EXACT) and len(state(phone.db)[0]) == 3
    assert values_in_history(laptop.db, "Ada", "town") == ["London", "Paris"]
    assert laptop.db.get("Ada")["trust"] == trust and not unsent(phone)


def test_joining_again_repeats_nothing_and_brings_its_purges(house, home):
    for name in ("Ada", "Quagga"):
        home.db.create("Person", {"name": name, "age": 1})
    home.db.call("feedback", ref="Ada", helped=True)
    home.db.call("node.archive", ref="Ada")
    home.db.call("schema.apply", text=f"{PEOPLE}  Pet: {{fields: {{name: {{type: str}}}}}}")
    home.db.call("node.archive", ref="Ada", restore=True)
    laptop = house.device("laptop")
    laptop.run("device", "leave-out", "default")
    laptop.db.call("node.purge", ref="Quagga")
    home.db.call("schema.apply", text=PEOPLE.replace("      age: {type: int}\n", ""), allow_loss=True)
    before = home.db.get("Ada"), home.db.call("schema.show")
    assert "no space 'typo'" in laptop.run("device", "leave-out", "typo").stderr
    laptop.run("device", "leave-out", "default", "--undo")
    together(laptop)
    assert (home.db.get("Ada"), home.db.call("schema.show")) == before and not unsent(laptop)
    assert state(laptop.db, *EXACT) == state(home.db, *EXACT)
    wait_for(lambda: not home.files_holding("Quagga") and not laptop.files_holding("Quagga"))


def test_a_restored_device_keeps_a_record_purged(house, home, tmp_path):
    home.db.create("note", {"name": "Quagga"})
    laptop = house.device("laptop")
    laptop.db.backup(tmp_path / "backup")
    laptop.db.call("node.purge", ref="Quagga")
    apart(laptop)
    laptop.run("restore", tmp_path / "backup", "--yes")
    assert state(laptop.db) == ({}, [])


def test_a_bare_undo_takes_a_local_rule_and_not_the_write_before_it(house, home):
    laptop = house.device("laptop")
    laptop.db.create("note", {"name": "keep"})
    together(laptop)
    laptop.db.call("instruct", text="Use my proxy", layer="local")
    home.db.create("note", {"name": "news"})
    together(laptop)
    laptop.db.call("undo")
    together(laptop)
    assert rules(laptop.db) == [] and len(state(home.db)[0]) == 2 and not unsent(laptop)


def test_the_writes_to_a_space_that_was_made_apart_are_said_to_wait(house, home):
    laptop = house.device("laptop")
    apart(laptop)
    laptop.db.in_space("fresh").create("note", {"name": "n"})
    assert laptop.json("device", "list")["items"][1]["waiting"] == 1
    assert all("fresh" in laptop.run(*command).stderr for command in (["outbox", "list"], ["doctor"]))
    assert "1 not yet sent" in laptop.db.in_space("fresh").call("recall.start")["text"]


def test_what_a_restored_home_lacks_is_set_aside_on_the_devices(house, home, tmp_path):
    home.db.create("person", {"name": "Ada", "town": "London"})
    laptop = house.device("laptop")
    home.db.backup(tmp_path / "backup")
    home.db.update("Ada", {"town": "Paris"})
    laptop.db.create("note", {"name": "later"})
    laptop.db.in_space("new").create("note", {"name": "elsewhere"})
    together(laptop)
    before = state(laptop.db)
    apart(laptop)
    home.run("restore", tmp_path / "backup", "--yes")
    home.start()
    together(laptop)
    assert state(laptop.db) == state(home.db) != before and home.db.in_space("new").get("elsewhere")
    assert ["restored" in each["reason"] for each in unsent(laptop)] == [True, True]
    laptop.run("outbox", "retry", "--all")
    together(laptop)
    assert state(laptop.db) == state(home.db) == before


def test_only_a_device_gets_the_journal(node, guest, owner):
    owner.create("note", {"name": "x"})
    admin = guest("read", "write", "history", "admin")
    for operation, arguments in {
        "device.news": {},
        "device.journal": {"space_id": "x"},
        "device.offer": {"name": "x", "keys": [], "taken": []},
        "device.seed": {"text": ""},
        "outbox.list": {},
    }.items():
        with pytest.raises(xm.Denied):
            admin.call(operation, **arguments)


def test_devices_pair_through_a_relay(new_node):
    relay, home, laptop = (new_node(name).start() for name in ("relay", "home", "laptop"))
    relay.run("relay", "serve", "--listen", "127.0.0.1:0")
    home.run("relay", "use", relay.run("relay", "grant", "home").stdout.strip())
    laptop.run("remember", "--user", "Tea at five")
    laptop.run("device", "join", "-", "--yes", input=home.run("device", "invite", "laptop").stdout)
    assert "Tea at five" in home.run("recall", "tea").stdout
