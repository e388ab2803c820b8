"""One space's files, and transactions on them. A space shares no file with another."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import closing, contextmanager
from pathlib import Path

from xm.files import sync_folder
from xm.store.journal.catalog import Catalog
from xm.store.journal.database import ConnectionPool, compact, transaction
from xm.store.journal.fairness import to_evict
from xm.store.journal.format import open_journal
from xm.store.journal.snapshot import Snapshot, read_catalog

_HEAD = """SELECT (SELECT coalesce(max(seq), 0) FROM batches), (SELECT coalesce(max(seq), 0) FROM epochs),
                  (SELECT coalesce(max(version), 0) FROM schemas)"""

JOURNAL = "journal.sqlite"
TRACES = "notebook.sqlite"
DERIVED = "derived"
# Unlike the other derived copies, these are kept from one epoch to the next.
VECTORS = "vectors"
# Past so many bytes, the copies of fewer narrow views are kept, down to this number.
_NARROW_BYTES, _KEPT_WHATEVER_THEIR_SIZE = 2**30, 16


class Space:
    def __init__(self, folder: Path, name: str, pool: ConnectionPool) -> None:
        self.folder = folder
        self.name = name
        self.pool = pool
        self._journal = folder / JOURNAL
        self._derived = folder / DERIVED
        self._catalog = 0, Catalog()

    @property
    def id(self) -> str:
        return self.folder.name

    def initialise(self) -> None:
        self.folder.mkdir(parents=True)
        open_journal(self._journal, create=True).close()
        # SQLite syncs the folder that holds its file, but not the folders above it.
        for folder in self.folder.parents[:2]:
            sync_folder(folder)

    @contextmanager
    def snapshot(
        self, check: Callable[[], None] = lambda: None, *, write: bool = False
    ) -> Iterator[Snapshot]:
        """Writers must take turns; the caller sees to that."""
        with self.pool.borrow(self._journal, open_journal) as db, transaction(db, write=write):
            seq, epoch, version = db.execute(_HEAD).fetchone()
            read_in, catalog = self._catalog
            # By the epoch too: a copy that is made anew may have another schema under the same version.
            if (read_in, catalog.version) != (epoch, version):
                catalog = read_catalog(db, version)
                self._catalog = epoch, catalog
            yield Snapshot(db, self.name, catalog, seq, epoch, check, self.pool.memo, write)

    def derived_path(self, name: str) -> Path:
        return self._derived / name

    @property
    def vectors_folder(self) -> Path:
        return self._derived / VECTORS

    def discard_derived(self) -> None:
        """Remove the copies of earlier epochs."""
        with self.snapshot() as snapshot:
            current = str(snapshot.epoch)
        for folder in self._derived.glob("*"):
            if folder.name not in (current, VECTORS):
                shutil.rmtree(folder, ignore_errors=True)

    def trim_derived(
        self, keep: int, whole: str, users: Mapping[str, str], unwanted: Set[str] = frozenset()
    ) -> list[str]:
        """Keep the copies of at most `keep` narrow views, and return the fingerprints of those that stay.

        `users` says who last used each view, oldest first. Whoever has the most views loses one first.
        `whole` is the fingerprint of the owner's view, which stays. The `unwanted` go in any case.
        """
        with self.snapshot() as snapshot:
            folder = self._derived / str(snapshot.epoch)
        by_view: dict[str, list[Path]] = {}
        for path in folder.glob("*"):
            by_view.setdefault(path.name.partition(".")[0], []).append(path)
        by_view.pop(whole, None)
        unclaimed = sorted(by_view.keys() - users.keys(), key=lambda view: max(map(_modified, by_view[view])))
        kept = dict.fromkeys(unclaimed, "") | {
            view: user for view, user in users.items() if view in by_view and view not in unwanted
        }
        least = min(keep, _KEPT_WHATEVER_THEIR_SIZE)
        sizes = {view: sum(map(_size, by_view[view])) for view in kept if len(kept) > least}
        while len(kept) > keep or (len(kept) > least and sum(sizes[view] for view in kept) > _NARROW_BYTES):
            del kept[to_evict(kept)]
        if len(kept) < len(by_view):
            self.pool.close()
        for path in (path for view in by_view.keys() - kept.keys() for path in by_view[view]):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        return list(kept)

    def compact(self) -> None:
        with self.pool.borrow(self._journal, open_journal) as db:
            compact(db)

    def empty_log(self) -> None:
        """Take what was just erased out of the write-ahead log too, unless a reader still needs that."""
        with closing(open_journal(self._journal)) as db:
            db.execute("PRAGMA busy_timeout = 100")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def make_room_for(derived: Path) -> None:
    """Make the folder of a derived copy, but never again that of a space that was dropped meanwhile."""
    for folder in reversed(derived.parents[:2]):
        folder.mkdir(exist_ok=True)


def _size(path: Path) -> int:
    try:
        return sum(map(_size, path.iterdir())) if path.is_dir() else path.stat().st_size
    except OSError:
        return 0


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
