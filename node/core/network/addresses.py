"""Addresses as users write them, and how far each is likely to reach."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address

from xm.captp import Address, Hint, WebSocketUrl
from xm.errors import InvalidInput

WILDCARDS = ("0.0.0.0", "::")
_LOCAL_NAMES = (".local", ".lan", ".home", ".internal", ".localdomain", ".home.arpa")


def parse_address(text: str, default_port: int) -> Address:
    try:
        return Address.read(text, default_port)
    except ValueError:
        raise InvalidInput("an address is HOST:PORT, with an IPv6 host in brackets") from None


def parse_url(text: str) -> WebSocketUrl:
    try:
        return WebSocketUrl.read(text.strip())
    except ValueError:
        raise InvalidInput("a URL here is like wss://relay.example.org or ws://HOST:PORT/PATH") from None


def parse_hint(text: str, default_port: int) -> Hint:
    text = text.strip().removeprefix("tcp://")
    return parse_url(text) if "://" in text else parse_address(text, default_port)


def parse_addresses(text: str, default_port: int) -> list[Address]:
    return [parse_address(each.strip(), default_port) for each in text.split(",")]


def public_host(advertised: str | None) -> str:
    """What stands for a wildcard."""
    return parse_addresses(advertised, 0)[0].host if advertised else socket.gethostname()


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return ip.is_loopback if (ip := as_ip(host)) else host.lower() == "localhost"


def limited_reach(hints: Sequence[Hint]) -> str | None:
    """Where alone these are likely to work, if that is not everywhere. It goes by their spelling."""
    hosts = [(each if isinstance(each, Address) else each.address).host.lower() for each in hints]
    if all(map(is_loopback, hosts)):
        return "on this machine"
    return None if any(map(_is_public, hosts)) else "within this network"


def _is_public(host: str) -> bool:
    return ip.is_global if (ip := as_ip(host)) else "." in host and not host.endswith(_LOCAL_NAMES)
