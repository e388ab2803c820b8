"""A space's schema: showing, checking, applying and rolling back."""

from collections.abc import Callable
from typing import Literal

from xm.errors import InvalidInput, NotFound
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Decision, Paged, look
from xm.schemas import bundled, exports, xmd
from xm.schemas.document import scrubbed, to_document
from xm.schemas.model import Schema
from xm.schemas.plan import Plan, parse_plan
from xm.store.migrate import migration
from xm.store.migrate.conform import Conformer
from xm.store.migrate.rollback import roll_back
from xm.store.read.listing import page_of
from xm.store.read.serialize import Json, quoted
from xm.store.read.view import View
from xm.store.write.transaction import Transaction


class Source(Arguments):
    """The text of a schema or, without one, the name of a bundled schema."""

    text: str | None = None
    filename: str = "schema"


class Migration(Decision):
    allow_loss: bool = False


class Apply(Source, Migration):
    strict: bool | None = None
    plan: str | None = None
    plan_filename: str = "plan"


class Show(Arguments):
    format: Literal["xmd", "json-schema", "shacl"] = "xmd"


async def parsed(access: Access, source: Source) -> Schema:
    return (await _parsed_fully(access, source)).schema


async def _parsed_fully(access: Access, source: Source) -> xmd.Parsed:
    if source.text is None and source.filename not in bundled.names():
        raise InvalidInput(
            f"no file {quoted(source.filename)}; the bundled schemas are {', '.join(bundled.names())}"
        )
    text = bundled.text(source.filename) if source.text is None else source.text
    found = await access.in_thread(lambda: xmd.parse_fully(text, source.filename))
    access.notices += found.notices
    return found._replace(schema=scrubbed(found.schema, access.scrub))


def _summary(schema: Schema) -> Json:
    return {"title": schema.title, "objects": list(schema.objects), "relations": list(schema.relations)}


async def _migrate(
    access: Access, args: Migration, work: Callable[[Transaction, migration.Progress], Conformer]
) -> Json:
    def run(editor: Transaction) -> Json:
        outcome = work(
            editor, lambda done, total: access.report_progress(f"{done:,} of {total:,} records and links")
        )
        report = outcome.report()
        editor.outcome.add(report, to_document(outcome.new.schema))
        editor.outcome.require(args.shown, "see it again with --dry-run")
        refusal = outcome.refusal(allow_loss=args.allow_loss)
        if refusal and not args.dry_run:
            raise refusal
        if not args.dry_run:
            outcome.require_authority()
        verdict = {"dry_run": True, "refusal": refusal and refusal.message} if args.dry_run else {}
        return _summary(outcome.new.schema) | report | {"shown": editor.outcome.token} | verdict

    return await access.write(run, commit=not args.dry_run)


@operation("schema.validate", "schema", "read", "query")
async def validate(access: Access, args: Source) -> Json:
    return {"valid": True, **_summary(await parsed(access, args))}


@operation("schema.apply", "schema", changes=True, reach="whole")
async def apply(access: Access, args: Apply) -> Json:
    """Put a schema in force and migrate the stored records to it, all or nothing."""
    schema, _, was_strict = await _parsed_fully(access, args)
    wanted = was_strict if args.strict is None else args.strict
    text = args.plan
    plan = Plan() if text is None else await access.in_thread(lambda: parse_plan(text, args.plan_filename))

    def work(editor: Transaction, progress: migration.Progress) -> Conformer:
        strict = editor.view.catalog.strict if wanted is None else wanted
        return migration.migrate(editor, schema, plan, strict=strict, progress=progress)

    return await _migrate(access, args, work)


@operation("schema.rollback", "schema", changes=True, reach="whole")
async def rollback(access: Access, args: Migration) -> Json:
    access.space()
    return await _migrate(access, args, roll_back)


@operation("schema.history", "history", "schema", reach="whole")
async def history(access: Access, args: Paged) -> Json:
    return await look(access, lambda editor: page_of(migration.schema_history(editor), dict, args.paging))


@operation("schema.show", "read", "query", "schema")
async def show(access: Access, args: Show) -> Json:
    """The part of the schema that the caller may see."""

    def render(view: View) -> Json:
        catalog = view.catalog
        if args.format != "xmd" and not catalog.schema.objects:
            raise NotFound(f"space '{view.space}' has no schema; give it one with 'xm schema apply'")
        if args.format == "json-schema":
            return exports.to_json_schema(catalog.schema)
        if args.format == "shacl":
            return {"text": exports.to_shacl(catalog.schema)}
        return {
            **to_document(catalog.schema),
            "version": catalog.version if view.scope.whole else None,
            "strict": catalog.strict,
            "text": xmd.dump(catalog.schema) if catalog.schema.objects else None,
        }

    return await access.read(render)
