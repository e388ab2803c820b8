"""What holds both for a device and for a mirror that takes writes."""

import json
import time
from contextlib import suppress

import pytest
from nodes import wait_for

import xm

from .rig import PEOPLE, apart, state, together, unsent, values_in_history


def towns(db):
    query = "SELECT ?name ?town { ?p xm:name ?name ; xm:town ?town }"
    rows = db.call("query.sparql", query=query)["results"]["bindings"]
    return sorted((row["name"]["value"], row["town"]["value"]) for row in rows)


def found(db, text):
    return [hit["id"] for hit in db.search(text)["items"] if text.lower() in str(hit["properties"]).lower()]


def test_a_write_shows_at_once_survives_a_kill_and_arrives_with_its_id(home, away):
    bo = home.db.create("person", {"name": "Bo", "town": "Oslo"})
    together(away)
    assert towns(away.db) == [("Bo", "Oslo")] and found(away.db, "Oslo") == [bo["id"]]
    apart(away)
    ada = away.db.create("person", {"name": "Ada", "town": "Quebec"})
    away.db.update("Bo", {"town": "Rome"})
    away.db.link("Ada", "Bo", "knows")
    away.db.call("feedback", ref="Bo", helped=True)
    away.db.call("write", text="The kettle is descaled", wait=False)
    for _ in range(2):
        assert found(away.db, "Quebec") == [ada["id"]]
        assert "Quebec" in away.db.context("Quebec")["text"]
        assert towns(away.db) == [("Ada", "Quebec"), ("Bo", "Rome")]
        assert [each["state"] for each in unsent(away)] == ["waiting"] * 5
        away.kill()
        away.start()
    before = state(away.db)
    assert "writes wait" in away.run("doctor").stderr
    assert "5 not yet sent" in away.db.call("recall.start")["text"]
    together(away)
    assert state(home.db) == state(away.db) == before and not unsent(away)
    assert found(away.db, "Quebec") == [ada["id"]] and found(away.db, "Oslo") == []
    assert towns(away.db) == towns(home.db) == [("Ada", "Quebec"), ("Bo", "Rome")]
    assert home.db.get("Bo")["trust"] > bo["trust"]
    assert away.json("doctor")["healthy"] and home.json("doctor")["healthy"]
    # Without being asked, too.
    away.db.update("Ada", {"age": 36})
    wait_for(lambda: home.db.get("Ada")["properties"].get("age") == 36)
    home.db.update("Ada", {"age": 37})
    wait_for(lambda: away.db.get("Ada")["properties"].get("age") == 37)


def test_a_write_whose_reply_is_lost_applies_once_however_long_after(home, away, clocks):
    # A sync that is under way would wait for its own reply, and send nothing.
    while True:
        note = home.db.create("note", {"content": "x"})
        together(away)
        time.sleep(0.2)
        away.line.replies_pass.clear()
        away.db.call("feedback", ref=note["id"], helped=False)
        with suppress(AssertionError):
            wait_for(lambda note=note: home.db.get(note["id"])["trust"] < note["trust"], 2)
            break
        away.line.replies_pass.set()
    once = home.db.get(note["id"])["trust"]
    away.line.refusing = True
    away.kill()
    away.line.cut()
    for node in (home, away):
        node.clock.advance(days=400)
    away.start()
    assert len(unsent(away)) == 1
    together(away)
    assert home.db.get(note["id"])["trust"] == once and not unsent(away)


def test_clashes(house, home, away):
    home.db.call("schema.apply", text=PEOPLE)
    for name in ("Ada", "Gone", "Back", "Kept"):
        home.db.create("Person", {"name": name, "town": "London"})
    together(away)
    assert towns(away.db)
    apart(away)
    away.db.update("Ada", {"town": "Paris", "age": 36})
    away.db.update("Gone", {"age": 1})
    mine = away.db.create("Person", {"name": "cy", "age": 7})
    away.db.link("Ada", "cy", "knows")
    away.db.link("Ada", "Back", "knows")
    assert towns(away.db) and found(away.db, "cy")
    home.db.update("Ada", {"town": "Rome"})
    gone = home.db.get("Gone")["id"]
    home.db.delete("Gone")
    home.db.delete("Back")
    theirs = home.db.create("Person", {"name": "Cy", "town": "Oslo"})
    away.db.update("Back", {"age": 2})
    away.db.delete("Kept")
    home.db.update("Kept", {"age": 3})
    away.db.update(mine["id"], {"age": 8})
    together(away)
    assert state(away.db) == state(home.db) and not unsent(away)
    assert away.db.get("Ada")["properties"] == {"name": "Ada", "town": "Rome", "age": 36}
    assert values_in_history(home.db, "Ada", "town") == ["London", "Paris", "Rome"]
    paris = next(e for e in home.db.history("Ada")["items"] if e.get("properties", {}).get("town") == "Paris")
    assert paris["by"]["node"] == away.status["node_id"]
    with pytest.raises(xm.NotFound):
        away.db.get("Gone")
    assert values_in_history(home.db, gone, "age") == [1]
    assert away.db.get("Back")["properties"] == {"name": "Back", "town": "London", "age": 2}
    deleted, back = home.db.history("Kept")["items"][-2:]
    assert (deleted["action"], back["properties"]["age"]) == ("deleted", 3)
    assert back["by"]["node"] == home.status["node_id"] != deleted["by"]["node"]
    assert home.db.get(mine["id"])["id"] == theirs["id"]
    assert away.db.get("cy")["properties"] == {"name": "Cy", "town": "Oslo", "age": 8}
    assert found(away.db, "cy") == [theirs["id"]]
    query = "SELECT ?b { ?a xm:knows ?b }"
    for db in (away.db, home.db):
        ends = db.call("query.sparql", query=query)["results"]["bindings"]
        assert [each["b"]["value"] for each in ends] == [theirs["iri"]]


@pytest.mark.parametrize("days", [-400, 400])
@pytest.mark.parametrize("known", [False, True], ids=["set while apart", "wrong all along"])
def test_a_wrong_clock_neither_wins_for_ever_nor_is_refused(home, away, clocks, days, known):
    home.db.create("person", {"name": "Ada", "town": "London"})
    together(away)
    if known:
        away.clock.advance(days=days)
        together(away)
    apart(away)
    if not known:
        away.clock.advance(days=days)
    away.db.update("Ada", {"town": "Paris"})
    away.db.update("Ada", {"town": "Bern"})
    assert away.db.get("Ada")["properties"]["town"] == "Bern"
    together(away)
    assert home.db.get("Ada")["properties"]["town"] == "Bern" and not unsent(away)
    for writer, town in ((home, "Rome"), (away, "Oslo"), (home, "Riga")):
        writer.db.update("Ada", {"town": town})
        assert writer.db.get("Ada")["properties"]["town"] == town
        together(away)
        assert [each.db.get("Ada")["properties"]["town"] for each in (home, away)] == [town, town]
    assert values_in_history(home.db, "Ada", "town") == ["London", "Paris", "Bern", "Rome", "Oslo", "Riga"]


def test_a_refused_write_is_set_aside_whole_and_holds_up_only_what_needs_it(home, away):
    home.db.create("person", {"name": "Ada", "town": "London"})
    together(away)
    apart(away)
    stale = away.db.apply(
        [
            {"op": "put", "type": "note", "values": {"name": "zebra"}},
            {"op": "put", "ref": "Ada", "values": {"town": "Paris"}, "expected_version": 1},
        ]
    )
    away.db.update("zebra", {"stripes": 9})
    away.db.create("pet", {"name": "Rex", "legs": "four"})
    free = away.db.create("note", {"name": "free"})
    assert found(away.db, "zebra") and towns(away.db) == [("Ada", "Paris")]
    home.db.update("Ada", {"town": "Rome"})
    home.db.call("schema.apply", text="objects: {pet: {fields: {name: {type: str}, legs: {type: int}}}}")
    together(away)
    assert state(away.db) == state(home.db) and home.db.get("free")["id"] == free["id"]
    assert not found(away.db, "zebra") and towns(away.db) == [("Ada", "Rome")]
    first, second, third = unsent(away)
    assert (first["id"], first["state"], first["changes"]) == (stale["id"], "set_aside", 2)
    assert "expected version 1" in first["reason"] and "set aside" in second["reason"]
    assert "legs" in third["reason"]
    assert "set aside (3)" in away.run("doctor", code=1).stdout
    assert "3 refused" in away.db.call("recall.start")["text"]
    assert "expected version 1" in away.run("outbox", "list").stdout

    head, step = map(json.loads, away.run("outbox", "export", third["id"]).stdout.splitlines())
    assert head["reason"] == third["reason"] and step["values"] == {"name": "Rex", "legs": "four"}
    assert "expected version 1" in away.run("outbox", "retry", first["id"], code=5).stderr
    assert "still set aside: 1 write" in away.run("outbox", "retry", "--all", "--force", code=5).stderr
    together(away)
    assert home.db.get("zebra")["properties"]["stripes"] == 9 and towns(home.db) == [("Ada", "Paris")]
    assert "no write" in away.error(4, "outbox", "drop", first["id"], "--yes")
    away.run("outbox", "drop", "--all", "--yes")
    assert not unsent(away) and away.json("doctor")["healthy"]


def test_a_version_that_a_refused_write_made_is_not_taken_for_another_of_that_number(home, away):
    for name in ("raced", "alone"):
        home.db.create("counter", {"name": name, "n": 0})
    together(away)
    apart(away)
    home.db.update("raced", {"n": 100})
    for name in ("raced", "alone"):
        for version in (1, 2):
            away.db.update(name, {"n": version}, expected_version=version)
    together(away)
    assert [home.db.get(name)["properties"]["n"] for name in ("raced", "alone")] == [100, 2]
    assert len(unsent(away)) == 2
    with pytest.raises(xm.Conflict, match="name the batch"):
        away.db.call("undo")


def app_apart(home, away):
    """A client that may only create people, on a node that has yet to learn of Ada."""
    home.db.call("schema.apply", text=PEOPLE)
    together(away)
    apart(away)
    home.db.create("Person", {"name": "Ada", "town": "London"})
    away.db.call("cap.attenuate", name="app", permissions=["create"], types=["Person"])
    return away.client(cap="app", space=away.db.call("space.list")["items"][-1]["name"])


def test_a_capability_gains_nothing_by_being_apart(home, away):
    with app_apart(home, away) as app:
        app.create("Person", {"name": "Ada", "town": "Xanadu"})
        app.create("Person", {"name": "Bo"})
    together(away)
    assert home.db.get("Ada")["properties"]["town"] == "London" and home.db.get("Bo")
    assert "'update'" in unsent(away)[0]["reason"]
    assert "'update'" in str(away.db.call("outbox.retry", all=True)["failed"])
    away.run("outbox", "drop", "--all", "--yes")
    assert not away.files_holding("Xanadu")


def test_the_owner_can_force_a_write_that_its_author_may_not_make(home, away):
    with app_apart(home, away) as app:
        app.create("Person", {"name": "Ada", "town": "Paris"})
    together(away)
    away.run("outbox", "retry", "--all", "--force")
    together(away)
    assert home.db.get("Ada")["properties"]["town"] == "Paris" and not unsent(away)


def test_no_outbox_brings_a_purged_record_back(home, away):
    secret = home.db.create("person", {"name": "Quagga", "town": "Xanadu"})
    home.db.create("person", {"name": "Bo"})
    together(away)
    apart(away)
    away.db.update("Quagga", {"age": "Yggdrasil"}, expected_version=1)
    away.db.link("Bo", "Quagga", "knows")
    away.db.apply(
        [
            {"op": "put", "ref": "Quagga", "values": {"pet": "Wombat"}},
            {"op": "put", "ref": "Bo", "values": {"age": 5}},
        ],
        source="Quagga has a Wombat",
    )
    assert found(away.db, "Xanadu") and towns(away.db)
    home.db.call("node.purge", ref="Quagga")
    together(away)
    assert state(away.db) == state(home.db) and home.db.get("Bo")["properties"]["age"] == 5
    assert secret["id"] not in state(home.db)[0] and not unsent(away)
    for word in ("Quagga", "Xanadu", "Yggdrasil", "Wombat"):
        wait_for(lambda word=word: not away.files_holding(word))
        assert not home.files_holding(word)


def test_a_purge_reaches_what_is_set_aside(home, away):
    home.db.create("person", {"name": "Quagga"})
    together(away)
    apart(away)
    away.db.update("Quagga", {"town": "Xanadu"}, expected_version=1)
    home.db.update("Quagga", {"age": 1})
    together(away)
    assert len(unsent(away)) == 1
    home.db.call("node.purge", ref="Quagga")
    together(away)
    assert not unsent(away)
    wait_for(lambda: not away.files_holding("Xanadu"))


def test_undo_works_apart_until_the_batch_is_sent_and_is_then_passed_on(home, away):
    sent = away.db.create("note", {"name": "sent"})
    together(away)
    apart(away)
    away.db.create("note", {"name": "slip"})
    away.db.call("undo")
    assert list(state(away.db)[0]) == [sent["id"]]
    with pytest.raises(xm.Unreachable, match="needs a connection"):
        away.db.call("undo")
    together(away)
    assert list(state(home.db)[0]) == [sent["id"]] and not unsent(away)
    shown = away.db.call("undo", dry_run=True)["shown"]
    away.db.call("undo", shown=shown)
    assert state(away.db) == state(home.db) == ({}, [])


def test_every_kind_of_write_arrives(home, away, tmp_path):
    for name in ("Ada", "A. L.", "Bo", "Old", "Tmp"):
        home.db.create("person", {"name": name, "kind": name == "Tmp"})
    home.db.link("A. L.", "Bo", "knows")
    home.db.link("Bo", "Old", "knows")
    together(away)
    apart(away)
    away.db.call("node.merge", ref="A. L.", into="Ada")
    away.db.unlink("Bo", "Old", "knows")
    away.db.call("node.archive", ref="Old")
    away.db.update("Bo", {"kind": None}, expires="30d")
    away.db.delete_all({"kind": True})
    away.db.add([{"role": "user", "content": "I train on Mondays"}], session="s")
    away.db.call("remember", text="Tea at five")
    away.db.create("event", {"name": "then"}, at="2020-01-01")
    # More than one message holds.
    rows = "".join(f"r{n},{'word ' * 100}\n" for n in range(2_500))
    (file := tmp_path / "rows.csv").write_text(f"name,text\n{rows}")
    away.db.import_file(file, type="row")
    before = state(away.db, "session", "expires_at", "memory_type")
    together(away)
    assert not unsent(away)
    assert state(home.db, "session", "expires_at", "memory_type") == before
    assert state(away.db, "session", "expires_at", "memory_type") == before
    assert home.db.get("A. L.")["properties"]["name"] == "Ada" and home.db.get("Old")["archived"]
    assert home.db.get("then")["at"].startswith("2020")
