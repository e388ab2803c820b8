"""An item of LangGraph's store as a record, and back."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from xm import Record
from xm.adapters import verbatim
from xm.adapters.extras import needs_extra

with needs_extra("langgraph"):
    from langgraph.store.base import PutOp, get_text_at_path

TYPE = "store_item"

Change = dict[str, Any]

# The text repeats the value, and both must fit in one record.
_SEARCHED_CHARACTERS = 100_000
_LABELS_IN_A_FILTER = 16


def name_of(namespace: Sequence[str], key: str) -> str:
    """xm finds a name by an index, but ignores its case and blanks. A digest has neither."""
    return hashlib.sha256(json.dumps([*namespace, key]).encode()).hexdigest()[:32]


def holding_labels(prefix: Sequence[str]) -> list[tuple[str, Any]]:
    """Filters that every item under the prefix passes. So does one with those labels in another order."""
    return [("namespace", verbatim.valid_unicode(label)) for label in prefix[:_LABELS_IN_A_FILTER]]


def change_for(op: PutOp) -> Change:
    """The node looks the name up inside the write, so puts of one key at once leave one record."""
    target = {"type": TYPE, "key": {"name": name_of(op.namespace, op.key)}}
    if op.value is None:
        return {"op": "delete", **target}
    if not isinstance(op.value, Mapping):
        raise TypeError(f"a value is a mapping, not {type(op.value).__name__}")
    # The record's own time of change would also move when a read renews the lifetime.
    now = datetime.now(UTC).isoformat()
    item = {"namespace": op.namespace, "key": op.key, "value": dict(op.value), "ttl": op.ttl, "put_at": now}
    values = {
        "item": verbatim.wrapped(item),
        "namespace": [verbatim.valid_unicode(label) for label in op.namespace],
        "content": _searched_text(dict(op.value), op.index) or None,
    }
    return {"op": "put", **target, "values": values, "expires": _expiry(op.ttl)}


def _expiry(minutes: float | None) -> str:
    return "never" if minutes is None else f"{minutes * 60:.6f}s"


def _searched_text(value: dict[str, Any], index: list[str] | bool | None) -> str:
    if index is False:
        return ""
    if isinstance(index, list | tuple):
        lines = [text for path in index for text in get_text_at_path(value, path)]
    else:
        lines = list(_lines("", value))
    return verbatim.valid_unicode("\n".join(lines)[:_SEARCHED_CHARACTERS])


def _lines(label: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _lines(f"{name}: ", each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _lines(label, each)
    elif value is not None:
        yield f"{label}{value}"


@dataclass(frozen=True)
class Stored:
    record: Record
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    ttl: float | None
    put_at: datetime

    @classmethod
    def of(cls, record: Record) -> Self:
        item = verbatim.unwrapped(record["properties"]["item"])
        put_at = datetime.fromisoformat(item["put_at"])
        return cls(record, tuple(item["namespace"]), item["key"], item["value"], item["ttl"], put_at)

    @property
    def has_expired(self) -> bool:
        end = self.record.get("expires_at")
        return end is not None and datetime.fromisoformat(end) <= datetime.now(UTC)

    def item_fields(self) -> dict[str, Any]:
        """The arguments of LangGraph's `Item`."""
        created_at = datetime.fromisoformat(self.record["created_at"])
        times = {"created_at": created_at, "updated_at": max(created_at, self.put_at)}
        return {"namespace": self.namespace, "key": self.key, "value": self.value, **times}

    def renewal(self) -> Change:
        return {"op": "put", **self._as_read(), "expires": _expiry(self.ttl)}

    def removal(self) -> Change:
        return {"op": "delete", **self._as_read()}

    def _as_read(self) -> Change:
        """A put since the read has set a lifetime of its own, which must stand."""
        return {"ref": self.record["id"], "expected_version": self.record["version"]}
