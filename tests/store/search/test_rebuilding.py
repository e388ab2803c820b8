"""An index with many outdated documents is rebuilt, with new slots. A search under way must not notice."""

from contextlib import closing
from functools import partial

import pytest

from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.database import ConnectionPool
from xm.store.journal.ids import now
from xm.store.journal.space import Space
from xm.store.packs.candidates import completed
from xm.store.read.scope import WHOLE
from xm.store.read.view import View
from xm.store.search.files import index_file
from xm.store.search.index import Index
from xm.store.search.query import Query
from xm.store.search.ranking import rank
from xm.store.search.relevance import rated
from xm.store.write.apply import apply_changes
from xm.store.write.transaction import Transaction
from xm.types.changes import Put

NOTES = {"garden": "tulips by the fence", "shed": "the ladder hangs in the shed", "car": "new tyres"}


class Notes:
    """Its notes are rewritten until one more write would make the next reader rebuild the index."""

    def __init__(self, folder):
        self.space, self.path = Space(folder / "space", "s", ConnectionPool()), folder / "index"
        self.space.initialise()
        self.index = Index(self.path, history=False)
        self.write([Put(type="note", values={"name": name, "text": text}) for name, text in NOTES.items()])
        for size in (1, 2):
            self.catch_up(self.index)
            self.write([Put(ref=name, values={"size": size}) for name in NOTES])
        self.catch_up(self.index)

    def write(self, changes):
        with self.space.snapshot(write=True) as snapshot:
            batch = Batch(snapshot, Provenance("node", "cap", "apply"))
            apply_changes(Transaction(batch, WHOLE, {"read", "create", "update"}), changes)

    def catch_up(self, index):
        with self.space.snapshot() as snapshot:
            index.using(View(snapshot, WHOLE), lambda: None)

    def rebuild(self, *, elsewhere):
        """As a request with a later snapshot does, in the daemon or in a worker."""
        self.write([Put(ref="car", values={"size": 3})])
        build = self.index.file.position()[0]
        other = Index(self.path, history=False)
        with closing(other.file):
            self.catch_up(other if elsewhere else self.index)
        assert self.index.file.position()[0] != build


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.setattr(index_file, "_SPARE_SLOTS", 0)
    made = Notes(tmp_path)
    yield made
    made.index.file.close()
    made.space.pool.close()


def ranked(view, query, hits, index):
    return rank(view, index, query, [], 10).hits


def relevant(view, query, hits, index):
    return rated(view, query, None, hits, 0.1, index)


def packed(view, query, hits, index):
    return completed(view, query, None, hits, index)


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize("step", [ranked, relevant, packed])
def test_a_rebuild_between_two_steps_of_a_search_changes_nothing(notes, step, elsewhere):
    index, query = notes.index, Query("where the ladder hangs", now())
    with notes.space.snapshot() as snapshot:
        view = View(snapshot, WHOLE)
        hits = index.using(view, partial(ranked, view, query, [], index))

        def outcome():
            found = index.using(view, partial(step, view, query, hits, index))
            return [(hit.record.fields, hit.relevance) for hit in found]

        before = outcome()
        notes.rebuild(elsewhere=elsewhere)
        assert outcome() == before and NOTES["shed"] in before[0][0].values()
