"""Arguments that many operations share, and a write that may be a dry run or a repeat."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.node.core.interfaces import MAX_PEERS
from xm.node.core.table import Arguments
from xm.schemas import bundled, xmd
from xm.schemas.document import scrubbed
from xm.store.instructions.rules import Setting
from xm.store.journal.marks import MemoryType
from xm.store.read.listing import Paging
from xm.store.read.serialize import Json, quoted
from xm.store.write import receipts
from xm.store.write.editor import Editor

MAX_SOURCE_CHARACTERS = 100_000
MAX_TEXT_CHARACTERS = 10_000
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
        return Setting(access.is_local, self.project, self.role)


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


async def write(access: Access, args: Write, work: Callable[[Editor], Json], content: object = None) -> Json:
    """One batch. For an idempotency key, `content` stands in for a text or a file."""

    def once(editor: Editor) -> Json:
        if args.idempotency_key is None:
            return work(editor)
        given = args.model_dump(exclude={"dry_run", *(_CARRY_CONTENT if content else ())})
        request = receipts.digest([access.operation, *([content] if content else []), given])
        # An earlier release kept the digest of the content alone.
        same = (request, receipts.digest([access.operation, content])) if content else (request,)
        return receipts.once(editor, args.idempotency_key, same, lambda: work(editor))

    result = await access.write(
        once, at=args.at, source=args.source, memory_type=args.memory_type, commit=not args.dry_run
    )
    if args.dry_run:
        return (
            result | {"dry_run": True} | ({"status": "dry_run"} if result.get("status") == "applied" else {})
        )
    return result


def checked_text(text: str) -> str:
    if not text.strip():
        raise InvalidInput("there is nothing to look for: the text is empty")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise LimitExceeded(f"a search text holds at most {MAX_TEXT_CHARACTERS:,} characters")
    return text


async def parse_schema(access: Access, text: str | None, filename: str) -> xmd.Parsed:
    """Without a text, `filename` names a bundled schema."""
    if text is None and filename not in bundled.names():
        raise InvalidInput(
            f"no file {quoted(filename)}; the bundled schemas are {', '.join(bundled.names())}"
        )
    source = bundled.text(filename) if text is None else text
    found = await access.in_thread(lambda: xmd.parse_fully(source, filename))
    access.notices += found.notices
    return found._replace(schema=scrubbed(found.schema, access.scrub))
