"""Writes that wait for review. They live in the space's journal, so accepting one is atomic."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from xm.errors import LimitExceeded, NotFound
from xm.store.journal.entity import encode
from xm.store.journal.ids import new_id, now
from xm.store.journal.snapshot import Snapshot
from xm.store.journal.space import Space
from xm.store.read.serialize import quoted
from xm.store.write.apply import apply_changes
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.changes import Change
from xm.types.common import MemoryType

MAX_PENDING = 200
MAX_PROPOSAL_CHARACTERS = 1_000_000


class Request(BaseModel):
    # The link that the owner made. It outlives its descendants, and they share its quota.
    branch: str
    changes: list[Change]
    operation: str
    # Without a time, it is true from its acceptance, and so outranks what it was shown to replace.
    at: int | None = None
    session: str | None = None
    source: str | None = None
    text: str | None = None
    memory_type: MemoryType | None = None


@dataclass(frozen=True)
class Proposal:
    id: str
    created_at: int
    node: str
    capability: str
    status: str
    request: Request | None
    reason: str | None
    decided_at: int | None


@edit("propose")
def propose(tx: Transaction, changes: list[Change]) -> str:
    """Keep changes that would be valid for their author."""
    batch = tx.batch
    with tx.trial(as_proposal=True):
        apply_changes(tx, changes)
    by = batch.by
    text = Request(
        branch=by.branch,
        changes=changes,
        operation=by.operation,
        at=by.at,
        session=by.session,
        source=by.source,
        text=by.text,
        memory_type=by.memory_type,
    ).model_dump_json()
    if len(text) > MAX_PROPOSAL_CHARACTERS:
        raise LimitExceeded(f"a proposal holds at most {MAX_PROPOSAL_CHARACTERS:,} characters")
    waiting = "SELECT count(*) FROM proposals WHERE json_extract(request, '$.branch') = ?"
    if batch.db.execute(waiting, (by.branch,)).fetchone()[0] >= MAX_PENDING:
        raise LimitExceeded(f"{MAX_PENDING} proposals of this share link already wait for review")
    id_ = new_id()
    batch.db.execute(
        "INSERT INTO proposals VALUES (NULL, ?, ?, ?, ?, 'pending', ?, NULL, NULL)",
        (id_, batch.recorded_at, by.node, by.capability, text),
    )
    return id_


def proposal_ids(snapshot: Snapshot, *, decided: bool) -> list[str]:
    """Oldest first. A withdrawn one is listed until it is rejected."""
    where = "" if decided else "WHERE status IN ('pending', 'withdrawn')"
    return [id_ for (id_,) in snapshot.db.execute(f"SELECT id FROM proposals {where} ORDER BY n")]


def proposed_by(snapshot: Snapshot, capabilities: list[str]) -> list[str]:
    """Oldest first, decided or not."""
    sql = "SELECT id FROM proposals WHERE capability IN (SELECT value FROM json_each(?)) ORDER BY n"
    return [id_ for (id_,) in snapshot.db.execute(sql, (encode(capabilities),))]


def waiting_authors(space: Space) -> set[str]:
    """The ids of the capabilities whose proposals wait."""
    with space.snapshot() as snapshot:
        rows = snapshot.db.execute("SELECT DISTINCT capability FROM proposals WHERE status = 'pending'")
        return {id_ for (id_,) in rows}


def withdraw(space: Space, is_revoked: Callable[[str], bool]) -> None:
    """Erase what revoked capabilities have proposed. The caller has the space's write turn."""
    if not (revoked := list(filter(is_revoked, waiting_authors(space)))):
        return
    with space.snapshot(write=True) as snapshot:
        snapshot.db.execute(
            """UPDATE proposals SET status = 'withdrawn', request = NULL
               WHERE status = 'pending' AND capability IN (SELECT value FROM json_each(?))""",
            (encode(revoked),),
        )
        # They count against no quota, so only the latest stay listed.
        snapshot.db.execute(
            """DELETE FROM proposals WHERE n IN (
                   SELECT n FROM proposals WHERE status = 'withdrawn' ORDER BY n DESC LIMIT -1 OFFSET ?)""",
            (MAX_PENDING,),
        )
    space.empty_log()


def load_proposal(snapshot: Snapshot, id_: str) -> Proposal:
    row = snapshot.db.execute(
        """SELECT created_at, node, capability, status, request, reason, decided_at
           FROM proposals WHERE id = ?""",
        (id_,),
    ).fetchone()
    if row is None:
        raise NotFound(f"no proposal {quoted(id_)} in space '{snapshot.space}'; see 'xm proposal list'")
    return Proposal(
        id_,
        row[0],
        row[1],
        row[2],
        row[3],
        Request.model_validate_json(row[4]) if row[4] else None,
        row[5],
        row[6],
    )


def decide(snapshot: Snapshot, proposal: Proposal, status: str, reason: str | None = None) -> None:
    sql = "UPDATE proposals SET status = ?, request = NULL, reason = ?, decided_at = ? WHERE id = ?"
    snapshot.db.execute(sql, (status, reason, now(), proposal.id))
