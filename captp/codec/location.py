"""OCapN locators, as URIs and as records. Errors never quote their input: it may hold a swiss number."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, unquote_to_bytes

from xm.captp.codec.values import Record, Symbol

_PEER = Symbol("ocapn-peer")
_TEXT = r"(?:[A-Za-z0-9._~!$'()*+,;:\[\]%s-]|%%[0-9A-Fa-f]{2})"
_URI = re.compile(
    rf"(?i:ocapn)://(?P<peer>{_TEXT % ''}+)(?:/s/(?P<swiss>{_TEXT % '=&@/'}+)|/)?"
    rf"(?:\?(?P<hints>{_TEXT % '=&@/?'}*))?",
    re.ASCII,
)
_URI_CHARACTERS = 8192


@dataclass(frozen=True, slots=True)
class Location:
    """A peer. Hints only help to reach it, so equality ignores them."""

    designator: str
    transport: str
    hints: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def uri(self) -> str:
        return self.sturdy_uri(None)

    def sturdy_uri(self, swiss: bytes | None) -> str:
        path = "" if swiss is None else "/s/" + quote(swiss, safe="")
        query = "&".join(f"{quote(key, safe='')}={quote(text, safe='')}" for key, text in self.hints.items())
        peer = quote(f"{self.designator}.{self.transport}", safe="")
        return f"ocapn://{peer}{path}{'?' if query else ''}{query}"

    def to_record(self) -> Record:
        return Record(_PEER, [Symbol(self.transport), self.designator, dict(self.hints) or False])

    @classmethod
    def from_record(cls, record: object) -> "Location":
        match record:
            case Record(label, [Symbol(transport), str(designator), False | dict() as hints]):
                hints = hints or {}
                textual = all(type(key) is type(text) is str for key, text in hints.items())
                if label == _PEER and designator and transport and "." not in transport and textual:
                    return cls(designator, transport, hints)
        raise ValueError("malformed peer locator")


def parse_uri(text: str) -> tuple[Location, bytes | None]:
    """Reads `ocapn://DESIGNATOR.TRANSPORT[/s/SWISS][?HINTS]`. Raises ValueError."""
    match = _URI.fullmatch(text) if len(text) <= _URI_CHARACTERS else None
    if match is None:
        raise ValueError("not an OCapN locator")
    designator, _, transport = _unescape(match["peer"]).rpartition(".")
    if not designator or not transport:
        raise ValueError("the locator lacks a designator or a transport")
    hints: dict[str, str] = {}
    for pair in match["hints"].split("&") if match["hints"] else ():
        key, equals, value = pair.partition("=")
        if not equals or _unescape(key) in hints:
            raise ValueError("a hint of the locator is repeated or has no value")
        hints[_unescape(key)] = _unescape(value)
    swiss = match["swiss"]
    return Location(designator, transport, hints), unquote_to_bytes(swiss) if swiss else None


def _unescape(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise ValueError("an escape in the locator is not UTF-8") from None
