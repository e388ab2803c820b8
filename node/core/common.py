"""Reading the arguments that many operations share, and a write that may be a dry run or a repeat."""

from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.schemas import bundled, xmd
from xm.schemas.document import scrubbed
from xm.store.instructions.rules import Setting
from xm.store.migrate.versions import Consent
from xm.store.read.listing import Paging
from xm.store.read.serialize import quoted
from xm.store.write import receipts
from xm.store.write.editor import Editor
from xm.types.common import Paged, Situated, Write
from xm.types.schema import Consenting

R = TypeVar("R", bound=Mapping[str, object])

DEFAULT_PAGE_ITEMS = 100
MAX_TEXT_CHARACTERS = 10_000
# Arguments that say how content arrives, not what is written.
_CARRY_CONTENT = ("text", "upload", "filename", "wait")


def paging(args: Paged) -> Paging:
    return Paging(args["limit"] or DEFAULT_PAGE_ITEMS, args["cursor"])


def consent_of(args: Consenting) -> Consent:
    return Consent(bool(args["allow_loss"]), bool(args["dry_run"]), args["shown"])


def setting_of(access: Access, args: Situated) -> Setting:
    return Setting(access.is_local, args["project"], args["role"])


async def write(access: Access, args: Write, work: Callable[[Editor], R], content: object = None) -> R:
    """One batch. For an idempotency key, `content` stands in for a text or a file."""

    def once(editor: Editor) -> R:
        if args["idempotency_key"] is None:
            return work(editor)
        left_out = {"dry_run", *(_CARRY_CONTENT if content else ())}
        given = {name: value for name, value in args.items() if name not in left_out}
        request = receipts.digest([access.operation, *([content] if content else []), given])
        # An earlier release kept the digest of the content alone.
        same = (request, receipts.digest([access.operation, content])) if content else (request,)
        return receipts.once(editor, args["idempotency_key"], same, lambda: work(editor))

    result = await access.write(
        once,
        at=args["at"],
        source=args["source"],
        memory_type=args["memory_type"],
        commit=not args["dry_run"],
    )
    return as_dry_run(result) if args["dry_run"] else result


def as_dry_run(result: R) -> R:
    """The type of such a result must have `dry_run`."""
    status = {"status": "dry_run"} if result.get("status") == "applied" else {}
    return cast(R, {**result, "dry_run": True, **status})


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
