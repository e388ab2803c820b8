"""Histories and mishaps that a mirror must come through, each too rare to leave to the random tests."""

import json
import sqlite3
from contextlib import closing

import pytest
from nodes import wait_for
from proxy import Proxy, port_of

from .views import contents, differences


def schema(**relations):
    fields = {name: {"type": "str"} for name in ("name", "x", "y")}
    return json.dumps({"objects": {"P": {"fields": fields}, "H": {"fields": fields}}, "relations": relations})


def relation(type_="P", **roles):
    return {"objects": {role: {"type": type_, "on_delete": how} for role, how in roles.items()}}


PAIR = relation(first="nullify", second="nullify")


@pytest.fixture
def ids(source):
    source.call("schema.apply", text=schema(R=PAIR))
    return {
        name: source.create("P", {"name": name, "x": "1", "y": "2"})["id"] for name in ("ada", "bo", "cy")
    }


@pytest.fixture
def check(ids, reader, me, mirror, befriend, connect):
    """Follows the type P, and compares the mirror with the view."""
    befriend(types=["P"])
    view = connect(reader, remote="bob")

    def compare():
        if not me.call("peer.list")["items"][0]["mirrors"]:
            me.call("peer.follow", name="bob")
        me.call("peer.sync")
        assert differences(contents(mirror), contents(view)) == []
        assert mirror.call("doctor.check")["problems"] == []

    return compare


def journal_of(reader, me):
    (space,) = (each for each in me.call("space.list", limit=1000)["items"] if each["name"] == "bob")
    return closing(
        sqlite3.connect(reader.home / "spaces" / space["id"] / "journal.sqlite", isolation_level=None)
    )


def test_two_names_are_swapped(source, mirror, check):
    source.update("ada", {"x": "0"})
    source.update("ada", {"x": "1"})
    check()
    source.call("schema.apply", text=schema(R=PAIR), plan='{"rename": {"P.x": "y", "P.y": "x"}}')
    check()
    assert (mirror.get("ada")["properties"]["x"], mirror.get("ada")["version"]) == ("2", 3)


def test_a_hidden_migration_is_noticed_only_if_it_takes_a_link_away(source, mirror, holder, check):
    source.link("ada", "bo", "cites")
    check()
    narrow, hidden = holder(types=["P"]), relation("H", one="cascade", other="cascade")
    cursor = narrow.call("feed")["cursor"]
    source.call("schema.apply", text=schema(R=PAIR, blocks=hidden))
    source.link(*(source.create("H", {"name": name})["id"] for name in "hi"), "blocks")
    assert narrow.call("feed", cursor=cursor)["items"] == []

    source.call("schema.apply", text=schema(R=PAIR, blocks=hidden, cites=hidden), allow_loss=True)
    check()
    assert mirror.links()["total"] == 0


@pytest.mark.parametrize("purged", ["ada", "bo"])
@pytest.mark.parametrize("first", ["nullify", None])
def test_a_purge_meets_a_relation_that_lost_a_record_before_the_mirror_saw_it(
    source, ids, check, first, purged
):
    source.call("link.create", type="R", roles={"first": "ada", "second": "bo"})
    source.delete("ada")
    if first is None:
        source.call("schema.apply", text=schema(R=relation(second="nullify", third="nullify")))
    check()
    source.call("node.purge", ref=ids[purged])
    check()
    assert source.links()["total"] == (1 if purged == "ada" else 0)


def test_a_purge_spares_what_is_no_longer_a_duplicate(source, ids, me, mirror, proxy):
    source.link("bo", "cy", "cites")
    source.call("node.archive", ref="bo", into="ada")
    me.call("peer.follow", name="bob")
    me.call("peer.sync")
    proxy.replies_pass.clear()
    source.create("P", {"name": "answers the call that is open"})
    source.call("node.archive", ref="bo", restore=True)
    source.call("node.purge", ref="ada")
    proxy.replies_pass.set()
    me.call("peer.sync")
    assert contents(mirror) == contents(source) and mirror.links()["total"] == 1


def test_a_copy_under_an_earlier_xms_cursor_is_made_anew(reader, me, mirror, check):
    check()
    with journal_of(reader, me) as db:
        db.execute("UPDATE mirror SET cursor = substr(cursor, 3)")
        for table in ("entities", "changes"):
            db.execute(f"UPDATE {table} SET fields = json_set(fields, '$.x', 'wrong')")
    reader.restart()
    for client in (me, mirror):
        client.close()
    check()


def test_the_doctor_finds_damage_in_a_mirror_and_has_it_copied_anew(source, reader, me, mirror, check):
    source.update("ada", {"x": "0"})
    check()
    with journal_of(reader, me) as db:
        db.execute("UPDATE changes SET fields = json_set(fields, '$.x', 'wrong')")
    (problem,) = mirror.call("doctor.check")["problems"]
    assert "copy it anew" in problem["advice"]
    assert mirror.call("doctor.check", rebuild=True)["healthy"]
    check()


def test_a_mirror_of_more_pages_than_its_rate_allows_at_once_fills(
    source, reader, me, mirror, befriend, connect
):
    source.apply([{"op": "put", "type": "note", "values": {"n": n}} for n in range(600)])
    befriend(rate="1/s")
    me.call("peer.follow", name="bob")
    assert me.call("peer.list")["items"][0]["status"] == "active"
    told = []
    assert connect(reader, on_progress=told.append).call("peer.sync")["items"][0]["records"] == 600
    assert any("rate limit" in each for each in told)
    source.create("note", {"name": "unasked"})
    wait_for(lambda: mirror.nodes()["total"] == 601)


def test_a_third_node_keeps_its_mirror_while_the_second_renews_its_link(
    node, source, me, mirror, new_node, connect
):
    source.create("note", {"name": "plan"})
    (second := new_node()).listen()
    middle = connect(second, space="first")
    with closing(Proxy(port_of(node))) as proxy:

        def add(*permissions):
            middle.call("peer.add", name="first", link=proxy.carry(node.share(permissions=permissions)))

        add("read", "reshare")
        middle.call("peer.follow", name="first")
        middle.call("peer.sync")
        me.call("peer.add", name="bob", link=middle.share("read")["link"])
        me.call("peer.follow", name="bob")
        proxy.refusing = True
        proxy.cut()
        source.create("note", {"name": "not to be passed on"})
        for permissions in (["read", "reshare"], ["read"]):
            add(*permissions)
            assert me.call("peer.sync")["items"][0]["records"] == 1

        # Only the first node can say that the last link has no `reshare`.
        proxy.refusing = False
        middle.call("peer.sync")
        wait_for(lambda: not me.call("peer.list")["items"][0]["mirrors"])
