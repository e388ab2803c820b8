"""Real vats on loopback, and a scripted peer that can say what no vat would."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
import trio
from ocapn_peer import HOST, SUITE, PlaintextNetlayer

from xm.captp import Broken, Identity, Limits, Location, Record, Symbol, Target, TlsNetlayer, Vat, open_vat
from xm.captp.codec.certificates import parse_key, session_id, side_id
from xm.captp.codec.decoder import Decoder
from xm.captp.codec.encoder import encode
from xm.captp.codec.values import Descriptor
from xm.captp.errors import ProtocolError


class Echo(Target):
    async def deliver(self, args, peer):
        return args


class WhoCalls(Target):
    async def deliver(self, args, peer):
        return peer


class Gate(Target):
    """Holds each call until it is opened, then returns the call's first argument."""

    def __init__(self):
        self.opened = trio.Event()
        self.started = []
        self.cancelled = 0

    async def deliver(self, args, peer):
        self.started.append(args[0])
        try:
            await self.opened.wait()
        except trio.Cancelled:
            self.cancelled += 1
            raise
        return args[0]


@dataclass
class Node:
    vat: Vat
    objects: dict
    scope: trio.CancelScope

    @property
    def id(self):
        return self.vat.location.designator

    @property
    def location(self):
        return self.vat.location

    def session_with(self, other):
        return self.vat.sessions.by_peer[other.id]

    async def fetch(self, other, name):
        return (await self.vat.connect(other.location)).fetch(name.encode())


class Network:
    def __init__(self, nursery, folder):
        self._nursery = nursery
        self._folder = folder
        self.streams = []

    def tls(self, identity=None):
        identity = identity or Identity.generate()
        path = self._folder / f"{identity.node_id}.pem"
        path.write_bytes(identity.to_pem())
        return TlsNetlayer(identity, path)

    async def node(self, netlayer=None, *, listen=True, may_dial=None, limits=None, **objects):
        objects = {"echo": Echo(), "who": WhoCalls(), **objects}
        options = {"limits": limits or Limits(), **({"may_dial": may_dial} if may_dial else {})}

        def fetch(swiss, peer):
            if swiss.decode() not in objects:
                raise Broken({"code": "not-found"})
            return objects[swiss.decode()]

        async def run(task_status):
            with trio.CancelScope() as scope:
                async with open_vat(netlayer or self.tls(), fetch=fetch, **options) as vat:
                    if listen:
                        vat.advertise({"host": HOST, "port": str((await vat.listen(HOST, 0)).port)})
                    task_status.started(Node(vat, objects, scope))
                    await trio.sleep_forever()

        return await self._nursery.start(run)

    async def plain_node(self, dialect=SUITE, **options):
        return await self.node(PlaintextNetlayer(dialect), **options)

    async def stream_to(self, node):
        self.streams.append(await trio.open_tcp_stream(HOST, int(node.location.hints["port"])))
        return self.streams[-1]

    async def script(self, node, name="script", greet=True):
        script = Script(await self.stream_to(node), name)
        if greet:
            await script.say_hello()
            await script.hear_hello()
        return script


def decode(data, limits=None):
    """The one value that `data` holds."""
    decoder = Decoder(limits or Limits())
    values = list(decoder.feed(data))
    if len(values) != 1 or decoder.unfinished:
        raise ProtocolError("the bytes are not exactly one value")
    return values[0]


def op(name, /, *fields):
    return Descriptor(Symbol(f"op:{name}"), fields)


def desc(name, /, *fields):
    return Descriptor(Symbol(f"desc:{name}"), fields)


def heard(name, /, *fields):
    return Record(Symbol(name), fields)


class Script:
    def __init__(self, stream, name):
        self.stream = stream
        self.location = Location(name, PlaintextNetlayer.transport)
        self.key = Identity.generate()
        self.side = side_id(self.key.public_key)
        self._decoder = Decoder(Limits(), frames=True)
        self._heard = []
        self._resolvers = 1000

    async def say(self, *messages):
        await self.stream.send_all(b"".join(map(encode, messages)))

    async def say_hello(self):
        await self.say(SUITE.hello(self.key, self.location))

    async def hear(self, label):
        """The fields of the next message with that label."""
        while True:
            while self._heard:
                message = self._heard.pop(0)
                if message.label == Symbol(label):
                    return message.fields
            chunk = await self.stream.receive_some()
            assert chunk, f"the connection closed before any {label}"
            self._heard += self._decoder.feed(chunk)

    async def hear_hello(self):
        self.peer_key = parse_key((await self.hear("op:start-session"))[1])
        self.peer_side = side_id(self.peer_key)
        self.id = session_id(self.side, self.peer_side)

    async def abort_reason(self):
        return (await self.hear("op:abort"))[0]

    def new_resolver(self):
        self._resolvers += 1
        return desc("import-object", self._resolvers)

    async def reply(self):
        _, (verdict, value) = await self.hear("op:deliver-only")
        return verdict.name, value

    async def call(self, to, *args, answer=False):
        await self.say(op("deliver", to, args, answer, self.new_resolver()))
        return await self.reply()

    async def fetch(self, name):
        _, found = await self.call(desc("export", 0), Symbol("fetch"), name.encode())
        return desc("export", *found.fields)


@asynccontextmanager
async def bare_listener(name="script"):
    """A socket that a vat can dial, and its location."""
    (listener,) = await trio.open_tcp_listeners(0, host=HOST)
    async with listener:
        hints = {"host": HOST, "port": str(listener.socket.getsockname()[1])}
        yield listener, Location(name, PlaintextNetlayer.transport, hints)


async def until(condition):
    with trio.fail_after(20):
        while not condition():
            await trio.sleep(0.001)


async def reason_of(promise):
    with pytest.raises(Broken) as caught:
        await promise.result()
    return caught.value.reason
