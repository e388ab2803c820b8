"""Locators, as URIs and as records."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xm.captp import Location, parse_uri

fuzz = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def test_a_locator_gives_its_location_and_swiss_number():
    location, swiss = parse_uri("ocapn://a.b.xm-tls/s/To+k%2Fen?host=%3A%3A1&port=7")
    assert (location.designator, location.transport, swiss) == ("a.b", "xm-tls", b"To+k/en")
    assert location.hints == {"host": "::1", "port": "7"}
    assert parse_uri("ocapn://a.xm-tls") == (Location("a", "xm-tls"), None)


@pytest.mark.parametrize(
    "text",
    [
        "https://a.t/s/SECRET",
        "ocapn://nodot/s/SECRET",
        "ocapn://a.t/SECRET",
        "ocapn://a.t/s/SECRET?host",
        "ocapn://a.t/s/SECRET?a=1&a=2",
        "ocapn://a.t/s/SECRET?a=%ff",
        "ocapn://a.t/s/SECRET%zz",
        "ocapn://a.t/s/SECRET\n",
        "ocapn://tcp-tls/host.example:7/s/SECRET",
    ],
)
def test_a_malformed_locator_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match="locator") as caught:
        parse_uri(text)
    assert "SECRET" not in repr(caught.value)


@fuzz
@given(
    st.text(min_size=1),
    st.text("abc-", min_size=1),
    st.dictionaries(st.text(), st.text(), max_size=3),
    st.none() | st.binary(min_size=1),
)
def test_any_location_survives_its_uri_and_its_record(designator, transport, hints, swiss):
    location = Location(designator, transport, hints)
    parsed, parsed_swiss = parse_uri(location.sturdy_uri(swiss))
    assert (parsed, parsed.hints, parsed_swiss) == (location, hints, swiss)
    assert Location.from_record(location.to_record()).hints == hints


@fuzz
@given(st.lists(st.sampled_from([*"a./?&=%:[#é ", "/s/", "%2e", "%ff", "a.t"])).map("".join))
def test_any_text_is_refused_or_reads_back_the_same(tail):
    try:
        location, swiss = parse_uri("ocapn://" + tail)
    except ValueError:
        return
    assert parse_uri(location.sturdy_uri(swiss)) == (location, swiss)
