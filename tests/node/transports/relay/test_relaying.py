import psutil
import pytest
from nodes import wait_for

import xm


def state(node):
    return [each["state"] for each in node.json("relay", "status")["using"]]


def works(client):
    try:
        return client.nodes()["total"] > 0
    except xm.Unreachable:
        return False


def test_a_node_with_no_port_is_read_written_asked_and_mirrored(relay, join, bo, connect):
    ada, me = join(), connect(bo)
    assert not [
        each for each in psutil.Process(ada.status["pid"]).net_connections() if each.status == "LISTEN"
    ]
    remote = connect(bo, remote=ada.link)
    remote.create("note", {"name": "big", "text": "x" * 900_000})
    assert len(remote.get("big")["properties"]["text"]) == 900_000
    assert remote.get("big")["origin"] == bo.status["node_id"]
    peer = me.call("peer.add", name="ada", link=ada.link)
    assert (peer["way"], peer["address"]) == ("relay", f"ws://127.0.0.1:{relay.port}")
    assert me.search("quagga", peers=["ada"])["items"][0]["peer"] == "ada"
    me.call("peer.follow", name="ada")
    assert me.call("peer.sync", name="ada")["items"][0]["records"] == 2
    (grant,) = relay.json("relay", "status")["serving"]["grants"]
    assert (grant["node"], grant["registered"], grant["connections"]) == (ada.status["node_id"], True, 1)
    assert grant["bytes"] > 2_000_000 and relay.files_holding("quagga") == []
    assert (
        "relay ws://" in bo.run("peer", "list").stdout and "registered" in relay.run("relay", "status").stdout
    )
    # The relay dials nothing.
    connections = psutil.Process(relay.status["pid"]).net_connections()
    assert {each.laddr.port for each in connections} == {relay.port}


def test_all_is_back_after_a_restart_of_the_relay_or_the_node(relay, join, bo, connect):
    ada, me = join(), connect(bo)
    me.call("peer.add", name="ada", link=ada.link)
    me.call("peer.follow", name="ada")
    for number, restarted in enumerate((relay, ada, bo), start=2):
        restarted.kill()
        restarted.start()
        connect(ada).create("note", {"name": f"n{number}"})
        wait_for(lambda number=number: connect(bo, space="ada").nodes()["total"] == number)


def test_connections_that_die_without_a_word_are_made_anew(front, join, bo, connect):
    ada, me = join(), connect(bo)
    me.call("peer.add", name="ada", link=ada.link)
    me.call("peer.follow", name="ada")
    me.call("peer.sync", name="ada")
    front.go_silent()
    connect(ada).create("note", {"name": "later"})
    mirror = connect(bo, space="ada")
    wait_for(lambda: mirror.nodes()["total"] == 2, 40)  # sooner than any timeout of TCP's or a call's


def test_a_grant_is_for_one_node_and_opens_no_memory(relay, new_node, bo, connect):
    ada, grant = new_node("ada").start(), relay.run("relay", "grant", "ada").stdout
    assert grant.count("\n") == 1
    ada.run("relay", "use", "-", input=grant)
    assert "claimed by another node" in bo.error(3, "relay", "use", grant) and state(bo) == []
    direct = f"ocapn://tcp-tls/{relay.listen()['advertise']}/s/{grant.partition('/s/')[2].partition('?')[0]}"
    holder = connect(ada, remote=direct)
    assert holder.spaces()["items"] == []
    for refused in (
        holder.nodes,
        holder.jobs,
        lambda: holder.share("relay"),
        lambda: holder.call("project.open"),
    ):
        with pytest.raises(xm.Denied):
            refused()
    assert "printed once" in relay.error(2, "cap", "export", "ada")
    assert (
        ada.files_holding(grant.partition("/s/")[2][:100]) and "xm1_" not in ada.run("relay", "status").stdout
    )


def test_no_other_link_of_the_relays_registers(relay, bo):
    assert "not a relay's grant" in bo.error(2, "relay", "use", relay.share(permissions=["read"]))
    for terms in ({"permissions": ["read", "admin"], "claim": True}, {"permissions": ["relay"]}):
        token = relay.share(**terms).rpartition("/s/")[2]
        link = f"ocapn://{relay.status['node_id']}.xm-tls/s/{token}?relay=ws%3A%2F%2F127.0.0.1%3A{relay.port}"
        assert "the relay refuses" in bo.error(3, "relay", "use", link)
    assert [each["holder"] for each in relay.json("cap", "list")["items"]] == [None] * 4
    assert "no relay yet" in bo.error(2, "relay", "grant", "x")


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_when_a_grant_ends_so_do_its_connections(relay, join, bo, connect, end):
    ada = join("ada", *(["--ttl", "3s"] if end == "expired" else []))
    remote = connect(bo, remote=ada.link)
    if end == "revoked":
        assert works(remote)
        relay.run("relay", "revoke", "ada")
    wait_for(lambda: state(ada) == ["refused"])
    with pytest.raises(xm.Unreachable, match="not at this relay"):
        remote.nodes()
    assert end in ada.run("cap", "export", ada.json("cap", "list")["items"][1]["id"]).stderr


def test_a_node_can_leave_and_a_relay_stop(relay, join, bo, connect):
    ada = join()
    remote = connect(bo, remote=ada.link)
    relay.run("relay", "stop")
    wait_for(lambda: state(ada) == ["unreachable"])
    assert relay.restart().json("relay", "status")["serving"] is None
    relay.run("relay", "serve", "--listen", f"127.0.0.1:{relay.port}")
    wait_for(lambda: works(remote))
    assert "no relay" in ada.error(4, "relay", "leave", "ws://127.0.0.1:1")
    ada.run("relay", "leave")
    wait_for(lambda: not works(remote))
    assert ada.restart().status["hints"] == []


def test_the_direct_way_is_taken_where_it_works_and_the_others_say_why_not(relay, join, bo, connect):
    ada, me = join(), connect(bo)
    address = ada.listen()["advertise"]
    peer = me.call("peer.add", name="ada", link=(link := ada.share(permissions=["read"])))
    assert (peer["way"], peer["address"]) == ("direct", address)
    ada.run("daemon", "restart", "--no-listen")
    wait_for(lambda: state(ada) == ["registered"])
    (peer,) = me.call("peer.list")["items"]
    assert (peer["status"], peer["way"]) == ("active", "relay")
    assert {"hint": address, "problem": "connection refused"} in peer["hints"]
    assert f"{address}  connection refused" in bo.run("peer", "list").stdout
    # A link that is stored as data keeps its relay, and loses its secret.
    stored = me.create("note", {"link": f"See {link}."})["properties"]["link"]
    assert "relay=" in stored and "xm1_" not in stored and stored.endswith(".")


def test_a_link_from_before_the_relay_works_through_it(relay, new_node, bo, connect):
    ada = new_node("ada")
    ada.listen()
    ada.run("node", "create", "-t", "note")
    remote = connect(bo, remote=ada.share(permissions=["read"]))
    assert works(remote)
    ada.run("relay", "use", relay.run("relay", "grant", "ada").stdout)
    assert works(remote)  # and so the news has arrived
    ada.run("daemon", "restart", "--no-listen")
    bo.restart()
    wait_for(lambda: works(remote))


def test_a_grant_with_the_relays_new_url_replaces_the_earlier_one(relay, front, join):
    ada = join()
    url = relay.json("relay", "serve", "--url", "")["serving"]["url"]
    using = ada.json("relay", "use", relay.run("relay", "grant", "ada-again").stdout)["using"]
    assert [each["url"] for each in using] == [url] == ada.restart().status["hints"]


def test_a_relay_that_serves_again_has_its_url_and_limits(relay):
    before = relay.json("relay", "serve", "--url", "wss://relay.example.org", "--daily-megabytes", "5")
    relay.run("relay", "stop")
    assert relay.restart().json("relay", "status")["serving"] is None
    assert relay.json("relay", "serve")["serving"] == before["serving"]
    assert relay.restart().json("relay", "status")["serving"] == before["serving"]


def test_revoking_a_grant_by_the_wrong_name_ends_no_link(relay):
    relay.run("cap", "create", "--permissions", "read", "--name", "ada")
    assert "not a grant" in relay.error(2, "relay", "revoke", "ada")
    assert relay.json("cap", "inspect", "ada")["status"] == "active"


def test_status_and_doctor_say_that_a_relay_refuses(relay, join):
    ada = join()
    assert "relay" not in ada.run("doctor").stderr
    relay.run("relay", "revoke", "ada")
    wait_for(lambda: state(ada) == ["refused"])
    assert "was revoked" in ada.run("daemon", "status").stderr
    assert "was revoked" in ada.run("doctor").stderr


def test_ordinary_mistakes_are_named(relay):
    assert "HOST:PORT" in relay.error(2, "relay", "serve", "--listen", "8557")
    assert "own" in relay.error(2, "relay", "use", relay.run("relay", "grant", "me").stdout)


def test_a_grant_is_no_peer_and_is_not_claimed_by_trying(relay, bo, new_node):
    relay.listen()
    grant = relay.run("relay", "grant", "ada").stdout.strip()
    token = grant.rpartition("/s/")[2].partition("?")[0]
    direct = f"ocapn://tcp-tls/{relay.status['listen'][0].removeprefix('tcp://')}/s/{token}"
    assert "xm relay use" in bo.error(2, "peer", "add", "r", direct)
    assert new_node("ada").start().json("relay", "use", grant)["using"]
