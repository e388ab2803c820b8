"""Many changes as one batch: applying and undoing."""

from pydantic import Field

from xm.types.records import Undo
from xm.types.changes import Apply
from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.common import write, paging, setting_of
from xm.node.core.interfaces import Peers
from xm.node.core.table import operation
from xm.node.features.records.submitting import submit
from xm.store.read.serialize import Json
from xm.store.write.apply import effects
from xm.types.changes import Change
from xm.store.write.editor import Editor
from xm.store.write.undo import undo_batch






def _applied(editor: Editor, ids: list[str]) -> Json:
    changes = effects(editor) if editor.reads else [{"id": id_} for id_ in ids]
    return {"id": editor.batch_id, "status": "applied", "changes": changes}


@operation("apply", "create", "update", "delete", "propose", changes=True)
async def apply(access: Access, args: Apply, peers: Peers) -> Json:
    """Changes in order, all or none. Each needs its own permission."""
    if not args['changes']:
        raise InvalidInput("the batch holds no changes")
    return await submit(access, peers, args, args['changes'], _applied)


@operation("undo", "history", changes=True)
async def undo(access: Access, args: Undo) -> Json:
    """Withdraw a batch. Each change that this reverses needs its own permission too."""
    access.open_space()
    return await write(
        access, Write(dry_run=args['dry_run']), lambda editor: undo_batch(editor, args['batch'], args['shown'])
    )
