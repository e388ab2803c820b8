"""A space's schema: showing, checking, applying and rolling back."""

from xm.errors import NotFound
from xm.node.core.access import Access
from xm.node.core.common import consent_of, paging, parse_schema
from xm.node.core.table import operation
from xm.schemas import exports, xmd
from xm.schemas.document import to_document
from xm.schemas.plan import Plan, parse_plan
from xm.store.migrate.migration import Progress
from xm.store.migrate.versions import apply_schema, roll_back_schema, schema_history, summary
from xm.store.read.listing import as_is, page_of
from xm.store.read.view import View
from xm.types.common import Page, Paged
from xm.types.schema import (
    ApplySchema,
    Consenting,
    JsonSchema,
    Migration,
    Schema,
    SchemaSource,
    SchemaVersion,
    Shapes,
    ShowSchema,
    Valid,
)


def _counted(access: Access) -> Progress:
    return lambda done, total: access.report_progress(f"{done:,} of {total:,} records and links")


@operation("schema.validate", "schema", "read", "query")
async def validate(access: Access, args: SchemaSource) -> Valid:
    return {
        "valid": True,
        **summary((await parse_schema(access, args["text"], args["filename"] or "schema")).schema),
    }


@operation("schema.apply", "schema", changes=True, whole=True)
async def apply(access: Access, args: ApplySchema) -> Migration:
    """Put a schema in force and migrate the stored records to it, all or nothing."""
    schema, _, was_strict = await parse_schema(access, args["text"], args["filename"] or "schema")
    strict, text = was_strict if args["strict"] is None else args["strict"], args["plan"]
    plan = (
        Plan()
        if text is None
        else await access.in_thread(lambda: parse_plan(text, args["plan_filename"] or "plan"))
    )
    consent = consent_of(args)
    return await access.write(
        lambda editor: apply_schema(editor, schema, plan, strict, consent, _counted(access)),
        commit=not args["dry_run"],
    )


@operation("schema.rollback", "schema", changes=True, whole=True)
async def rollback(access: Access, args: Consenting) -> Migration:
    access.open_space()
    consent = consent_of(args)
    return await access.write(
        lambda editor: roll_back_schema(editor, consent, _counted(access)), commit=not args["dry_run"]
    )


@operation("schema.history", "history", "schema", whole=True)
async def history(access: Access, args: Paged) -> Page[SchemaVersion]:
    return await access.read(lambda view: page_of(schema_history(view), as_is, paging(args)))


@operation("schema.show", "read", "query", "schema")
async def show(access: Access, args: ShowSchema) -> Schema | Shapes | JsonSchema:
    """The part of the schema that the caller may see."""

    def render(view: View) -> Schema | Shapes | JsonSchema:
        catalog = view.catalog
        if args["format"] not in (None, "xmd") and not catalog.schema.objects:
            raise NotFound(f"space '{view.space}' has no schema; give it one with 'xm schema apply'")
        if args["format"] == "json-schema":
            return exports.to_json_schema(catalog.schema)
        if args["format"] == "shacl":
            return {"text": exports.to_shacl(catalog.schema)}
        return {
            **to_document(catalog.schema),
            "version": catalog.version if view.scope.whole else None,
            "strict": catalog.strict,
            "text": xmd.dump(catalog.schema) if catalog.schema.objects else None,
        }

    return await access.read(render)
