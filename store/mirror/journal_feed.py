"""The feed of a whole journal, row by row, from which a device keeps an exact copy.

A pass visits the rows that came after one batch, table by table. A purge or a schema change rewrites the
past, so the feed then begins anew. Instructions of the layer `local` are left out.
"""

import json
from dataclasses import astuple, dataclass, replace
from typing import Any

from xm.store.journal.entity import encode
from xm.store.journal.snapshot import Snapshot
from xm.store.read.serialize import Json

_PAGE_CHARACTERS = 2_000_000
_PAGE_ROWS = 10_000
_SORTED_AT_MOST = 5_000

_BATCH = "(SELECT id FROM batches WHERE seq = {})"
_OF_ENTITY = """FROM {0} t CROSS JOIN entities e ON e.n = t.entity CROSS JOIN batches b ON b.seq = t.seq
    WHERE t.n > max(:after, (SELECT n - 1 FROM {0} WHERE seq > :since ORDER BY seq, n LIMIT 1))
      AND +t.seq > :since AND +t.seq <= :head AND e.layer != 'local' ORDER BY t.n"""
# Each row starts with the number after which its table goes on. Batches and entities are named by id.
_TABLES = {
    "purge": "SELECT n, id FROM entities WHERE :since < 0 AND n > :after AND version = 0 ORDER BY n",
    "batch": f"""SELECT seq, id, at, recorded_at, node, capability, operation, session, source, text,
                        {_BATCH.format("b.undoes")}, seq IN (SELECT seq FROM epochs)
                 FROM batches b WHERE seq > max(:since, :after) AND seq <= :head ORDER BY seq""",
    "schema": f"""SELECT version, version, {_BATCH.format("s.seq")}, catalog FROM schemas s
                  WHERE version > :after AND seq > :since ORDER BY version""",
    "entity": f"""SELECT n, id, kind, type, fields, live, version, at, last_at, created_at, session, origin,
                         layer, memory_type, derived, marks, {_BATCH.format("e.updated_seq")},
                         (SELECT json_group_array(json_array({_BATCH.format("c.seq")}, field, start, stop))
                          FROM citations c WHERE entity = e.n AND seq > :since AND seq <= :head)
                  FROM entities e WHERE {{touched}} AND n > :after AND layer != 'local' ORDER BY n""",
    "change": f"SELECT t.n, b.id, e.id, t.op, t.at, t.fields {_OF_ENTITY.format('changes')}",
    "mark": f"SELECT t.n, b.id, e.id, t.name, t.value {_OF_ENTITY.format('marks')}",
}


@dataclass(frozen=True)
class _Position:
    # What the copy rests on: the epoch, and the last batch when it last read.
    epoch: int
    read_at: int
    read_batch: str | None
    # The pass visits the batches after `since` up to `head`, and has come to this table and row.
    since: int
    head: int
    table: int = 0
    after: int = 0


def read_page(snapshot: Snapshot, cursor: str | None) -> tuple[list[Json], str, bool]:
    """Items, the cursor that goes on from them, and whether there are more."""
    items: list[Json] = []
    if (position := _position_at(snapshot, cursor)) is None:
        items.append({"op": "reset"})
        position = _Position(0, 0, None, -1, snapshot.seq)
    elif position.table == position.after == 0:
        position = replace(position, head=snapshot.seq)
    position = replace(
        position, epoch=snapshot.epoch, read_at=snapshot.seq, read_batch=_batch_id(snapshot, snapshot.seq)
    )
    size = 0
    while position.since < snapshot.seq:
        op, sql = list(_TABLES.items())[position.table]
        rows = snapshot.db.execute(sql.replace("{touched}", _touched(snapshot, position)), vars(position))
        after = position.after
        for number, *row in rows:
            if size > _PAGE_CHARACTERS or len(items) >= _PAGE_ROWS:
                rows.close()
                return items, encode(astuple(replace(position, after=after))), True
            items.append({"op": op, "row": row})
            after, size = number, size + sum(len(each) for each in row if isinstance(each, str))
        snapshot.check()
        position = replace(position, table=position.table + 1, after=0)
        if position.table == len(_TABLES):
            position = replace(position, since=position.head, head=snapshot.seq, table=0)
    return items, encode(astuple(position)), False


def _touched(snapshot: Snapshot, position: _Position) -> str:
    """Few are found by their index. Sorting many for every page would cost more than a scan."""
    few = "SELECT n FROM entities WHERE seq > :since"
    sql = f"SELECT count(*) FROM ({few} LIMIT {_SORTED_AT_MOST})"
    (count,) = snapshot.db.execute(sql, {"since": position.since}).fetchone()
    return f"n IN ({few})" if count < _SORTED_AT_MOST else "+seq > :since"


def _position_at(snapshot: Snapshot, cursor: str | None) -> _Position | None:
    try:
        values: list[Any] = json.loads(cursor or "")
        position = _Position(*values)
        holds = position.epoch == snapshot.epoch and 0 <= position.table < len(_TABLES)
        # A restored space has other batches under the same numbers.
        return (
            position if holds and position.read_batch == _batch_id(snapshot, int(position.read_at)) else None
        )
    except (ValueError, TypeError, OverflowError):
        return None


def _batch_id(snapshot: Snapshot, seq: int) -> str | None:
    rows = snapshot.db.execute("SELECT id FROM batches WHERE seq = ?", (seq,)).fetchall()
    return rows[0][0] if rows else None
