"""Runs of an agent. A session need not be started: any id that records were written under is one."""

from typing import Any, cast

from xm.errors import Conflict, NotFound
from xm.schemas.times import format_time
from xm.store.journal.database import Connection
from xm.store.read.serialize import quoted
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.sessions import Session

_COLUMNS = ("id", "agent", "purpose", "node", "capability", "started_at", "ended_at")


@edit("create")
def start(tx: Transaction, id_: str, agent: str | None, purpose: str | None) -> Session:
    batch = tx.batch
    row = (id_, agent, purpose, batch.by.node, batch.by.capability, batch.recorded_at)
    if not batch.db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, NULL)", row).rowcount:
        raise Conflict(f"this capability has already started session {quoted(id_)}")
    return started(batch.db, id_)[0]


@edit("create")
def end(tx: Transaction, id_: str) -> Session:
    """The caller's own session of that id, or else that of a capability which it manages."""
    batch = tx.batch
    starters = [
        each["capability"] for each in started(batch.db, id_) if tx.answers_for(each["capability"] or "")
    ]
    if not starters:
        raise NotFound(f"no session {quoted(id_)} was started; see 'xm session list'")
    starter = batch.by.capability if batch.by.capability in starters else starters[0]
    sql = "UPDATE sessions SET ended_at = ? WHERE id = ? AND capability = ? AND ended_at IS NULL"
    batch.db.execute(sql, (batch.recorded_at, id_, starter))
    return next(each for each in started(batch.db, id_) if each["capability"] == starter)


def started(db: Connection, id_: str | None = None) -> list[Session]:
    """Newest first."""
    rows = db.execute(
        f"SELECT {', '.join(_COLUMNS)} FROM sessions WHERE id = coalesce(?, id) ORDER BY rowid DESC", (id_,)
    )
    return [_session(*row) for row in rows]


def _session(*row: Any) -> Session:
    session = dict(zip(_COLUMNS, row, strict=True))
    times = {name: format_time(session[name]) for name in ("started_at", "ended_at") if session[name]}
    return cast(Session, session | times)


def with_records(view: View, known: list[Session]) -> list[Session]:
    """The started sessions, then the others that the view has records of, each with its count."""
    counts = view.count_by_session()
    ids = {session["id"] for session in known}
    others = [_session(id_, *[None] * (len(_COLUMNS) - 1)) for id_ in reversed(counts) if id_ not in ids]
    return [session | {"records": counts.get(session["id"], 0)} for session in known + others]
