"""Arguments that many operations share, and the way from a list of changes to a reply."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from xm.errors import Denied
from xm.node.core.access import Access
from xm.node.core.table import Arguments
from xm.node.features.peers.directory import MAX_PEERS
from xm.node.features.peers.references import with_references
from xm.store.instructions.rules import Setting
from xm.store.journal.batch import Batch, Provenance
from xm.store.journal.entity import Entity
from xm.store.journal.marks import MemoryType
from xm.store.read.listing import Paging
from xm.store.read.serialize import Json
from xm.store.read.view import Snapshot
from xm.store.write import receipts
from xm.store.write.apply import apply_changes
from xm.store.write.changes import Change, Delete, Put
from xm.store.write.proposals import propose
from xm.store.write.references import refer
from xm.store.write.transaction import Transaction

MAX_SOURCE_CHARACTERS = 100_000
# Arguments that say how content arrives, not what is written.
_CARRY_CONTENT = ("text", "upload", "filename", "wait")


class NoArguments(Arguments):
    pass


class Paged(Arguments):
    limit: int = Field(default=100, ge=1)
    cursor: str | None = None

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor)


class Read(Arguments):
    as_of: str | None = None


class Across(Arguments):
    peers: list[str] | None = Field(default=None, min_length=1, max_length=MAX_PEERS)
    peer_timeout: float | None = Field(default=None, gt=0, le=600)


class Situated(Arguments):
    project: Annotated[str, Field(max_length=256)] | None = None
    role: Annotated[str, Field(max_length=256)] | None = None

    def setting(self, access: Access) -> Setting:
        return Setting(access.caller.local, self.project, self.role)


class Decision(Arguments):
    """`shown` is the token that a dry run or a listing gave."""

    dry_run: bool = False
    shown: Annotated[str, Field(max_length=64)] | None = None


class Write(Arguments):
    at: str | None = None
    source: Annotated[str, Field(max_length=MAX_SOURCE_CHARACTERS)] | None = None
    memory_type: MemoryType | None = None
    dry_run: bool = False
    idempotency_key: Annotated[str, Field(min_length=1, max_length=256)] | None = None


async def look(access: Access, work: Callable[[Transaction], Json]) -> Json:
    """Read the journal on a snapshot, without the write turn. The editor has no permission."""

    def run(snapshot: Snapshot) -> Json:
        by = Provenance(access.caller.node, access.capability.id, access.operation)
        return work(Transaction(Batch(snapshot, by), access.grant.scope, frozenset()))

    return await access.consult(run)


async def write(
    access: Access, args: Write, work: Callable[[Transaction], Json], content: object = None
) -> Json:
    """One batch. For an idempotency key, `content` stands in for a text or a file."""

    def once(editor: Transaction) -> Json:
        if args.idempotency_key is None:
            return work(editor)
        given = args.model_dump(exclude={"dry_run", *(_CARRY_CONTENT if content else ())})
        request = receipts.digest([access.operation, *([content] if content else []), given])
        # An earlier release kept the digest of the content alone.
        same = (request, receipts.digest([access.operation, content])) if content else (request,)
        if (earlier := receipts.earlier_result(editor.batch, args.idempotency_key, same)) is not None:
            editor.notice(receipts.REPEATED)
            return earlier
        result = work(editor)
        receipts.keep_result(editor.batch, args.idempotency_key, request, result)
        return result

    result = await access.write(
        once, at=args.at, source=args.source, memory_type=args.memory_type, commit=not args.dry_run
    )
    if args.dry_run:
        return (
            result | {"dry_run": True} | ({"status": "dry_run"} if result.get("status") == "applied" else {})
        )
    return result


async def submit(
    access: Access, args: Write, changes: list[Change], present: Callable[[Transaction, list[Entity]], Json]
) -> Json:
    """Apply the changes or, if the caller may only propose them, keep them for review."""
    if any(isinstance(change, Put | Delete) and change.expected_version for change in changes):
        # A value that is merely restated makes no version, so a version would confirm a guess.
        access.require("read")
    changes, remotes = await with_references(access, changes)

    def run(editor: Transaction) -> Json:
        for remote in remotes:
            refer(editor, remote.node, remote.id, editor.batch.at)
        return present(editor, apply_changes(editor, changes))

    try:
        return await write(access, args, run)
    except Denied:
        if not access.permits("propose"):
            raise
    branch = access.capability.branch
    result = await write(
        access, args, lambda editor: {"status": "proposed", "id": propose(editor, changes, branch)}
    )
    access.detail = f"proposal {result['id']}"
    return result
