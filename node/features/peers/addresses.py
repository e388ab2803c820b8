"""Where this node can be reached, and where other nodes have said that they can."""

import json
import socket
from collections.abc import Iterable
from ipaddress import ip_address

from xm.captp import Address, Hint, as_locator_hints, hints_in
from xm.node.core.network.addresses import (
    WILDCARDS,
    is_loopback,
)
from xm.node.core.registry import Registry

_OWN_ADDRESSES = 3
_REMEMBERED_NODES = 1_000


def own_addresses(listening: Address) -> list[Address]:
    """For a wildcard: the machine's name, which may outlast its addresses, and then those."""
    if listening.host not in WILDCARDS:
        return [listening]
    import psutil  # only here: it is slow to import

    family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET
    found = (
        each.address for every in psutil.net_if_addrs().values() for each in every if each.family == family
    )
    usable = [ip for ip in map(ip_address, found) if not (ip.is_loopback or ip.is_link_local)]
    best = sorted(usable, key=lambda ip: not ip.is_global)[:_OWN_ADDRESSES]
    return [Address(host, listening.port) for host in (socket.gethostname(), *map(str, best))]


class AddressBook:
    """What nodes have told us over an authenticated connection. It adds to the hints of their links."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        rows = registry.execute("SELECT node, hints FROM addresses ORDER BY rowid")
        self._told: dict[str, tuple[Hint, ...]] = {node: hints_in(json.loads(text)) for node, text in rows}
        self._unsaved: set[str] = set()

    def __contains__(self, node: str) -> bool:
        return node in self._told

    def of(self, node: str) -> tuple[Hint, ...]:
        return self._told.get(node, ())

    def note(self, node: str, told: Iterable[Hint], *, is_elsewhere: bool = False) -> None:
        """The loopback addresses of a node that `is_elsewhere` would lead to this machine."""
        hints = tuple(
            each
            for each in told
            if not (is_elsewhere and isinstance(each, Address) and is_loopback(each.host))
        )
        if hints != self._told.get(node):
            self._told.pop(node, None)
            self._told[node] = hints
            self._unsaved.add(node)
            if len(self._told) > _REMEMBERED_NODES:
                del self._told[oldest := next(iter(self._told))]
                self._unsaved.add(oldest)

    def take_unsaved(self) -> dict[str, tuple[Hint, ...] | None]:
        nodes, self._unsaved = self._unsaved, set()
        return {node: self._told.get(node) for node in nodes}

    def save(self, changes: dict[str, tuple[Hint, ...] | None]) -> None:
        with self._registry.transaction() as db:
            db.executemany("DELETE FROM addresses WHERE node = ?", [(node,) for node in changes])
            db.executemany(
                "INSERT INTO addresses VALUES (?, ?)",
                [(node, json.dumps(as_locator_hints(hints))) for node, hints in changes.items() if hints],
            )
