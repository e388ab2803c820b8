"""One record at a time."""

from functools import partial

import trio

from xm.errors import InvalidInput, XmError
from xm.node.core.access import Access
from xm.node.core.common import as_dry_run, paging
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.journal.entity import Entity
from xm.store.journal.ids import IRI_PREFIX
from xm.store.read.history import record_history
from xm.store.read.lookup import resolve
from xm.store.read.serialize import record_json
from xm.store.read.view import View
from xm.store.write.editor import Editor
from xm.store.write.merging import merge
from xm.store.write.purge import purge_record
from xm.store.write.references import Remote, referred_to
from xm.types.changes import Delete, Put
from xm.types.common import Page, Written
from xm.types.records import (
    Create,
    Deleted,
    Echo,
    Event,
    Followed,
    Get,
    History,
    Merge,
    Merged,
    Purged,
    Record,
    Ref,
    Reference,
    Remove,
    Update,
)


def _find(view: View, args: Ref, *, dead: bool = False) -> Entity:
    return resolve(
        view, args["ref"], None if args["type"] is None else view.catalog.type_id(args["type"]), dead=dead
    )


def _readable(editor: Editor, id_: str) -> Record | None:
    record = editor.view.get(id_, dead=True) if editor.reads else None
    # A late report may go to a deleted record, whose values are history.
    return record_json(editor.view, record) if record and (record.live or editor.permits("history")) else None


def _echo(id_: str) -> Echo:
    return {"id": id_, "iri": IRI_PREFIX + id_}


@operation("node.create", "create", "update", "propose", changes=True)
async def create(access: Access, args: Create, peers: Peers) -> Record | Echo | Written:
    """Create a record, or update the one that has its key."""
    change = Put(
        type=args["type"],
        values=args["properties"],
        expected_version=args["expected_version"],
        expires=args["expires"],
    )

    def written(editor: Editor, ids: list[str]) -> Record | Echo:
        sent: Echo = {**_echo(ids[0]), "type": args["type"], "properties": args["properties"]}
        return _readable(editor, ids[0]) or sent

    return await submit(access, peers, args, [change], written)


@operation("node.get", "read")
async def get(access: Access, args: Get, peers: Peers) -> Followed | Record:
    """With `follow`, what it refers to on peers is fetched too."""
    if remote := await peers.locate(args["ref"]):
        return await peers.fetch(remote)
    if not args["follow"]:
        return await access.read(lambda view: record_json(view, _find(view, args)), args["as_of"])
    peers.require()

    def read(view: View) -> tuple[Entity, Record, list[tuple[str, Remote]]]:
        record = _find(view, args)
        return record, record_json(view, record), referred_to(view, record)

    record, result, referred = await access.read(read, args["as_of"])
    if record.kind == "reference" and "node" in record.fields:
        return await peers.fetch(Remote(record.fields["node"], record.id))
    return Followed(**result, references=await _follow(peers, referred))


async def _follow(peers: Peers, references: list[tuple[str, Remote]]) -> list[Reference]:
    items: list[Reference] = [
        {"type": type_, "node": remote.node, "id": remote.id, "record": None, "error": None}
        for type_, remote in references
    ]

    async def fill(item: Reference, remote: Remote) -> None:
        try:
            item["record"] = await peers.fetch(remote)
        except XmError as error:
            item["error"] = {"code": error.code, "message": error.message}

    async with trio.open_nursery() as nursery:
        for item, (_, remote) in zip(items, references, strict=True):
            nursery.start_soon(fill, item, remote)
    return items


@operation("node.update", "update", "propose", changes=True)
async def update(access: Access, args: Update, peers: Peers) -> Record | Echo | Written:
    if not args["properties"] and args["expires"] is None:
        raise InvalidInput("nothing to change; give -p KEY=VALUE, --unset KEY or --expires")
    change = Put(
        ref=args["ref"],
        type=args["type"],
        values=args["properties"],
        expected_version=args["expected_version"],
        expires=args["expires"],
    )
    return await submit(
        access, peers, args, [change], lambda editor, ids: _readable(editor, ids[0]) or _echo(ids[0])
    )


@operation("node.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Remove, peers: Peers) -> Deleted | Written:
    """End a record and its links. They stay in history."""

    def deleted(editor: Editor, ids: list[str]) -> Deleted:
        return {"id": ids[0], "deleted": not (editor.reads and editor.view.get(ids[0]))}

    change = Delete(ref=args["ref"], type=args["type"], expected_version=args["expected_version"])
    return await submit(access, peers, args, [change], deleted)


@operation("node.history", "history")
async def history(access: Access, args: History) -> Page[Event]:
    history = partial(record_history, only=args["only"], newest_first=bool(args["newest_first"]))
    page = await access.read(lambda view: history(view, _find(view, args, dead=True), paging(args)))
    for event in page["items"]:
        event["capability_name"] = access.name_of(event["by"]["capability"])
        if device := access.device_name(event["by"]["node"]):
            event["device"] = device
    return page


@operation("node.merge", "delete", changes=True)
async def merge_records(access: Access, args: Merge) -> Merged:
    """Move a duplicate's values and links to another record. It also needs `read`, `create` and `update`."""
    access.open_space()
    result = await access.write(
        lambda editor: merge(editor, args["ref"], args["into"], args["type"], args["shown"]),
        commit=not args["dry_run"],
    )
    return as_dry_run(result) if args["dry_run"] else result


@operation("node.purge", "admin", changes=True, whole=True)
async def purge(access: Access, args: Ref) -> Purged:
    """Erase a record, deleted or not, with its history and links."""
    access.open_space()
    return await access.write(lambda editor: purge_record(editor, args["ref"], args["type"]))
