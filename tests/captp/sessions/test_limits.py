"""Peers that ask too much, stall or talk nonsense."""

import resource
from contextlib import suppress

import pytest
import trio
import trio.testing
from ocapn_peer import Function

from xm.captp import ConnectFailed, Disconnected, LimitError, Limits, Symbol
from xm.captp.limits import MIB

from ..rig import Echo, Gate, desc, op, reason_of, until


async def assert_serves(network, server):
    assert await (await (await network.node()).fetch(server, "echo")).send(1).result() == [1]


async def is_hung_up_on(stream):
    with suppress(trio.BrokenResourceError):
        while await stream.receive_some():
            pass
    return True


@pytest.mark.parametrize("strict_side", ["client", "server"])
async def test_an_oversized_call_or_result_spoils_only_itself(network, strict_side):
    limits = {strict_side: Limits(message_bytes=2000)}
    client = await network.node(limits=limits.get("client"))
    server = await network.node(limits=limits.get("server"), make=Function(bytes))
    make = await client.fetch(server, "make")
    with pytest.raises(LimitError, match="message_bytes"):
        make.send(bytes(2000))
    with pytest.raises(LimitError) as caught:
        await make.send(2000).result()
    assert caught.value.reason == "limit:message_bytes"
    assert await make.send(3).result() == bytes(3)


@pytest.mark.parametrize("limits", [Limits(calls=4), Limits(answers=5), Limits(held_bytes=20_000)])
async def test_calls_past_the_peers_allowance_wait_their_turn(network, limits):
    gate = Gate()
    client, server = await network.node(), await network.node(limits=limits, gate=gate)
    reference = await client.fetch(server, "gate")
    promises = [reference.send(number, bytes(4000)) for number in range(100)]
    await until(lambda: len(gate.started) >= 4)
    await trio.testing.wait_all_tasks_blocked()
    assert len(gate.started) == 4
    gate.opened.set()
    assert [await promise.result() for promise in promises] == gate.started == list(range(100))


async def test_a_burst_far_past_every_table_size_is_served(network):
    limits = Limits(exports=8, answers=16, calls=8)
    client, server = await network.node(limits=limits), await network.node(limits=limits)
    echo = await client.fetch(server, "echo")
    promises = [echo.send(number).index(0) for number in range(500)]
    assert [await promise.result() for promise in promises] == list(range(500))


async def test_a_pipeline_wider_than_the_answer_table_breaks_by_name_and_keeps_the_session(network):
    client, server = await network.node(), await network.node(limits=Limits(answers=4))
    echo = await (await client.fetch(server, "echo")).result()
    firsts = [echo.send(number) for number in range(5)]
    seconds = [first.index(0) for first in firsts]
    assert await reason_of(seconds[4]) == await reason_of(firsts[4]) == "limit:answers"
    assert await echo.send(1).result() == [1]


async def test_large_results_are_paced_rather_than_refused(network):
    client, server = (
        await network.node(),
        await network.node(limits=Limits(held_bytes=MIB), make=Function(bytes)),
    )
    make = await client.fetch(server, "make")
    promises = [make.send(MIB // 2) for _ in range(60)]
    assert [len(await promise.result()) for promise in promises] == [MIB // 2] * 60


async def test_exports_past_the_limit_are_refused_until_some_are_released(network):
    client, server = await network.node(), await network.node(limits=Limits(exports=2), make=Function(Echo))
    make = await client.fetch(server, "make")
    held = await make.send().result()
    assert await reason_of(make.send()) == "limit:exports"
    del held
    await until(lambda: len(server.session_with(client).exports) == 1)
    assert await make.send().send(1).result() == [1]


@pytest.mark.parametrize(("limit", "size"), [("calls", 1), ("held_bytes", 2000)])
async def test_a_peer_that_ignores_its_allowance_is_refused_by_name(network, limit, size):
    script = await network.script(await network.plain_node(limits=Limits(**{limit: size}), gate=Gate()))
    gate = await script.fetch("gate")
    await script.say(op("deliver-only", gate, [bytes(1500)]))
    assert await script.call(gate, bytes(1500)) == ("break", f"limit:{limit}")


async def test_unreleased_results_are_not_kept_past_the_limit(network):
    script = await network.script(await network.plain_node(limits=Limits(held_bytes=5000)))
    echo = await script.fetch("echo")
    await script.say(
        op("deliver", echo, [bytes(3000)], 0, False), op("listen", desc("answer", 0), script.new_resolver())
    )
    await script.reply()
    assert await script.call(echo, bytes(3000), answer=1) == ("fulfill", [bytes(3000)])
    assert await script.call(desc("answer", 1)) == ("break", "limit:held_bytes")


@pytest.mark.parametrize(
    ("limit", "messages"),
    [
        ("answers", [op("deliver", desc("export", 0), [], position, False) for position in range(3)]),
        ("exports", [op("deliver-only", desc("export", 0), [desc("import-object", n) for n in range(7)])]),
    ],
)
async def test_overfilling_a_table_ends_the_session_by_name(network, limit, messages):
    script = await network.script(await network.plain_node(limits=Limits(answers=2, exports=2, calls=2)))
    await script.say(*messages)
    assert await script.abort_reason() == f"limit:{limit}"


@pytest.mark.parametrize(
    ("limit", "opening"),
    [
        ("message_bytes", b"999999999:"),
        ("nesting", b"[" * 100_000),
        ("integer_digits", b"[" + b"9" * 100_000),
    ],
    ids=["size", "nesting", "digits"],
)
async def test_a_monstrous_message_is_refused_at_its_start(network, limit, opening):
    script = await network.script(await network.plain_node())
    await script.stream.send_all(opening)
    assert await script.abort_reason() == f"limit:{limit}"


async def test_a_half_sent_message_times_out_but_an_idle_session_does_not(network, clock):
    node = await network.plain_node()
    idle, slow = await network.script(node, "idle"), await network.script(node, "slow")
    session = node.vat.sessions.by_peer["slow"]
    for sent in (1, 2):
        await slow.stream.send_all(b"[")
        await until(lambda sent=sent: session.weight == sent)
        clock.jump(20)
    assert await slow.abort_reason() == "limit:stall_seconds"
    assert await idle.call(await idle.fetch("echo")) == ("fulfill", [])


async def test_a_peer_that_stops_reading_is_held_back_and_then_dropped(network, clock):
    made = []
    big = Function(lambda: made.append(1) or bytes(MIB))
    node = await network.plain_node(limits=Limits(held_bytes=4 * MIB), big=big)
    script = await network.script(node)
    session, target = node.vat.sessions.by_peer["script"], await script.fetch("big")
    await script.say(*(op("deliver", target, [], False, script.new_resolver()) for _ in range(200)))
    await until(lambda: session.channel.backlog)
    await trio.testing.wait_all_tasks_blocked()
    assert len(made) < 50
    while not session.closed:  # The kernel may still take a little, which restarts the wait.
        clock.jump(31)
        await trio.testing.wait_all_tasks_blocked()
    assert session.ended.reason == "limit:stall_seconds"


async def test_the_heaviest_session_goes_when_the_vat_holds_too_much(network):
    node = await network.plain_node(limits=Limits(total_bytes=300_000))
    light, heavy = await network.script(node, "light"), await network.script(node, "heavy")
    await light.stream.send_all(b"[999999:" + bytes(100_000))
    await heavy.stream.send_all(b"[999999:" + bytes(250_000))
    assert await heavy.abort_reason() == "limit:total_bytes"
    assert list(node.vat.sessions.by_peer) == ["light"]


async def test_many_listeners_to_a_large_value_let_other_tasks_run(network):
    node = await network.plain_node(big=bytes(MIB))
    script = await network.script(node)
    await script.call(desc("export", 0), Symbol("fetch"), b"big", answer=0)
    await script.say(*(op("listen", desc("answer", 0), script.new_resolver()) for _ in range(40)))
    channel, backlogs = node.vat.sessions.by_peer["script"].channel, {0}
    while max(backlogs) < 20 * MIB:
        await trio.lowlevel.checkpoint()
        backlogs.add(channel.backlog)
    assert len(backlogs) > 5


async def test_garbage_leaves_the_listener_serving(network):
    server = await network.node()
    for garbage in (b"GET / HTTP/1.1\r\n\r\n", bytes(range(256)) * 20, b"\x16\x03\x01\xff\xff"):
        stream = await network.stream_to(server)
        await stream.send_all(garbage)
        assert await is_hung_up_on(stream)
    await assert_serves(network, server)


async def test_a_stalled_handshake_times_out(network, clock):
    server = await network.node()
    stream = await network.stream_to(server)
    await assert_serves(network, server)
    clock.jump(11)
    assert await is_hung_up_on(stream)


async def test_stalled_handshakes_make_way_for_an_honest_peer(network, mock_clock):
    server = await network.node(limits=Limits(handshakes=5))
    stalled = [await network.stream_to(server) for _ in range(20)]
    await assert_serves(network, server)
    assert await is_hung_up_on(stalled[0])


async def test_a_full_vat_drops_strangers_and_then_refuses_by_name(network):
    server = await network.node(limits=Limits(connections=2))
    stranger = await (await network.node()).vat.connect(server.location)
    await assert_serves(network, server)
    await assert_serves(network, server)
    await until(lambda: stranger.closed)
    with pytest.raises(ConnectFailed, match="limit:connections"):
        await assert_serves(network, server)


def of_share(target, share):
    target.share = share
    return target


async def test_in_a_full_vat_the_share_with_the_most_sessions_makes_way(network):
    server = await network.node(
        limits=Limits(connections=3), loud=of_share(Echo(), "loud"), quiet=of_share(Echo(), "quiet")
    )
    sessions = []
    for name in ("quiet", "loud", "loud", "loud", "loud", "echo"):
        sessions.append(await (await network.node(listen=False)).vat.connect(server.location))
        await sessions[-1].fetch(name.encode()).send().result()
    await until(lambda: sessions[3].closed)
    assert [each.closed for each in sessions] == [False, True, True, True, False, False]


async def test_the_sessions_of_one_share_hold_only_so_much(network):
    loud, quiet = of_share(Gate(), "loud"), of_share(Gate(), "quiet")
    limits = Limits(share_bytes=50_000, held_bytes=60_000)
    server = await network.node(limits=limits, loud=loud, quiet=quiet)
    answers = []
    for name, size in ("quiet", 45_000), ("loud", 20_000), ("loud", 40_000):
        gate = await (await (await network.node(listen=False)).fetch(server, name)).result()
        answers.append(gate.send(b"x" * size))
    with pytest.raises(Disconnected, match="limit:share_bytes"):
        await answers[2].result()
    for gate, answer in zip((quiet, loud), answers, strict=False):
        gate.opened.set()
        assert await answer.result()


async def test_two_hundred_peers_can_connect_at_once(network, mock_clock):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 1024), hard))
    server = await network.node()
    clients = [await network.node(listen=False) for _ in range(200)]

    async def call(client):
        assert await (await client.fetch(server, "who")).send().result() == client.id

    async with trio.open_nursery() as nursery:
        for client in clients:
            nursery.start_soon(call, client)
    assert len(server.vat.sessions.by_peer) == 200
