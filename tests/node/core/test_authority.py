"""Nothing that a handler is given leads to the node, a database or a wider view.

A handler uses no private member: ruff's rule SLF holds that for every feature. So this follows all that is
public, both in the objects that the gate makes and in the types that their methods take and return.
"""

import inspect
import sqlite3
import typing
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress

import pytest

import xm.store.consolidation.applying
import xm.store.exchange.importer  # noqa: F401 - like the last, it has edits and is loaded late
from xm.errors import Denied, NotFound, XmError
from xm.node.core import gate
from xm.node.core.access import Access
from xm.node.core.call import Call, Caller
from xm.node.core.capabilities.grant import PERMISSIONS, Grant
from xm.node.core.capabilities.tree import Capability, CapabilityTree
from xm.node.core.core import Core
from xm.node.core.keyring import Keyring
from xm.node.core.registry import Registry
from xm.node.core.table import OPERATIONS, operation
from xm.node.features.search.joined import JoinedSearch
from xm.node.features.search.search import Search
from xm.schemas.model import Schema
from xm.schemas.plan import Plan
from xm.store.consolidation.findings import Findings
from xm.store.journal.batch import Batch
from xm.store.journal.database import ConnectionPool
from xm.store.journal.snapshot import Snapshot
from xm.store.journal.space import Space
from xm.store.journal.traces import TraceStore
from xm.store.migrate.versions import Consent, apply_schema
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.selection import RECORDS
from xm.store.read.view import View
from xm.store.search.hit import Hit
from xm.store.worker.jobs import Job
from xm.store.write import marking
from xm.store.write.apply import apply, effects, try_changes
from xm.store.write.edits import EDITS
from xm.store.write.proposals import propose
from xm.store.write.purge import purge_record
from xm.store.write.transaction import Transaction
from xm.store.write.undo import undo_batch
from xm.types.changes import Delete, Put
from xm.types.common import NoArguments

OUT_OF_REACH = (
    *(Core, Call, Registry, Keyring, CapabilityTree, Capability),
    *(sqlite3.Connection, ConnectionPool, Space, Snapshot, Batch, Transaction, TraceStore),
)
# Named only in annotations, since their modules are slow to load.
LOADED_LATE = {each.__name__: each for each in (Search, JoinedSearch, Hit, Findings)}
PART = Scope(types=frozenset({"note"}))
HANDLERS = [each for each in OPERATIONS.values() if each.reach != "owner"]


def types_in(annotation):
    origin = typing.get_origin(annotation) or annotation
    yield from [origin] if isinstance(origin, type) else []
    for argument in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from types_in(argument)


def handed_out_by(function):
    """The types that it returns, and those that it passes to a callback."""
    hints = typing.get_type_hints(inspect.unwrap(function), localns=LOADED_LATE)
    for name, hint in hints.items():
        if name == "return" or "Callable" in str(hint):
            yield from types_in(hint)


def is_out_of_reach(thing):
    return issubclass(thing if isinstance(thing, type) else type(thing), OUT_OF_REACH)


def reached_from(things):
    """Each object and class that public members lead to."""
    waiting, seen, opened = deque(things), {}, Counter()
    while waiting:
        if id(thing := waiting.popleft()) in seen:
            continue
        seen[id(thing)] = thing
        opened[type(thing)] += 1
        # A view's properties make new views without end.
        if is_out_of_reach(thing) or (isinstance(thing, View) and opened[View] > 20):
            continue
        if isinstance(thing, Mapping):
            waiting += [*thing.keys(), *thing.values()]
        elif isinstance(thing, list | tuple | set | frozenset):
            waiting += thing
        elif inspect.ismethod(thing):
            waiting += [thing.__self__, thing.__func__]
        elif inspect.isfunction(thing):
            waiting += handed_out_by(thing) if thing.__module__.startswith("xm") else ()
        elif isinstance(thing, property):
            waiting.append(thing.fget)
        elif (thing if isinstance(thing, type) else type(thing)).__module__.startswith("xm"):
            waiting += [getattr(thing, name, None) for name in dir(thing) if not name.startswith("_")]
            if isinstance(thing, type):
                hints = typing.get_type_hints(thing, localns=LOADED_LATE).items()
                waiting += [kind for name, hint in hints if name[0] != "_" for kind in types_in(hint)]
            else:
                waiting.append(type(thing))
    return list(seen.values())


def overreach(things, scope):
    return [
        each
        for each in reached_from(things)
        if is_out_of_reach(each) or (isinstance(each, View) and each.scope.to_json() != scope.to_json())
    ]


def call_under(node, permissions, scope, name="trial"):
    root, space = node.capabilities.root, node.spaces.named("default")
    link = node.capabilities.issue(root, root, None, Grant(frozenset(permissions), (space.id,), scope))
    return Call(node, Caller(link, node.id, True), name)


async def test_no_handler_is_given_anything_that_leads_further(here):
    for entry in HANDLERS:
        scope = WHOLE if entry.reach == "whole" else PART
        access, _, *services = entry.given_to_handler(call_under(here, PERMISSIONS, scope, entry.name), None)
        assert overreach([access, *services], scope) == [], entry.name
    assert len(HANDLERS) > 70


async def test_nor_do_its_view_its_editor_or_the_results_of_its_edits(here):
    call = call_under(here, PERMISSIONS, PART)
    access = Access(call)
    assert await access.read(lambda view: overreach([view, view.within(WHOLE)], PART)) == []
    assert await access.write(lambda editor: overreach([editor], PART)) == []
    search = call.service(OPERATIONS["search"].services[0]).start("text", None, pools=["notes"])
    assert overreach([search, *EDITS], PART) == []
    assert len(EDITS) > 15


async def test_the_walk_would_find_a_way_out(here):
    call = call_under(here, PERMISSIONS, PART)
    access = Access(call)
    access.oops = call.permits
    assert call in overreach([access], PART)
    assert await call.transact(lambda tx: overreach([{"view": tx.whole}], PART))


async def test_a_handler_under_propose_can_neither_read_nor_write_what_is_hidden(here):
    owner = Caller(here.capabilities.root, here.id, True)
    made = [{"op": "put", "type": type_, "values": {"name": type_}} for type_ in ("note", "diary")]
    batch = (await gate.call(here, owner, "apply", {"changes": made}))["result"]
    access, hidden = Access(call_under(here, ["propose"], PART)), batch["changes"][1]["id"]

    def seen(view):
        return [each.type for each in view.scan(RECORDS.also("0 OR 1"))], view.count(RECORDS.also("1 OR 0"))

    assert await access.read(seen) == (["note"], 1)
    for attempt in (
        lambda editor: apply(editor, [Put(type="note")]),
        lambda editor: apply(editor, [Put(ref=hidden, values={"x": 1})]),
        lambda editor: propose(editor, [Put(type="diary")]),
        lambda editor: propose(editor, [Delete(ref=hidden)]),
        lambda editor: marking.archive(editor, hidden, None, restore=False),
        lambda editor: undo_batch(editor, batch["id"], None),
        lambda editor: purge_record(editor, "note", None),
        effects,
    ):
        with pytest.raises((Denied, NotFound)):
            await access.write(attempt)
    assert await access.write(lambda editor: try_changes(editor, [Put(type="note")], as_proposal=True)) == [
        None
    ]
    assert (await gate.call(here, owner, "query.nodes", {}))["result"]["total"] == 2


async def test_what_was_refused_or_only_tried_is_never_committed(here):
    access = Access(call_under(here, ["create", "schema"], WHOLE))

    def go_on(editor):
        with suppress(XmError):
            apply(editor, [Put(type="note"), Delete(ref="nothing")])

    def only_try(editor):
        apply_schema(editor, Schema({}, {}), Plan(), True, Consent(False, True, None), print)

    for work in (go_on, only_try):
        with pytest.raises(AssertionError):
            await access.write(work)
    assert await access.read(lambda view: (view.count(RECORDS), view.catalog.strict)) == (0, False)


def test_nothing_defaults_to_full_authority():
    async def reaching(access: Access, args: NoArguments, node: Core): ...

    for slip in (
        lambda: operation("trial"),
        lambda: operation("trial", "raed"),
        lambda: operation("trial", "read")(reaching),
        lambda: View(None),
        lambda: Grant(frozenset({"read"})),
        lambda: Job("folder", "space"),
    ):
        with pytest.raises(TypeError):
            slip()
    with pytest.raises(ValueError, match="scope"):
        Job("folder", "space", {})
    assert "trial" not in OPERATIONS
