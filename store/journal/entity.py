"""Records and links as the journal knows them, and how their changes add up to a state.

An entity's state at a time is its changes up to that time, replayed in the order in which they were
true. That one rule gives the current state, `--as-of`, and the handling of late reports.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from xm.store.journal.database import Connection

Fields = dict[str, Any]

# A link is one triple between two records. A relation is a resource of its own, with roles.
# A text is plain language as it was written. An instruction is a rule for agents.
# A reference stands for a record on another node.
Kind = Literal["record", "link", "relation", "text", "instruction", "reference"]

# Shown as `text`, and never the id of a user's type of that name.
TEXT_TYPE = "text\t0"
REFERENCE_TYPE = "reference\t0"
INSTRUCTION_TYPE = "instruction\t0"
# The types of what consolidation derives.
RELATED_TO, DISTILLED_FROM, PROCEDURE = "related-to", "distilled-from", "procedure"

# The types of what was said in a conversation, and of what is read from plain language without a schema.
MESSAGE, FACT, ENTITY = "message", "fact", "entity"
# A captured prompt with its answer, and its field for the ids of the memories that the prompt was given.
EXCHANGE, RECALLED = "exchange", "recalled"

# `affirm` restates what already held: it makes no version, but outranks an older report.
# `imply` is an `affirm` that nobody said: its fields count only where none were given before.
# `set` changes fields, and neither begins nor ends the entity.
# `undo` only marks the version in which a batch was withdrawn or restored.
Op = Literal["create", "set", "affirm", "imply", "delete", "undo"]

# Stands for the capability of whatever a peer reported.
REPORTED = "peer"

ENTRY_BYTES = 800
# From this many entries on, what was read of a history is worth keeping.
LONG_HISTORY = 32

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


@dataclass(slots=True)
class Entity:
    """`type` and the keys of `fields` are ids, not names. A link's fields map roles to record ids."""

    n: int
    id: str
    kind: Kind
    type: str
    fields: Fields
    live: bool
    version: int
    at: int
    last_at: int
    created_at: int
    updated_seq: int
    session: str | None
    origin: str
    updated_at: int
    updated_node: str
    updated_capability: str
    layer: str
    memory_type: str | None
    derived: bool
    marks: dict[str, Any]

    @property
    def is_link(self) -> bool:
        return self.kind in ("link", "relation")


SELECT_ENTITIES = """
    SELECT e.n, e.id, e.kind, e.type, e.fields, e.live, e.version, e.at, e.last_at, e.created_at,
           e.updated_seq, e.session, e.origin, b.recorded_at, b.node, b.capability,
           e.layer, e.memory_type, e.derived, e.marks
    FROM {tables} CROSS JOIN batches b ON b.seq = e.updated_seq
"""
FROM_ENTITIES = SELECT_ENTITIES.format(tables="entities e")
FROM_INDEX = SELECT_ENTITIES.format(tables="handles h CROSS JOIN entities e ON e.n = h.entity")


def entity_from_row(row: tuple[Any, ...]) -> Entity:
    entity = Entity(row[0], row[1], row[2], row[3], json.loads(row[4]), bool(row[5]), *row[6:])
    entity.marks = json.loads(row[-1]) if row[-1] else {}
    if entity.version == 1:
        entity.updated_at = _first_updated_at(entity)
    return entity


def _first_updated_at(entity: Entity) -> int:
    """The first version of a record that was imported or sent has the times that it had at its source."""
    return int(entity.marks.get("updated_at", entity.created_at))


@dataclass(slots=True)
class Entry:
    """One change to one entity, with the provenance of its batch."""

    op: Op
    at: int
    fields: Fields
    seq: int
    batch: str
    recorded_at: int
    node: str
    capability: str
    operation: str
    source: str | None
    undone: bool

    @property
    def is_effective(self) -> bool:
        return not self.undone and self.op != "undo"


def stored_entries(db: Connection, entity: Entity) -> list[Entry]:
    """Its changes in the order in which they were true."""
    rows = db.execute(
        """SELECT c.op, c.at, c.fields, b.seq, b.id, b.recorded_at, b.node, b.capability, b.operation,
                  b.source, b.undone_by IS NOT NULL
           FROM changes c JOIN batches b USING (seq) WHERE c.entity = ? ORDER BY c.at, c.n""",
        (entity.n,),
    )
    return [Entry(row[0], row[1], json.loads(row[2]), *row[3:]) for row in rows]


def has_long_history(db: Connection, entity: Entity) -> bool:
    """Its version does not tell, since one batch makes one version of any number of entries."""
    sql = "SELECT 1 FROM changes WHERE entity = ? LIMIT 1 OFFSET ?"
    return bool(db.execute(sql, (entity.n, LONG_HISTORY - 1)).fetchall())


def history_size(db: Connection, entity: Entity) -> int:
    """About the bytes that its entries take in memory."""
    sql = "SELECT total(length(fields) + ?) FROM changes WHERE entity = ?"
    return int(db.execute(sql, (ENTRY_BYTES, entity.n)).fetchone()[0])


def entries_of(db: Connection, entity: Entity) -> list[Entry]:
    return with_implied(stored_entries(db, entity))


def with_implied(entries: list[Entry]) -> list[Entry]:
    """Turn each `imply` into the `affirm` that it means."""
    given: set[str] = set()
    for entry in entries:
        if entry.op == "imply":
            entry.op, entry.fields = "affirm", {k: v for k, v in entry.fields.items() if k not in given}
        if entry.is_effective:
            given.update(entry.fields)
    return entries


def merged(fields: Fields, change: Fields) -> Fields:
    return {key: value for key, value in (fields | change).items() if value is not None}


def is_live_after(op: Op, live: bool) -> bool:
    return live if op == "set" else op != "delete"


def same_value(a: object, b: object) -> bool:
    # Python holds 1, 1.0 and True to be equal; JSON and RDF do not.
    return a == b and type(a) is type(b) and (not isinstance(a, list | dict) or encode(a) == encode(b))


def replay(entity: Entity, entries: Sequence[Entry], until: int | None = None) -> Entity:
    """The entity as `entries` leave it at time `until`, or after all of them."""
    state = replace(entity, fields={}, live=False)
    versions: dict[int, Entry] = {}
    created: Fields = {}
    any_stands = False
    for entry in entries:
        if until is not None and entry.at > until:
            break
        if entry.op != "affirm":
            versions[entry.seq] = entry
        if entry.op == "create":
            created = created or entry.fields
        if entry.is_effective:
            any_stands = True
            if not state.live and is_live_after(entry.op, False):
                state.at = entry.at
            state.live = is_live_after(entry.op, state.live)
            state.fields = merged(state.fields, entry.fields)
    if not any_stands:
        # An undone creation still says what it was, so that it can be named and taken out of copies.
        state.fields = created
    state.version = len(versions)
    if versions:
        latest = versions[max(versions)]
        state.updated_seq, state.updated_at = latest.seq, latest.recorded_at
        state.updated_node, state.updated_capability = latest.node, latest.capability
        if latest.capability != REPORTED and latest.seq == min(entry.seq for entry in entries):
            state.updated_at = _first_updated_at(state)
    else:
        state.updated_at, state.updated_node, state.updated_capability = state.created_at, state.origin, ""
    return state
