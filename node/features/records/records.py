"""One record at a time."""

from typing import Any

import trio

from xm.types.records import Ref
from xm.types.records import Get
from xm.types.records import Update
from xm.types.records import Remove
from xm.types.records import Create
from xm.types.records import History
from xm.errors import InvalidInput, XmError
from xm.node.core.access import Access
from xm.node.core.common import paging, setting_of
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.journal.entity import Entity
from xm.store.journal.ids import IRI_PREFIX
from xm.store.read.history import record_history
from xm.store.read.lookup import resolve
from xm.store.read.serialize import Json, record_json
from xm.store.read.view import View
from xm.types.changes import Delete, Put
from xm.store.write.editor import Editor
from xm.store.write.purge import purge_record
from xm.store.write.references import Remote, referred_to














def _find(view: View, args: Ref, *, dead: bool = False) -> Entity:
    return resolve(view, args['ref'], None if args['type'] is None else view.catalog.type_id(args['type']), dead=dead)


def _written(editor: Editor, ids: list[str]) -> Json:
    record = editor.view.get(ids[0], dead=True) if editor.reads else None
    # A late report may go to a deleted record, whose values are history.
    if record is None or not (record.live or editor.permits("history")):
        return {"id": ids[0], "iri": IRI_PREFIX + ids[0]}
    return record_json(editor.view, record)


@operation("node.create", "create", "update", "propose", changes=True)
async def create(access: Access, args: Create, peers: Peers) -> Json:
    """Create a record, or update the one that has its key."""
    change = Put(type=args['type'], values=args['properties'], expected_version=args['expected_version'])
    result = await submit(access, peers, args, [change], _written)
    # Without `read`, the caller gets back only what it sent.
    return result if "status" in result else {"type": args['type'], "properties": args['properties']} | result


@operation("node.get", "read")
async def get(access: Access, args: Get, peers: Peers) -> Json:
    """With `follow`, what it refers to on peers is fetched too."""
    if remote := await peers.locate(args['ref']):
        return await peers.fetch(remote)
    if not args['follow']:
        return await access.read(lambda view: record_json(view, _find(view, args)), args['as_of'])
    peers.require()

    def read(view: View) -> tuple[Entity, Json, list[tuple[str, Remote]]]:
        record = _find(view, args)
        return record, record_json(view, record), referred_to(view, record)

    record, result, referred = await access.read(read, args['as_of'])
    if record.kind == "reference" and "node" in record.fields:
        return await peers.fetch(Remote(record.fields["node"], record.id))
    return result | {"references": await _follow(peers, referred)}


async def _follow(peers: Peers, references: list[tuple[str, Remote]]) -> list[Json]:
    items = [{"type": type_, **vars(remote), "record": None, "error": None} for type_, remote in references]

    async def fill(item: Json, remote: Remote) -> None:
        try:
            item["record"] = await peers.fetch(remote)
        except XmError as error:
            item["error"] = {"code": error.code, "message": error.message}

    async with trio.open_nursery() as nursery:
        for item, (_, remote) in zip(items, references, strict=True):
            nursery.start_soon(fill, item, remote)
    return items


@operation("node.update", "update", "propose", changes=True)
async def update(access: Access, args: Update, peers: Peers) -> Json:
    if not args['properties']:
        raise InvalidInput("nothing to change; give -p KEY=VALUE or --unset KEY")
    change = Put(ref=args['ref'], type=args['type'], values=args['properties'], expected_version=args['expected_version'])
    return await submit(access, peers, args, [change], _written)


@operation("node.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Remove, peers: Peers) -> Json:
    """End a record and its links. They stay in history."""

    def deleted(editor: Editor, ids: list[str]) -> Json:
        return {"id": ids[0], "deleted": not (editor.reads and editor.view.get(ids[0]))}

    change = Delete(ref=args['ref'], type=args['type'], expected_version=args['expected_version'])
    return await submit(access, peers, args, [change], deleted)


@operation("node.history", "history")
async def history(access: Access, args: History) -> Json:
    return await access.read(lambda view: record_history(view, _find(view, args, dead=True), paging(args)))


@operation("node.purge", "admin", changes=True, whole=True)
async def purge(access: Access, args: Ref) -> Json:
    """Erase a record, deleted or not, with its history and links."""
    access.open_space()
    return await access.write(lambda editor: purge_record(editor, args['ref'], args['type']))
