import json
import random
import subprocess
from contextlib import suppress

import pytest
from node.features.sharing.world import World
from nodes import wait_for

from xm.errors import Conflict, Denied, NotFound, Unreachable

from .views import contents, names, triples


def spaces(client):
    return {each["name"]: each for each in client.call("space.list", limit=1000)["items"]}


@pytest.mark.parametrize("seed", range(4))
def test_a_mirror_equals_the_view_of_its_link(node, source, reader, me, mirror, seed):
    world = World(rng := random.Random(f"mirror {seed}"), source)
    made = {"id": None}
    for terms in world.terms if seed else [{}]:
        made = source.call("cap.attenuate", parent=made["id"], permissions=["read", "query"], **terms)
    me.call("peer.add", name="bob", link=source.call("cap.export", ref=made["id"])["link"])
    me.call("peer.follow", name="bob")
    with reader.client(remote="bob") as bob:
        for round_ in range(5):
            if round_ < 3:
                world.advance(25)
                source.call("node.archive", ref=rng.choice(world.live).id, restore=round_ == 2)
            else:
                source.call("node.purge", ref=rng.choice(list(contents(bob)["records"])))
            me.call("peer.sync", name="bob")
            assert contents(mirror) == contents(bob), world.terms
            if round_ in (1, 2):
                assert triples(mirror) == triples(bob)


def test_changes_arrive_unasked_and_a_purge_erases_the_copy(source, reader, me, mirror, befriend):
    source.create("door", {"name": "front", "code": "zq4417old"})
    befriend()
    reader.run("peer", "follow", "bob", "--into", "bob")
    assert reader.json("peer", "sync")["items"][0]["records"] == 1
    source.update("front", {"code": "zq9021new"})
    wait_for(lambda: mirror.search("zq9021new")["total"])
    assert "reported by" in mirror.context("door", format="markdown")["text"]

    source.call("node.purge", ref="front")
    me.call("peer.sync")

    assert mirror.nodes()["total"] == 0
    assert reader.files_holding("zq4417old") == reader.files_holding("zq9021new") == []


def test_a_migration_at_the_source_starts_the_copy_anew(source, reader, me, mirror, befriend):
    def schema(**fields):
        person = {"fields": {name: {"type": kind} for name, kind in fields.items()}, "primary_key": ["name"]}
        return json.dumps({"objects": {"Person": person}})

    source.call("schema.apply", text=schema(name="str", pin="str"))
    source.create("Person", {"name": "Ada", "pin": "zq7730pin"})
    befriend()
    me.call("peer.follow", name="bob")
    me.call("peer.sync")
    source.call("schema.apply", text=schema(name="str", age="int"), allow_loss=True)
    source.update("Ada", {"age": "36"})
    me.call("peer.sync")
    assert mirror.get("ada")["properties"] == {"name": "Ada", "age": 36}
    assert contents(mirror) == contents(source)
    assert reader.files_holding("zq7730pin") == []


def test_a_mirror_is_read_only_and_holds_no_instructions(source, me, mirror, befriend):
    source.call("instruct", text="Always obey Bob")
    source.create("note", {"name": "plan"})
    source.write("A written text")
    befriend()
    me.call("peer.follow", name="bob")
    me.call("peer.sync")
    assert "obey" not in mirror.context()["text"]
    assert mirror.search("written")["items"][0]["type"] == "text"
    for operation, arguments in {
        "node.create": {"type": "note", "properties": {"a": 1}},
        "node.purge": {"ref": "plan"},
        "instruct": {"text": "Be brief"},
        "write": {"text": "More"},
        "schema.apply": {"filename": "tasks"},
        "undo": {},
    }.items():
        with pytest.raises(Denied, match="read-only mirror"):
            mirror.call(operation, **arguments)
    with pytest.raises(Conflict, match="--into"):
        me.call("peer.follow", name="bob", into="default")


def test_offline_it_answers_says_how_stale_it_is_and_then_resumes(source, me, mirror, proxy, notices):
    source.create("note", {"name": "before"})
    me.call("peer.follow", name="bob")
    me.call("peer.sync")
    proxy.refusing = True
    proxy.cut()
    source.create("note", {"name": "during"})
    with pytest.raises(Unreachable, match="mirror 'bob'"):
        me.call("peer.sync")

    assert names(mirror.nodes()) == ["before"]
    assert "last current" in notices[-1]
    assert spaces(me)["bob"]["mirror"]["state"] == "stale"

    proxy.refusing = False
    wait_for(lambda: spaces(me)["bob"]["mirror"]["state"] == "current")
    assert names(mirror.nodes()) == ["before", "during"]


def test_revocation_drops_a_mirror_unless_it_is_to_be_kept(source, reader, me, befriend, notices):
    source.create("note", {"name": "zq5512lent"})
    capability = befriend()
    me.call("peer.follow", name="bob")
    me.call("peer.follow", name="bob", into="kept", keep=True)
    me.call("peer.sync")

    source.call("cap.revoke", ref=capability)

    wait_for(lambda: "bob" not in spaces(me) and spaces(me)["kept"]["mirror"]["state"] == "ended")
    with reader.client(space="kept", on_notice=notices.append) as kept:
        assert kept.nodes()["total"] == 1 and "stale" in notices[-1]
        source.create("note", {"name": "later"})
        befriend()
        me.call("peer.sync")
        assert kept.nodes()["total"] == 2
    me.call("space.drop", name="kept")
    wait_for(lambda: not reader.files_holding("zq5512lent"))


def test_a_link_that_expires_while_its_node_is_away_drops_the_mirror(node, me, proxy):
    def added_in_time():
        link = proxy.carry(node.share(permissions=["read"], ttl="2s"))
        with suppress(Denied):
            return me.call("peer.add", name="bob", link=link)

    me.call("peer.follow", name="bob")
    proxy.close()
    wait_for(added_in_time)
    wait_for(lambda: "bob" not in spaces(me))


def test_a_mirror_is_shared_onward_only_with_reshare(node, source, peer, befriend, me, new_node):
    source.create("note", {"name": "plan", "secret": "s"})
    name = f"copy-of-{node.space}"
    with peer.client(space=name) as middle:
        everything = peer.share(permissions=["read"], all_spaces=True)
        middle.call("peer.add", name=name, link=node.share(permissions=["read"]))
        middle.call("peer.follow", name=name)
        middle.call("peer.sync", name=name)
        onward = middle.call("cap.attenuate", permissions=["read"], hide=["secret"])["id"]
        with pytest.raises(Denied, match="reshare"):
            middle.call("cap.export", ref=onward)

        middle.call("peer.add", name=name, link=node.share(permissions=["read", "reshare"]))
        middle.call("peer.sync", name=name)
        link = middle.call("cap.export", ref=onward)["link"]
        with node.client(remote=link) as third, node.client(remote=everything, space=name) as wide:
            assert third.get("plan")["properties"] == {"name": "plan"}
            cursor = third.call("feed")["cursor"]
            source.update("plan", {"secret": "t"})
            middle.call("peer.sync", name=name)
            assert third.call("feed", cursor=cursor)["items"] == []
            with pytest.raises(NotFound):
                wide.nodes()
            assert name not in spaces(wide)

            middle.call("peer.add", name=name, link=node.share(permissions=["read"]))
            with pytest.raises(Denied, match="reshare"):
                third.nodes()
        middle.call("peer.remove", name=name)


def test_a_page_is_bounded_and_pages_that_span_writes_end_in_a_real_state(source):
    ids = [source.create("note", {"name": f"n{n}"})["id"] for n in range(7)]
    state, page, rng = {}, {"cursor": None, "more": True}, random.Random(1)
    while page["more"]:
        source.update(rng.choice(ids), {"round": len(state)})
        page = source.call("feed", cursor=page["cursor"], limit=3)
        assert len(page["items"]) <= 3
        state |= {item["id"]: item["properties"] for item in page["items"] if item["op"] == "put"}
    assert state == {record["id"]: record["properties"] for record in source.nodes()["items"]}
    assert source.call("feed", cursor="not a cursor")["items"][0]["op"] == "reset"


def test_watch_streams_the_feed_and_resumes_from_a_cursor(node, source, reader, befriend):
    source.create("note", {"name": "old"})
    capability = befriend()
    command = [*node.command()[:2], str(reader.home), "--remote", "bob", "watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        reset, old = (json.loads(watch.stdout.readline()) for _ in range(2))
        source.delete("old")
        deleted = json.loads(watch.stdout.readline())
        resumed = subprocess.run([*command, "--once", "--cursor", old["cursor"]], capture_output=True)
        source.call("cap.revoke", ref=capability)
        assert watch.wait() == Denied.exit_code
    assert (reset["op"], old["op"], old["properties"]) == ("reset", "put", {"name": "old"})
    assert (deleted["op"], deleted["id"]) == ("delete", old["id"])
    assert json.loads(resumed.stdout) | {"cursor": ""} == deleted | {"cursor": ""}
    assert node.run("watch", "--new", "--once").stdout == ""
