from dataclasses import replace

import pytest
from ocapn_peer import Function

from xm.captp import Disconnected, Identity, Limits, Record, Symbol
from xm.captp.codec.certificates import GIVE, RECEIVE, key_form, seal
from xm.captp.codec.values import Descriptor

from ..rig import desc, op, reason_of, until

BOOTSTRAP = desc("export", 0)


def anywhere(location):
    return True


async def handed_over(network, gift="who", **receiver_options):
    """Three nodes, and the receiver's promise for an object of the exporter's."""
    exporter, gifter, receiver = (
        await network.node(),
        await network.node(),
        await network.node(**receiver_options),
    )
    gifter.objects["gift"] = await (await gifter.fetch(exporter, gift)).result()
    return exporter, gifter, receiver, await receiver.fetch(gifter, "gift")


async def test_the_receiver_calls_the_gift_under_its_own_name(network):
    asked = []
    exporter, gifter, receiver, promise = await handed_over(network, may_dial=lambda to: not asked.append(to))
    gift = await promise.result()
    gifter.scope.cancel()
    assert await gift.send().result() == await promise.send().result() == receiver.id
    assert asked == [exporter.location]


async def test_a_gift_can_be_an_argument(network):
    exporter, gifter = await network.node(), await network.node()
    receiver = await network.node(may_dial=anywhere, use=Function(lambda gift: gift.send()))
    who, use = await (await gifter.fetch(exporter, "who")).result(), await gifter.fetch(receiver, "use")
    assert [await use.send(who).result() for _ in range(3)] == [receiver.id] * 3


async def test_by_default_a_peer_cannot_make_us_dial(network):
    exporter, _, receiver, promise = await handed_over(network)
    assert await reason_of(promise) == "handoff-refused"
    assert receiver.id not in exporter.vat.sessions.by_peer


async def test_a_handed_over_bootstrap_fetches_under_the_receivers_name(network):
    exporter, gifter, receiver = (
        await network.node(),
        await network.node(),
        await network.node(may_dial=anywhere),
    )
    gifter.objects["gift"] = (await gifter.vat.connect(exporter.location)).bootstrap
    callers = []
    exporter.vat.bootstrap._fetch = lambda swiss, peer: callers.append(peer)
    await (await gifter.fetch(exporter, "anything")).result()
    bootstrap = await (await receiver.fetch(gifter, "gift")).result()
    await bootstrap.send(Symbol("fetch"), b"anything").result()
    assert callers == [gifter.id, receiver.id]


async def test_an_exporter_that_cannot_be_reached_breaks_the_gift(network):
    exporter, gifter = await network.node(listen=False), await network.node()
    await exporter.vat.connect(gifter.location)
    gifter.objects["gift"] = await (await gifter.fetch(exporter, "who")).result()
    receiver = await network.node(may_dial=anywhere)
    assert await reason_of(await receiver.fetch(gifter, "gift")) == "handoff-unreachable"


async def test_a_reference_from_a_dead_session_passes_as_a_broken_promise(network):
    exporter, gifter, receiver = await network.node(), await network.node(), await network.node()
    gifter.objects["gift"] = dead = await (await gifter.fetch(exporter, "who")).result()
    gifter.session_with(exporter).close()
    assert await reason_of(await receiver.fetch(gifter, "gift")) == "disconnected"
    with pytest.raises(Disconnected):
        await dead.send().result()


def give_of(gifter, receiver_key, exporter, signer=None):
    fields = [key_form(receiver_key), exporter.to_record(), gifter.id, gifter.side, b"gift"]
    return seal(Record(GIVE, fields), signer or gifter.key, False)


@pytest.mark.parametrize("flaw", ["names another receiver", "names the receiver as exporter"])
async def test_a_receiver_refuses_a_flawed_give(network, flaw):
    node = await network.plain_node(may_dial=anywhere, same=Function(lambda value: value))
    script = await network.script(node)
    if flaw == "names another receiver":
        give = give_of(script, script.key.public_key, replace(node.location, designator="other"))
    else:
        give = give_of(script, script.peer_key, node.location)
    verdict, reason = await script.call(await script.fetch("same"), give)
    assert (verdict, reason[:8]) == ("break", "handoff-")
    assert list(node.vat.sessions.by_peer) == ["script"]


class Exchange:
    """A scripted gifter and receiver around a real exporter."""

    async def open(self, network, **options):
        self.exporter = await network.plain_node(**options)
        self.gifter = await network.script(self.exporter, "gifter")
        self.receiver = await network.script(self.exporter, "receiver")
        self.gift, self.key = await self.gifter.fetch("who"), Identity.generate()
        return self

    async def deposit(self, gift_id=b"gift"):
        return await self.gifter.call(BOOTSTRAP, Symbol("deposit-gift"), gift_id, self.gift)

    async def withdraw(self, count=0, give_signer=None, receive_signer=None, session=None):
        give = give_of(self.gifter, self.key.public_key, self.exporter.location, give_signer)
        receive = Descriptor(RECEIVE, [session or self.receiver.id, self.receiver.side, count, give])
        args = [Symbol("withdraw-gift"), seal(receive, receive_signer or self.key, False)]
        await self.receiver.say(op("deliver", BOOTSTRAP, args, False, self.receiver.new_resolver()))

    async def wait_for_claim(self):
        await until(lambda: self.exporter.vat.sessions.by_peer["gifter"].gifts._waiting)


async def test_a_withdrawal_waits_for_its_deposit(network):
    exchange = await Exchange().open(network)
    await exchange.withdraw()
    await exchange.wait_for_claim()
    await exchange.deposit()
    _, gift = await exchange.receiver.reply()
    assert await exchange.receiver.call(desc("export", *gift.fields)) == ("fulfill", "receiver")


@pytest.mark.parametrize(
    "flaw",
    [{"give_signer": Identity.generate()}, {"receive_signer": Identity.generate()}, {"session": b"other"}],
)
async def test_a_forged_withdrawal_is_refused_and_leaves_the_gift(network, flaw):
    exchange = await Exchange().open(network)
    await exchange.deposit()
    await exchange.withdraw(**flaw)
    assert await exchange.receiver.reply() == ("break", "handoff-invalid")
    await exchange.withdraw()
    assert (await exchange.receiver.reply())[0] == "fulfill"


async def test_a_handoff_count_is_good_once_even_after_it_is_forgotten(network):
    exchange = await Exchange().open(network, limits=Limits(gifts=2))
    for count in (1, 0, 2, 3):
        await exchange.deposit()
        await exchange.withdraw(count)
        assert (await exchange.receiver.reply())[0] == "fulfill"
    await exchange.deposit()
    for count in range(4):
        await exchange.withdraw(count)
        assert await exchange.receiver.reply() == ("break", "handoff-replayed")


async def test_gifts_are_limited_in_number_and_in_time(network, clock):
    exchange = await Exchange().open(network, limits=Limits(gifts=1))
    await exchange.withdraw()
    await exchange.wait_for_claim()
    assert await exchange.deposit(b"another") == ("break", "limit:gifts")
    clock.jump(121)
    assert await exchange.receiver.reply() == ("break", "limit:gift_seconds")
    assert (await exchange.deposit(b"another"))[0] == "fulfill"


async def test_a_withdrawal_breaks_when_the_gifter_leaves(network):
    exchange = await Exchange().open(network)
    await exchange.withdraw()
    await exchange.wait_for_claim()
    await exchange.gifter.stream.aclose()
    assert await exchange.receiver.reply() == ("break", "disconnected")


async def test_a_stranger_cannot_leave_gifts(network):
    script = await network.script(await network.plain_node())
    reply = await script.call(BOOTSTRAP, Symbol("deposit-gift"), b"gift", desc("import-object", 1))
    assert reply == ("break", "handoff-invalid")
