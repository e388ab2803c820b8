"""Work on a long history or a hub grows no faster than the job. Cost is counted in SQLite's steps."""

from contextlib import contextmanager
from copy import copy
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xm.schemas import xmd
from xm.schemas.plan import Plan
from xm.schemas.times import parse_time
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.database import ConnectionPool
from xm.store.journal.entity import Entity, Entry, replay, with_implied
from xm.store.journal.memo import Memo
from xm.store.journal.space import Space
from xm.store.journal.timeline import FOREVER, Timeline
from xm.store.migrate.migration import migrate
from xm.store.read.history import record_history
from xm.store.read.listing import Paging
from xm.store.read.lookup import resolve
from xm.store.read.queries import backlinks, list_links
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.view import View
from xm.store.search.hit import Hit
from xm.store.write.apply import apply_changes
from xm.store.write.transaction import Transaction
from xm.store.write.undo import undo
from xm.types.changes import Link, Put

SCHEMA = """
objects:
  Person: {fields: {name: {type: str}, city: {type: str}, salary: {type: int}}, primary_key: [name]}
  Firm: {fields: {name: {type: str}}, primary_key: [name]}
relations:
  Job:
    objects: {person: {type: Person, on_delete: cascade}, firm: {type: Firm, on_delete: cascade}}
    keys: {one: [person]}
"""
PART = Scope(fields={"": frozenset({"name", "city"})})


class Counted:
    def __init__(self, folder):
        self.space, self.steps = Space(folder, "s", ConnectionPool()), 0
        self.space.initialise()
        with self.editor() as editor:
            migrate(editor, xmd.parse(SCHEMA, "s"), Plan(), strict=False, progress=print)
        self.apply([Put(type="Person", values={"name": "Ada", "salary": 1})])

    @contextmanager
    def snapshot(self, **options):
        def count():
            self.steps += 1

        with self.space.snapshot(**options) as snapshot:
            snapshot.db.set_progress_handler(count, 20)
            yield snapshot

    @contextmanager
    def editor(self, scope=WHOLE):
        with self.snapshot(write=True) as snapshot:
            batch = Batch(snapshot, Provenance("node", "cap", "apply"))
            yield Transaction(batch, scope, {"read", "create", "update", "delete"})
            batch.hand_on_timelines()

    def apply(self, changes, scope=WHOLE):
        with self.editor(scope) as editor:
            return apply_changes(editor, changes)

    def read(self, work):
        with self.snapshot() as snapshot:
            view = View(snapshot, PART)
            return work(view, resolve(view, "Ada"))

    def link(self, type_, size, order=1):
        self.apply([Put(type="Firm", values={"name": f"f{n}"}) for n in range(size)])
        self.steps = 0
        roles = [{"source": f"f{n}", "target": "Ada"} for n in range(size)]
        self.apply([Link(type=type_, roles=roles[n], at=ago(n)) for n in range(size)[::order]])


def ago(years):
    return f"{2020 - years}-01-01"


def facts(size):
    return [Put(type="Person", values={"name": "Ada", "city": f"c{n}"}, at=ago(n)) for n in range(size)]


def one_batch_each(space, size):
    space.apply(facts(size))
    space.steps = 0
    for change in facts(size):
        space.apply([change])


def hits(space, size, each=1):
    changes = facts(size)[::-1]
    for start in range(0, size, each):
        space.apply(changes[start : start + each])
    space.steps = 0
    found = space.read(
        lambda view, ada: [Hit.of(view, ada, n, "transitions", 0, "") for n in range(size - 1)]
    )
    assert found[-1].transition.facts["to"] == "c0"


def hits_past_the_memo(space, size):
    with patch("xm.store.journal.memo._BYTES", 1_000):
        space.space.pool.memo = Memo()
    hits(space, size)


def pages(listing):
    def work(space, size):
        space.link("pays", size)
        space.steps = 0
        for start in range(0, size, 5):
            assert (
                len(space.read(lambda view, ada, n=start: listing(view, ada, Paging(5, str(n))))["items"])
                == 5
            )

    return work


def undoing(type_):
    def work(space, size):
        space.link(type_, size)
        space.steps = 0
        with space.editor() as editor:
            undo(editor, None)

    return work


CASES = {
    "late facts": lambda space, size: space.apply(facts(size)),
    "late facts from a part": lambda space, size: space.apply(facts(size), PART),
    "late facts, a batch each": one_batch_each,
    "late links with one key": lambda space, size: space.link("Job", size),
    "links with one key, oldest first": lambda space, size: space.link("Job", size, -1),
    "hits in one history": hits,
    "hits in a history that one batch wrote": lambda space, size: hits(space, size, size),
    "hits in a history too large for the memo": hits_past_the_memo,
    "pages of links": pages(lambda view, ada, paging: list_links(view, ada, None, paging)),
    "pages of backlinks": pages(backlinks),
    "pages of history": pages(record_history),
    "undoing a hub": undoing("pays"),
    "undoing links with one key": undoing("Job"),
}


@pytest.mark.parametrize("case", CASES)
def test_five_times_the_size_costs_about_five_times_as_much(tmp_path, case):
    costs = []
    for size in (50, 250):
        space = Counted(tmp_path / "spaces" / str(size))
        space.steps = 0
        CASES[case](space, size)
        space.space.pool.close()
        costs.append(space.steps)
    assert costs[1] < 7 * costs[0]


def test_each_late_link_holds_until_the_next_with_its_key(tmp_path):
    space, order = Counted(tmp_path / "spaces" / "s"), [n * 37 % 100 for n in range(100)]
    space.apply([Put(type="Firm", values={"name": f"f{n}"}) for n in range(45)])
    for part in (order[:60], order[60:]):
        space.apply(
            [Link(type="Job", roles={"person": "Ada", "firm": f"f{n % 45}"}, at=ago(n)) for n in part]
        )
    with space.snapshot() as snapshot:
        for n in range(100):
            view = View(snapshot, WHOLE, parse_time(f"{2020 - n}-06-01"))
            held = list_links(view, resolve(view, "Ada"), None, Paging())["items"]
            assert [link["target"]["label"] for link in held] == [f"f{n % 45}"]


_VALUES = st.dictionaries(st.sampled_from("abc"), st.sampled_from([None, 1, 2]))
_OPS = st.sampled_from(["create", "set", "set", "affirm", "imply", "delete"])


@given(st.lists(st.tuples(_OPS, st.integers(0, 5), _VALUES), min_size=1, max_size=12))
def test_a_timeline_answers_as_a_replay_does(changes):
    entries = [
        Entry(
            op, at, {k: v for k, v in fields.items() if v or op != "imply"}, n, "", 0, "", "", "", None, False
        )
        for n, (op, at, fields) in enumerate(changes)
    ]
    timeline = Timeline(map(copy, entries), 0)
    ordered = with_implied(sorted(entries, key=lambda entry: entry.at))
    blank = Entity(1, "", "record", "", {}, False, 0, None, 0, 0, 0, None, "", 0, "", "", "", None, False, {})
    for at in (*range(ordered[0].at, 6), FOREVER):
        state = replay(blank, ordered, at)
        assert (timeline.is_live(at), [*timeline.fields(at).items()]) == (state.live, [*state.fields.items()])
    assert timeline.live_since() == state.at
