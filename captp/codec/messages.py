"""CapTP's operations: read in either dialect, written in one.

A message that `parse_message` returns has a valid shape and positions, and a hello has a valid signature.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xm.captp.codec.certificates import (
    MY_LOCATION,
    key_form,
    parse_key,
    parse_location,
    parse_signature,
    signature_form,
)
from xm.captp.codec.encoder import encode
from xm.captp.codec.location import Location
from xm.captp.codec.values import Descriptor, Record, Signable, Symbol, Verbatim
from xm.captp.errors import ProtocolError
from xm.captp.identity import Identity, verify

VERSION = "1.0"

START_SESSION = Symbol("op:start-session")
ABORT = Symbol("op:abort")
DELIVER = Symbol("op:deliver")
DELIVER_ONLY = Symbol("op:deliver-only")
LISTEN = Symbol("op:listen")
GET = Symbol("op:get")
INDEX = Symbol("op:index")
UNTAG = Symbol("op:untag")

EXPORT = Symbol("desc:export")
ANSWER = Symbol("desc:answer")
IMPORT_OBJECT = Symbol("desc:import-object")
IMPORT_PROMISE = Symbol("desc:import-promise")

FULFILL = Symbol("fulfill")
BREAK = Symbol("break")
FETCH = Symbol("fetch")
DEPOSIT_GIFT = Symbol("deposit-gift")
MOVED = Symbol("xm-moved")
WITHDRAW_GIFT = Symbol("withdraw-gift")

GIFT_ID_BYTES = 32
_POSITIONS = 1 << 60  # Below this, an integer is its own hash, so a peer cannot choose collisions.


class Dialect(NamedTuple):
    """The points on which the conformance suite differs. The defaults follow the draft specification."""

    framed: bool = True
    sort_encoded: bool = False
    has_deliver_only: bool = False
    listen_has_flag: bool = False
    gc_exports: Symbol = Symbol("op:gc-exports")
    gc_answers: Symbol = Symbol("op:gc-answers")
    # Whether our hello announces limits and heartbeats among its hints.
    extends_hello: bool = True

    def frame(self, payload: bytes) -> bytes:
        return b"%d:%b" % (len(payload), payload) if self.framed else payload

    def deliver_only(self, to: Descriptor, args: list[Any]) -> Descriptor:
        if self.has_deliver_only:
            return Descriptor(DELIVER_ONLY, [to, args])
        return Descriptor(DELIVER, [to, args, False, False])

    def listen(self, to: Descriptor, listener: Descriptor) -> Descriptor:
        return Descriptor(LISTEN, [to, listener, False] if self.listen_has_flag else [to, listener])

    def hello(self, key: Identity, location: Location) -> Descriptor:
        record = location.to_record()
        signature = key.sign(encode(Record(MY_LOCATION, [record]), sort_encoded=self.sort_encoded))
        fields = [VERSION, key_form(key.public_key), record, signature_form(signature)]
        return Descriptor(START_SESSION, fields)


SPECIFICATION = Dialect()


@dataclass(slots=True)
class Hello:
    """An `op:start-session` whose version and signature are good."""

    public_key: bytes
    location: Location


@dataclass(slots=True)
class Abort:
    reason: str = field(repr=False)


@dataclass(slots=True)
class Request:
    """A delivery, or a get, index or untag. `operand` is the arguments, or what to select."""

    op: Symbol
    to: Any
    operand: Any = field(repr=False)
    answer: int | None
    resolver: Any


@dataclass(slots=True)
class Listen:
    to: Any
    resolver: Any


@dataclass(slots=True)
class GcExports:
    deltas: list[tuple[int, int]]


@dataclass(slots=True)
class GcAnswers:
    positions: list[int]


Message = Hello | Abort | Request | Listen | GcExports | GcAnswers


def parse_position(value: object) -> int:
    if type(value) is not int or not 0 <= value < _POSITIONS:
        raise ProtocolError("malformed position")
    return value


def parse_message(record: object) -> Message:
    """Raises ProtocolError. It is for the session to check what the descriptors name."""
    if type(record) is not Record or type(record.label) is not Symbol:
        raise ProtocolError("a message is not an operation")
    match record.label.name, record.fields:
        case "op:deliver", [to, list(args), answer, resolver]:
            position = None if answer is False else parse_position(answer)
            return Request(DELIVER, to, args, position, resolver)
        case "op:deliver-only", [to, list(args)]:
            return Request(DELIVER, to, args, None, False)
        case "op:listen", [to, resolver] | [to, resolver, bool()]:
            return Listen(to, resolver)
        case "op:get", [to, str(name), answer]:
            return Request(GET, to, name, parse_position(answer), False)
        case "op:index", [to, index, answer] if type(index) is int:
            return Request(INDEX, to, index, parse_position(answer), False)
        case "op:untag", [to, str(tag) | Symbol(tag), answer]:
            return Request(UNTAG, to, tag, parse_position(answer), False)
        case "op:gc-exports" | "op:gc-export", [list(positions), list(deltas)]:
            if len(positions) == len(deltas):
                pairs = zip(map(parse_position, positions), map(parse_position, deltas), strict=True)
                return GcExports(list(pairs))
        case "op:gc-answers" | "op:gc-answer", [list(positions)]:
            return GcAnswers([parse_position(position) for position in positions])
        case "op:abort", [str(reason)]:
            return Abort(reason[:200])
        case "op:start-session", [version, key, Signable() as location, signature]:
            return _parse_hello(version, parse_key(key), location, parse_signature(signature))
    raise ProtocolError("unknown or malformed operation")


def _parse_hello(version: object, public_key: bytes, location: Signable, signature: bytes) -> Hello:
    if version != VERSION:
        raise ProtocolError("unsupported CapTP version")
    if not verify(public_key, signature, encode(Record(MY_LOCATION, [Verbatim(location.source)]))):
        raise ProtocolError("the hello's signature is invalid")
    return Hello(public_key, parse_location(location))
