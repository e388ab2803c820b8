"""One peer's abuse costs the others nothing."""

import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest
from nodes import wait_for

from xm.captp import Identity, public_key_of
from xm.captp.netlayers.tls import GREETING, NONCE_BYTES, proof_text
from xm.errors import Denied, LimitExceeded, NotFound
from xm.node.core.capabilities.links import Link
from xm.node.core.workers.pool import WORKERS_A_LINK

CROSS_JOIN = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?o ?p . ?q ?r ?s }"


def connect(link, stage):
    """A connection that has come as far as `tcp`, `tls` or `proof`."""
    link = Link.parse(link)
    stream = socket.create_connection((link.address.host, link.address.port), timeout=60)
    if stage != "tcp":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        stream = tls.wrap_socket(stream)
    if stage == "proof":
        me, nonce = Identity.generate(), stream.recv(len(GREETING) + NONCE_BYTES).removeprefix(GREETING)
        stream.sendall(
            me.public_key + me.sign(proof_text(nonce, public_key_of(link.token.issuer), me.public_key))
        )
    return stream


def until_closed(stream, data):
    received = b""
    with stream, suppress(ConnectionError, ssl.SSLError):
        stream.sendall(data)
        while chunk := stream.recv(4096):
            received += chunk
    return received


def busy_workers(node):
    """The daemon's workers that have computed for longer than it takes to start one."""
    busy = []
    for worker in psutil.Process(node.status["pid"]).children():
        with suppress(psutil.NoSuchProcess):
            if worker.status() == psutil.STATUS_RUNNING and worker.cpu_times().user > 0.6:
                busy.append(worker)
    return busy


@pytest.fixture
def notes(owner):
    owner.apply([{"op": "put", "type": "note", "values": {"name": f"n{n}"}} for n in range(50)])


@pytest.mark.parametrize("stage", ["tcp", "tls", "proof"])
def test_garbage_ends_only_its_own_connection(node, use, stage):
    link, pid = node.share(permissions=["read"]), node.status["pid"]
    for seed in range(5):
        until_closed(connect(link, stage), random.Random(seed).randbytes(20_000))
    assert use(link).nodes()["total"] == 0
    assert node.status["pid"] == pid


def test_an_oversize_message_is_refused_by_name(node, guest):
    link = node.share(permissions=["read"])
    assert b"limit:message_bytes" in until_closed(connect(link, "proof"), b"999999999:")
    holder = guest("read,create")
    with pytest.raises(LimitExceeded):
        holder.create("note", {"text": "x" * 17 * 2**20})
    assert holder.nodes()["total"] == 0


def test_stalled_connections_keep_nobody_out(node, new_node):
    link = node.share(permissions=["read"])
    with ExitStack() as stalled:
        for stage in ("tcp", "tls", "proof") * 30:
            stalled.enter_context(connect(link, stage)).sendall(b"\x16" if stage == "tcp" else b"100:<")
        assert new_node().start().json("--remote", link, "query", "nodes")["total"] == 0


def test_cross_joins_starve_nobody_and_end_with_their_revocation(node, owner, notes, guest, use):
    top = guest("query")
    links = [top.call("cap.attenuate")["link"] for _ in range(6)]
    with ThreadPoolExecutor(len(links)) as pool:
        joins = [pool.submit(use(link).sparql, CROSS_JOIN, timeout=60) for link in links]
        workers = wait_for(lambda: len(busy := busy_workers(node)) >= WORKERS_A_LINK and busy)
        for client in (owner, guest("read,query,create")):
            assert client.sparql("ASK { ?s xm:name 'n7' }")["boolean"]
            assert client.get(client.create("note", {"name": "more"})["id"])
        assert not any(join.done() for join in joins)
        owner.call("cap.revoke", ref=top.call("cap.inspect")["id"])
        for join in joins:
            with pytest.raises(Denied, match="revoked"):
                join.result()
    wait_for(lambda: not any(worker in busy_workers(node) for worker in workers))


def test_a_running_query_ends_at_its_links_expiry(notes, guest):
    with pytest.raises(Denied, match="expired"):
        guest("query", ttl="1s").sparql(CROSS_JOIN, timeout=60)


def test_a_query_past_a_limit_gets_a_named_refusal(notes, guest):
    holder = guest("query")
    for query, timeout, reason in (
        (CROSS_JOIN, 0.2, "time limit"),
        ("ASK " + "{" * 40_000 + "}" * 40_000, 60, "nested"),
        ("ASK {}" + " " * 100_000, 60, "characters"),
        ("SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", 60, "LIMIT"),
    ):
        with pytest.raises(LimitExceeded, match=reason):
            holder.sparql(query, timeout=timeout)
    assert holder.sparql("ASK {}")["boolean"]


def test_an_upload_belongs_to_its_sender(guest):
    sender, line = guest("create"), '{"type": "note", "properties": {"name": "a"}}'
    upload = sender.call("import.upload", text=line[:9])["upload"]
    with pytest.raises(NotFound):
        guest("create").call("import", upload=upload, text=line[9:])
    assert sender.call("import", upload=upload, text=line[9:])["imported"] == 1
