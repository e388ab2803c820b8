"""Generating, testing and extending schemas with a model."""

from xm.errors import Conflict, InvalidInput, NotFound
from xm.node.core.access import Access
from xm.node.core.common import consent_of, parse_schema
from xm.node.core.table import operation
from xm.node.features.language.authoring import author
from xm.node.features.language.briefing import Knowledge
from xm.node.features.language.checking import differences
from xm.node.features.language.extraction import extract
from xm.node.features.language.traces import Suggestions
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Unusable
from xm.node.models.excerpts import moment
from xm.schemas import xmd
from xm.schemas.cases import parse_cases
from xm.schemas.diff import diff
from xm.schemas.model import Schema
from xm.schemas.plan import Plan, ResolvedPlan
from xm.store.journal.ids import now
from xm.store.journal.traces import Suggestion
from xm.store.migrate.versions import Consent, apply_schema, step_json
from xm.types.common import NoArguments
from xm.types.language import (
    AcceptSuggestion,
    Case,
    Generate,
    Generated,
    Rejected,
    RunCases,
    Suggested,
    SuggestionRef,
    Tested,
)
from xm.types.schema import Migration

SAMPLE_CHARACTERS = 12_000
_GAPS_SHOWN = 40


async def _current(access: Access) -> Schema:
    schema = await access.read(lambda view: view.catalog.schema)
    if not schema.objects:
        raise NotFound("this space has no schema; make one with 'xm schema generate'")
    return schema


@operation("schema.generate", "schema")
async def generate(access: Access, args: Generate, calls: Calls) -> Generated:
    """A valid schema from a description or a sample. Nothing is applied."""
    description = args["description"] or ""
    if not (description.strip() or args["sample"]):
        raise InvalidInput("describe what the memory should hold, or give a sample")
    if len(args["sample"] or "") > SAMPLE_CHARACTERS:
        access.notices.append(f"only the first {SAMPLE_CHARACTERS:,} characters of the sample are used")
    access.open_space(create=True)
    calls.require()
    current = await _current(access) if args["revise"] else None
    given = {"description": description, "sample": args["sample"] and args["sample"][:SAMPLE_CHARACTERS]}
    async with calls.traced("schema") as trace:
        schema, reason = await author(calls, "generate", given, current)
    steps = diff(current or Schema({}, {}), schema, ResolvedPlan())
    return {
        "text": xmd.dump(schema),
        "reason": reason,
        "steps": [step_json(step) for step in steps],
        "trace": trace.id,
    }


@operation("schema.test", "schema")
async def test(access: Access, args: RunCases, calls: Calls) -> Tested:
    """Read each case's text as if the space were empty, and compare. Nothing is stored."""
    access.open_space(create=True)
    if args["schema_filename"] is None:
        schema = await _current(access)
    else:
        schema = (await parse_schema(access, args["schema_text"], args["schema_filename"])).schema
    cases = await access.in_thread(lambda: parse_cases(args["text"], args["filename"] or "tests", schema))
    calls.require()
    items: list[Case] = []

    async def nothing_known(text: str) -> Knowledge:
        return Knowledge()

    async with calls.traced("schema") as trace:
        for case in cases:
            text = access.scrub(case.text)
            try:
                draft = await extract(
                    calls, schema, text, moment(case.at or now()), args["mode"] or "fast", nothing_known
                )
                found, dropped = differences(case, draft), draft.dropped
            except Unusable as error:
                found, dropped = [{"problem": "failed", "message": error.message}], []
            items.append(
                Case(place=case.place, text=text, differences=found, dropped=dropped, passed=not found)
            )
    passed = sum(item["passed"] for item in items)
    return {"items": items, "total": len(items), "next": None, "passed": passed, "trace": trace.id}


async def _migrate(access: Access, suggestion: Suggestion, consent: Consent) -> Migration:
    schema = (await parse_schema(access, suggestion.xmd, "schema")).schema
    return await access.write(
        lambda editor: apply_schema(editor, schema, Plan(), None, consent, lambda *_: None),
        commit=not consent.dry_run,
    )


@operation("schema.suggest", "schema", changes=True, whole=True)
async def suggest(access: Access, args: NoArguments, suggestions: Suggestions, calls: Calls) -> Suggested:
    """A migration that would hold the facts and answer the questions that the schema could not."""
    current, version = await _current(access), await access.read(lambda view: view.catalog.version)
    if not (gaps := (await suggestions.gaps())[:_GAPS_SHOWN]):
        return {"id": None, "gaps": []}
    listed = [{"question" if kind == "ask" else "fact": text} for _, kind, text in gaps]
    suggestion = await suggestions.waiting()
    if suggestion is None or (suggestion.base, suggestion.last_gap) != (version, gaps[-1][0]):
        calls.require()
        async with calls.traced("schema") as trace:
            schema, reason = await author(calls, "suggest", {"gaps": listed}, current, only_add=True)
        suggestion = Suggestion(trace.id, version, gaps[-1][0], xmd.dump(schema), reason)
        await suggestions.keep(suggestion)
    return {
        "id": suggestion.id,
        "reason": suggestion.reason,
        "text": suggestion.xmd,
        "gaps": listed,
        "migration": await _migrate(access, suggestion, Consent(allow_loss=False, dry_run=True, shown=None)),
    }


@operation("schema.accept", "schema", changes=True, whole=True)
async def accept(access: Access, args: AcceptSuggestion, suggestions: Suggestions) -> Migration:
    suggestion = await suggestions.named(args["id"])
    if suggestion.base != await access.read(lambda view: view.catalog.version):
        raise Conflict("the schema has changed since; run 'xm schema suggest' again")
    result = await _migrate(access, suggestion, consent_of(args))
    if not args["dry_run"]:
        await suggestions.settle(suggestion)
        access.notices.append("'xm job backfill' reads the stored texts again for the new fields")
    return result


@operation("schema.reject", "schema", changes=True, whole=True)
async def reject(access: Access, args: SuggestionRef, suggestions: Suggestions) -> Rejected:
    await suggestions.settle(await suggestions.named(args["id"]))
    return {"id": args["id"], "status": "rejected"}
