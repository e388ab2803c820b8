"""Signed links. This module alone knows their spelling; no error here repeats one."""

import base64
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

from xm.captp import (
    Address,
    Hint,
    Identity,
    Location,
    as_locator_hints,
    hints_in,
    node_id_of,
    ordered,
    parse_uri,
    verify,
)
from xm.errors import Denied, InvalidInput, XmError
from xm.node.core.network.addresses import parse_address

DEFAULT_PORT = 8555
TRANSPORT = "xm-tls"
ID_BYTES = 10
SECRET_BYTES = 18

_PREFIX = "xm1_"
_TAG = b"xm sturdyref 1\0"
# Issuer key, capability id, secret, expiry. With the signature that makes 132 bytes: base64 has no
# spare bits then, so a token has one spelling.
_BODY = struct.Struct(f">32s{ID_BYTES}s{SECRET_BYTES}sQ")
_TOKEN = re.compile(f"{_PREFIX}[A-Za-z0-9_-]{{176}}")
_OWN_FORM = re.compile(r"ocapn://tcp-tls/([^/]*)/s/([^/]*)/?", re.IGNORECASE)

# Anything that looks like a sturdyref, ours or not, whole or cut short, and a token on its own. Text that
# runs on after a token is left in place only if it is too short to hold the secret of another.
_WHOLE_TOKEN = rf"{_TOKEN.pattern}(?![\w-]{{60}})"
SECRET_PATTERN = re.compile(
    rf"""(?i:ocapn)://(?P<peer>[\w.:%\[\]-]{{1,300}}(?:/[\w.:%\[\]-]{{1,300}})?)/s/
         (?:{_WHOLE_TOKEN}|[\w%~+=-]+)(?:\?[\w.:%=&\[\]-]*\w)?
         |{_WHOLE_TOKEN}|{_PREFIX}[\w-]{{60,}}""",
    re.VERBOSE | re.ASCII,
)
SECRET_MARKS = (_PREFIX, "/s/")


@dataclass(frozen=True)
class Token:
    """Its signature has been checked: `issuer` did say this."""

    issuer: str
    capability: str
    expires_at: int | None
    secret: bytes = field(repr=False)
    text: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Token":
        if not _TOKEN.fullmatch(text):
            if re.match(r"xm([2-9]|[1-9][0-9])_", text):
                raise Denied("the share link was made by a newer xm, or altered; upgrade xm")
            raise Denied("the share link is cut short or altered; ask for it again")
        raw = base64.urlsafe_b64decode(text.removeprefix(_PREFIX))
        body, signature = raw[: _BODY.size], raw[_BODY.size :]
        key, capability, secret, expires_at = _BODY.unpack(body)
        if not verify(key, signature, _TAG + body):
            raise Denied("the share link's signature is wrong: it was altered or forged")
        return cls(node_id_of(key), capability.hex(), expires_at or None, secret, text)


@dataclass(frozen=True)
class Link:
    """`address` is the first of its hints."""

    address: Hint
    token: Token
    others: tuple[Hint, ...] = ()

    @classmethod
    def to(cls, hints: Iterable[Hint], token: Token) -> "Link":
        first, *others = ordered(hints)
        return cls(first, token, tuple(others))

    @property
    def hints(self) -> tuple[Hint, ...]:
        return (self.address, *self.others)

    @classmethod
    def parse(cls, text: str) -> "Link":
        """Our own form or a standard OCapN locator."""
        text = text.strip()
        if match := _OWN_FORM.fullmatch(text):
            return cls(parse_address(match[1], DEFAULT_PORT), Token.parse(match[2]))
        try:
            location, swiss = parse_uri(text)
            hints = hints_in(location.hints)
        except ValueError:
            swiss = None
        if swiss is None or location.transport != TRANSPORT or not hints:
            raise InvalidInput("that is not a share link; one looks like ocapn://tcp-tls/HOST:PORT/s/TOKEN")
        token = Token.parse(swiss.decode("latin-1"))
        if token.issuer != location.designator:
            raise Denied("the share link names another node than the one that signed it")
        return cls.to(hints, token)

    def sturdyref(self) -> str:
        """Our own form has room for one address. Every xm reads the standard one too."""
        if self.others or not isinstance(self.address, Address):
            return self.standard_locator()
        return f"ocapn://tcp-tls/{self.address}/s/{self.token.text}"

    def standard_locator(self) -> str:
        location = Location(self.token.issuer, TRANSPORT, as_locator_hints(self.hints))
        return location.sturdy_uri(self.token.text.encode())


def sign_token(identity: Identity, capability: str, secret: bytes, expires_at: int | None) -> Token:
    body = _BODY.pack(identity.public_key, bytes.fromhex(capability), secret, expires_at or 0)
    text = _PREFIX + base64.urlsafe_b64encode(body + identity.sign(_TAG + body)).decode()
    return Token(identity.node_id, capability, expires_at, secret, text)


def public_locator(found: re.Match[str], handle: str) -> str:
    """What is stored in place of a secret: the node that it names, and a handle into the keyring."""
    unknown = f"unknown.{TRANSPORT}?"
    place = f"{found['peer']}?" if found["peer"] else unknown
    with suppress(XmError):
        if found["peer"]:
            link = Link.parse(found[0])
            place = f"{link.token.issuer}.{TRANSPORT}?{urlencode(as_locator_hints(link.hints))}&"
        else:
            place = f"{Token.parse(found[0]).issuer}.{TRANSPORT}?"
    # A link that was pasted together wrongly can have a token where its host should be.
    return f"ocapn://{unknown if _PREFIX in place else place}ref={handle}"
