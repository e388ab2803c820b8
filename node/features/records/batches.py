"""Many changes as one batch: applying and undoing."""

from functools import partial

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.common import as_dry_run
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.write.apply import as_shown, bare_effects, effects
from xm.store.write.editor import Editor
from xm.store.write.undo import undo_batch
from xm.types.changes import Apply
from xm.types.common import Written
from xm.types.records import Batch, Undo


def _applied(args: Apply, editor: Editor, ids: list[str]) -> Batch:
    changes = effects(editor) if editor.reads else bare_effects(ids)
    result: Batch = {"id": editor.batch_id, "status": "applied", "changes": changes}
    if args["shown"] or (args["dry_run"] and editor.reads):
        result["shown"] = as_shown(editor, changes, args["shown"])
    return result


@operation("apply", "create", "update", "delete", "propose", changes=True)
async def apply(access: Access, args: Apply, peers: Peers) -> Batch | Written:
    """Changes in order, all or none. Each needs its own permission."""
    if not args["changes"]:
        raise InvalidInput("the batch holds no changes")
    return await submit(access, peers, args, args["changes"], partial(_applied, args))


@operation("undo", "history", changes=True)
async def undo(access: Access, args: Undo) -> Batch:
    """Withdraw a batch. Each change that this reverses needs its own permission too."""
    access.open_space()
    result = await access.write(
        lambda editor: undo_batch(editor, args["batch"], args["shown"]), commit=not args["dry_run"]
    )
    return as_dry_run(result) if args["dry_run"] else result
