"""The terms of a capability."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from xm.errors import InvalidInput
from xm.store.read.scope import Scope

PERMISSIONS = (
    *("read", "query", "create", "update", "delete", "history"),
    *("propose", "instruct", "schema", "reshare", "peers", "conversations", "relay", "admin"),
)
_SHORTHANDS = {"write": ("create", "update", "delete")}

_RATE = re.compile(r"([0-9]{1,9})\s*(?:/\s*([a-z]+))?")
_PERIODS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}


@dataclass(frozen=True)
class Rate:
    requests: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate":
        match = _RATE.fullmatch(text.strip().lower())
        if not match or (match[2] or "min") not in _PERIODS or not int(match[1]):
            raise InvalidInput("a rate is a number of requests per s, min, hour or day, like 60/min")
        return cls(int(match[1]), _PERIODS[match[2] or "min"])

    def __str__(self) -> str:
        return f"{self.requests}/{ {1: 's', 60: 'min', 3600: 'hour', 86400: 'day'}[self.seconds] }"


@dataclass(frozen=True)
class Grant:
    """Already narrowed by every ancestor, except the rate, which each of them counts. None means no limit."""

    permissions: frozenset[str]
    spaces: tuple[str, ...] | None
    scope: Scope
    expires_at: int | None = None
    holder: str | None = None
    rate: Rate | None = None
    # Further spaces, by id, that a search may add to the capability's own.
    joins: tuple[str, ...] = ()
    # Whether the first node that uses it becomes its holder, and when one did.
    claim: bool = False
    claimed_at: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "permissions": sorted(self.permissions),
            "spaces": self.spaces,
            "scope": self.scope.to_json(),
            "expires_at": self.expires_at,
            "holder": self.holder,
            "rate": [self.rate.requests, self.rate.seconds] if self.rate else None,
            **({"joins": self.joins} if self.joins else {}),
            **({"claim": True, "claimed_at": self.claimed_at} if self.claim else {}),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Grant":
        """Raises ValueError for a restriction that this version cannot enforce."""
        if unknown := data.keys() - cls.__dataclass_fields__.keys():
            raise ValueError(f"unknown restrictions {sorted(unknown)}")
        return cls(
            frozenset(data["permissions"]),
            None if data["spaces"] is None else tuple(data["spaces"]),
            Scope.from_json(data["scope"]),
            data["expires_at"],
            data["holder"],
            Rate(*data["rate"]) if data["rate"] else None,
            tuple(data.get("joins", ())),
            bool(data.get("claim")),
            data.get("claimed_at"),
        )


def parse_permissions(names: Iterable[str]) -> frozenset[str]:
    cleaned = [name.strip().lower() for name in names]
    permissions = frozenset(each for name in cleaned for each in _SHORTHANDS.get(name, (name,)))
    if not permissions or not permissions <= set(PERMISSIONS):
        unknown = "".join(
            f"unknown permission {name[:40]!r}; " for name in sorted(permissions - set(PERMISSIONS))[:1]
        )
        raise InvalidInput(f"{unknown}choose from {', '.join((*PERMISSIONS, *_SHORTHANDS))}")
    return permissions
