"""One record at a time."""

from itertools import islice
from typing import Any

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Paged, Read, Write, submit
from xm.node.features.peers import references
from xm.node.features.peers.asking import require_keyring
from xm.store.journal.entity import Entity
from xm.store.journal.ids import IRI_PREFIX
from xm.store.journal.index_keys import names_of
from xm.store.read.history import record_history
from xm.store.read.lookup import matches, resolve
from xm.store.read.serialize import Json, record_json
from xm.store.read.view import View
from xm.store.write.changes import Delete, Put
from xm.store.write.purge import purge
from xm.store.write.texts import mentioning
from xm.store.write.transaction import Transaction


class Named(Arguments):
    ref: str
    type: str | None = None


class Create(Write):
    type: str
    properties: dict[str, Any]
    expected_version: int | None = None


class Get(Named, Read):
    follow: bool = False


class Remove(Named, Write):
    expected_version: int | None = None


class Update(Remove):
    properties: dict[str, Any]


class History(Named, Paged):
    pass


def _find(view: View, args: Named, *, dead: bool = False) -> Entity:
    return resolve(view, args.ref, None if args.type is None else view.catalog.type_id(args.type), dead=dead)


def _written(editor: Transaction, records: list[Entity]) -> Json:
    (record,) = records
    # A late report may go to a deleted record, whose values are history.
    if not editor.reads or not (record.live or "history" in editor.permissions):
        return {"id": record.id, "iri": IRI_PREFIX + record.id}
    return record_json(editor.view, editor.seen(record))


@operation("node.create", "create", "update", "propose", changes=True)
async def create(access: Access, args: Create) -> Json:
    """Create a record, or update the one that has its key."""
    change = Put(type=args.type, values=args.properties, expected_version=args.expected_version)
    result = await submit(access, args, [change], _written)
    # Without `read`, the caller gets back only what it sent.
    return result if "status" in result else {"type": args.type, "properties": args.properties} | result


@operation("node.get", "read")
async def get(access: Access, args: Get) -> Json:
    """With `follow`, what it refers to on peers is fetched too."""
    if remote := await references.locate(access, args.ref):
        return await references.fetch(access, remote)
    if not args.follow:
        return await access.read(lambda view: record_json(view, _find(view, args)), args.as_of)
    require_keyring(access)

    def read(view: View) -> tuple[Entity, Json, list[tuple[str, references.Remote]]]:
        record = _find(view, args)
        return record, record_json(view, record), references.referred_to(view, record)

    record, result, referred = await access.read(read, args.as_of)
    if record.kind == "reference" and "node" in record.fields:
        return await references.fetch(access, references.Remote(record.fields["node"], record.id))
    return result | {"references": await references.follow(access, referred)}


@operation("node.update", "update", "propose", changes=True)
async def update(access: Access, args: Update) -> Json:
    if not args.properties:
        raise InvalidInput("nothing to change; give -p KEY=VALUE or --unset KEY")
    change = Put(ref=args.ref, type=args.type, values=args.properties, expected_version=args.expected_version)
    return await submit(access, args, [change], _written)


@operation("node.delete", "delete", "propose", changes=True)
async def delete(access: Access, args: Remove) -> Json:
    """End a record and its links. They stay in history."""

    def deleted(editor: Transaction, records: list[Entity]) -> Json:
        return {"id": records[0].id, "deleted": not (editor.reads and records[0].live)}

    change = Delete(ref=args.ref, type=args.type, expected_version=args.expected_version)
    return await submit(access, args, [change], deleted)


@operation("node.history", "history")
async def history(access: Access, args: History) -> Json:
    return await access.read(lambda view: record_history(view, _find(view, args, dead=True), args.paging))


@operation("node.purge", "admin", changes=True, reach="whole")
async def purge_record(access: Access, args: Named) -> Json:
    """Erase a record, deleted or not, with its history and links."""
    access.space()

    def erase(editor: Transaction) -> Json:
        rule = editor.view.get(args.ref, dead=True) if access.capability.is_root else None
        record = rule if rule and rule.kind == "instruction" else _find(editor.view, args, dead=True)
        links = purge(editor, record)
        if texts := mentioning(editor.view, names_of(editor.view.catalog, record.type, record.fields)):
            editor.notice(
                f"written texts that mention it are kept; purge them by id: {', '.join(texts[:10])}"
            )
        if others := [each.id for each in islice(matches(editor.view, args.ref, None, dead=True), 10)]:
            editor.notice(f"other records of that name, deleted or not, are kept: {', '.join(others)}")
        return {"id": record.id, "purged": True, "links": links}

    return await access.write(erase)
