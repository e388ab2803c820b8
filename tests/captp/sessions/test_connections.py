"""Dialling, and keeping to one session a peer."""

from dataclasses import replace

import pytest
import trio
from ocapn_peer import HOST

from xm.captp import ConnectFailed, Disconnected, Identity, Location, open_vat
from xm.captp.codec.certificates import side_id

from ..rig import Script, bare_listener, until


@pytest.mark.parametrize("hints", [{}, {"host": HOST, "port": "70000"}, {"host": HOST, "port": "x"}])
async def test_a_locator_without_an_address_cannot_be_dialled(network, hints):
    with pytest.raises(ConnectFailed, match="no usable hint"):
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
