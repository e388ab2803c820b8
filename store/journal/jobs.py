"""The stored queue of texts to extract. It lives in the space's journal, beside what it writes."""

import json
from dataclasses import astuple, dataclass
from itertools import zip_longest
from typing import Any

from xm.errors import NotFound
from xm.store.journal.database import Connection
from xm.store.journal.entity import encode
from xm.store.journal.snapshot import Snapshot
from xm.types.language import Mode

TEXT_GONE = "the job's text was deleted"
# In an outcome: for each unstored passage, the ids of the records that it concerns. It is not shown.
ABOUT = "about"
_NEWEST_UNSTORED = 5_000


@dataclass(frozen=True)
class Job:
    id: str
    text: str
    capability: str
    node: str
    session: str | None
    mode: Mode
    created_at: int
    utc_offset: int
    # For a second reading: the schema version of the last one.
    since_schema: int | None = None
    status: str = "queued"
    # JSON: the result or the error.
    outcome: str | None = None

    @property
    def details(self) -> dict[str, Any]:
        return {name: value for name, value in json.loads(self.outcome or "{}").items() if name != ABOUT}


_COLUMNS = ", ".join(Job.__dataclass_fields__)


def _select(snapshot: Snapshot, where: str, *parameters: object) -> list[Job]:
    return [
        Job(*row) for row in snapshot.db.execute(f"SELECT {_COLUMNS} FROM jobs WHERE {where}", parameters)
    ]


def enqueue(snapshot: Snapshot, job: Job) -> None:
    snapshot.db.execute(
        f"INSERT INTO jobs ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(job)
    )


def get(snapshot: Snapshot, id_: str) -> Job | None:
    return next(iter(_select(snapshot, "id = ?", id_)), None)


def page(
    snapshot: Snapshot, capabilities: list[str] | None, status: str | None, limit: int, offset: int
) -> tuple[list[Job], int]:
    """The newest jobs of some capabilities, or of all, and how many there are."""
    where = "(?1 IS NULL OR capability IN (SELECT value FROM json_each(?1))) AND (?2 IS NULL OR status = ?2)"
    chosen = (None if capabilities is None else encode(capabilities), status)
    (total,) = snapshot.db.execute(f"SELECT count(*) FROM jobs WHERE {where}", chosen).fetchone()
    return _select(snapshot, f"{where} ORDER BY n DESC LIMIT ?3 OFFSET ?4", *chosen, limit, offset), total


def first_of_each_capability(snapshot: Snapshot) -> list[Job]:
    return _select(
        snapshot, "n IN (SELECT min(n) FROM jobs WHERE status = 'queued' GROUP BY capability) ORDER BY n"
    )


def complete(snapshot: Snapshot, job: Job, result: dict[str, Any]) -> None:
    """Raises, and so takes the batch back, if the text went away while the model read it."""
    done = snapshot.db.execute(
        """UPDATE jobs SET status = 'completed', outcome = ?, schema = ?
           WHERE id = ? AND status = 'queued' AND (SELECT live FROM entities WHERE id = jobs.text)""",
        (encode(result), snapshot.catalog.version, job.id),
    )
    if not done.rowcount:
        raise NotFound(TEXT_GONE)


def fail(snapshot: Snapshot, job: Job, error: dict[str, Any]) -> None:
    if snapshot.db.execute("SELECT 1 FROM entities WHERE id = ? AND NOT live", (job.text,)).fetchall():
        error = NotFound(TEXT_GONE).to_json()  # any other error may quote a text that was purged
    snapshot.db.execute(
        "UPDATE jobs SET status = 'failed', outcome = ? WHERE id = ? AND status = 'queued'",
        (encode({"error": error}), job.id),
    )


def fail_orphans(db: Connection) -> None:
    """End the queued jobs whose text has been deleted, undone or purged."""
    db.execute(
        """UPDATE jobs SET status = 'failed', outcome = ?
           WHERE status = 'queued' AND NOT (SELECT live FROM entities WHERE id = jobs.text)""",
        (encode({"error": NotFound(TEXT_GONE).to_json()}),),
    )


def requeue(snapshot: Snapshot, job: Job) -> None:
    snapshot.db.execute(
        "UPDATE jobs SET status = 'queued', outcome = NULL WHERE id = ? AND status = 'failed'", (job.id,)
    )


def read_under_older_schemas(snapshot: Snapshot) -> list[tuple[Job, int]]:
    """The last job of each live text, if it completed under an older schema, with that schema's version."""
    rows = snapshot.db.execute(
        f"""SELECT {_COLUMNS}, schema FROM jobs WHERE n IN (SELECT max(n) FROM jobs GROUP BY text)
            AND status = 'completed' AND schema < ? AND (SELECT live FROM entities WHERE id = jobs.text)
            AND NOT EXISTS (SELECT 1 FROM batches WHERE text = jobs.text AND undone_by IS NOT NULL)
            ORDER BY n""",
        (snapshot.catalog.version,),
    )
    return [(Job(*row[:-1]), row[-1]) for row in rows]


def yielded_by(snapshot: Snapshot, text_id: str) -> list[str]:
    """The ids of the entities that earlier readings of a text changed."""
    rows = snapshot.db.execute(
        """SELECT DISTINCT e.id FROM batches b JOIN changes c USING (seq) JOIN entities e ON e.n = c.entity
           WHERE b.text = ?""",
        (text_id,),
    )
    return [id_ for (id_,) in rows]


def unstored(snapshot: Snapshot) -> list[tuple[str, str, list[str]]]:
    """What the last reading of each text left over, newest first, with the ids of its text and records."""
    rows = snapshot.db.execute(
        f"""SELECT text, json_extract(outcome, '$.unstored', '$.{ABOUT}') FROM jobs j
            WHERE instr(outcome, '"unstored":["') AND NOT EXISTS (
                SELECT 1 FROM jobs WHERE text = j.text AND since_schema IS NOT NULL AND n > j.n
                AND status = 'completed'
            ) ORDER BY n DESC LIMIT {_NEWEST_UNSTORED}"""
    )
    found = []
    for text, lists in rows:
        passages, about = json.loads(lists)
        found += [(text, passage, ids or []) for passage, ids in zip_longest(passages or [], about or [])]
    return found
