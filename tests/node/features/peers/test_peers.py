import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from nodes import wait_for
from proxy import port_of

from xm.errors import Conflict, Denied, InvalidInput, NotFound, Unreachable


def test_a_named_peer_stands_for_its_link_which_is_never_shown(node, source, reader):
    source.create("note", {"name": "plan"})
    link = node.share(permissions=["read"], ttl="1h")
    added = reader.run("peer", "add", "bob", "-", input=link)

    with reader.client(remote="bob") as bob:
        assert bob.get("plan")["properties"] == {"name": "plan"}
    (peer,) = reader.json("peer", "list")["items"]
    assert peer | {"name": "bob", "reachable": True, "status": "active", "permissions": ["read"]} == peer
    assert peer["node"] == node.status["node_id"] and peer["expires_at"]
    shown = added.stdout + added.stderr + json.dumps(peer) + reader.run("peer", "list").stdout
    assert link.rpartition("/")[2][60:] not in shown


def test_the_list_tells_a_revoked_link_from_an_absent_node(source, me, befriend, proxy):
    source.call("cap.revoke", ref=befriend("eve"))
    assert [each["status"] for each in me.call("peer.list")["items"]] == ["active", "refused"]
    me.call("peer.remove", name="eve")
    proxy.close()
    (peer,) = me.call("peer.list")["items"]
    assert (peer["status"], peer["reachable"]) == ("unreachable", False)
    assert "read" in peer["permissions"]


def test_bad_names_and_links_are_refused(node, peer, source, me, reader, befriend):
    link = node.share(permissions=["read"])
    for name in ("all", "a,b", "a:b", "@file", " "):
        with pytest.raises(InvalidInput):
            me.call("peer.add", name=name, link=link)
    with pytest.raises(InvalidInput, match="not a share link"):
        me.call("peer.add", name="bob", link="hello")
    source.call("cap.revoke", ref=link)
    with pytest.raises(Denied, match="revoked"):
        me.call("peer.add", name="bob", link=link)
    with reader.client(remote="bob") as bob, pytest.raises(NotFound, match="no peer 'bob'"):
        bob.nodes()
    befriend()
    with pytest.raises(Conflict, match="another node"):
        me.call("peer.add", name="bob", link=peer.share(permissions=["read"]))


def test_links_stay_good_when_the_address_changes(new_node, reader, me):
    moving = new_node()
    moving.listen()
    link = moving.share(permissions=["read"])
    me.call("peer.add", name="bob", link=link)
    with moving.client() as owner, reader.client(remote="bob") as bob, reader.client(remote=link) as direct:
        owner.create("note", {"name": "plan"})
        owner.call("daemon.listen", listen="tcp://localhost:0")
        moved = me.call("peer.move", name="bob", address=f"localhost:{port_of(moving)}")
        assert moved["status"] == "active"
        assert bob.nodes()["total"] == 1
        moving.kill()
        moving.start()
        assert direct.nodes()["total"] == 1


def test_only_a_local_holder_of_peers_uses_them(node, source, reader, me, befriend):
    befriend()
    me.call("cap.attenuate", name=f"plain-{reader.space}", permissions=["read", "query", "write"])
    me.call("cap.attenuate", name=f"dials-{reader.space}", permissions=["read", "peers"])
    everything = node.share(permissions=["read", "peers", "admin"], all_spaces=True)
    with (
        reader.client(cap=f"plain-{reader.space}") as plain,
        reader.client(cap=f"dials-{reader.space}") as dials,
        reader.client(remote=everything) as far,
    ):
        for refused in (plain, far):
            for operation, arguments in (("peer.list", {}), ("search", {"text": "x", "peers": ["all"]})):
                with pytest.raises(Denied, match="peers"):
                    refused.call(operation, **arguments)
        with pytest.raises(NotFound, match="no record"):
            plain.get("bob:plan")
        assert dials.search("x", peers=["bob"])["partial"] is False
        with pytest.raises(Denied):
            dials.call("peer.remove", name="bob")


def lose_the_reply(proxy, source, call):
    proxy.replies_pass.clear()
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(call)
        wait_for(lambda: source.nodes()["total"])
        proxy.cut()
        return pending.result()


def test_a_write_whose_reply_is_lost_is_sent_again_and_applies_once(source, reader, proxy, notices):
    with reader.client(remote="bob", on_notice=notices.append) as bob:
        bob.nodes()
        notices.clear()
        made = lose_the_reply(proxy, source, lambda: bob.create("note", {"name": "once"}))
    assert [record["id"] for record in source.nodes()["items"]] == [made["id"]]
    assert notices == []


def test_a_write_that_cannot_be_sent_again_names_its_key(source, reader, proxy):
    with reader.client(remote="bob") as bob:
        bob.nodes()
        proxy.refusing = True
        with pytest.raises(Unreachable, match="--idempotency-key") as lost:
            lose_the_reply(proxy, source, lambda: bob.create("note", {"name": "once"}))
        proxy.refusing = False
        bob.create("note", {"name": "once"}, idempotency_key=lost.value.details["idempotency_key"])
    assert source.nodes()["total"] == 1
