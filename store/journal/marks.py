"""A memory's type and lifetime, the trust in it, and whether it is archived.

Feedback, archiving, an expiry, the two sides of a merge and what an import knows of a note's file are marks.
They are journaled and can be undone, but make no new version.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, Literal, get_args

from xm.store.journal.database import Connection
from xm.store.journal.entity import Entity, encode, merged
from xm.types.common import MemoryType

MEMORY_TYPES: tuple[MemoryType, ...] = get_args(MemoryType)
# Memory of these types says what holds, even if it was written in a session.
STATEMENTS = ("project", "semantic", "procedural")
Mark = Literal[
    "helped",
    "misled",
    "archived",
    "restored",
    "declined",
    "restated",
    "inherited",
    "expires",
    "file",
    "merged",
    "absorbed",
]
VOTES = ("helped", "misled", "declined")

# In microseconds, for the memory types that have one.
Lifetimes = Mapping[str, int]

OWNER = "root-cap"
OWNER_TRUST, GUEST_TRUST = 0.7, 0.65
# The source counts as much as this many votes.
_SOURCE_WEIGHT = 2
_VOTES_TO_PROMOTE = 3


def trust(entity: Entity) -> float:
    source = OWNER_TRUST if entity.updated_capability == OWNER else GUEST_TRUST
    helped, misled = entity.marks.get("helped", 0), entity.marks.get("misled", 0)
    return round(float((_SOURCE_WEIGHT * source + helped) / (_SOURCE_WEIGHT + helped + misled)), 3)


def last_used(entity: Entity) -> int:
    """A lifetime counts from the last change, or from when it last helped, was restated or restored."""
    return max(entity.updated_at, int(entity.marks.get("used_at", 0)))


def has_decayed(entity: Entity, lifetimes: Lifetimes, now: int) -> bool:
    return last_used(entity) + lifetimes.get(entity.memory_type or "", math.inf) <= now


def archived(entity: Entity, as_of: int | None = None) -> dict[str, Any] | None:
    """Its `reason`, `at`, and perhaps the record that it gave way to, `by`."""
    mark: dict[str, Any] | None = entity.marks.get("archived")
    return mark if mark and (as_of is None or mark["at"] <= as_of) else None


def expiry(entity: Entity) -> int | None:
    """When it leaves search and packs, whatever its memory type."""
    return entity.marks.get("expires_at")


def has_expired(entity: Entity, now: int) -> bool:
    return (end := expiry(entity)) is not None and end <= now


def is_promotable(entity: Entity) -> bool:
    marks = entity.marks
    helped = marks.get("helped", 0) - marks.get("declined", 0)
    return bool(helped >= _VOTES_TO_PROMOTE * (1 + marks.get("misled", 0))) and not archived(entity)


def refresh_marks(db: Connection, entity_n: int, seq: int) -> dict[str, Any]:
    """Add up the marks that are not undone, and put the entity on the change feed."""
    total: dict[str, Any] = {}
    rows = db.execute(
        """SELECT m.name, m.value, b.recorded_at, b.undone_by IS NOT NULL
           FROM marks m JOIN batches b USING (seq) WHERE m.entity = ? ORDER BY m.n""",
        (entity_n,),
    )
    for name, value, recorded_at, undone in rows.fetchall():
        if undone:
            # Whoever undid an archiving does not want the next consolidation to do it again.
            total |= {"kept": True, "used_at": recorded_at} if name == "archived" else {}
        elif name == "reported":
            total = json.loads(value or "{}")  # in a mirror, all that its peer's marks add up to
        elif name == "archived":
            total["archived"] = {"at": recorded_at, **json.loads(value)}
        elif name == "restored":
            total.pop("archived", None)
            if total.get("expires_at", math.inf) <= recorded_at:
                del total["expires_at"]
            total |= {"kept": True, "used_at": recorded_at}
        elif name == "restated":
            total["used_at"] = recorded_at
        elif name == "inherited":
            for key, amount in json.loads(value).items():
                total[key] = total.get(key, 0) + amount if key in VOTES else max(total.get(key, 0), amount)
        elif name == "expires":
            total.pop("expires_at", None)
            total |= {"expires_at": json.loads(value)["at"]} if value else {}
        elif name == "merged":
            total["merged"] = json.loads(value)
        elif name == "absorbed":
            total["absorbed"] = [*total.get("absorbed", ()), *json.loads(value)["ids"]]
        elif name == "file":
            # It has an entry for each file that it changes. Null takes that file away.
            if files := merged(total.pop("files", {}), json.loads(value)):
                total["files"] = files
        elif name == "declined":
            total["declined"] = total.get("helped", 0)
        else:
            total[name] = total.get(name, 0) + 1
            total |= {"used_at": recorded_at} if name == "helped" else {}
    db.execute(
        "UPDATE entities SET marks = ?, seq = ? WHERE n = ?",
        (encode(total) if total else None, seq, entity_n),
    )
    return total
