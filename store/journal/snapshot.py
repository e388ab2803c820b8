"""An open transaction on a space's journal."""

from collections.abc import Callable
from dataclasses import dataclass

from xm.store.journal.catalog import Catalog
from xm.store.journal.database import Connection
from xm.store.journal.memo import Memo
from xm.store.journal.tentative import Tentative


@dataclass
class Snapshot:
    """It reaches all of the space. `check` raises when the work should stop."""

    db: Connection
    space: str
    catalog: Catalog
    seq: int
    epoch: int
    check: Callable[[], None]
    memo: Memo
    is_writing: bool
    tentative: Tentative | None = None


def read_catalog(db: Connection, version: int) -> Catalog:
    row = db.execute("SELECT catalog FROM schemas WHERE version = ?", (version,)).fetchone()
    return Catalog.from_text(version, row[0]) if row else Catalog()
