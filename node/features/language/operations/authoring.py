"""Generating, testing and extending schemas with a model."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from xm.errors import Conflict, InvalidInput, NotFound
from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Decision, NoArguments
from xm.node.features.language.authoring import author
from xm.node.features.language.briefing import Knowledge, moment
from xm.node.features.language.checking import differences
from xm.node.features.language.extraction import Mode, extract
from xm.node.features.schema import operations as schema_operations
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Unusable
from xm.node.models.tracing import traced
from xm.schemas import xmd
from xm.schemas.cases import parse_cases
from xm.schemas.diff import diff
from xm.schemas.model import Schema
from xm.schemas.plan import ResolvedPlan
from xm.store.journal.ids import now
from xm.store.journal.traces import Suggestion, TraceStore
from xm.store.read.serialize import Json, quoted

MAX_DESCRIPTION_CHARACTERS = 20_000
SAMPLE_CHARACTERS = 12_000
_GAPS_SHOWN = 40


class Generate(Arguments):
    description: Annotated[str, Field(max_length=MAX_DESCRIPTION_CHARACTERS)] = ""
    sample: str | None = None
    revise: bool = False


class Test(Arguments):
    text: str
    filename: str = "tests"
    schema_text: str | None = None
    schema_filename: str | None = None
    mode: Mode = "fast"


class Chosen(Arguments):
    id: str
    allow_loss: bool = False


class Acceptance(Chosen, Decision):
    pass


async def _current(access: Access) -> Schema:
    schema = await access.read(lambda view: view.catalog.schema)
    if not schema.objects:
        raise NotFound("this space has no schema; make one with 'xm schema generate'")
    return schema


@operation("schema.generate", "schema")
async def generate(access: Access, args: Generate) -> Json:
    """A valid schema from a description or a sample. Nothing is applied."""
    if not (args.description.strip() or args.sample):
        raise InvalidInput("describe what the memory should hold, or give a sample")
    if len(args.sample or "") > SAMPLE_CHARACTERS:
        access.notices.append(f"only the first {SAMPLE_CHARACTERS:,} characters of the sample are used")
    access.pin(access.space(create=True))
    calls, current = Calls.required(access), await _current(access) if args.revise else None
    given = {"description": args.description, "sample": args.sample and args.sample[:SAMPLE_CHARACTERS]}
    async with traced(calls, "schema") as trace:
        schema, reason = await author(calls, "generate", given, current)
    steps = diff(current or Schema({}, {}), schema, ResolvedPlan())
    return {
        "text": xmd.dump(schema),
        "reason": reason,
        "steps": [asdict(step) for step in steps],
        "trace": trace.id,
    }


@operation("schema.test", "schema")
async def test(access: Access, args: Test) -> Json:
    """Read each case's text as if the space were empty, and compare. Nothing is stored."""
    access.pin(access.space(create=True))
    if args.schema_filename is None:
        schema = await _current(access)
    else:
        source = schema_operations.Source(text=args.schema_text, filename=args.schema_filename)
        schema = await schema_operations.parsed(access, source)
    cases = await access.in_thread(lambda: parse_cases(args.text, args.filename, schema))
    calls, items = Calls.required(access), []

    async def nothing_known(text: str) -> Knowledge:
        return Knowledge()

    async with traced(calls, "schema") as trace:
        for case in cases:
            text = access.scrub(case.text)
            item: Json = {"place": case.place, "text": text}
            try:
                draft = await extract(calls, schema, text, moment(case.at or now()), args.mode, nothing_known)
                item |= {"differences": differences(case, draft), "dropped": draft.dropped}
            except Unusable as error:
                item |= {"differences": [{"problem": "failed", "message": error.message}], "dropped": []}
            items.append(item | {"passed": not item["differences"]})
    passed = sum(item["passed"] for item in items)
    return {"items": items, "total": len(items), "next": None, "passed": passed, "trace": trace.id}


@operation("schema.suggest", "schema", changes=True, reach="whole")
async def suggest(access: Access, args: NoArguments) -> Json:
    """A migration that would hold the facts and answer the questions that the schema could not."""
    access.require("read")
    notebook, current = TraceStore(access.space()), await _current(access)
    version = await access.read(lambda view: view.catalog.version)
    gaps = (await access.in_thread(notebook.gaps))[:_GAPS_SHOWN]
    if not gaps:
        return {"id": None, "gaps": []}
    listed = [{"question" if kind == "ask" else "fact": text} for _, kind, text in gaps]
    suggestion = await access.in_thread(notebook.suggestion)
    if suggestion is None or (suggestion.base, suggestion.last_gap) != (version, gaps[-1][0]):
        calls = Calls.required(access)
        async with traced(calls, "schema") as trace:
            schema, reason = await author(calls, "suggest", {"gaps": listed}, current, only_add=True)
        made = suggestion = Suggestion(trace.id, version, gaps[-1][0], xmd.dump(schema), reason)
        await access.in_thread(lambda: notebook.suggest(made))
    trial = await schema_operations.apply(access, schema_operations.Apply(text=suggestion.xmd, dry_run=True))
    return {
        "id": suggestion.id,
        "reason": suggestion.reason,
        "text": suggestion.xmd,
        "gaps": listed,
        "migration": trial,
    }


async def _suggested(access: Access, id_: str) -> tuple[TraceStore, Suggestion]:
    access.require("read")
    notebook = TraceStore(access.space())
    suggestion = await access.in_thread(notebook.suggestion)
    if suggestion is None or suggestion.id != id_:
        raise NotFound(f"no suggestion {quoted(id_)} waits; see 'xm schema suggest'")
    return notebook, suggestion


@operation("schema.accept", "schema", changes=True, reach="whole")
async def accept(access: Access, args: Acceptance) -> Json:
    notebook, suggestion = await _suggested(access, args.id)
    if suggestion.base != await access.read(lambda view: view.catalog.version):
        raise Conflict("the schema has changed since; run 'xm schema suggest' again")
    result = await schema_operations.apply(
        access, schema_operations.Apply(text=suggestion.xmd, **args.model_dump(exclude={"id"}))
    )
    if args.dry_run:
        return result
    await access.in_thread(lambda: notebook.settle(suggestion))
    access.notices.append("'xm job backfill' reads the stored texts again for the new fields")
    return result


@operation("schema.reject", "schema", changes=True, reach="whole")
async def reject(access: Access, args: Chosen) -> Json:
    notebook, suggestion = await _suggested(access, args.id)
    await access.in_thread(lambda: notebook.settle(suggestion))
    return {"id": suggestion.id, "status": "rejected"}
