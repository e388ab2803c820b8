"""What one space or one link does to a worker is no trouble of another's."""

import pytest
import trio

from xm.errors import LimitExceeded
from xm.node.core.capabilities.tree import ROOT
from xm.node.core.workers.pool import Workers
from xm.store.journal.database import ConnectionPool
from xm.store.journal.space import Space
from xm.store.worker.jobs import STARTED, Job, copies_folder

ENDLESS = "SELECT (COUNT(*) AS ?n) { " + " ".join(f"VALUES ?v{n} {{ 1 2 3 4 }}" for n in range(20)) + " }"


@pytest.fixture
async def workers(tmp_path):
    (tmp_path / "scratch").mkdir()
    made = Workers(tmp_path / "scratch")
    yield made
    await made.reset()


@pytest.fixture
def job(tmp_path):
    for name in "ab":
        Space(tmp_path / name, name, ConnectionPool()).initialise()
    return lambda name, query, seconds=60: Job(
        str(tmp_path / name), name, "whole", query, seconds=seconds, max_bytes=1_000
    )


async def test_a_change_of_one_space_restarts_only_its_own_queries_and_not_their_clock(
    workers, job, tmp_path, nursery, monkeypatch
):
    attempts, attempt = [], workers._attempt
    monkeypatch.setattr(workers, "_attempt", lambda *what: attempts.append(what[0]) or attempt(*what))
    await workers.run(job("a", "ASK {}"), ROOT)
    (scratch,) = (tmp_path / "scratch").iterdir()
    copies, first_start = scratch / copies_folder(attempts[0].folders), (scratch / STARTED).read_text()
    nursery.start_soon(workers.run, job("b", ENDLESS), ROOT)
    while (scratch / STARTED).read_text() == first_start:
        await trio.sleep(0.01)
    assert copies.exists()
    await workers.reset(tmp_path / "a")
    await trio.sleep(0.05)
    assert len(attempts) == 2 and scratch.exists() and not copies.exists()
    await workers.reset(tmp_path / "b")
    while len(attempts) < 3:
        await trio.sleep(0.01)
    assert attempts[2].spent > 0 and not scratch.exists()
    nursery.cancel_scope.cancel()


async def test_a_links_query_never_kills_a_worker_of_the_owners(workers, job, tmp_path):
    await workers.run(job("a", "ASK {}"), ROOT)
    owners = list((tmp_path / "scratch").iterdir())
    with pytest.raises(LimitExceeded, match="time limit"):
        await workers.run(job("a", ENDLESS, 0.01), "link")
    assert list((tmp_path / "scratch").iterdir()) == owners
