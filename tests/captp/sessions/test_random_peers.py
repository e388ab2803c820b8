"""Well-formed operations in a random order, to reach the states that no honest peer would."""

import gc
import random
import weakref

import pytest
from ocapn_peer import Function, make_promise

from xm.captp import Limits, Symbol

from ..rig import Gate, desc, op, until

BOOTSTRAP = desc("export", 0)


def random_messages(rng, script, exports):
    answers = []

    def ours():
        return desc("answer", rng.choice(answers)) if answers and rng.random() < 0.6 else rng.choice(exports)

    def value():
        theirs = desc(rng.choice(["import-object", "import-promise"]), rng.randrange(5))
        return rng.choice([ours(), ours(), theirs, {"key": ours()}, 1])

    for position in range(150):
        verb = Symbol(rng.choice(["fulfill", "fulfill", "break"]))
        args = rng.choice([[], [value()], [verb, value()], [Symbol("deposit-gift"), b"id", value()]])
        kind = rng.randrange(8)
        if kind == 0:
            yield op("listen", ours(), script.new_resolver())
        elif kind == 1 and answers:
            yield op("gc-answers", [answers.pop(rng.randrange(len(answers)))])
        elif kind == 2:
            yield op("deliver-only", ours(), args)
        else:
            if kind < 5:
                yield rng.choice(
                    [op("index", ours(), kind - 3, position), op("get", ours(), "key", position)]
                )
            else:
                yield op("deliver", ours(), args, position, rng.choice([False, script.new_resolver()]))
            answers.append(position)


@pytest.mark.parametrize("seed", range(15))
async def test_a_session_survives_any_order_of_operations_and_is_then_freed(network, seed):
    objects = {"maker": Function(make_promise), "same": Function(lambda *args: args and args[0])}
    node = await network.plain_node(limits=Limits(calls=200), gate=Gate(), **objects)
    script = await network.script(node)
    session = weakref.ref(node.vat.sessions.by_peer["script"])
    maker, echo = await script.fetch("maker"), await script.fetch("echo")
    exports = [BOOTSTRAP, echo, await script.fetch("same"), await script.fetch("gate")]
    for _ in range(3):
        exports += [desc("export", *half.fields) for half in (await script.call(maker))[1]]

    await script.say(*random_messages(random.Random(seed), script, exports))
    await script.say(op("deliver", echo, ["last"], False, script.new_resolver()))
    while await script.reply() != ("fulfill", ["last"]):
        pass
    assert not session().closed

    await script.stream.aclose()
    await until(lambda: not node.vat.sessions.by_peer)
    node.objects["gate"].started.clear()
    await until(lambda: gc.collect() >= 0 and session() is None)
