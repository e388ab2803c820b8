from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ocapn_peer import SUITE

from xm.captp import Identity, LimitError, Limits, Location, Record, Symbol
from xm.captp.codec.certificates import parse_envelope
from xm.captp.codec.encoder import encode
from xm.captp.codec.messages import SPECIFICATION, Hello, Message, parse_message
from xm.captp.codec.values import Signable
from xm.captp.errors import ProtocolError

from ..rig import decode, desc, op

fuzz = settings(derandomize=True, deadline=None, database=None, max_examples=400)

KEY = Identity.generate()
# The two dialects put these hints in opposite orders.
LOCATION = Location("name", "test", {"b": "1", "aa": "2"})
HELLO = encode(SPECIFICATION.hello(KEY, LOCATION))
OPERATIONS = "start-session abort deliver deliver-only listen get index untag gc-exports gc-answer x"

fields = st.lists(
    st.recursive(
        st.booleans() | st.integers(-1, 2) | st.sampled_from(["1.0", b"", None, 1.0, Symbol("q"), {}]),
        lambda inner: st.lists(inner, max_size=3),
        max_leaves=4,
    ),
    max_size=5,
)


def parse(message):
    return parse_message(decode(encode(message)))


@pytest.mark.parametrize("dialect", [SPECIFICATION, SUITE])
def test_a_hello_is_verified_over_the_bytes_that_arrived(dialect):
    hello = parse_message(decode(encode(dialect.hello(KEY, LOCATION), sort_encoded=dialect.sort_encoded)))
    assert hello == Hello(KEY.public_key, LOCATION)
    assert hello.location.hints == LOCATION.hints


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (op("deliver-only", desc("export", 1), [2]), op("deliver", desc("export", 1), [2], False, False)),
        (op("listen", 1, 2), op("listen", 1, 2, True)),
        (op("gc-export", [1], [2]), op("gc-exports", [1], [2])),
        (op("gc-answer", [1]), op("gc-answers", [1])),
    ],
)
def test_both_dialects_mean_the_same(one, other):
    assert parse(one) == parse(other)


def test_answer_position_zero_is_not_false():
    assert parse(op("deliver", 1, [], 0, False)).answer == 0


@pytest.mark.parametrize(
    "message",
    [
        [],
        Record("op:abort", ["a string is no label"]),
        op("deliver", 1, [], True, False),
        op("deliver", 1, [], -1, False),
        op("deliver", 1, [], 2**61, False),
        op("deliver", 1, "args", 0, False),
        op("index", 1, True, 0),
        op("gc-exports", [1, 2], [1]),
        op("gc-exports", [1], [-1]),
        op("unheard-of"),
    ],
)
def test_a_malformed_operation_is_refused(message):
    with pytest.raises(ProtocolError):
        parse(message)


def test_announced_limits_only_ever_lower_ours():
    hints = {"max-calls": "3", "max-nesting": "900", "max-exports": "-1", "max-message_bytes": "0"}
    assert Limits().narrowed_by(hints) == Limits(calls=3, message_bytes=1024)


@fuzz
@given(st.sampled_from(OPERATIONS.split()), fields)
def test_any_fields_give_a_message_or_a_refusal(name, fields):
    with suppress(ProtocolError):
        assert isinstance(parse(op(name, *fields)), Message)


@settings(fuzz, max_examples=100)
@given(st.sampled_from(["give", "receive"]), fields, fields)
def test_no_jumble_passes_for_a_certificate(kind, body, signature):
    with pytest.raises(ProtocolError):
        parse_envelope([Signable(Symbol(f"desc:handoff-{kind}"), body), signature])


@fuzz
@given(st.integers(0, len(HELLO) - 1), st.integers(1, 255))
def test_no_altered_hello_is_accepted(position, flip):
    altered = bytearray(HELLO)
    altered[position] ^= flip
    with pytest.raises((ProtocolError, LimitError)):
        parse_message(decode(bytes(altered)))
