"""Whatever a holder can use up has a share for each link. Time is virtual wherever it counts."""

import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from xm.errors import Denied, InvalidInput, LimitExceeded
from xm.node.core import call, gate, shares, transfers
from xm.node.core.arguments import MAX_ITEMS
from xm.node.core.call import Call, Caller
from xm.node.core.capabilities import tree
from xm.node.core.capabilities.grant import PERMISSIONS, Grant, Rate
from xm.node.features.search import index_cache
from xm.store.journal.fairness import RoundRobin
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.view import View, fingerprint_of

NOTE = {"type": "note", "properties": {"name": "a"}}


def new_link(node, parent=None, permissions=PERMISSIONS, **terms):
    parent = parent or node.capabilities.root
    grant = replace(Grant(frozenset(permissions), None, WHOLE), **terms)
    return Caller(node.capabilities.issue(parent, parent, None, grant), node.id, True)


def the_owner(node):
    return Caller(node.capabilities.root, node.id, True)


@pytest.fixture
async def everyone(autojump_clock, monkeypatch):
    monkeypatch.setattr(shares, "time", SimpleNamespace(monotonic=trio.current_time))
    return shares.Shares()


async def pieces_of_work(share, seconds):
    """How many pieces of a tenth of a second the share gets through."""
    done = 0
    with trio.move_on_after(seconds):
        while True:
            async with share.thread():
                with share.timed():
                    await trio.sleep(0.1)
            done += 1
    return done


async def keep_asking(everyone):
    while True:
        with everyone.of(tree.ROOT).request():
            await trio.sleep(0.001)
        await trio.sleep(2.03)


async def test_a_link_has_all_the_time_until_the_owner_asks_and_then_a_quarter(everyone, autojump_clock):
    link = everyone.of("link")
    assert await pieces_of_work(link, 100.05) == 1_000
    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_asking, everyone)
        assert 250 <= await pieces_of_work(link, 100) < 330
        assert await pieces_of_work(everyone.of("another"), 0.25) == 2
        nursery.cancel_scope.cancel()
    await trio.sleep(10)
    assert await pieces_of_work(link, 10.05) == 100


async def test_a_link_that_never_overlaps_the_owner_never_rests(everyone, autojump_clock):
    for _ in range(50):
        with everyone.of(tree.ROOT).request():
            await trio.sleep(0.01)
        assert await pieces_of_work(everyone.of("link"), 0.101) == 1


async def test_time_on_the_event_loop_is_charged_to_whoever_the_task_works_for(everyone, autojump_clock):
    trio.lowlevel.add_instrument(everyone)
    order = []

    async def read(branch):
        await everyone.of(branch).rest_from_reading()
        order.append(branch)

    async def hog():
        everyone.of("loud").pay_for_this_task()
        autojump_clock.jump(2)

    with everyone.of(tree.ROOT).request():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hog)
    async with trio.open_nursery() as nursery:
        for branch in ("loud", "quiet"):
            nursery.start_soon(read, branch)
            await trio.sleep(0.1)
    assert order == ["quiet", "loud"]


async def test_arguments_are_read_only_after_the_rate_and_the_permission(here):
    reads = []

    async def read():
        reads.append(1)
        return {}

    link = new_link(here, permissions=["read"], rate=Rate.parse("2/day"))
    await gate.call(here, link, "query.nodes", gate.Unread(read))
    for name, error in ("apply", Denied), ("query.nodes", LimitExceeded):
        with pytest.raises(error):
            await gate.call(here, link, name, gate.Unread(read))
    assert reads == [1]


async def test_a_revocation_ends_a_request_that_is_still_being_read(here, nursery):
    link, outcomes = new_link(here), []

    async def send():
        with pytest.raises(Denied, match="revoked") as refusal:
            await gate.call(here, link, "node.create", gate.Unread(trio.sleep_forever))
        outcomes.append(refusal)

    nursery.start_soon(send)
    await wait_all_tasks_blocked()
    await gate.call(here, the_owner(here), "cap.revoke", {"ref": link.capability.id})
    await wait_all_tasks_blocked()
    assert len(outcomes) == 1


MANY = range(MAX_ITEMS + 1)


@pytest.mark.parametrize(
    "operation, arguments",
    [
        ("apply", {"changes": list(MANY)}),
        ("apply", {"changes": [{"op": "link", "roles": dict.fromkeys(map(str, MANY), 0)}]}),
        ("cap.attenuate", {"permissions": list(MANY)}),
        ("node.get", dict.fromkeys(map(str, MANY), 0)),
    ],
)
def test_too_many_items_are_refused_before_any_is_looked_at(owner, operation, arguments):
    with pytest.raises(LimitExceeded, match="at most 10,000"):
        owner.call(operation, **arguments)


def test_large_arguments_are_checked_like_small_ones(owner):
    assert owner.create("note", {"numbers": list(MANY)})["properties"]["numbers"] == list(MANY)
    with pytest.raises(InvalidInput, match=r"change 601"):
        owner.apply([{"op": "put", "type": "note"}] * 600 + [{"op": "pot"}] * 2)


async def test_a_link_and_its_children_have_only_so_many_requests_under_way(here, nursery, monkeypatch):
    monkeypatch.setattr(shares, "MAX_REQUESTS", 2)
    link = new_link(here)
    for caller in (link, new_link(here, link.capability)):
        nursery.start_soon(gate.call, here, caller, "space.list", gate.Unread(trio.sleep_forever))
    await wait_all_tasks_blocked()
    with pytest.raises(LimitExceeded, match="under way") as refusal:
        await gate.call(here, link, "space.list", {})
    assert refusal.value.details["retry_after"]
    assert await gate.call(here, new_link(here), "space.list", {})


async def test_the_owner_waits_for_one_write_of_a_link_however_many_it_sent(here):
    link, order = new_link(here), []
    callers = [link, new_link(here, link.capability), link, the_owner(here)]
    async with trio.open_nursery() as nursery, here.spaces.named("default").write_turn:
        for number, caller in enumerate(callers):
            nursery.start_soon(Call(here, caller, "apply").transact, lambda _, n=number: order.append(n))
            await wait_all_tasks_blocked()
    assert order == [0, 3, 1, 2]


async def test_a_links_write_that_keeps_the_owners_waiting_is_taken_back(here, monkeypatch):
    monkeypatch.setattr(call, "OWNER_PATIENCE_SECONDS", 0)
    running = threading.Event()

    def endless(editor):
        editor.view.check()
        running.set()
        while True:
            editor.view.check()

    async def owners_write():
        await trio.to_thread.run_sync(running.wait)
        await gate.call(here, the_owner(here), "node.create", NOTE)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(owners_write)
        with pytest.raises(LimitExceeded, match="taken back"):
            await Call(here, new_link(here), "import").transact(endless)
    assert (await gate.call(here, the_owner(here), "query.nodes", {}))["result"]["total"] == 1


async def test_no_request_of_a_holder_writes_the_registry_on_the_event_loop(here):
    link, threads = new_link(here), set()
    expired = new_link(here, link.capability, expires_at=1)
    here.registry._db.set_trace_callback(
        lambda sql: sql.startswith("SELECT") or threads.add(threading.current_thread())
    )
    for space, operation, arguments in (
        ("one", "node.create", NOTE),
        ("two", "cap.attenuate", {"name": "child", "model_budget": 5}),
        (None, "space.create", {"name": "three"}),
        (None, "cap.budget", {"ref": "child", "tokens": 7}),
        (None, "cap.revoke", {"ref": "child"}),
        (None, "cap.inspect", {"ref": expired.capability.id}),
        (None, "space.drop", {"name": "default"}),
    ):
        await gate.call(here, Caller(link.capability, here.id, True, space), operation, arguments)
    assert [space.name for space in here.spaces.all()] == ["default", "one", "three", "two"]
    assert threads and threading.current_thread() not in threads


async def test_a_link_adds_only_so_much_to_the_keyring(here, monkeypatch):
    monkeypatch.setattr(tree, "MAX_KEYRING_BYTES", 1_500)
    link = new_link(here)

    async def store(caller, letter):
        note = {"type": "note", "properties": {"see": f"ocapn://host/s/{letter * 1_000}"}}
        await gate.call(here, caller, "node.create", note)

    for _ in range(2):
        await store(link, "a")
    with pytest.raises(LimitExceeded, match="other share links"):
        await store(new_link(here, link.capability), "b")
    assert here.registry.execute("SELECT count(*) FROM keyring") == [(1,)]
    assert (await gate.call(here, link, "query.nodes", {}))["result"]["total"] == 2
    await store(new_link(here), "b")
    for letter in "cd":
        await store(the_owner(here), letter)


async def test_imports_that_wait_count_towards_a_links_uploads(here, monkeypatch):
    monkeypatch.setattr(transfers, "MAX_GUEST_BYTES", 10)
    link = new_link(here).capability
    taken = []
    with ExitStack() as running:

        def send(capability):
            taken.append(upload := here.transfers.take(capability, None))
            running.enter_context(closing(upload.file))
            upload.add("x" * 10)

        for _ in range(transfers.MAX_OPEN):
            send(link)
        with pytest.raises(LimitExceeded, match="at once"):
            send(new_link(here, link).capability)
        send(new_link(here).capability)
        running.close()
        send(link)


async def test_a_link_with_many_views_pushes_out_only_its_own_copies(here):
    space = here.spaces.named("default")
    users = ["quiet", *["loud"] * 2 * index_cache._OPEN]
    with space.snapshot() as snapshot:
        views = [View(snapshot, Scope(types=frozenset({str(n)}))) for n in range(len(users))]
        indexes = []
        for view, user in zip(views, users, strict=True):
            indexes.append(here.indexes.index_of(space, view, user, history=False))
            space.derived_path(view.copy_name("graph")).mkdir(parents=True)
            space.note_narrow_copy(view.fingerprint, user)
        assert here.indexes.index_of(space, views[0], "quiet", history=False) is indexes[0]
        assert here.indexes.index_of(space, views[1], "loud", history=False) is not indexes[1]
        space.trim_derived(3, fingerprint_of(WHOLE, None), space.view_users)
        kept = [view for view in views if space.derived_path(view.copy_name("graph")).exists()]
    assert kept == [views[0], *views[-2:]]


def test_links_take_turns_however_much_each_has_waiting():
    turns, waiting, order = RoundRobin(), ["a1", "a2", "a3", "a4", "b1", "c1", "b2"], []
    while waiting:
        order.append(turns.pick(waiting, lambda item: item[0]))
        waiting.remove(order[-1])
    assert order == ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]
