"""The ways to reach a node: its own addresses, and the relays at which it waits. They prove nothing."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

MAX_HINTS = 8

_HOST = r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<name>[A-Za-z0-9._-]{1,253}))(?::(?P<port>[0-9]{1,5}))?"
_ADDRESS = re.compile(_HOST)
_URL = re.compile(rf"(?P<scheme>(?i:wss?|https?))://{_HOST}(?P<path>(?:/[A-Za-z0-9._-]{{1,60}}){{0,4}})/?")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def read(cls, text: str, default_port: int) -> "Address":
        """Raises ValueError."""
        return _host_port(_ADDRESS.fullmatch(text), default_port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class WebSocketUrl:
    address: Address
    has_tls: bool
    path: str = ""

    @classmethod
    def read(cls, text: str) -> "WebSocketUrl":
        """`https` stands for `wss`, and `http` for `ws`. Raises ValueError."""
        if not (found := _URL.fullmatch(text)):
            raise ValueError("malformed URL")
        has_tls = found["scheme"].lower() in ("wss", "https")
        return cls(_host_port(found, 443 if has_tls else 80), has_tls, found["path"])

    @property
    def authority(self) -> str:
        return str(self.address).removesuffix(":443" if self.has_tls else ":80")

    def __str__(self) -> str:
        return f"{'wss' if self.has_tls else 'ws'}://{self.authority}{self.path}"


# An address of the node's own, or the URL of a relay.
Hint = Address | WebSocketUrl


def _host_port(found: re.Match[str] | None, default_port: int) -> Address:
    if not found or int(found["port"] or 0) > 65535:
        raise ValueError("malformed address")
    return Address(found["ipv6"] or found["name"], int(found["port"] or default_port))


def ordered(hints: Iterable[Hint]) -> tuple[Hint, ...]:
    """Each once, the direct ones first. Where there are too many, the relays keep half of the places."""
    unique = list(dict.fromkeys(hints))
    relays = [each for each in unique if isinstance(each, WebSocketUrl)][: MAX_HINTS // 2]
    return (*[each for each in unique if isinstance(each, Address)][: MAX_HINTS - len(relays)], *relays)


def hints_in(given: Mapping[str, str]) -> tuple[Hint, ...]:
    """Those of a locator. One that cannot be read is left out, since a later xm may know other kinds."""
    host, found = given.get("host", ""), list[Hint]()
    first = f"{f'[{host}]' if ':' in host else host}:{given.get('port', '')}"
    for text in (first, *given.get("also", "").split(",")[:MAX_HINTS]):
        with suppress(ValueError):
            found += [address] if (address := Address.read(text, 0)).port else []
    for text in given.get("relay", "").split(",")[:MAX_HINTS]:
        with suppress(ValueError):
            found.append(WebSocketUrl.read(text))
    return ordered(found)


def as_locator_hints(hints: Iterable[Hint]) -> dict[str, str]:
    """`host` and `port` are the first address, which is all that an earlier xm reads."""
    hints = ordered(hints)
    direct = [each for each in hints if isinstance(each, Address)]
    first = {"host": direct[0].host, "port": str(direct[0].port)} if direct else {}
    rest = {"also": direct[1:], "relay": hints[len(direct) :]}
    return first | {name: ",".join(map(str, each)) for name, each in rest.items() if each}
