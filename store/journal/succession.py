"""Which link has held one key of a relation, and when. A new link finds its neighbours in time at once."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from itertools import groupby

from xm.store.journal.database import Connection
from xm.store.journal.entity import is_live_after

# With fewer links than this, looking at each of them is as quick.
_MANY = 32


class Succession:
    def __init__(self, db: Connection, index_key: int) -> None:
        rows = db.execute(
            """SELECT c.at, c.op, e.id FROM handles h JOIN entities e ON e.n = h.entity
               JOIN changes c ON c.entity = e.n JOIN batches b ON b.seq = c.seq
               WHERE h.digest = ? AND b.undone_by IS NULL AND c.op NOT IN ('set', 'undo')
               ORDER BY c.at, c.n""",
            (index_key,),
        )
        self._starts: list[tuple[int, str]] = []
        # Links from before the key was declared may have held it together.
        self.is_orderly = True
        live: set[str] = set()
        for at, changes in groupby(rows, key=lambda row: row[0]):
            for _, op, id_ in changes:
                if is_live_after(op, False):
                    self._starts.append((at, id_))
                    live.add(id_)
                else:
                    live.discard(id_)
            self.is_orderly &= len(live) < 2

    def add(self, at: int, link_id: str) -> None:
        insort(self._starts, (at, link_id), key=_time)

    def before(self, at: int) -> Iterator[str]:
        """The ids of the links that began, or were restated, up to that time: the latest first."""
        return (self._starts[i][1] for i in reversed(range(bisect_right(self._starts, at, key=_time))))

    def after(self, at: int) -> Iterator[str]:
        places = range(bisect_right(self._starts, at, key=_time), len(self._starts))
        return (self._starts[i][1] for i in places)


def is_long(db: Connection, index_key: int) -> bool:
    sql = "SELECT count(*) FROM (SELECT 1 FROM handles WHERE digest = ? LIMIT ?)"
    return bool(db.execute(sql, (index_key, _MANY)).fetchone()[0] == _MANY)


def _time(start: tuple[int, str]) -> int:
    return start[0]
