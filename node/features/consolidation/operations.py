"""Feedback, archiving and consolidation."""

from xm.node.core.access import Access
from xm.node.core.interfaces import Retrieval
from xm.node.core.table import operation
from xm.node.features.consolidation.surveyor import Surveyor
from xm.node.models.calls import Calls
from xm.store.write import marking
from xm.types.common import Written
from xm.types.consolidation import Archive, Consolidate, Consolidated, Feedback
from xm.types.records import Record


@operation("feedback", "update", changes=True)
async def feedback(access: Access, args: Feedback) -> Record | Written:
    """Say that a memory helped or misled, which moves the trust in it and so its rank."""
    access.open_space()
    return await access.write(
        lambda editor: marking.give_feedback(editor, args["ref"], helped=args["helped"])
    )


@operation("node.archive", "delete", changes=True)
async def archive(access: Access, args: Archive) -> Record | Written:
    """Keep a memory out of search and packs, or bring it back. It stays stored either way."""
    access.open_space()
    return await access.write(
        lambda editor: marking.archive(editor, args["ref"], args["into"], restore=bool(args["restore"]))
    )


@operation("consolidate", "admin", changes=True, whole=True)
async def consolidate(
    access: Access, args: Consolidate, surveyor: Surveyor, retrieval: Retrieval, calls: Calls
) -> Consolidated:
    """Archive repeats and what has decayed; offer similar notes for a decision; distil episodes."""
    from xm.node.features.consolidation import consolidation  # only here: it loads a stemmer

    model = None if args["without_model"] else calls
    return await consolidation.consolidate(access, surveyor, retrieval, model, dry_run=bool(args["dry_run"]))
