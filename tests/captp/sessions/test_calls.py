"""Calls, promises and pipelining between two vats over TLS."""

import pytest
import trio
from ocapn_peer import Function, make_promise

from xm.captp import Broken, Disconnected, Resolver, Symbol, Tagged, Target

from ..rig import Echo, Gate, WhoCalls, reason_of, until


def throw(error):
    raise error


async def test_data_comes_back_as_it_was_sent(network):
    client, server = await network.node(listen=False), await network.node()
    args = [Symbol("get"), {"a": [None, True, 1.0, -(2**80)], "": {"日本": b"\0"}}, "x" * 3_000_000]
    assert await (await client.fetch(server, "echo")).send(*args).result() == args


async def test_an_object_learns_who_calls(network):
    client, server = await network.node(), await network.node()
    settled = await (await client.fetch(server, "who")).result()
    assert await settled.send().result() == client.id


async def test_a_call_on_a_broken_promise_breaks_for_the_same_reason(network):
    client, server = await network.node(), await network.node()
    missing = await client.fetch(server, "missing")
    assert await reason_of(missing.send(1).send(2)) == {"code": "not-found"}
    assert await reason_of(missing.send(3)) == {"code": "not-found"}


async def test_an_unexpected_exception_leaks_nothing(network, caplog):
    client = await network.node()
    server = await network.node(faulty=Function(lambda: throw(KeyError("SECRET"))))
    assert await reason_of((await client.fetch(server, "faulty")).send()) == "internal-error"
    assert await reason_of((await client.vat.connect(server.location)).fetch(b"\xff")) == "internal-error"
    assert "KeyError" in caplog.text
    assert "SECRET" not in caplog.text


async def test_a_value_that_cannot_be_passed_spoils_only_its_own_call(network):
    client, server = await network.node(), await network.node(odd=Function(object))
    odd = await client.fetch(server, "odd")
    with pytest.raises(TypeError):
        odd.send(Echo(), object())
    assert len(client.session_with(server).exports) == 0
    assert await reason_of(odd.send()) == "not-passable"


async def test_calls_start_in_order_and_run_together(network):
    gate = Gate()
    client, server = await network.node(), await network.node(gate=gate)
    reference = await client.fetch(server, "gate")
    promises = [reference.send(number) for number in range(50)]
    await reference.result()
    promises += [reference.send(number) for number in range(50, 100)]
    await until(lambda: len(gate.started) == 100)
    assert gate.started == list(range(100))
    gate.opened.set()
    assert [await promise.result() for promise in promises] == list(range(100))


async def test_calls_wait_in_order_on_a_promise(network):
    gate, resolver = Gate(), Resolver()
    gate.opened.set()
    client, server = await network.node(), await network.node(later=resolver.promise)
    later = await client.fetch(server, "later")
    promises = [later.send(number) for number in range(20)]
    await (await client.fetch(server, "echo")).result()
    resolver.fulfill(gate)
    await promises[-1].result()
    assert gate.started == list(range(20))


async def test_the_end_of_a_session_cancels_its_calls_and_breaks_its_promises(network):
    gate = Gate()
    client, server = await network.node(), await network.node(gate=gate)
    reference = await (await client.fetch(server, "gate")).result()
    promise = reference.send(1)
    await until(lambda: gate.started)
    server.session_with(client).close()
    for broken in (promise, reference.send(2)):
        with pytest.raises(Disconnected):
            await broken.result()
    assert gate.cancelled == 1


async def test_a_call_that_fails_while_cancelled_does_not_stop_the_vat(network):
    gate = Gate()

    class Clumsy(Target):
        async def deliver(self, args, peer):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(trio.sleep_forever)
                try:
                    await gate.deliver(args, peer)
                finally:
                    raise KeyError

    client, server = await network.node(), await network.node(clumsy=Clumsy())
    (await client.fetch(server, "clumsy")).send(1)
    await until(lambda: gate.started)
    client.session_with(server).close()
    await until(lambda: gate.cancelled)
    assert await (await client.fetch(server, "echo")).send(1).result() == [1]


async def test_a_server_can_call_an_object_that_it_was_passed(network):
    client = await network.node(listen=False)
    server = await network.node(back=Function(lambda target: target.send()))
    assert await (await client.fetch(server, "back")).send(WhoCalls()).result() == server.id


async def test_references_keep_their_identity(network):
    client, server = await network.node(), await network.node()
    echo, ours = await (await client.fetch(server, "echo")).result(), Echo()
    assert await echo.send(ours, echo).result() == [ours, echo]


async def test_a_pending_answer_can_be_an_argument(network):
    client, server = await network.node(), await network.node(same=Function(lambda value: value))
    same = await client.fetch(server, "same")
    assert await same.send(same.send(7)).result() == 7


@pytest.mark.parametrize("early", [True, False])
async def test_a_promise_of_the_peer_can_be_listened_to(network, early):
    client, server = await network.node(), await network.node(maker=Function(make_promise))
    maker = await client.fetch(server, "maker")
    (kept, keep), (spoilt, spoil) = await maker.send().result(), await maker.send().result()
    seen = [] if early else [kept.index(0)]
    keep.send(Symbol("fulfill"), [5])
    keep.send(Symbol("fulfill"), ["too late"])
    spoil.send(Symbol("break"), Symbol("no"))
    assert [await promise.result() for promise in [kept, *seen]] == [[5]] + [5] * len(seen)
    assert await reason_of(spoilt) == Symbol("no")


async def test_parts_of_a_result_are_selected_where_it_is(network):
    nest = {"items": [0, Tagged("box", WhoCalls())]}
    client, server = await network.node(), await network.node(nest=Function(lambda: nest))
    whole = (await client.fetch(server, "nest")).send()
    for _ in ("while pending", "when settled"):
        items = whole.get("items")
        wrong = [
            whole.get("other"),
            whole.index(0),
            items.index(2),
            items.index(-1),
            items.index(1).untag("x"),
        ]
        assert await items.index(1).untag("box").send().result() == client.id
        assert [await reason_of(promise) for promise in wrong] == ["no-such-part"] * 5


async def test_data_cannot_be_called(network):
    client, server = await network.node(), await network.node()
    assert await reason_of((await client.fetch(server, "echo")).send().send()) == "not-callable"


async def test_a_promise_resolved_to_itself_breaks():
    first, second = Resolver(), Resolver()
    first.fulfill(second.promise)
    second.fulfill(first.promise)
    assert await reason_of(first.promise) == "promise-cycle"


async def test_a_long_pipeline_breaks_without_overflowing_the_stack():
    resolver = Resolver()
    last = resolver.promise
    for _ in range(5000):
        last = last.send()
    resolver.fail("no")
    assert await reason_of(last) == "no"


async def test_a_peer_cannot_turn_our_call_back_on_us(network):
    client, server = await network.node(), await network.node(same=Function(lambda value: value))
    ours = (await client.fetch(server, "same")).send(WhoCalls())
    assert await ours.send().result() == server.id
    assert isinstance(await ours.result(), WhoCalls)
    assert await ours.send().result() == server.id


async def test_a_peer_cannot_have_us_relay_its_call(network):
    caller, middle, far = await network.node(), await network.node(), await network.node()
    middle.objects["far"] = await middle.fetch(far, "who")
    assert await reason_of((await caller.fetch(middle, "far")).send()) == "not-forwarded"


async def test_a_call_keeps_its_caller_when_another_peer_resolves_the_promise(network):
    resolver = Resolver()
    caller, other = await network.node(), await network.node()
    server = await network.node(later=resolver.promise, resolver=resolver)
    call = (await caller.fetch(server, "later")).send()
    who = await (await other.fetch(server, "who")).result()
    (await other.fetch(server, "resolver")).send(Symbol("fulfill"), who)
    assert await call.result() == caller.id
    assert await reason_of(resolver.promise.send()) == "not-forwarded"


async def test_a_reason_may_be_any_value(network):
    client, server = await network.node(), await network.node(no=Function(lambda why: throw(Broken(why))))
    no = await client.fetch(server, "no")
    assert [await reason_of(no.send(why)) for why in (None, [1], "")] == [None, [1], ""]
