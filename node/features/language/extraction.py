"""Reading a text with a model: in one call, or in stages."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from xm.node.features.language.briefing import Knowledge, schema_brief, time_brief
from xm.node.features.language.draft import Draft
from xm.node.features.language.findings import FieldItem, LinkItem, Mention, RecordItem, Unstored, ValueItem
from xm.node.features.language.judging import confirm, judge_values
from xm.node.models.calls import Calls
from xm.node.models.dialogue import CutOff, Parts, gather, prompt
from xm.schemas.model import Schema
from xm.store.read.serialize import Json
from xm.store.text.words import pieces
from xm.types.language import Mode

# Finds the stored records that are relevant to a text.
Recall = Callable[[str], Awaitable[Knowledge]]
# One call of the model. It takes the stage's name, what the model is given, and the parts of its reply.
_Ask = Callable[[str, Json, Parts], Awaitable[None]]

PIECE_CHARACTERS = 6_000
_SMALLEST_PIECE = 800
_BREAKS = ("\n\n", "\n", ". ", "。", "? ", "! ", " ")


async def extract(
    calls: Calls, schema: Schema, text: str, written: datetime, mode: Mode, recall: Recall
) -> Draft:
    draft = Draft(schema, text, written.date())
    draft.judged = mode == "deep" and calls.has_judge
    lasting, context = {"schema": schema_brief(schema)}, {"written_at": time_brief(written)}

    async def ask(piece: str, stage: str, given: Json, parts: Parts) -> None:
        instructions = prompt(__package__, "reading", *parts, *(["example"] if mode == "fast" else []))
        payload, divisible = given | context | {"text": piece}, len(piece) > _SMALLEST_PIECE
        lacking = draft.lacking if "values" in parts else list
        draft.drop_rejected(
            await gather(
                calls,
                stage,
                instructions,
                payload,
                parts,
                lasting=lasting,
                lacking=lacking,
                divisible=divisible,
            )
        )

    async def read(part: str, offset: int, size: int) -> None:
        for start, end in pieces(part, size, _BREAKS):
            piece = part[start:end]
            draft.turn_to((offset + start, offset + end))
            try:
                if mode == "fast":
                    await _at_once(partial(ask, piece), draft, piece, recall)
                else:
                    await _in_stages(partial(ask, piece), draft, recall)
                if draft.judged:
                    await judge_values(calls, draft, lasting, context | {"text": piece})
            except CutOff:
                await read(piece, offset + start, len(piece) * 2 // 3)
            else:
                await confirm(calls, draft, lasting, context | {"text": piece})

    await read(text, 0, PIECE_CHARACTERS)
    return draft


async def _at_once(ask: _Ask, draft: Draft, text: str, recall: Recall) -> None:
    parts: Parts = {
        "records": (RecordItem, draft.add_record),
        "values": (ValueItem, draft.add_value),
        "cleared": (FieldItem, draft.clear_value),
        "links": (LinkItem, draft.add_link),
        "unstored": (Unstored, draft.add_unstored),
    }
    await ask("extract", draft.introduce(await recall(text)), parts)


async def _in_stages(ask: _Ask, draft: Draft, recall: Recall) -> None:
    mentions: list[Json] = []

    def add_mention(item: Mention) -> None:
        draft.locate(item.quote)
        mentions.append({"type": draft.kind_named(item.type).name, "quote": item.quote})

    await ask("find", {}, {"mentions": (Mention, add_mention), "unstored": (Unstored, draft.add_unstored)})
    if not mentions:
        return
    known = draft.introduce(await recall("\n".join(mention["quote"] for mention in mentions)))
    in_use = {"values_in_use": known.pop("values_in_use")}
    found: dict[str, str] = {}

    def add_record(item: RecordItem) -> None:
        draft.add_record(item)
        found[item.id] = item.quote

    await ask("resolve", known | {"mentions": mentions}, {"records": (RecordItem, add_record)})
    if not found:
        return
    stated: list[Json] = []

    def add_stated(item: FieldItem) -> None:
        draft.field_of(item)
        draft.locate(item.quote)
        stated.append(item.model_dump())

    def records() -> list[Json]:
        return [
            draft.brief(id_) | {"action": draft.records[id_].action, "mention": quote}
            for id_, quote in found.items()
        ]

    parts: Parts = {"stated": (FieldItem, add_stated), "cleared": (FieldItem, draft.clear_value)}
    await ask("fields", {"records": records()}, parts)
    if stated:
        parts = {"values": (ValueItem, draft.add_value)}
        await ask("values", in_use | {"records": records(), "stated": stated}, parts)
    if draft.schema.relations:
        await ask("links", known | {"records": records()}, {"links": (LinkItem, draft.add_link)})
