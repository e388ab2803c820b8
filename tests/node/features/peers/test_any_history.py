"""After any history at the source, a mirror equals the view of its link, and the doctor is content.

For a longer run: MIRROR_ROUNDS=100 MIRROR_SEED=1000 pytest -k any_history --timeout 0
"""

import os
import random
from contextlib import ExitStack, closing

import pytest
from proxy import Proxy, port_of

from xm.errors import Unreachable
from xm.node.features.peers.staging import Staging
from xm.store import doctor as checks
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.database import ConnectionPool
from xm.store.journal.space import Space
from xm.store.mirror.writer import MirrorWriter, store_cursor
from xm.store.read.feed import read_page
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.selection import LINKS, RECORDS
from xm.store.read.serialize import link_json, record_json
from xm.store.read.view import View
from xm.store.write.transaction import Transaction

from .history import TYPES, History
from .views import comparable, contents, differences, triples

ROUNDS, SEED = int(os.environ.get("MIRROR_ROUNDS", 1)), int(os.environ.get("MIRROR_SEED", 1))


class Copy:
    """A mirror without a daemon, so that the test decides how large a page is and when it is read."""

    def __init__(self, folder, fetch, expected):
        self.space, self.staging = Space(folder, "copy", ConnectionPool()), Staging(folder, None)
        self.fetch, self.expected = fetch, expected
        self.space.initialise()

    def close(self):
        self.staging.close()
        self.space.pool.close()

    def take_page(self, limit):
        """Whether it was the last."""
        page = self.fetch(self.staging.cursor, limit)
        if page["items"]:
            self.staging.add(page["items"], page["cursor"])
        if self.staging.count and not page["more"]:
            with self.space.snapshot(write=True) as snapshot:
                tx = Transaction(Batch(snapshot, Provenance("node", "cap", "peer.sync")), WHOLE, set())
                MirrorWriter(tx, "peer").write(self.staging.items())
                store_cursor(snapshot.db, "cursor")
            self.staging.clear()
        return not page["more"]

    def contents(self, scope=WHOLE):
        with self.space.snapshot() as snapshot:
            view = View(snapshot, scope)
            records = [record_json(view, each) for each in view.scan(RECORDS)]
            return comparable(records, [link_json(view, each) for each in view.scan(LINKS)])

    def inconsistent_entities(self):
        with self.space.snapshot() as snapshot:
            return checks.inconsistent_entities(snapshot)


def copy_of_link(folder, client):
    def expected():
        return comparable(client.nodes(limit=10_000)["items"], client.links(limit=10_000)["items"])

    return Copy(folder, lambda cursor, limit: client.call("feed", cursor=cursor, limit=limit), expected)


def copy_of_copy(folder, middle, scope):
    def fetch(position, limit):
        with middle.space.snapshot() as snapshot:
            page = read_page(View(snapshot, scope), position, limit, snapshot.catalog.version)
        return {"items": page.items, "cursor": page.position, "more": page.more}

    return Copy(folder, fetch, lambda: middle.contents(scope))


@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS))
def test_pages_that_are_read_between_any_writes_add_up_to_the_view(source, holder, tmp_path, seed):
    history = History(rng := random.Random(seed), source)
    terms = [{}, *(history.terms() for _ in range(3))]
    copies = [copy_of_link(tmp_path / str(n), holder(**each)) for n, each in enumerate(terms)]
    for scope in (WHOLE, Scope(frozenset(TYPES[1:]), {"": frozenset(["name", "city"])})):
        terms.append(f"a mirror's {scope.to_json()}")
        copies.append(copy_of_copy(tmp_path / str(len(copies)), copies[0], scope))
    with ExitStack() as stack:
        for copy in copies:
            stack.callback(copy.close)
        for left in reversed(range(30)):
            history.advance(rng.choice([1, 2, 8]))
            for copy, which in zip(copies, terms, strict=True):
                limit = rng.choice([0, 0, 2, 5, 500, 500]) if left else 500
                if limit and copy.take_page(limit):
                    print(*history.log, f"synced {which}", sep="\n")
                    history.log.clear()
                    assert differences(copy.contents(), copy.expected()) == [], which
                    assert copy.inconsistent_entities() == [], which


@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS))
def test_mirrors_come_through_breaks_rates_and_a_restore(new_node, reader, me, connect, tmp_path, seed):
    node = new_node()
    node.listen()
    history = History(rng := random.Random(f"daemons {seed}"), source := connect(node))
    views, backup = {}, tmp_path / "backup"
    with closing(Proxy(port_of(node))) as proxy:
        for name, terms in {"whole": {}, "part": history.terms()}.items():
            views[name] = connect(
                node, cap=source.call("cap.attenuate", permissions=["read", "query"], **terms)["id"]
            )
            link = views[name].share("read", rate=rng.choice(["2/s", "3/s"]))["link"]
            me.call("peer.add", name=name, link=proxy.carry(link))
            me.call("peer.follow", name=name)
        for round_ in range(3):
            for _ in range(3):
                proxy.refusing = rng.random() < 0.5
                proxy.cut()
                history.advance(8)
            if round_ == 0:
                # This pass begins before the backup, and its next page may hold what the restore takes back.
                cursor = source.call("feed", limit=2)["cursor"]
                source.backup(backup)
                source.create("lost", {"name": "lost"})
                cursor = source.call("feed", cursor=cursor, limit=1)["cursor"]
            if round_ == 2:
                node.run("restore", backup, "--yes")
                assert source.call("feed", cursor=cursor)["items"][0]["op"] == "reset"
                history.advance(8)
            proxy.refusing = False
            wait_for_sync(me)
            for name, view in views.items():
                with reader.client(space=name) as mirror:
                    assert differences(contents(mirror), contents(view)) == [], "\n".join(history.log)
                    assert mirror.call("doctor.check")["problems"] == []
                    assert round_ < 2 or triples(mirror) == triples(view)


def wait_for_sync(client):
    """The first try may meet a connection that has just been cut."""
    try:
        client.call("peer.sync")
    except Unreachable:
        client.call("peer.sync")
