"""Idempotency keys: a write that is sent again gets its first result and changes nothing."""

import json
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import TypeVar, cast

from xm.errors import Conflict
from xm.store.journal.entity import encode
from xm.store.journal.ids import new_id
from xm.store.read.serialize import quoted
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction

R = TypeVar("R")

REPEATED = "this write was applied before; nothing changed now"

# A key that a node chose for itself, to send a write again, need not be kept for ever.
_PASSING = "xm-resend-"
_PASSING_SECONDS = 7 * 86_400
# Released digests hold these even where they were left out. Never add one.
_KEPT_AS_NULL = {
    *("at", "source", "memory_type", "type", "key", "ref", "expected_version", "session", "alias"),
    *("format", "mode"),
}


def passing_key() -> str:
    return _PASSING + new_id()


def digest(request: object) -> str:
    """A change counts as the dict of its fields."""
    text = json.dumps(request, sort_keys=True, default=lambda change: as_asked(dict(change)))
    return sha256(text.encode()).hexdigest()


def as_asked(arguments: Mapping[str, object]) -> dict[str, object]:
    """Without the options that were left out, so that a new option changes no stored digest."""
    return {
        name: value for name, value in arguments.items() if value not in (None, []) or name in _KEPT_AS_NULL
    }


@edit()
def once(tx: Transaction, key: str, requests: Sequence[str], work: Callable[[], R]) -> R:
    """The result of `work`, or the earlier one for this key. `requests` are digests of what was asked.

    The first is stored. The others are those that an earlier release would have stored.
    """
    batch, capability = tx.batch, tx.batch.by.capability
    sql = "SELECT request, result FROM receipts WHERE capability = ? AND idempotency_key = ?"
    if row := batch.db.execute(sql, (capability, key)).fetchone():
        if row[0] is None:
            raise Conflict(f"idempotency key {quoted(key)} was used for a write whose record is purged")
        if row[0] not in requests:
            raise Conflict(f"idempotency key {quoted(key)} was used for a different write")
        tx.notice(REPEATED)
        return cast(R, json.loads(row[1]))
    result = work()
    if key.startswith(_PASSING):
        # An id starts with the second in which it was made.
        oldest = f"{_PASSING}{batch.recorded_at // 1_000_000 - _PASSING_SECONDS:08x}"
        sql = "DELETE FROM receipts WHERE capability = ? AND idempotency_key BETWEEN ? AND ?"
        batch.db.execute(sql, (capability, _PASSING, oldest))
    row = (capability, key, batch.seq, requests[0], encode(result))
    batch.db.execute("INSERT INTO receipts VALUES (?, ?, ?, ?, ?)", row)
    return result
