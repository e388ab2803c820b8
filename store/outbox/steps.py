"""A write as it travels: a head, and then the steps that its batch took, each a line of JSON.

Steps name entities by id and types and fields by name. So they mean the same wherever they are applied,
whatever request, filter or file they came from. SPEC.md describes the form.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from xm.store.journal.entity import FROM_ENTITIES, Entity, Fields, Kind, entity_from_row
from xm.store.journal.snapshot import Snapshot
from xm.store.mirror.reported import Id, Name
from xm.store.read.scope import WHOLE, Scope
from xm.store.write.link_edits import MAX_ROLES
from xm.store.write.validation import MAX_RECORD_CHARACTERS
from xm.types.common import MemoryType
from xm.types.instructions import Layer

# The years 1 to 9999.
END_OF_TIME = 253_402_300_800_000_000
Time = Annotated[int, Field(ge=-62_135_596_800_000_000, lt=END_OF_TIME)]
_Short = Annotated[str, Field(max_length=256)]
_Count = Annotated[int, Field(ge=0, lt=2**31)]

MAX_PURGED = 100_000
# Instructions of this layer stay on their node.
SHARED = "layer != 'local'"


def _scope(data: Any) -> Scope:
    try:
        return Scope.from_json(data)
    except (TypeError, AttributeError):
        raise ValueError("not a scope") from None


class _Line(BaseModel):
    """A key that is not known may carry a meaning, so it is refused."""

    model_config = ConfigDict(defer_build=True, extra="forbid")


class Head(_Line):
    """`stamp` is the time that the batch had where it was made. `made` is that node's own clock."""

    batch: Id
    operation: Annotated[str, Field(pattern=r"^[a-z._]{1,40}$")]
    node: _Short
    capability: _Short
    stamp: Time
    made: Time
    clock_offset: Time = 0
    # The latest time that its author knew of. It is later than that, whatever any clock says.
    after: Time = 0
    session: _Short | None = None
    source: Annotated[str, Field(max_length=MAX_RECORD_CHARACTERS)] | None = None
    text: Id | None = None
    # Of an author who is not the sending node's owner.
    permissions: frozenset[str] | None = None
    scope: Annotated[Any, AfterValidator(_scope)] = WHOLE


class Step(_Line):
    op: Literal["create", "update", "delete", "mark", "undo", "purge"]
    # Of an entity or, for an undo, of a batch.
    id: Id
    at: Time | None = None
    kind: Kind = "record"
    type: Name | None = None
    # Whether the schema declared the type.
    declared: bool = False
    values: dict[Name, Any] = Field(default_factory=dict)
    roles: dict[Name, Id] = Field(default_factory=dict, max_length=MAX_ROLES)
    expected_version: int | None = None
    # The earlier write of the sender's that had made this version. Another's may have the same number.
    rests_on: Id | None = None
    # Of a purge.
    ids: list[Id] = Field(default_factory=list, max_length=MAX_PURGED)
    # For each field, where the source states it. The empty name stands for the whole.
    spans: dict[str, tuple[_Count, _Count]] = Field(default_factory=dict, max_length=1_001)
    mark: str | None = None
    session: _Short | None = None
    memory_type: MemoryType | None = None
    layer: Layer = "project"
    derived: bool = False
    origin: _Short | None = None
    created_at: Time | None = None


@dataclass(frozen=True)
class Unreadable:
    """In place of a line that is neither. It has a `batch` if it was meant as a head."""

    batch: str | None
    problem: str


Line = Head | Step | Unreadable


def parse_line(data: object) -> Line:
    batch = data.get("batch") if isinstance(data, dict) else None
    try:
        return (Step if batch is None else Head).model_validate(data)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))[:80]
        problem = f"it has a wrong or unknown {place!r}; upgrade xm on both nodes"
        return Unreadable(None if batch is None else str(batch)[:24], problem)


def head_of(snapshot: Snapshot, seq: int) -> Fields:
    """As for a batch that was made by a clock that is right."""
    names = ("batch", "operation", "node", "capability", "stamp", "made", "session", "source", "text")
    sql = """SELECT id, operation, node, capability, recorded_at, recorded_at, session, source, text
             FROM batches WHERE seq = ?"""
    return _given(dict(zip(names, snapshot.db.execute(sql, (seq,)).fetchone(), strict=True)))


def steps_of(snapshot: Snapshot, seq: int) -> Iterator[Fields]:
    """What the rules derive from other steps is left out, since the peer derives it again."""
    db = snapshot.db
    undone = db.execute(
        "SELECT u.seq, u.id, u.undoes FROM batches b JOIN batches u ON u.seq = b.undoes WHERE b.seq = ?",
        (seq,),
    ).fetchall()
    if undone:
        ((target, id_, restored),) = undone
        if next(steps_of(snapshot, restored or target), None):
            yield {"op": "undo", "id": id_}
        return
    expected = snapshot.tentative.expected if snapshot.tentative else {}
    columns = FROM_ENTITIES.replace("SELECT", "SELECT c.op, c.at, c.fields,", 1)
    changes = db.execute(
        f"""{columns} JOIN changes c ON c.entity = e.n
            WHERE c.seq = ? AND c.op != 'imply' AND e.{SHARED} ORDER BY c.n""",
        (seq,),
    )
    for op, at, text, *row in changes:
        entity, fields = entity_from_row(tuple(row)), json.loads(text)
        if (op == "set" and entity.is_link) or (
            op == "create" and not fields and _existed(snapshot, entity, seq)
        ):
            continue
        step = change_step(snapshot, entity, op, at, fields)
        version, rests_on = expected.pop(entity.id, (None, None))
        yield step | _given(
            {"expected_version": version, "rests_on": rests_on} | _spans(snapshot, entity, seq)
        )
    yield from mark_steps(snapshot, seq)


def _existed(snapshot: Snapshot, entity: Entity, seq: int) -> bool:
    sql = "SELECT 1 FROM changes INDEXED BY changes_by_entity WHERE entity = ? AND seq < ? LIMIT 1"
    return bool(snapshot.db.execute(sql, (entity.n, seq)).fetchall())


def change_step(snapshot: Snapshot, entity: Entity, op: str, at: int, fields: Fields) -> Fields:
    catalog = snapshot.catalog
    op = op if op in ("create", "delete") else "create" if entity.is_link else "update"
    step: Fields = {"op": op, "id": entity.id, "at": at, "kind": entity.kind}
    if entity.is_link or op == "create":
        is_declared = catalog.object(entity.type) or catalog.relation(entity.type)
        step |= {"type": catalog.types.name_of(entity.type), "declared": bool(is_declared)}
        step["derived"] = bool(entity.derived)
    if entity.is_link:
        return _given(step | {"roles": catalog.named(entity.type, fields or entity.fields)})
    if op == "create":
        step |= {name: getattr(entity, name) for name in ("session", "memory_type", "origin", "created_at")}
        step["layer"] = entity.layer if entity.kind == "instruction" else None
    return _given(step | {"values": catalog.named(entity.type, fields)})


def mark_steps(snapshot: Snapshot, seq: int) -> Iterator[Fields]:
    rows = snapshot.db.execute(
        f"""SELECT e.id, m.name, m.value FROM marks m CROSS JOIN entities e ON e.n = m.entity
            WHERE m.seq = ? AND m.name NOT IN ('restated', 'absorbed') AND e.{SHARED} ORDER BY m.n""",
        (seq,),
    )
    for id_, name, value in rows:
        yield _given({"op": "mark", "id": id_, "mark": name, "values": json.loads(value or "{}")})


def _spans(snapshot: Snapshot, entity: Entity, seq: int) -> Fields:
    sql = "SELECT field, start, stop FROM citations WHERE entity = ? AND seq = ?"
    spans = {field: span for field, *span in snapshot.db.execute(sql, (entity.n, seq))}
    return {"spans": snapshot.catalog.named(entity.type, spans)}


def _given(data: Fields) -> Fields:
    return {
        name: value for name, value in data.items() if not (value is None or value is False or value == {})
    }


def ids_in(step: Fields) -> Iterable[str]:
    return chain([step["id"]], step.get("roles", {}).values())
