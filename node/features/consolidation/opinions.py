"""The steps of consolidation that need a language model. It advises; the code checks and decides."""

from xm.errors import InvalidInput
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Item, Parts, gather, prompt
from xm.node.models.excerpts import abridged, moment
from xm.schemas.times import format_time
from xm.store.consolidation.applying import Relation
from xm.store.journal.entity import Entity
from xm.store.journal.index_keys import as_text
from xm.store.text.sameness import statement_key
from xm.store.text.support import Support

PAIRS_A_CALL = 30
EPISODES_A_CALL = 40
_CHARACTERS = 600


class Comparison(Item):
    number: int
    relation: Relation


class Procedure(Item):
    content: str
    episodes: list[int]


def is_shown_whole(note: Entity) -> bool:
    """A model that saw only their beginnings cannot tell that two notes are the same."""
    return abridged(note.fields, _CHARACTERS) == note.fields


async def compare(calls: Calls, pairs: list[tuple[Entity, Entity]]) -> dict[tuple[str, str], Relation]:
    """How the newer note of each pair stands to the older."""
    relations: dict[tuple[str, str], Relation] = {}
    for start in range(0, len(pairs), PAIRS_A_CALL):
        chosen = pairs[start : start + PAIRS_A_CALL]

        def take(item: Comparison, chosen: list[tuple[Entity, Entity]] = chosen) -> None:
            if not 0 <= item.number < len(chosen):
                raise InvalidInput(f"no pair has the number {item.number}")
            relations[chosen[item.number][0].id, chosen[item.number][1].id] = item.relation

        listed = [
            {
                "number": n,
                "older": abridged(old.fields, _CHARACTERS),
                "newer": abridged(new.fields, _CHARACTERS),
            }
            for n, (old, new) in enumerate(chosen)
        ]
        await gather(
            calls, "compare", prompt(__package__, "compare"), {"pairs": listed}, {"pairs": (Comparison, take)}
        )
    return relations


async def distil(calls: Calls, episodes: list[Entity], known: list[str]) -> list[tuple[str, list[Entity]]]:
    """Lessons on how to do things, each with the episodes whose words bear it out."""
    lessons: list[tuple[str, list[Entity]]] = []
    for start in range(0, len(episodes), EPISODES_A_CALL):
        chosen = episodes[start : start + EPISODES_A_CALL]

        def take(item: Procedure, chosen: list[Entity] = chosen) -> None:
            if not item.episodes or not all(0 <= n < len(chosen) for n in item.episodes):
                raise InvalidInput("cite the numbers of the episodes that it comes from")
            cited = [chosen[n] for n in dict.fromkeys(item.episodes)]
            said = "\n".join(as_text(value) for episode in cited for value in episode.fields.values())
            is_short = 0 < len(item.content.strip()) <= _CHARACTERS
            if not (
                is_short
                and Support(said, moment(cited[0].at).date()).paraphrases(
                    said, f"to {item.content[:1].lower()}{item.content[1:]}"
                )
            ):
                raise InvalidInput("those episodes do not say that; be brief, and use their words")
            if statement_key(item.content) not in map(
                statement_key, (*known, *(each for each, _ in lessons))
            ):
                lessons.append((item.content.strip(), cited))

        listed = [
            {
                "number": n,
                "at": format_time(each.at),
                "session": each.session,
                "says": abridged(each.fields, _CHARACTERS),
            }
            for n, each in enumerate(chosen)
        ]
        parts: Parts = {"procedures": (Procedure, take)}
        await gather(
            calls,
            "distil",
            prompt(__package__, "distil"),
            {"episodes": listed, "known_procedures": known},
            parts,
        )
    return lessons
