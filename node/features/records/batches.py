"""Many changes as one batch: applying and undoing."""

from pydantic import Field

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.core.writes import Decision, Write, submit, write
from xm.store.journal.entity import Entity
from xm.store.read.serialize import Json
from xm.store.write.apply import add_to_outcome, describe_effects
from xm.store.write.changes import Change
from xm.store.write.transaction import Transaction
from xm.store.write.undo import undo


class Apply(Write):
    changes: list[Change] = Field(fail_fast=True)


class Undo(Decision):
    batch: str | None = None


def batch_json(editor: Transaction, entities: list[Entity]) -> Json:
    changes = describe_effects(editor) if editor.reads else [{"id": entity.id} for entity in entities]
    return {"id": editor.batch.id, "status": "applied", "changes": changes}


@operation("apply", "create", "update", "delete", "propose", changes=True)
async def apply(access: Access, args: Apply) -> Json:
    """Changes in order, all or none. Each needs its own permission."""
    if not args.changes:
        raise InvalidInput("the batch holds no changes")
    return await submit(access, args, args.changes, batch_json)


@operation("undo", "history", changes=True)
async def undo_batch(access: Access, args: Undo) -> Json:
    """Withdraw a batch. Each change that this reverses needs its own permission too."""
    access.space()

    def run(editor: Transaction) -> Json:
        undone = undo(editor, args.batch)
        result = batch_json(editor, [effect.after for effect in editor.effects])
        if result["changes"] and all(change.get("action") == "unchanged" for change in result["changes"]):
            editor.notice("that batch had changed no current value; 'xm undo' again takes the one before it")
        add_to_outcome(editor, result["changes"])
        editor.outcome.require(args.shown, "see it again with --dry-run")
        return result | {"undone": undone, "shown": editor.outcome.token}

    return await write(access, Write(dry_run=args.dry_run), run)
