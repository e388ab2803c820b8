import base64
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xm.store.text.secrets import masked, may_hold_secrets, secrets_in

_rng = random.Random(16)


def noise(length, letters=string.ascii_letters + string.digits):
    """Made at each run, so that no file holds what looks like a key."""
    return "".join(_rng.choices(letters, k=length))


def _part(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


KEYS = {
    "aws": "AKIA" + noise(16, string.ascii_uppercase),
    "github": "ghp_" + noise(36),
    "gitlab": "glpat-" + noise(20),
    "anthropic": "sk-ant-api03-" + noise(90),
    "openai": "sk-proj-" + noise(60),
    "google": "AIza" + noise(35),
    "slack": "xoxb-1234567890-1234567890-" + noise(24),
    "stripe": "sk_live_" + noise(24),
    "jwt": ".".join([_part('{"alg":"HS256"}'), _part('{"sub":"1234567890"}'), noise(43)]),
    "unknown": noise(48),
}
PLACES = [
    "postgres://app:{}@db.example.com/shop",
    "curl -H 'Authorization: Bearer {}abcdefgh'",
    'password = "{}"',
    '{{"client_secret": "{}"}}',
    "DB_PASSWORD={}",
    "the password is {}",
    "mysql --password {}",
    "-----BEGIN RSA PRIVATE KEY-----\r\n{}\r\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n{}",
]
ORDINARY = [
    "commit 4f9c2b7e1d3a5c8b9e0f1a2b3c4d5e6f7a8b9c0d fixes it",
    "id 123e4567-e89b-12d3-a456-426614174000",
    "token = next_token(stream)",
    "The password is wrong, and the secret is out.",
    "API_KEY=$API_KEY and postgres://app:${PASSWORD}@db",
    "http://localhost:8080/users/@me",
    "class AbstractSingletonProxyFactoryBean2 in src/main/java/org/example/Application.java",
    "the task-scheduler-configuration-manager",
]


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("sentence", ["{}", "Use {}, please.", "`{}`", "KEY={}\r\n", "キーは{}です"])
def test_a_key_is_masked_whole(kind, sentence):
    text = sentence.format(key := KEYS[kind])
    [result] = masked([text])
    assert may_hold_secrets(text) and "[masked " in result
    assert not any(key[start : start + 8] in result for start in range(len(key) - 7))


@pytest.mark.parametrize("place", PLACES)
def test_a_password_is_known_by_its_place_and_masked_elsewhere_too(place):
    assert "tr0ub4dor" not in masked([place.format("tr0ub4dor")])[0]
    if "PRIVATE" not in place and "Bearer" not in place:
        assert masked([place.format("tr0ub4dor"), "I used tr0ub4dor."])[1] == "I used [masked secret]."


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_kept(text):
    assert masked([text]) == [text]


@given(st.lists(st.sampled_from([*ORDINARY, *KEYS.values(), *(each.format("hunter22") for each in PLACES)])))
def test_no_neighbour_hides_a_secret(parts):
    [result] = masked(["\n".join(parts)])
    assert not any(each in result for each in ("hunter22", *KEYS.values()))


@pytest.mark.parametrize(
    "unit", ["a", "eyJ", "://a:", "password=", "token: '", "-----BEGIN ", "aws-", "Bearer "]
)
def test_a_long_repetitive_text_is_got_through(unit):
    """In quadratic time, this would outlast the limit that every test has."""
    text = unit * (400_000 // len(unit))
    assert all(0 <= start < end <= len(text) for start, end, _ in secrets_in(text))
