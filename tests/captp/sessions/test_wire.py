"""What a vat says on the wire, and how it takes what a peer says."""

import pytest
import trio
from ocapn_peer import CAR_FACTORY_BUILDER, GREETER, SUITE, open_suite_peer

from xm.captp import Identity, Location, Resolver, Symbol
from xm.captp.codec.messages import SPECIFICATION

from ..rig import Gate, desc, heard, op, reason_of, until

BOOTSTRAP = desc("export", 0)
FETCH = Symbol("fetch")


async def test_the_suites_car_can_be_built_and_driven_in_one_trip(network):
    async with open_suite_peer() as vat:
        script = await network.script(vat)
        await script.say(
            op("deliver", BOOTSTRAP, [FETCH, CAR_FACTORY_BUILDER], 0, False),
            op("deliver", desc("answer", 0), [], 1, False),
            op("deliver", desc("answer", 1), [[Symbol("blue"), Symbol("van")]], 2, False),
        )
        assert await script.call(desc("answer", 2)) == ("fulfill", "Vroom! I am a blue van car!")


async def test_the_suites_greeter_calls_back_and_releases_the_answer(network):
    async with open_suite_peer() as vat:
        script = await network.script(vat)
        await script.say(op("deliver-only", await script.fetch(GREETER.decode()), [desc("import-object", 4)]))
        to, args, answer, _ = await script.hear("op:deliver")
        assert (to, args) == (heard("desc:export", 4), ["Hello"])
        assert await script.hear("op:gc-answer") == [[answer]]


async def test_fetch_and_first_call_leave_before_any_reply(network):
    node = await network.plain_node()
    script = await network.script(node)
    node.vat.sessions.by_peer["script"].fetch(b"swiss").send("first")
    _, fetch_args, answer, _ = await script.hear("op:deliver")
    to, args, _, _ = await script.hear("op:deliver")
    assert (fetch_args, to, args) == ([FETCH, b"swiss"], heard("desc:answer", answer), ["first"])


async def test_the_specifications_dialect_frames_and_labels_its_messages(network):
    script = await network.script(await network.plain_node(SPECIFICATION))
    await script.say(op("deliver", BOOTSTRAP, [FETCH, b"echo"], False, desc("import-object", 1)))
    reply = b"<10'op:deliver<11'desc:export1+>[7'fulfill<18'desc:import-object1+>]ff>"
    release = b"<13'op:gc-exports[1+][1+]>"
    expected, received = b"71:" + reply + b"26:" + release, b""
    while len(received) < len(expected):
        received += await script.stream.receive_some()
    assert received == expected


@pytest.mark.parametrize("dialects", [(SUITE, SPECIFICATION), (SPECIFICATION, SUITE)])
async def test_vats_of_different_dialects_understand_each_other(network, dialects):
    client, server = [await network.plain_node(dialect) for dialect in dialects]
    assert await (await client.fetch(server, "echo")).send({"b": 1, "aa": 2}).index(0).get("b").result() == 1
    await until(lambda: not server.session_with(client).inbound.answers)


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        (0, "0.9", "version"),
        (2, Location("other", "tcp-testing-only").to_record(), "signature"),
        (1, [], "key"),
    ],
)
async def test_a_bad_hello_is_aborted(network, field, value, complaint):
    script = await network.script(await network.plain_node(), greet=False)
    hello = SUITE.hello(script.key, script.location)
    hello.fields[field] = value
    await script.say(hello)
    assert complaint in await script.abort_reason()


async def test_nothing_is_served_before_the_hello(network):
    script = await network.script(await network.plain_node(), greet=False)
    await script.say(op("deliver", BOOTSTRAP, [FETCH, b"echo"], 0, False))
    assert "hello" in await script.abort_reason()


@pytest.mark.parametrize("greet", [True, False])
async def test_nothing_is_served_after_an_abort(network, greet):
    script = await network.script(await network.plain_node(), greet=greet)
    await script.say(op("abort", "bye"), SUITE.hello(script.key, script.location))
    assert await script.stream.receive_some() == b""


@pytest.mark.parametrize(
    "message",
    [
        SUITE.hello(Identity.generate(), Location("script", "tcp-testing-only")),
        op("deliver", desc("export", 99), [], False, False),
        op("deliver", desc("answer", 99), [], False, False),
        op("deliver", desc("export", "0"), [], False, False),
        op("deliver", "nobody", [], False, False),
        op("deliver", BOOTSTRAP, [], 0, False),
        op("deliver", BOOTSTRAP, [], False, BOOTSTRAP),
        op("deliver", BOOTSTRAP, [desc("sig-envelope", 1, 2)], False, False),
        op("listen", desc("answer", 0), desc("answer", 0)),
        op("gc-exports", [1], [2]),
        7,
    ],
)
async def test_a_breach_of_the_protocol_ends_that_session_alone(network, message):
    node = await network.plain_node()
    script, bystander = await network.script(node), await network.script(node, "bystander")
    await script.call(BOOTSTRAP, FETCH, b"echo", answer=0)
    await script.say(message)
    assert (await script.abort_reason()).startswith("protocol: ")
    assert await bystander.call(await bystander.fetch("echo"), 1) == ("fulfill", [1])


async def test_an_import_is_released_as_often_as_it_was_sent(network):
    script = await network.script(await network.plain_node())
    echo, thing = await script.fetch("echo"), desc("import-object", 5)
    await script.say(op("deliver-only", echo, [thing, thing]), op("deliver-only", echo, [thing]))
    released = 0
    while released < 3:
        released += dict(zip(*await script.hear("op:gc-export"), strict=True)).get(5, 0)
    assert released == 3


async def test_an_export_lives_until_every_mention_is_released(network):
    script = await network.script(await network.plain_node())
    echo, _ = await script.fetch("echo"), await script.fetch("echo")
    await script.say(op("gc-exports", echo.fields, [1]))
    assert await script.call(echo) == ("fulfill", [])
    await script.say(op("gc-exports", echo.fields, [1]))
    assert await script.call(echo) == ("break", "released")


async def test_a_released_answer_position_can_be_used_again(network):
    script = await network.script(await network.plain_node())
    await script.call(BOOTSTRAP, FETCH, b"echo", answer=0)
    await script.say(op("gc-answers", [0]))
    await script.call(BOOTSTRAP, FETCH, b"who", answer=0)
    assert await script.call(desc("answer", 0)) == ("fulfill", "script")


async def test_dropping_references_and_promises_empties_the_peers_tables(network):
    client, server = await network.node(), await network.node(gate=Gate(), never=[Resolver().promise])
    gate = await (await client.fetch(server, "gate")).result()
    promises = [gate.send(1), *await (await client.fetch(server, "never")).result()]
    with trio.CancelScope() as scope:
        scope.cancel()
        await promises[0].result()
    theirs = server.session_with(client)
    await until(lambda: len(theirs.exports) == 2 and len(theirs.inbound.answers) == 1)
    del gate, promises
    await until(lambda: not len(theirs.exports) and not theirs.inbound.answers)


async def test_releases_ride_with_calls_instead_of_costing_a_write_each(network, mock_clock, monkeypatch):
    client, server = await network.node(), await network.node()
    echo = await (await client.fetch(server, "echo")).result()
    writes = []
    for channel in (client.session_with(server).channel, server.session_with(client).channel):
        monkeypatch.setattr(channel, "write", lambda data, write=channel.write: writes.append(write(data)))
    for number in range(200):
        await echo.send(number).result()
    assert len(writes) == 400
    assert len(server.session_with(client).inbound.answers) < 40


async def test_a_promise_breaks_when_the_peer_drops_its_resolver(network):
    node = await network.plain_node()
    script = await network.script(node)
    promise = node.vat.sessions.by_peer["script"].fetch(b"swiss")
    *_, resolver = await script.hear("op:deliver")
    await script.say(op("gc-exports", resolver.fields, [1]))
    assert await reason_of(promise) == "abandoned"


async def test_a_promise_fulfilled_with_another_is_followed(network):
    node = await network.plain_node()
    script = await network.script(node)
    promise = node.vat.sessions.by_peer["script"].fetch(b"swiss")
    *_, resolver = await script.hear("op:deliver")

    async def answer():
        fulfill = Symbol("fulfill")
        await script.say(
            op("deliver-only", desc("export", *resolver.fields), [fulfill, desc("import-promise", 3)])
        )
        to, listener, _ = await script.hear("op:listen")
        await script.say(op("deliver-only", desc("export", *listener.fields), [fulfill, to.fields]))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(answer)
        assert await promise.result() == [3]
