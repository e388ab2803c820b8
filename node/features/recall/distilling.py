"""Distilling lasting decisions and preferences from captured conversation, within a daily budget.

The notes stay in the conversation's own space, so they are as private as it is. They are data, never rules.
"""

import logging
from itertools import islice

import trio

from xm.errors import InvalidInput, XmError
from xm.node.core.call import Call, Caller
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Item, Unusable, gather, prompt
from xm.node.models.excerpts import abridged, moment
from xm.store.journal.entity import Entity, encode
from xm.store.journal.ids import DAY, now
from xm.store.read.view import View
from xm.store.text.sameness import statement_key
from xm.store.text.support import Support

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_QUIET_SECONDS = 2
_PAUSE_AFTER_TROUBLE = 300
_EXCHANGES_A_CALL = 8
_EXCHANGE_CHARACTERS = 3_000
_NOTE_CHARACTERS = 400
_KNOWN_NOTES = 20
# For the instructions and the reply.
_TOKENS_A_CALL = 600
# The registry's settings: the day with its tokens spent, and for each space the last exchange read.
_SPENT, _REACHED = "distilling spent", "distilled "


class Note(Item):
    content: str
    exchange: int


async def distil_in_background(core: Core) -> None:
    # For each space, the last write, day and budget for which nothing more could be done.
    settled: dict[str, object] = {}
    while True:
        await trio.sleep(_POLL_SECONDS)
        if core.config.model is None:
            continue
        for space in core.spaces.conversations():
            state = space.written_at, now() // DAY, core.config.distil_tokens_per_day
            is_quiet = trio.current_time() - space.written_at > _QUIET_SECONDS
            if not is_quiet or space.id in core.mirrors or settled.get(space.id) == state:
                continue
            try:
                if not await _distil_some(core, space):
                    settled[space.id] = state
            except Exception as error:
                code = error.code if isinstance(error, XmError) else unexpected(error, local=True).code
                log.warning("distilling space %s failed: %s", space.id, code)
                config = core.config
                with trio.move_on_after(_PAUSE_AFTER_TROUBLE):
                    while core.config is config:
                        await trio.sleep(_POLL_SECONDS)


async def _distil_some(core: Core, space: HeldSpace) -> bool:
    """Whether there may be more to do."""
    from xm.store.recall.exchanges import DISTILLED, EXCHANGES, store_distilled  # only here: it is slow

    registry, today = core.registry, now() // DAY
    call = Call(core, Caller(core.capabilities.root, core.id, True, space.name), "distil")
    call.pin(space)
    calls, reached = call.service(Calls), registry.setting(_REACHED + space.id) or 0
    day, spent = registry.setting(_SPENT) or (today, 0)
    spent = spent if day == today else 0

    def load(view: View) -> tuple[list[Entity], list[str]]:
        notes = islice(view.scan(DISTILLED, newest_first=True), _KNOWN_NOTES)
        exchanges = islice(view.scan(EXCHANGES, after=reached), _EXCHANGES_A_CALL)
        return list(exchanges), [str(each.fields.get("content")) for each in notes]

    exchanges, known = await call.read(load)
    while exchanges and spent + _cost(exchanges, known) > core.config.distil_tokens_per_day:
        exchanges.pop()
    if not exchanges:
        return False
    notes = []
    try:
        async with calls.traced("distil"):
            notes = await _notes_in(calls, exchanges, known)
    except Unusable:
        pass  # asking again would spend the budget on the same exchanges
    finally:
        spent += sum(step.get("tokens_in", 0) + step.get("tokens_out", 0) for step in calls.steps) or (
            _cost(exchanges, known) if any("error" not in step for step in calls.steps) else 0
        )
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(registry.set, _SPENT, [today, spent])
    if notes:
        await calls.access.write(lambda editor: store_distilled(editor, notes))
    await trio.to_thread.run_sync(registry.set, _REACHED + space.id, exchanges[-1].n)
    return True


def _said(exchange: Entity) -> dict[str, object]:
    return abridged(
        {name: exchange.fields.get(name, "") for name in ("prompt", "answer")}, _EXCHANGE_CHARACTERS
    )


def _cost(exchanges: list[Entity], known: list[str]) -> int:
    """A cautious guess at the tokens of one call."""
    return _TOKENS_A_CALL + len(encode([list(map(_said, exchanges)), known]).encode()) // 3


async def _notes_in(calls: Calls, exchanges: list[Entity], known: list[str]) -> list[tuple[str, Entity]]:
    notes: list[tuple[str, Entity]] = []

    def take(note: Note) -> None:
        if not 0 <= note.exchange < len(exchanges):
            raise InvalidInput(f"no exchange has the number {note.exchange}")
        exchange, content = exchanges[note.exchange], note.content.strip()
        said = "\n".join(map(str, _said(exchange).values()))
        support = Support(said, moment(exchange.at).date())
        if not (0 < len(content) <= _NOTE_CHARACTERS and support.paraphrases(said, content)):
            raise InvalidInput("that exchange does not say so; be brief, and use its words")
        if statement_key(content) not in map(statement_key, (*known, *(each for each, _ in notes))):
            notes.append((content, exchange))

    payload = {
        "exchanges": [{"number": n, **_said(each)} for n, each in enumerate(exchanges)],
        "known_notes": known,
    }
    await gather(calls, "distil", prompt(__package__, "distil"), payload, {"notes": (Note, take)})
    return notes
