"""Reading a text with a model: in one call, or in stages."""

from collections.abc import Awaitable, Callable, Iterator
from datetime import datetime
from typing import Literal

from xm.node.features.language.briefing import Knowledge, schema_brief, time_brief
from xm.node.features.language.draft import Draft
from xm.node.features.language.findings import FieldItem, LinkItem, Mention, RecordItem, Unstored, ValueItem
from xm.node.features.language.judging import confirm, judge_values
from xm.node.models.calls import Calls
from xm.node.models.dialogue import CutOff, Parts, gather, prompt
from xm.schemas.model import Schema
from xm.store.read.serialize import Json
from xm.store.text.support import Span

Mode = Literal["fast", "deep"]
# What is stored that bears on a text.
Recall = Callable[[str], Awaitable[Knowledge]]

PIECE_CHARACTERS = 6_000
_SMALLEST_PIECE = 800
_BREAKS = ("\n\n", "\n", ". ", "。", "? ", "! ", " ")


def pieces(text: str, span: Span, size: int) -> Iterator[Span]:
    """Cut at the strongest break in the second half of each stretch."""
    start, stop = span
    while stop - start > size:
        limit = start + size
        cuts = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, limit - size // 2, limit)) >= 0)
        end = next(cuts, limit)
        yield start, end
        start = end
    yield start, stop


async def extract(
    calls: Calls, schema: Schema, text: str, written: datetime, mode: Mode, recall: Recall
) -> Draft:
    draft = Draft(schema, text, written.date())
    context = {"schema": schema_brief(schema), "written_at": time_brief(written)}

    async def read(span: Span, size: int) -> None:
        for start, end in pieces(text, span, size):
            draft.turn_to((start, end))
            try:
                await (_at_once if mode == "fast" else _in_stages)(
                    calls, draft, context, text[start:end], recall
                )
            except CutOff:
                await read((start, end), (end - start) * 2 // 3)
            else:
                await confirm(calls, draft, context | {"text": text[start:end]})

    await read((0, len(text)), PIECE_CHARACTERS)
    return draft


async def _at_once(calls: Calls, draft: Draft, context: Json, text: str, recall: Recall) -> None:
    payload = context | draft.introduce(await recall(text)) | {"text": text}
    parts: Parts = {
        "records": (RecordItem, draft.add_record),
        "values": (ValueItem, draft.add_value),
        "cleared": (FieldItem, draft.clear_value),
        "links": (LinkItem, draft.add_link),
        "unstored": (Unstored, draft.add_unstored),
    }
    instructions = prompt(
        __package__, "reading", "records", "values", "cleared", "links", "unstored", "example"
    )
    divisible = len(text) > _SMALLEST_PIECE
    draft.drop_rejected(
        await gather(
            calls, "extract", instructions, payload, parts, lacking=draft.lacking, divisible=divisible
        )
    )


async def _in_stages(calls: Calls, draft: Draft, context: Json, text: str, recall: Recall) -> None:
    async def stage(name: str, given: Json, parts: Parts, lacking: Callable[[], list[str]] = list) -> None:
        payload, divisible = context | given | {"text": text}, len(text) > _SMALLEST_PIECE
        draft.drop_rejected(
            await gather(
                calls,
                name,
                prompt(__package__, "reading", *parts),
                payload,
                parts,
                lacking=lacking,
                divisible=divisible,
            )
        )

    mentions: list[Json] = []

    def add_mention(item: Mention) -> None:
        draft.locate(item.quote)
        mentions.append({"type": draft.kind_named(item.type).name, "quote": item.quote})

    await stage("find", {}, {"mentions": (Mention, add_mention), "unstored": (Unstored, draft.add_unstored)})
    if not mentions:
        return
    known = draft.introduce(await recall("\n".join(mention["quote"] for mention in mentions)))
    found: dict[str, str] = {}

    def add_record(item: RecordItem) -> None:
        draft.add_record(item)
        found[item.id] = item.quote

    await stage("resolve", known | {"mentions": mentions}, {"records": (RecordItem, add_record)})
    if not found:
        return
    stated: list[Json] = []

    def add_stated(item: FieldItem) -> None:
        draft.field_of(item)
        stated.append(item.model_dump())

    def records() -> list[Json]:
        return [
            draft.brief(id_) | {"action": draft.records[id_].action, "mention": quote}
            for id_, quote in found.items()
        ]

    await stage(
        "fields",
        {"records": records()},
        {"stated": (FieldItem, add_stated), "cleared": (FieldItem, draft.clear_value)},
    )
    draft.judged = calls.access.node.config.judge_model is not None
    if stated:
        await stage(
            "values",
            {"records": records(), "stated": stated},
            {"values": (ValueItem, draft.add_value)},
            draft.lacking,
        )
    if draft.schema.relations:
        await stage("links", known | {"records": records()}, {"links": (LinkItem, draft.add_link)})
    if draft.judged:
        await judge_values(calls, draft, context | {"text": text})
