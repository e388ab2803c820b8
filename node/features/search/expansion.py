"""What a language model can add to search, when the owner or the asker opts in."""

from xm.errors import InvalidInput
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Item, prompt, settle
from xm.types.search import Expansion

_VARIANTS = 4
_VARIANT_CHARACTERS = 1_000
_LINE_CHARACTERS = 300


class Lines(Item):
    lines: list[str]


async def variants_of(calls: Calls, text: str, expansion: Expansion) -> list[str]:
    """Other wordings of a question, or a passage that would answer it."""
    calls.require()

    async def check(reply: Lines) -> list[str]:
        return [line[:_VARIANT_CHARACTERS] for line in reply.lines if line.strip()][:_VARIANTS]

    return await settle(
        calls,
        expansion,
        prompt(__package__, f"expand_{expansion}"),
        {"question": text},
        Lines,
        check,
    )


async def context_lines(calls: Calls, texts: list[str], surroundings: list[list[str]]) -> list[str]:
    """Each text after a line that says what it is about. The line is embedded with it, and never stored."""
    calls.require()

    async def check(reply: Lines) -> list[str]:
        if len(reply.lines) != len(texts):
            raise InvalidInput(f"give exactly {len(texts)} lines, one for each memory")
        return [f"{line[:_LINE_CHARACTERS]}\n{text}" for line, text in zip(reply.lines, texts, strict=True)]

    memories = [
        {"memory": text, "around_it": around} for text, around in zip(texts, surroundings, strict=True)
    ]
    return await settle(
        calls,
        "context",
        prompt(__package__, "context_line"),
        {"memories": memories},
        Lines,
        check,
    )
