"""Dialling, listening, proving keys, and keeping to one session a peer."""

import socket
import ssl
from dataclasses import replace

import pytest
import trio
from ocapn_peer import HOST

from xm.captp import ConnectFailed, Disconnected, Identity, Location, WrongKey, open_vat, public_key_of
from xm.captp.codec.certificates import side_id
from xm.captp.codec.encoder import encode
from xm.captp.codec.messages import SPECIFICATION

from ..rig import Script, bare_listener, until


async def tls_by_hand(network, server, prove):
    """Follows docs/ocapn.md with nothing but a TLS library. `prove(nonce)` gives the key and signature."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    stream = trio.SSLStream(await network.stream_to(server), context, https_compatible=True)
    greeting = await stream.receive_some()
    assert (stream.version(), greeting[:8], len(greeting)) == ("TLSv1.3", b"xm-tls/1", 40)
    await stream.send_all(prove(greeting[8:]))
    return stream


def proof(signer, claimed_key, server_key):
    return lambda nonce: (
        claimed_key + signer.sign(b"xm-tls dialler proof v1\0" + nonce + server_key + claimed_key)
    )


async def test_the_documented_handshake_is_accepted(network):
    server, me = await network.node(), Identity.generate()
    script = Script(
        await tls_by_hand(network, server, proof(me, me.public_key, public_key_of(server.id))), ""
    )
    script.location = Location(me.node_id, "xm-tls")
    await script.say_hello()
    await script.hear_hello()
    assert list(server.vat.sessions.by_peer) == [me.node_id]


@pytest.mark.parametrize("forgery", ["another's key", "meant for another server"])
async def test_a_false_proof_is_hung_up_on(network, forgery):
    server, me, other = await network.node(), Identity.generate(), Identity.generate().public_key
    keys = (other, public_key_of(server.id)) if forgery == "another's key" else (me.public_key, other)
    stream = await tls_by_hand(network, server, proof(me, *keys))
    assert await stream.receive_some() == b""


async def test_a_hello_in_anothers_name_does_not_displace_it(network):
    server, victim, me = await network.node(), await network.node(), Identity.generate()
    echo = await victim.fetch(server, "echo")
    stream = await tls_by_hand(network, server, proof(me, me.public_key, public_key_of(server.id)))
    await stream.send_all(encode(SPECIFICATION.hello(Identity.generate(), victim.location)))
    assert "another peer" in await Script(stream, "").abort_reason()
    assert await echo.send(1).result() == [1]


async def test_a_server_with_another_key_is_sent_nothing(network, tmp_path):
    client = await network.node()
    (tmp_path / "impostor.pem").write_bytes(Identity.generate().to_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "impostor.pem")
    context.num_tickets = 0

    async def impostor():
        async with await listener.accept() as plain:
            stream = trio.SSLStream(plain, context, server_side=True, https_compatible=True)
            assert await stream.receive_some() == b""

    async with bare_listener() as (listener, address), trio.open_nursery() as nursery:
        nursery.start_soon(impostor)
        with pytest.raises(WrongKey):
            await client.vat.connect(Location(Identity.generate().node_id, "xm-tls", address.hints))


@pytest.mark.parametrize("hints", [{}, {"host": HOST, "port": "70000"}, {"host": HOST, "port": "x"}])
async def test_a_locator_without_an_address_cannot_be_dialled(network, hints):
    with pytest.raises(ConnectFailed, match="host and port"):
        await (await network.node()).vat.connect(Location("a" * 52, "xm-tls", hints))


async def test_a_silent_server_is_given_up_on(network, clock):
    client = await network.node()

    async def stay_silent():
        network.streams.append(await listener.accept())
        clock.jump(11)

    async with bare_listener() as (listener, address), trio.open_nursery() as nursery:
        nursery.start_soon(stay_silent)
        with pytest.raises(ConnectFailed, match="in time"):
            await client.vat.connect(replace(address, transport="xm-tls"))


async def test_a_listener_can_be_closed_and_opened_again(network):
    client, server = await network.node(), await network.node(listen=False)
    listener = await server.vat.listen(HOST, 0)
    server.vat.advertise(HOST, listener.port)
    with pytest.raises(OSError, match="in use"):
        await client.vat.listen(HOST, listener.port)
    echo = await client.fetch(server, "echo")
    listener.close()
    assert await echo.send(1).result() == [1]
    newcomer = await network.node()
    with pytest.raises(ConnectFailed):
        await newcomer.vat.connect(server.location)
    await server.vat.listen(HOST, listener.port)
    assert await (await newcomer.fetch(server, "who")).send().result() == newcomer.id


async def test_every_address_of_a_name_gets_the_same_port(network):
    server = await network.node(listen=False)
    listener = await server.vat.listen("localhost", 0)
    for *_, address in await trio.socket.getaddrinfo("localhost", 0, type=socket.SOCK_STREAM):
        server.vat.advertise(address[0], listener.port)
        if address[0] == HOST or len(listener._sockets) > 1:
            assert not (await (await network.node()).vat.connect(server.location)).closed


async def test_callers_share_one_session_in_both_directions(network):
    client, server = await network.node(listen=False), await network.node()
    sessions = []

    async def connect():
        sessions.append(await client.vat.connect(server.location))

    async with trio.open_nursery() as nursery:
        for _ in range(10):
            nursery.start_soon(connect)
    assert len(set(sessions)) == 1
    assert await (await server.fetch(client, "who")).send().result() == server.id
    assert len(list(server.vat.sessions)) == 1


async def test_a_dead_session_is_forgotten(network):
    identity = Identity.generate()
    client, server = await network.node(), await network.node(network.tls(identity))
    session = await client.vat.connect(server.location)
    server.scope.cancel()
    await until(lambda: session.closed)
    with pytest.raises(Disconnected):
        await session.fetch(b"echo").result()
    restarted = await network.node(network.tls(identity))
    assert await (await client.fetch(restarted, "echo")).send().result() == []


@pytest.mark.parametrize("stale_was_dialled_by", ["us", "peer"])
async def test_a_restarted_peer_replaces_its_stale_session(network, stale_was_dialled_by):
    node = await network.node()
    for _ in range(8):  # Were this taken for crossed hellos, the outcome would be a coin toss.
        identity = Identity.generate()
        before, after = await network.node(network.tls(identity)), await network.node(network.tls(identity))
        await (
            node.vat.connect(before.location) if stale_was_dialled_by == "us" else before.fetch(node, "who")
        )
        stale = node.session_with(before)
        assert await (await after.fetch(node, "who")).send().result() == identity.node_id
        assert stale.closed


async def test_a_vat_can_dial_itself(network):
    node = await network.node()
    assert await (await node.fetch(node, "who")).send().result() == node.id
    assert await node.vat.connect(node.location) is await node.vat.connect(node.location)


@pytest.mark.parametrize("head_start", range(12))
async def test_vats_that_dial_each_other_end_up_with_one_session(network, head_start):
    one, other = await network.node(), await network.node()

    async def call(caller, callee, turns):
        for _ in range(turns):
            await trio.lowlevel.checkpoint()
        assert await (await caller.fetch(callee, "who")).send().result() == caller.id

    async with trio.open_nursery() as nursery:
        nursery.start_soon(call, one, other, 0)
        nursery.start_soon(call, other, one, head_start)
    assert one.session_with(other).id == other.session_with(one).id


@pytest.mark.parametrize("vat_wins", [True, False])
@pytest.mark.parametrize("answered_first", [True, False])
async def test_of_crossed_hellos_the_lower_is_aborted(network, nursery, vat_wins, answered_first):
    node = await network.plain_node()
    async with bare_listener() as (listener, location):
        nursery.start_soon(node.vat.connect, location)
        network.streams.append(await listener.accept())
    theirs, ours = Script(network.streams[-1], "script"), await network.script(node, greet=False)
    await theirs.hear_hello()
    await network.script(node, "accepted after ours")
    if answered_first:
        await theirs.say_hello()
        await until(lambda: "script" in node.vat.sessions.by_peer)
    while (side_id(ours.key.public_key) < theirs.peer_side) != vat_wins:
        ours.key = Identity.generate()
    await ours.say_hello()
    loser, winner = (ours, theirs) if vat_wins else (theirs, ours)
    assert await loser.abort_reason() == "crossed-hellos"
    if vat_wins and not answered_first:
        await theirs.say_hello()
    assert await winner.call(await winner.fetch("who")) == ("fulfill", "script")


async def test_an_exception_in_the_block_escapes_unwrapped(network):
    with pytest.raises(KeyError):
        async with open_vat(network.tls()):
            raise KeyError
