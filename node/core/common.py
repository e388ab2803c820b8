"""Reading the arguments that many operations share, and a write that may be a dry run or a repeat."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TypeVar, cast

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.access import Access
from xm.schemas import bundled, xmd
from xm.schemas.document import scrubbed
from xm.store.instructions.rules import Setting
from xm.store.migrate.versions import Consent
from xm.store.read.listing import Paging
from xm.store.read.serialize import quoted
from xm.store.text.secrets import may_hold_secrets, secrets_in
from xm.store.write import receipts
from xm.store.write.editor import Editor
from xm.types.changes import Put
from xm.types.common import Paged, Situated, Write
from xm.types.schema import Consenting

R = TypeVar("R", bound=Mapping[str, object])

DEFAULT_PAGE_ITEMS = 100
MAX_TEXT_CHARACTERS = 10_000
# Arguments that say how content arrives, not what is written.
_CARRY_CONTENT = ("text", "upload", "filename", "wait")
_CONTENT = ("properties", "changes", "text", "source", "messages")
_TEXTS_SCANNED, _CHARACTERS_SCANNED = 2_000, 100_000


def paging(args: Paged) -> Paging:
    return Paging(args["limit"] or DEFAULT_PAGE_ITEMS, args["cursor"])


def consent_of(args: Consenting) -> Consent:
    return Consent(bool(args["allow_loss"]), bool(args["dry_run"]), args["shown"])


async def setting_of(access: Access, args: Situated, *, create: bool = False) -> Setting:
    """The project is the one that is named, or else the caller's repository."""
    names = [args["project"]] if args["project"] else await access.project_names(create=create)
    return Setting(access.is_local, names, args["role"])


async def warn_of_secrets(access: Access, data: object) -> None:
    """What is written on purpose is stored as it is, so the writer is told."""
    text = "\n".join(islice(_texts(data), _TEXTS_SCANNED))[:_CHARACTERS_SCANNED]
    if may_hold_secrets(text) and (found := await access.in_thread(lambda: secrets_in(text))):
        access.notices.append(
            f"this seems to hold a secret ({found[0].kind}), and it was not masked; "
            "'xm forget ID --erase' erases a record for good"
        )


def _texts(data: object, name: str = "") -> Iterator[str]:
    """Each text with the name of its field, since that may be all that marks a password."""
    if isinstance(data, str):
        yield f"{name}: {data[:_CHARACTERS_SCANNED]}"
    elif isinstance(data, dict | Put):
        for key, value in dict(data).items():
            yield from _texts(value, key)
    elif isinstance(data, list):
        for value in data:
            yield from _texts(value, name)


async def write(access: Access, args: Write, work: Callable[[Editor], R], content: object = None) -> R:
    """One batch. For an idempotency key, `content` stands in for a text or a file."""

    def once(editor: Editor) -> R:
        if args["idempotency_key"] is None:
            return work(editor)
        left_out = {"dry_run", *(_CARRY_CONTENT if content else ())}
        given = receipts.as_asked({name: value for name, value in args.items() if name not in left_out})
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
    await warn_of_secrets(access, {name: value for name, value in args.items() if name in _CONTENT})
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
