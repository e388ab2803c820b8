"""What consolidation looks for and finds, and the rules for which memory gives way."""

from dataclasses import dataclass, field

from xm.store.journal.entity import Entity
from xm.store.journal.marks import OWNER, STATEMENTS, VOTES, Lifetimes, last_used
from xm.store.read.view import View
from xm.store.search.documents import pool_of

# How close two notes are is their cosine, or this if that is less and they share most of their words.
WORTH_OFFERING = 0.75


@dataclass(frozen=True)
class SurveyOptions:
    """Each step looks at what has changed since the batch at which it last finished."""

    now: int
    lifetimes: Lifetimes
    words_since: int
    similar_since: int
    embedder: str | None
    in_context: bool


@dataclass
class Findings:
    seq: int
    # By id: the reason, and the record that it gives way to.
    archive: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    # The older note, the newer and how close they are, closest first.
    similar: list[tuple[str, str, float]] = field(default_factory=list)
    # The same, for the notes that earlier runs have linked.
    linked: list[tuple[str, str, float]] = field(default_factory=list)
    complete: bool = True
    uncompared: int = 0


def is_event(view: View, entity: Entity) -> bool:
    """The same words on another day are another event, and events reverse nothing."""
    if entity.kind == "record" and entity.memory_type in STATEMENTS:
        return False
    return entity.memory_type == "episodic" or pool_of(view, entity) == "events"


def precedence(entity: Entity) -> tuple[bool, int, int]:
    """Of two records, the greater stays: the owner's word before a guest's, and then the later.

    In "port 80", "port 90", "port 80", keeping the first would make 90 the latest word.
    """
    return entity.updated_capability == OWNER, entity.at, entity.n


def legacy(duplicate: Entity) -> dict[str, int]:
    """What passes to the keeper, so that a repeat neither sheds bad feedback nor shortens a lifetime."""
    votes = {name: duplicate.marks[name] for name in VOTES if name in duplicate.marks}
    return votes | ({"used_at": last_used(duplicate)} if duplicate.memory_type else {})


def may_merge(view: View, duplicate: Entity) -> bool:
    """Links of its own make a record more than a repeat."""
    return not duplicate.marks.get("kept") and all(link.derived for link in view.links_of(duplicate))


def may_replace(new: Entity, old: Entity) -> bool:
    """No guest retires what the owner, or another node, has said."""
    outranks = new.updated_capability == OWNER or old.updated_capability != OWNER
    return outranks and new.origin == old.origin and not old.marks.get("kept")


def one_audience(a: Entity, b: Entity) -> bool:
    """Whoever could see one through its type, fields or memory type could see the other."""
    return (
        all(getattr(a, name) == getattr(b, name) for name in ("type", "memory_type", "origin", "derived"))
        and a.fields.keys() == b.fields.keys()
    )


def offers(pairs: list[tuple[Entity, Entity]]) -> list[tuple[Entity, Entity]]:
    """Each note that could give way, with the first that it is paired with."""
    chosen: dict[str, tuple[Entity, Entity]] = {}
    for pair in pairs:
        weaker, stronger = sorted(pair, key=precedence)
        if one_audience(weaker, stronger):
            chosen.setdefault(weaker.id, (weaker, stronger))
    return list(chosen.values())
