"""Runs of an agent. A session need not be started: any id that records were written under is one."""

from xm.errors import Conflict
from xm.schemas.times import format_time
from xm.store.journal.batch import Batch
from xm.store.journal.database import Connection
from xm.store.read.serialize import Json, quoted
from xm.store.read.view import View

_COLUMNS = ("id", "agent", "purpose", "node", "capability", "started_at", "ended_at")


def start(batch: Batch, id_: str, agent: str | None, purpose: str | None) -> None:
    row = (id_, agent, purpose, batch.by.node, batch.by.capability, batch.recorded_at)
    if not batch.db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, NULL)", row).rowcount:
        raise Conflict(f"this capability has already started session {quoted(id_)}")


def end(batch: Batch, id_: str, capability: str) -> None:
    sql = "UPDATE sessions SET ended_at = ? WHERE id = ? AND capability = ? AND ended_at IS NULL"
    batch.db.execute(sql, (batch.recorded_at, id_, capability))


def started(db: Connection, id_: str | None = None) -> list[Json]:
    """Newest first."""
    rows = db.execute(
        f"SELECT {', '.join(_COLUMNS)} FROM sessions WHERE id = coalesce(?, id) ORDER BY rowid DESC", (id_,)
    )
    return [
        {
            name: format_time(value) if name.endswith("_at") and value else value
            for name, value in zip(_COLUMNS, row, strict=True)
        }
        for row in rows
    ]


def with_records(view: View, known: list[Json]) -> list[Json]:
    """The started sessions, then the others that the view has records of, each with its count."""
    counts = view.count_by_session()
    ids = {session["id"] for session in known}
    others: list[Json] = [dict.fromkeys(_COLUMNS) | {"id": id_} for id_ in reversed(counts) if id_ not in ids]
    return [session | {"records": counts.get(session["id"], 0)} for session in known + others]
