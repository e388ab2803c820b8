"""Idempotency keys: a write that is sent again gets its first result and changes nothing."""

import json
from collections.abc import Collection
from hashlib import sha256

from xm.errors import Conflict
from xm.store.journal.batch import Batch
from xm.store.journal.entity import encode
from xm.store.journal.ids import new_id
from xm.store.read.serialize import Json, quoted

REPEATED = "this write was applied before; nothing changed now"

# A key that a node chose for itself, to send a write again, need not be kept for ever.
_PASSING = "xm-resend-"
_PASSING_SECONDS = 7 * 86_400


def passing_key() -> str:
    return _PASSING + new_id()


def digest(request: object) -> str:
    return sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def earlier_result(batch: Batch, key: str, requests: Collection[str]) -> Json | None:
    row = batch.db.execute(
        "SELECT request, result FROM receipts WHERE capability = ? AND idempotency_key = ?",
        (batch.by.capability, key),
    ).fetchone()
    if row is None:
        return None
    if row[0] is None:
        raise Conflict(f"idempotency key {quoted(key)} was used for a write whose record is purged")
    if row[0] not in requests:
        raise Conflict(f"idempotency key {quoted(key)} was used for a different write")
    result: Json = json.loads(row[1])
    return result


def keep_result(batch: Batch, key: str, request: str, result: Json) -> None:
    if key.startswith(_PASSING):
        # An id starts with the second in which it was made.
        oldest = f"{_PASSING}{batch.recorded_at // 1_000_000 - _PASSING_SECONDS:08x}"
        sql = "DELETE FROM receipts WHERE capability = ? AND idempotency_key BETWEEN ? AND ?"
        batch.db.execute(sql, (batch.by.capability, _PASSING, oldest))
    batch.db.execute(
        "INSERT INTO receipts VALUES (?, ?, ?, ?, ?)",
        (batch.by.capability, key, batch.seq, request, encode(result)),
    )
