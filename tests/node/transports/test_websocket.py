"""The `websocket` netlayer, spoken as Endo speaks it: bare records, one or more to a message."""

import itertools
import os

import pytest
import websocket

from xm.captp import Identity, Limits, Location, Record, Symbol, parse_uri, public_key_of, verify
from xm.captp.codec.certificates import parse_signature
from xm.captp.codec.decoder import Decoder
from xm.captp.codec.encoder import encode
from xm.captp.codec.messages import SPECIFICATION
from xm.captp.codec.values import Descriptor


def record(label, *fields):
    return Descriptor(Symbol(label), fields)


class Dialler:
    def __init__(self, location, name="somebody", **options):
        self._socket = websocket.create_connection(location.hints["url"], 60, http_no_proxy=["*"], **options)
        self._numbers = itertools.count(1)
        self._socket.send_binary(challenge := encode(record("init:peer-auth", os.urandom(32))))
        signature = parse_signature(self._receive().fields[1])
        assert verify(public_key_of(location.designator), signature, challenge)
        self._socket.send_binary(
            encode(SPECIFICATION.hello(Identity.generate(), Location(name, "websocket")))
        )
        self.hello = self._receive()

    def _receive(self):
        return next(Decoder(Limits()).feed(self._socket.recv()))

    def call(self, swiss, operation, **arguments):
        number = next(self._numbers)
        fetch = record("op:deliver", record("desc:export", 0), [Symbol("fetch"), swiss], number, False)
        to, resolver = record("desc:answer", number), record("desc:import-object", number)
        self._socket.send_binary(encode(fetch))
        self._socket.send_binary(
            encode(record("op:deliver", to, [Symbol(operation), arguments], False, resolver))
        )
        while (reply := self._receive()).label != Symbol("op:deliver"):
            pass
        return reply.fields[1][1]


@pytest.fixture
def locate(node):
    node.run("daemon", "start", "--websocket", "0")

    def make(*terms):
        made = node.json("cap", "create", "--permissions", "read,create", *terms)
        return parse_uri(node.run("cap", "export", made["id"], "--format", "websocket").stdout.strip())

    yield make
    node.run("daemon", "start", "--no-websocket")


def test_a_dialler_reads_and_writes_as_a_bearer_whatever_name_it_claims(node, locate, owner):
    (location, swiss), _ = locate(), owner.create("note", {"name": "plan", "text": "x" * 300_000})
    dialler = Dialler(location, node.status["node_id"], suppress_origin=True)
    assert dialler.hello.fields[2] == Record(
        Symbol("ocapn-peer"), [Symbol("websocket"), location.designator, location.hints]
    )
    assert len(dialler.call(swiss, "node.get", ref="plan")["result"]["properties"]["text"]) == 300_000
    made = dialler.call(swiss, "node.create", type="note", properties={})["result"]
    assert made["origin"] == f"websocket:{made['updated_by']['capability']}"
    assert dialler.call(swiss, "node.delete", ref="plan")["code"] == "denied"


def test_it_can_use_no_link_that_is_for_one_node(node, locate, peer):
    dialler = Dialler(locate()[0], holder := peer.status["node_id"], suppress_origin=True)
    for terms in ({"holder": holder}, {"claim": True}):
        token = node.share(permissions=["read"], **terms).rpartition("/s/")[2]
        assert dialler.call(token.encode(), "query.nodes")["code"] == "denied"


def test_a_web_page_is_refused_and_nothing_but_a_challenge_is_signed(locate):
    location = locate()[0]
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        Dialler(location, origin="https://example.org")
    connection = websocket.create_connection(
        location.hints["url"], 60, suppress_origin=True, http_no_proxy=["*"]
    )
    connection.send_binary(encode(record("my-location", b"a" * 32)))
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        connection.recv()


def test_it_is_off_until_asked_for_and_leaves_loopback_only_behind_tls(new_node):
    node = new_node().start()
    node.run("cap", "create", "--permissions", "read", "--name", "n")
    assert node.status["websocket"] is None
    assert "no WebSocket" in node.error(2, "cap", "export", "n", "--format", "websocket")
    for options in (["0.0.0.0:0"], ["0", "--websocket-url", "ws://memory.example.org"]):
        assert "stays on loopback" in node.error(2, "daemon", "start", "--websocket", *options)
    node.run("daemon", "start", "--websocket", "0", "--websocket-url", "wss://memory.example.org/ocapn")
    assert node.restart().status["websocket"] == "wss://memory.example.org/ocapn"
