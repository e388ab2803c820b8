"""Hosts the objects of the public OCapN conformance suite and prints the locator to give it.

    python tests/ocapn_peer.py --port 22045

The netlayer here has no encryption and believes any name. It lives among the tests, out of a node's reach.
"""

import argparse
import secrets
from contextlib import asynccontextmanager, suppress

import trio

from xm.captp import (
    Broken,
    ConnectFailed,
    Limits,
    Location,
    Record,
    Reference,
    Resolver,
    Symbol,
    Target,
    open_vat,
)
from xm.captp.codec.messages import Dialect

HOST = "127.0.0.1"

CAR_FACTORY_BUILDER = b"JadQ0++RzsD4M+40uLxTWVaVqM10DcBJ"
ECHO = b"IO58l1laTyhcrgDKbEzFOO32MDd6zE5w"
GREETER = b"VMDDd1voKWarCe2GvgLbxbVFysNzRPzx"
PROMISE_MAKER = b"IokCxYmMj04nos2JN1TDoY1bT8dXh6Lr"
ENLIVENER = b"gi02I1qghIwPiKGKleCQAOhpy3ZtYRpB"

SUITE = Dialect(
    framed=False,
    sort_encoded=True,
    has_deliver_only=True,
    listen_has_flag=True,
    gc_exports=Symbol("op:gc-export"),
    gc_answers=Symbol("op:gc-answer"),
)


class PlaintextNetlayer:
    transport = "tcp-testing-only"

    def __init__(self, dialect=SUITE):
        self.designator = secrets.token_hex(16)
        self.dialect = dialect

    async def secure_outbound(self, channel, designator):
        """Whoever answers is taken for the peer."""

    async def secure_inbound(self, channel):
        """The dialler is whoever its hello says."""


class Function(Target):
    def __init__(self, function):
        self._function = function

    async def deliver(self, args, peer):
        return self._function(*args)


class Enlivener(Target):
    def __init__(self, vat):
        self._vat = vat

    async def deliver(self, args, peer):
        match args:
            case [Record(Symbol("ocapn-sturdyref"), [locator, bytes(swiss)])]:
                location = Location.from_record(locator)
                if is_on_loopback(location):
                    with suppress(ConnectFailed):
                        return (await self._vat.connect(location)).fetch(swiss)
        raise Broken("expected a sturdyref that can be reached on loopback")


def is_on_loopback(location):
    return location.hints.get("host") == HOST


def make_car(*specification):
    match specification:
        case [[Symbol(colour), Symbol(model)]]:
            return Function(lambda: f"Vroom! I am a {colour} {model} car!")
    raise Broken("expected a colour and a model")


def greet(listener):
    if not isinstance(listener, Reference):
        raise Broken("expected a reference")
    listener.send("Hello")


def make_promise():
    resolver = Resolver()
    return [resolver.promise, resolver]


@asynccontextmanager
async def open_suite_peer(port=0, dialect=SUITE, limits=None):
    objects = {
        CAR_FACTORY_BUILDER: Function(lambda: Function(make_car)),
        ECHO: Function(lambda *args: list(args)),
        GREETER: Function(greet),
        PROMISE_MAKER: Function(make_promise),
    }

    def fetch(swiss, peer):
        if swiss not in objects:
            raise Broken("not-found")
        return objects[swiss]

    netlayer = PlaintextNetlayer(dialect)
    async with open_vat(netlayer, fetch=fetch, may_dial=is_on_loopback, limits=limits or Limits()) as vat:
        objects[ENLIVENER] = Enlivener(vat)
        listener = await vat.listen(HOST, port)
        vat.advertise({"host": HOST, "port": str(listener.port)})
        yield vat


async def main(port):
    async with open_suite_peer(port) as vat:
        print(vat.location.uri, flush=True)
        await trio.sleep_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Host the objects of the OCapN conformance suite.")
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: any free one)")
    with suppress(KeyboardInterrupt):
        trio.run(main, parser.parse_args().port)
