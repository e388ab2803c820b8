"""Sessions, feedback, archiving and consolidation."""

from typing import Annotated

from pydantic import Field

from xm.errors import InvalidInput, NotFound
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Paged
from xm.store.journal.entity import Entity
from xm.store.journal.ids import new_id
from xm.store.journal.marks import archived, is_promotable
from xm.store.read.listing import page_of
from xm.store.read.serialize import Json, quoted, record_json
from xm.store.write import sessions
from xm.store.write.changes import Session
from xm.store.write.transaction import Transaction

Remark = Annotated[str, Field(max_length=1_000)] | None


class Start(Arguments):
    id: Session | None = None
    agent: Remark = None
    purpose: Remark = None


class End(Arguments):
    id: str | None = None


class Feedback(Arguments):
    ref: str
    helped: bool


class Archive(Arguments):
    ref: str
    into: str | None = None
    restore: bool = False


class Consolidate(Arguments):
    dry_run: bool = False


@operation("session.start", "create", changes=True)
async def start(access: Access, args: Start) -> Json:
    id_ = args.id or new_id()

    def run(editor: Transaction) -> Json:
        sessions.start(editor.batch, id_, args.agent, args.purpose)
        return sessions.started(editor.batch.db, id_)[0]

    return await access.write(run)


@operation("session.end", "create", changes=True)
async def end(access: Access, args: End) -> Json:
    if (id_ := args.id or access.caller.session) is None:
        raise InvalidInput("name the session, or set XM_SESSION")
    access.space()

    def run(editor: Transaction) -> Json:
        own = [
            each for each in sessions.started(editor.batch.db, id_) if access.answers_for(each["capability"])
        ]
        own.sort(key=lambda each: each["capability"] != access.capability.id)
        if not own:
            raise NotFound(f"no session {quoted(id_)} was started; see 'xm session list'")
        sessions.end(editor.batch, id_, own[0]["capability"])
        return next(
            each
            for each in sessions.started(editor.batch.db, id_)
            if each["capability"] == own[0]["capability"]
        )

    return await access.write(run)


@operation("session.list", "read")
async def listing(access: Access, args: Paged) -> Json:
    """A purpose may speak of anything, so a part of the space sees only its own."""
    started = await access.consult(lambda snapshot: sessions.started(snapshot.db))
    shown = [each for each in started if access.grant.scope.whole or access.answers_for(each["capability"])]
    return await access.read(lambda view: page_of(sessions.with_records(view, shown), dict, args.paging))


def _marked(editor: Transaction, entity: Entity) -> Json:
    return (
        record_json(editor.view, editor.seen(editor.whole_of(entity))) if editor.reads else {"id": entity.id}
    )


@operation("feedback", "update", changes=True)
async def feedback(access: Access, args: Feedback) -> Json:
    """Say that a memory helped or misled, which moves the trust in it and so its rank."""
    access.space()

    def run(editor: Transaction) -> Json:
        entity = editor.find(args.ref, or_text=True)
        editor.batch.mark(entity, "helped" if args.helped else "misled")
        if editor.reads and args.helped and is_promotable(editor.whole_of(entity)):
            editor.notice(
                f"this keeps helping; 'xm instruction promote {entity.id}' would make it an instruction"
            )
        return _marked(editor, entity)

    return await access.write(run)


@operation("node.archive", "delete", changes=True)
async def archive(access: Access, args: Archive) -> Json:
    """Keep a memory out of search and packs, or bring it back. It stays stored either way."""
    access.space()

    def run(editor: Transaction) -> Json:
        entity = editor.find(args.ref, or_text=True)
        editor.require_all_visible(entity, "archiving")
        kept = None if args.into is None else editor.find(args.into, or_text=True)
        if kept and (args.restore or kept.id == entity.id or archived(kept)):
            raise InvalidInput("--into names another record, which is not archived")
        if args.restore:
            editor.batch.mark(entity, "restored")
        else:
            editor.batch.mark(
                entity, "archived", {"reason": "duplicate" if kept else "archived", "by": kept and kept.id}
            )
        return _marked(editor, entity)

    return await access.write(run)


@operation("consolidate", "admin", changes=True, reach="whole")
async def consolidate(access: Access, args: Consolidate) -> Json:
    """Archive repeats and what has decayed; offer similar notes for a decision; distil episodes."""
    from xm.node.features.consolidation import consolidation  # only here: it loads NumPy

    for permission in ("read", "create", "delete"):
        access.require(permission)
    return await consolidation.consolidate(access, dry_run=args.dry_run)
