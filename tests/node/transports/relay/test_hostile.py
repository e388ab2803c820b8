"""A relay that records, alters and redirects. The proxy before it sees all that it sees."""

import pytest
from nodes import wait_for
from wsproto.frame_protocol import FrameProtocol

import xm


def payloads(stream):
    """What one direction of a connection carried, without WebSocket's masks."""
    head, _, frames = bytes(stream).partition(b"\r\n\r\n")
    reader = FrameProtocol(client=head.startswith(b"HTTP"), extensions=[])
    reader.receive_bytes(frames)
    return head + b"".join(frame.payload for frame in reader.received_frames())


def test_it_records_neither_content_nor_a_token(front, join, bo, connect):
    streams = {}
    front.edit = lambda data, source: streams.setdefault(source, bytearray()).extend(data) or data
    ada = join()
    remote = connect(bo, remote=ada.link)
    assert remote.create("note", {"text": "okapi"}) and remote.search("quagga")["total"] == 1
    heard = b"".join(map(payloads, list(streams.values())))
    assert ada.status["node_id"].encode() in heard and len(heard) > 5_000
    assert not any(word in heard for word in (b"quagga", b"okapi", b"xm1_", b"node.create", b"op:deliver"))


@pytest.mark.parametrize("trick", ["flip", "repeat"])
def test_what_it_alters_or_repeats_is_never_acted_on(front, join, bo, connect, trick):
    ada = join()
    remote = connect(bo, remote=ada.link)
    remote.nodes()

    def edit(data, source):
        if len(data) < 3_000:
            return data
        front.edit = lambda data, source: data
        return data + data if trick == "repeat" else data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]

    front.edit = edit
    remote.create("note", {"name": "sum", "text": "1" * 3_000})
    assert front.edit is not edit
    assert [each["properties"]["text"] for each in connect(ada).nodes(None, {"name": "sum"})["items"]] == [
        "1" * 3_000
    ]


def test_a_node_that_it_redirects_to_gets_no_token(front, join, bo, connect):
    ada, eve = join(), join("eve")
    ids = [each.status["node_id"].encode() for each in (ada, eve)]
    front.edit = lambda data, source: data.replace(*ids)
    with pytest.raises(xm.Denied, match="another key"):
        connect(bo, remote=ada.link).nodes()
    assert bo.status["node_id"] not in eve.run("audit", "--json").stdout


def test_another_relay_at_its_address_gets_no_grant(relay, front, new_node, bo):
    grant, other = relay.run("relay", "grant", "bo").stdout, new_node("other").start()
    front.target = int(
        other.json("relay", "serve", "--listen", "127.0.0.1:0")["serving"]["url"].rpartition(":")[2]
    )
    assert "not the one that was expected" in bo.error(6, "relay", "use", grant)
    assert bo.status["node_id"] not in other.run("audit", "--json").stdout
    front.target = relay.port
    bo.run("relay", "use", grant)
    wait_for(lambda: relay.json("relay", "status")["serving"]["grants"][0]["registered"])
