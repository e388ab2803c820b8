"""What a grant, and a stranger, can take of a relay."""

import socket

import pytest
import websocket
from nodes import wait_for

import xm
from xm.node.transports.relay.tenants import STRANGERS


def dial(relay, path):
    return websocket.create_connection(f"ws://127.0.0.1:{relay.port}/xm/v1/{path}", 60, http_no_proxy=["*"])


def grant(relay):
    return relay.json("relay", "status")["serving"]["grants"][0]


def test_a_grant_has_only_so_many_connections_and_an_idle_one_ends(relay, join, bo, peer, connect):
    relay.run("relay", "serve", "--connections", "1")
    ada = join()
    connect(bo, remote=ada.link).nodes()
    wait_for(lambda: grant(relay)["connections"] == 1)
    with pytest.raises(xm.Unreachable, match="reached a limit"):
        connect(peer, remote=ada.link).nodes()
    relay.run("relay", "serve", "--idle", "0.5s")
    bo.stop()
    wait_for(lambda: grant(relay)["connections"] == 0)
    assert connect(peer, remote=ada.link).nodes()["total"] == 1
    wait_for(lambda: grant(relay)["connections"] == 0)
    assert connect(peer, remote=ada.link).nodes()["total"] == 1


def test_a_grant_has_only_so_many_bytes_a_day_and_others_keep_theirs(relay, join, bo, connect):
    relay.run("relay", "serve", "--daily-megabytes", "1")
    ada, cy = join(), join("cy")
    connect(ada).create("note", {"name": "big", "text": "x" * 600_000})
    remote = connect(bo, remote=ada.link)
    remote.get("big")
    with pytest.raises(xm.Unreachable):
        remote.call("export")["download"], remote.get("big")
    ada.restart()
    wait_for(lambda: grant(relay)["registered"])
    with pytest.raises(xm.Unreachable, match="reached a limit"):
        remote.nodes()
    assert connect(bo, remote=cy.link).nodes()["total"] == 1


def test_strangers_push_out_only_each_other_and_use_none_of_a_grant(relay, join, bo, peer, connect):
    ada = join()
    known = connect(bo, remote=ada.link)
    known.nodes()
    wait_for(lambda: grant(relay)["connections"] == 1)
    used, path = grant(relay)["bytes"], f"node/{ada.status['node_id']}"
    strangers = [dial(relay, path) for _ in range(STRANGERS + 2)]
    strangers[-1].send_binary(b"x" * 100_000)
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        strangers[0].recv()
    assert (grant(relay)["connections"], grant(relay)["bytes"] < used + 1_000) == (1, True)
    assert known.nodes()["total"] == connect(peer, remote=ada.link).nodes()["total"] == 1
    for each in strangers:
        each.shutdown()


def test_a_node_goes_on_pinging_while_strangers_dial(relay, front, join):
    """The relay drops a node that it does not hear, and the node says nothing about a stranger."""
    sources = []
    front.edit = lambda data, source: sources.append(source) or data
    path = f"node/{join().status['node_id']}"
    registration = sources[0]
    dial(relay, path).shutdown()
    sources.clear()

    def has_pinged():
        dial(relay, path).shutdown()
        return registration in sources

    wait_for(has_pinged, 15)


@pytest.mark.parametrize("path", ["node/nobody", "accept/" + "0" * 32, "other"])
def test_what_leads_nowhere_is_refused_at_once(relay, path):
    with pytest.raises(websocket.WebSocketBadStatusException, match="404"):
        dial(relay, path)


def test_garbage_ends_only_its_own_connection(relay, join):
    for garbage in (b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", b"\x16\x03\x01" + bytes(600) + b"\r\n\r\n"):
        with socket.create_connection(("127.0.0.1", relay.port), 60) as connection:
            connection.sendall(garbage)
            assert connection.recv(100).startswith(b"HTTP/1.1 426")
    (registering := dial(relay, "register")).send_binary(b"not TLS at all" * 10)
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        registering.recv(), registering.recv()
    join()
    assert grant(relay)["registered"]
