"""Links with several hints, and nodes that move."""

import socket
from contextlib import closing

import pytest
from nodes import wait_for

from xm.captp import Address, WebSocketUrl
from xm.node.core.capabilities.links import SECRET_PATTERN, Link
from xm.node.core.network.addresses import limited_reach, parse_hint


def move(node):
    node.run("daemon", "start", "--no-listen")
    return node.listen()["advertise"]


def peer_of(client):
    return client.call("peer.list")["items"][0]


def test_a_link_keeps_all_its_hints_and_is_recognised_whole(node):
    token = Link.parse(node.share(permissions=["read"])).token
    texts = ["wss://relay.example.org/xm", "[::1]:1", "a.example:2", "10.0.0.1:3", "http://127.0.0.1:80"]
    link = Link.to((parse_hint(each, 0) for each in texts), token)
    assert [type(each) for each in link.hints] == [Address] * 3 + [WebSocketUrl] * 2
    assert Link.parse(link.sturdyref()) == link and SECRET_PATTERN.fullmatch(link.sturdyref())
    assert Link.parse(f"{link.sturdyref()}&pigeon=1") == link


def test_a_silent_hint_and_another_node_are_passed_over(node, peer, me):
    real = Link.parse(node.share(permissions=["read"]))
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        dead = [Address("127.0.0.1", silent.getsockname()[1]), parse_hint(peer.status["advertise"], 0)]
        me.call("peer.add", name="bob", link=Link.to([*dead, real.address], real.token).sturdyref())
        me.call("peer.move", name="bob", address=str(dead[0]))
        assert peer_of(me)["hints"] == [{"hint": str(dead[0]), "problem": "it has not answered yet"}]
        added = me.call("peer.add", name="bob", link=Link.to([*dead, real.address], real.token).sturdyref())
    assert (added["status"], added["address"]) == ("active", str(real.address))
    assert {"hint": str(dead[0]), "problem": "it had not answered when another did"} in added["hints"]


def test_a_connected_node_hears_of_a_move(new_node, connect):
    ada, bo = new_node("ada"), new_node("bo").start()
    ada.listen()
    me = connect(bo)
    me.call("peer.add", name="ada", link=(link := ada.share(permissions=["read"])))
    address = move(ada)
    peer_of(me)
    ada.restart(), bo.restart()
    assert (peer_of(me)["status"], peer_of(me)["address"]) == ("active", address)
    bo.run("--remote", link, "query", "nodes")


def test_a_node_that_moved_while_apart_tells_its_peers(new_node, connect):
    ada, bo = new_node("ada"), new_node("bo")
    ada.listen(), bo.listen()
    bo.run("peer", "add", "ada", ada.share(permissions=["read"]))
    ada.run("peer", "add", "bo", bo.share(permissions=["read"]))
    address = move(ada.restart())
    me = connect(bo)
    wait_for(lambda: address in [each["hint"] for each in peer_of(me)["hints"]])
    assert peer_of(me)["way"] == "incoming"


@pytest.mark.parametrize(
    ("hints", "reach"),
    [
        ("localhost:1 [::1]:1", "on this machine"),
        ("laptop:1 laptop.local:1 192.168.1.4:1 100.101.1.1:1 ws://127.0.0.1:1", "within this network"),
        ("10.0.0.1:1 wss://relay.example.org", None),
        ("9.9.9.9:1", None),
    ],
)
def test_how_far_hints_reach(hints, reach):
    assert limited_reach([parse_hint(each, 0) for each in hints.split()]) == reach


def test_an_export_warns_unless_its_address_is_public(new_node):
    node = new_node()
    node.listen()
    node.run("cap", "create", "--permissions", "read", "--name", "n")
    assert "only on this machine" in node.run("cap", "export", "n").stderr
    node.run("daemon", "start", "--advertise", "192.168.1.4")
    assert "only within this network" in node.run("cap", "export", "n").stderr
    node.run("daemon", "start", "--advertise", "192.168.1.4, memory.example.org:443")
    done = node.run("cap", "export", "n")
    assert done.stderr == "" and Link.parse(done.stdout).others == (Address("memory.example.org", 443),)
