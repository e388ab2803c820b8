import enum
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xm.captp import LimitError, Limits, Record, Symbol, Tagged
from xm.captp.codec.decoder import Decoder
from xm.captp.codec.encoder import Encoder, encode
from xm.captp.errors import ProtocolError

from ..rig import decode

fuzz = settings(derandomize=True, deadline=None, database=None, max_examples=200)

symbols = st.builds(Symbol, st.text(max_size=3))
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
    | symbols,
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.text() | symbols | st.binary(), inner)
        | st.builds(Record, symbols, st.lists(inner))
        | st.builds(Tagged, st.text(), inner)
    ),
    max_leaves=12,
)
syrupy = st.lists(
    st.sampled_from([*(bytes([byte]) for byte in b"[]{}<>tfDF0129+-:'\"a\xff"), b"4'null", b'1"a', b"1+"])
).map(b"".join)


def feed_in_pieces(data, size, limits=None, **options):
    decoder = Decoder(limits or Limits(), **options)
    return [value for at in range(0, len(data), size) for value in decoder.feed(data[at : at + size])]


@pytest.mark.parametrize(
    ("value", "wire"),
    [
        (None, b"<4'null>"),
        (True, b"t"),
        (False, b"f"),
        (0, b"0+"),
        (-120, b"120-"),
        (2**64, b"18446744073709551616+"),
        (1.5, b"D\x3f\xf8\0\0\0\0\0\0"),
        ("né", b'3"n\xc3\xa9'),
        (b"\0", b"1:\0"),
        (Symbol("fetch"), b"5'fetch"),
        ([1, []], b"[1+[]]"),
        ({"b": 1, "aa": 2}, b'{2"aa2+1"b1+}'),
        (Record(Symbol("p"), (1, 2)), b"<1'p1+2+>"),
        (Tagged("set", [1]), b"<11'desc:tagged3'set[1+]>"),
    ],
)
def test_values_have_their_frozen_encodings(value, wire):
    assert encode(value) == wire
    assert decode(wire) == value
    assert type(decode(wire)) is type(value)


def test_the_suite_orders_keys_by_their_encoding():
    assert encode({"aa": 2, "b": 1}, sort_encoded=True) == b'{1"b1+2"aa2+}'


def test_odd_floats_survive():
    assert math.isnan(decode(encode(math.nan)))
    assert math.copysign(1, decode(encode(-0.0))) == -1
    assert decode(b"F\x3f\xc0\0\0") == 1.5


def test_tuples_and_subclasses_pass_as_their_plain_types():
    colour, level = enum.StrEnum("Colour", ["red"]).red, enum.IntEnum("Level", ["low"]).low
    assert decode(encode((colour, level, bytearray(b"x"), {colour: 1}))) == ["red", 1, b"x", {"red": 1}]


def test_integers_may_pass_the_interpreters_cap_on_digits():
    roomy = Limits(integer_digits=6000)
    assert decode(encode(-(10**5000), roomy), roomy) == -(10**5000)


@pytest.mark.parametrize("value", [object(), {1}, {1: 2}, "\ud800", Record(Symbol("desc:export"), [1])])
def test_what_is_not_passable_is_refused(value):
    with pytest.raises((TypeError, ValueError)):
        encode(value)


@pytest.mark.parametrize(
    "wire",
    [
        *(b"", b"[", b"]", b"[}", b"<>", b"tt", b" t", b"01+", b"0-", b"1x", b"3:ab", b"D123", b"#$"),
        *(b'1"\xff', b"1'\xff", b'{1"a}', b'{1"at1"af}', b"{[]t}", b"{1+t}"),
    ],
)
def test_malformed_syrup_is_refused(wire):
    with pytest.raises(ProtocolError):
        decode(wire)


@pytest.mark.parametrize(
    ("limit", "opening"),
    [
        ("message_bytes", b"[99999999:"),
        ("message_bytes", b"99999999:"),
        ("nesting", b"[" * 65),
        ("integer_digits", b"9" * 4097),
        ("message_values", b"[" + b"t" * 101),
    ],
)
def test_a_limit_is_enforced_before_the_message_ends(limit, opening):
    with pytest.raises(LimitError) as caught:
        feed_in_pieces(opening, 1000, Limits(message_values=100), frames=True)
    assert caught.value.limit == limit


def test_a_cyclic_value_is_refused_as_too_deep():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(LimitError, match="nesting"):
        encode(cycle)


@pytest.mark.parametrize("size", [1, 3, 100])
def test_framed_and_bare_messages_can_alternate(size):
    assert feed_in_pieces(b"4:[1+][2+]5:[1:x]", size, frames=True) == [[1], [2], [b"x"]]


@pytest.mark.parametrize("wire", [b"5:[1+]t", b"3:[1+]", b"0:t"])
def test_a_frame_holds_exactly_one_value(wire):
    with pytest.raises(ProtocolError, match="frame"):
        feed_in_pieces(wire, 100, frames=True)


def test_a_signable_record_keeps_its_bytes_across_chunks():
    locator = b'<10\'ocapn-peer1\'t1"d{1"b0"2"aa0"}>'
    ((_, record),) = feed_in_pieces(b"[" + encode(bytes(9000)) + locator + b"]", 7)
    assert record.source == locator


@settings(fuzz, max_examples=80)
@given(values, st.integers(1, 20))
def test_any_value_survives_any_cutting(value, size):
    (decoded,) = feed_in_pieces(encode(value), size)
    assert decoded == value
    assert encode(decoded) == encode(value)


@fuzz
@given(values, st.integers(1, 4), st.integers(1, 20), st.integers(1, 200))
def test_both_ends_draw_limits_in_the_same_place(value, nesting, most_values, most_bytes):
    limits = Limits(nesting=nesting, message_values=most_values, message_bytes=most_bytes, integer_digits=20)

    def fits(attempt):
        try:
            attempt()
        except LimitError:
            return False
        return True

    assert fits(lambda: Encoder(limits).encode(value)) == fits(lambda: decode(encode(value), limits))


@settings(fuzz, max_examples=600)
@given(syrupy | st.binary(), st.booleans())
def test_any_bytes_give_values_or_a_refusal_however_they_are_cut(data, frames):
    def outcome(size):
        try:
            return [encode(value) for value in feed_in_pieces(data, size, frames=frames)]
        except (ProtocolError, LimitError):
            return "refused"

    assert outcome(1) == outcome(len(data) + 1)
