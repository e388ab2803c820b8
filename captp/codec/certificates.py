"""Session keys and the three things that they sign: a location, a handoff give and a handoff receive.

Signatures are checked over the bytes that arrived, since peers disagree on the order of struct keys.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from xm.captp.codec.encoder import encode
from xm.captp.codec.location import Location
from xm.captp.codec.values import Descriptor, Record, Signable, Symbol, Verbatim
from xm.captp.errors import ProtocolError
from xm.captp.identity import KEY_BYTES, Identity, verify

ENVELOPE = Symbol("desc:sig-envelope")
GIVE = Symbol("desc:handoff-give")
RECEIVE = Symbol("desc:handoff-receive")
MY_LOCATION = Symbol("my-location")


def key_form(public_key: bytes) -> list[Any]:
    curve, flags = [Symbol("curve"), Symbol("Ed25519")], [Symbol("flags"), Symbol("eddsa")]
    return [Symbol("public-key"), [Symbol("ecc"), curve, flags, [Symbol("q"), public_key]]]


def signature_form(signature: bytes) -> list[Any]:
    halves = [Symbol("r"), signature[:32]], [Symbol("s"), signature[32:]]
    return [Symbol("sig-val"), [Symbol("eddsa"), *halves]]


def parse_key(form: object) -> bytes:
    match form:
        case [_, [_, _, _, [_, bytes(key)]]] if len(key) == KEY_BYTES and form == key_form(key):
            return key
    raise ProtocolError("malformed public key")


def parse_signature(form: object) -> bytes:
    match form:
        case [_, [_, [_, bytes(r)], [_, bytes(s)]]] if form == signature_form(r + s) and len(s) == 32:
            return r + s
    raise ProtocolError("malformed signature")


def parse_location(record: object) -> Location:
    try:
        return Location.from_record(record)
    except ValueError:
        raise ProtocolError("malformed peer locator") from None


def _hash_twice(data: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(data).digest()).digest()


def side_id(public_key: bytes) -> bytes:
    return _hash_twice(encode(key_form(public_key)))


def session_id(one_side: bytes, other_side: bytes) -> bytes:
    return _hash_twice(b"prot0" + b"".join(sorted((one_side, other_side))))


def seal(record: Record, key: Identity, sort_encoded: bool) -> Descriptor:
    signature = key.sign(encode(record, sort_encoded=sort_encoded))
    return Descriptor(ENVELOPE, [record, signature_form(signature)])


@dataclass(frozen=True, slots=True, repr=False)
class Signed:
    source: bytes
    signature: bytes

    def is_by(self, public_key: bytes) -> bool:
        return verify(public_key, self.signature, self.source)

    def to_record(self) -> Descriptor:
        return Descriptor(ENVELOPE, [Verbatim(self.source), signature_form(self.signature)])


@dataclass(frozen=True, slots=True)
class Give:
    receiver_key: bytes
    exporter: Location
    session: bytes
    gifter_side: bytes
    gift_id: bytes = field(repr=False)
    signed: Signed


@dataclass(frozen=True, slots=True)
class Receive:
    session: bytes
    receiver_side: bytes
    count: int
    give: Give
    signed: Signed


def parse_envelope(fields: object) -> Give | Receive:
    """Reads the fields of a `desc:sig-envelope` without judging the signature."""
    match fields:
        case [Signable() as body, signature]:
            signed = Signed(body.source, parse_signature(signature))
            match body.fields:
                case [key, exporter, bytes(session), bytes(side), bytes(gift_id)] if body.label == GIVE:
                    return Give(parse_key(key), parse_location(exporter), session, side, gift_id, signed)
                case [bytes(session), bytes(side), count, Record(label, inner)] if body.label == RECEIVE:
                    give = parse_envelope(inner) if label == ENVELOPE else None
                    if isinstance(give, Give) and type(count) is int and count >= 0:
                        return Receive(session, side, count, give, signed)
    raise ProtocolError("malformed signed envelope")
