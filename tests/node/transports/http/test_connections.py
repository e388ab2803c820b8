import json
import select
import socket
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx
import pytest
import trio
from nodes import ENDLESS_QUERY, wait_for
from starlette.responses import Response
from trio.testing import wait_all_tasks_blocked

from xm import wire
from xm.node.daemon.node import Node
from xm.node.transports.web import asgi, bodies, connections, guard


def dial(url, head=""):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)
    connection.sendall(head.encode())
    return connection


def head(target, token, *lines):
    return "\r\n".join(
        [f"{target} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}", *lines, "", ""]
    )


def test_too_large_a_body_is_refused(api, token):
    client = api(token("create"))
    pieces = [b" " * 2**20] * (wire.MAX_REQUEST_BYTES >> 20)
    for path in ("/v1/space.list", "/mcp"):
        assert client.post(path, content=iter([*pieces, b"{}"])).status_code == 413
    assert client.post("/v1/space.list", content=iter([*pieces[1:], b"{}"])).status_code == 200


@pytest.mark.parametrize("path", ["/v1/space.list", "/sparql", "/mcp"])
def test_the_rate_is_checked_before_a_body_is_looked_at(api, token, path):
    client, headers = api(token("query", rate="1/day")), {"Content-Type": "application/sparql-query"}
    first, second = (client.post(path, content=b"\xff" * 100_000, headers=headers) for _ in range(2))
    assert first.status_code in (400, 406)
    assert second.status_code == 429 and int(second.headers["Retry-After"]) > 80_000


def test_a_large_mcp_call_counts_once(api, token):
    arguments = {"changes": [{"op": "put", "type": "note", "values": {"text": "x" * 100_000}}]}
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "apply", "arguments": arguments},
    }
    reply = api(token("create", rate="1/day")).post("/mcp", json=call, headers={"Accept": "application/json"})
    assert reply.json()["result"]["structuredContent"]["status"] == "applied"


def test_too_many_values_are_refused_unparsed(api, token):
    client = api(token("create"))
    for path in ("/v1/apply", "/mcp"):
        reply = client.post(path, content=b"[" + b"0," * bodies.MAX_VALUES + b"not JSON")
        assert reply.status_code == 422 and "JSON values" in reply.text


def test_values_are_counted_outside_strings_only():
    text = 'a,"b":[{\\' * bodies.SMALL_BYTES
    assert bodies.count_values(json.dumps({text: [text, 1, {"k": None}]}).encode()) == 8


async def test_a_link_that_does_not_read_its_replies_loses_its_next_large_one(monkeypatch, nursery):
    monkeypatch.setattr(guard, "MAX_UNREAD_BYTES", 250_000)
    unread, lives = Counter(), []
    for branch, size in (
        ("a", 300_000),
        ("b", 100_000),
        ("b", 100_000),
        ("b", 100_000),
        ("b", 10),
        ("c", 100_000),
    ):
        lives.append(trio.CancelScope())
        connection = SimpleNamespace(branch=branch, life=lives[-1])
        exchange = guard.Exchange(connection, None, lambda _: trio.sleep_forever(), Counter(), unread)
        nursery.start_soon(exchange.send, {"type": "http.response.body", "body": bytes(size)})
        await wait_all_tasks_blocked()
    assert [life.cancel_called for life in lives] == [False, False, False, True, False, False]


def test_a_query_ends_when_its_client_goes_away(url, token, owner):
    owner.create("note", {"name": "one"})
    bearer = token("query", rate="1/day")
    made = owner.call("cap.inspect", ref=bearer)["id"]
    request = head(f"GET /sparql?{urlencode({'query': ENDLESS_QUERY, 'timeout': 60})}", bearer)
    with dial(url, request) as first, dial(url, request) as second:
        # Once one is past the rate, the other is running.
        (refused,), _, _ = select.select([first, second], [], [])
        assert refused.recv(12).endswith(b"429")
    wait_for(lambda: owner.call("audit", capability=made, outcome="cancelled")["total"])


def test_a_links_running_requests_hold_only_so_much(url, token, api):
    bearer, most = token("read"), wire.MAX_REQUEST_BYTES
    unfinished = head("POST /v1/space.list", bearer, f"Content-Length: {most + 1}")
    sizes = [most] * (guard.MAX_HELD_BYTES // most) + [1]
    with ExitStack() as stack:
        held = [stack.enter_context(dial(url, unfinished + " " * size)) for size in sizes]
        assert select.select(held, [], [])[0][0].recv(12).endswith(b"429")
        assert api(token("read")).call("space.list")["total"] == 1
    client = api(bearer)
    wait_for(lambda: client.post("/v1/space.list", json={}).is_success)


def test_silent_strangers_make_room_for_those_who_sign_in(api, url, token):
    holder = api(token("read"))
    holder.call("space.list")
    with ExitStack() as stack:
        silent = [stack.enter_context(dial(url)) for _ in range(connections.MAX_CONNECTIONS + 1)]
        assert silent[0].recv(1) == b""
        assert holder.call("space.list")["total"] == api(token("read")).call("space.list")["total"] == 1


def test_what_is_not_plain_http_leaves_the_server_standing(api, url):
    upgrade = (
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: a2V5",
    )
    for text, status in ("nonsense\r\n\r\n", b"400"), (head("GET /mcp", "none", *upgrade), b"403"):
        with dial(url, text) as connection:
            assert connection.recv(12).endswith(status)
    assert api().get("/healthz").is_success


def test_requests_sent_together_are_answered_in_order(url, token):
    requests = [
        head("HEAD /healthz", "none"),
        head("GET /nowhere", "none", "Connection: Upgrade", "Upgrade: h2c"),
        head("POST /v1/space.list", token("read"), "Transfer-Encoding: chunked") + "2\r\n{}\r\n0\r\n\r\n",
        head("GET /healthz", "none", "Connection: close"),
    ]
    with dial(url, "".join(requests)) as connection:
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"404", b"200", b"200"]
    assert [reply.endswith(b"\r\n\r\n") for reply in replies] == [True, False, False, False]
    assert all(b"\r\ndate: " in reply for reply in replies)


def test_a_client_that_waits_is_asked_for_its_body(url, token):
    request = head("POST /v1/space.list", token("read"), "Content-Length: 2", "Expect: 100-continue")
    with dial(url, request) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"{}")
        assert connection.recv(12).endswith(b"200")


def test_too_long_a_head_or_a_broken_body_is_refused(url, token):
    long = "GET /".ljust(connections.MAX_HEAD_BYTES + 1, "a")
    broken = head("POST /v1/space.list", token("read"), "Transfer-Encoding: chunked") + "no size\r\n"
    for text, status in (long, b"431"), (broken, b"400"):
        with dial(url, text) as connection:
            assert connection.makefile("rb").read()[:12].endswith(status)


async def test_a_client_that_does_not_read_is_dropped(monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.05)
    ours, theirs = socket.socketpair()
    connection = connections.Connection(ours, None, None)
    with connection.socket, theirs:
        theirs.sendall(head("GET /", "none").encode())
        await asgi.HttpSession(connection, 1000).serve(Response(bytes(2**24)), {}, 60)
        assert theirs.recv(12).endswith(b"200")


@pytest.mark.parametrize("sent", ["", "POST /v1/search HTTP/1.1\r\nHo", "a body that stops"])
async def test_a_slow_client_is_dropped(tmp_path, monkeypatch, sent):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.05)
    monkeypatch.setattr(guard, "_DISCARD_SECONDS", 0.05)
    if "body" in sent:
        sent = head("POST /v1/search", "none", "Content-Length: 100") + sent
    # A node would otherwise keep this process's temporary files in its home from now on.
    monkeypatch.setattr("xm.node.core.core.keep_temporary_files_in", lambda folder: None)
    node = Node(tmp_path)
    async with trio.open_nursery() as tasks:
        await node.http.open(tasks)
        await node.http.listen("0")
        async with await trio.open_tcp_stream("127.0.0.1", node.http.site.address.port) as stream:
            await stream.send_all(sent.encode())
            assert b"".join([piece async for piece in stream])[:12] in (b"", b"HTTP/1.1 401")
        await node.http.stop()
    await node.close()
