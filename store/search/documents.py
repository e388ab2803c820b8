"""The documents that a view is indexed as, in three pools: raw events, notes, and past changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntFlag
from functools import lru_cache, partial
from typing import Literal

from xm.schemas.times import format_time
from xm.store.journal.entity import ENTITY, EXCHANGE, FACT, MESSAGE, RECALLED, Entity
from xm.store.journal.index_keys import as_text, names_of
from xm.store.read.history import events_of
from xm.store.read.serialize import Json, field_diff, label, link_json
from xm.store.read.view import View
from xm.store.text.cues import is_standing, tells_of_change
from xm.store.text.languages import is_foreign, may_be_foreign
from xm.store.text.terms import index_codes, index_terms, index_words, name_term, stems
from xm.store.text.words import pieces
from xm.vault.walk import is_from_a_file

Pool = Literal["events", "notes", "transitions"]
POOLS: tuple[Pool, ...] = ("events", "notes", "transitions")

# About what the default embedder reads of a text.
PASSAGE_CHARACTERS = 1_000
_MAX_PASSAGES = 200
# Each passage repeats them.
_NAMES_OF_A_LONG_RECORD = 100
# The types that extraction makes in a space with no schema.
_DISTILLED = (FACT, ENTITY)
# The fields in which chat formats say who speaks, and their names for the two sides.
_SPEAKER_FIELDS = ("role", "speaker", "sender")
_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "ai", "agent", "bot", "model")


class Trait(IntFlag):
    BY_USER = 1
    BY_ASSISTANT = 2
    # A lasting rule, preference or constraint.
    STANDING = 4
    CHANGE = 8
    FOREIGN = 16
    # The user's turn, or a note or text.
    OWN = 32


@dataclass(slots=True)
class Document:
    """`text` is what is embedded, and `words` are its words and names.

    `length` counts the words among `terms`. Filters test the `subject`, which is the record that a hit shows.
    """

    subject: Entity
    part: int
    pool: Pool
    at: int
    session: str | None
    text: str
    words: list[str]
    terms: str
    length: int
    traits: int


def pool_of(view: View, entity: Entity) -> Pool:
    """An event is a text, or a free-form record that came with a session or a time of its own."""
    if entity.kind == "text":
        return "events"
    is_raw = view.catalog.object(entity.type) is None and entity.type not in _DISTILLED
    return "events" if is_raw and (entity.session is not None or entity.at != entity.created_at) else "notes"


def dated(view: View, entity: Entity, pool: Pool) -> int:
    """When an event happened, or when a note was last changed."""
    if pool != "notes" or entity.version == 1:
        return entity.at

    def last_change() -> int:
        times = (entry.at for _, entry, *_ in events_of(view, entity) if not entry.undone)
        return max((at for at in times if view.as_of is None or at <= view.as_of), default=entity.at)

    return view.from_history(entity, "dated", last_change)


def texts_in(value: object) -> list[str]:
    if type(value) is str:
        return [value]
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in texts_in(item)]
    return [] if value is None else [as_text(value)]


def is_long(record: Entity) -> bool:
    """Whether the record is so long that a context pack shows only its matching passage."""
    return sum(map(len, texts_in(record.fields))) > 1.5 * PASSAGE_CHARACTERS


def passages(text: str) -> list[str]:
    if len(text) <= PASSAGE_CHARACTERS:
        return [text.strip()]
    size = max(PASSAGE_CHARACTERS, len(text) // _MAX_PASSAGES)
    return [text[start:end].strip() for start, end in pieces(text, size, ("\n", ". ", "。", " "))]


def _names(values: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(name_term, values))))


_heading_terms = lru_cache(256)(index_terms)


def _indexed(text: str, heading: str, names: list[str]) -> tuple[str, list[str], str, int]:
    """The text with its words, its terms and its length."""
    words = index_words(text)
    terms = [*_heading_terms(heading), *stems(words), *index_codes(text)]
    return text, [*words, *names], " ".join([*terms, *names]), len(terms)


def _traits(speaker: str | None, said: str, words: list[str], *, is_document: bool) -> int:
    # What a third person prefers is no rule for the user's requests.
    is_own = speaker is None or speaker in _USERS
    # Nor is each "Use …" of a manual.
    is_statement = is_own and not is_document
    found = (
        (Trait.BY_USER, speaker in _USERS),
        (Trait.BY_ASSISTANT, speaker in _ASSISTANTS),
        (Trait.OWN, is_own),
        (Trait.STANDING, is_statement and is_standing(said)),
        (Trait.CHANGE, is_statement and tells_of_change(said)),
        (Trait.FOREIGN, may_be_foreign(said, words) and is_foreign(said)),
    )
    return sum([trait for trait, has in found if has])


def _former_names(view: View, record: Entity) -> list[str]:
    """Those of the records that were merged into it."""
    if "absorbed" not in record.marks:
        return []
    others = view.get_many(record.marks["absorbed"], dead=True).values()
    named = (each for each in others if not each.live and names_of(view.catalog, each.type, each.fields))
    return sorted({label(view, each) for each in named} - {label(view, record)})


def current_documents(view: View, entity: Entity) -> list[Document]:
    if entity.kind not in ("record", "text") or not entity.live:
        return []
    catalog, pool = view.catalog, pool_of(view, entity)
    own = entity.fields
    if entity.type == EXCHANGE:  # ids say nothing of what it is about
        own = {id_: value for id_, value in own.items() if id_ != RECALLED}
    type_name, values = catalog.types.name_of(entity.type), texts_in(own)
    named, speaker = catalog.named(entity.type, own), None
    if former := _former_names(view, entity):
        named, values = named | {"also known as": former}, [*values, *former]
    if pool == "events":
        heading, text = type_name, " ".join(values)
    else:
        # A note's fields say what its values mean.
        fields = (f"{name.replace('_', ' ')}: {', '.join(texts_in(v))}" for name, v in named.items())
        heading, text = "", "; ".join([type_name, *fields])
    if catalog.object(entity.type) is None and (pool == "events" or type_name == MESSAGE):
        speaker = next((as_text(named[name]).lower() for name in _SPEAKER_FIELDS if name in named), None)
    at, parts = dated(view, entity, pool), passages(text)
    names = _names(values if len(parts) == 1 else values[:_NAMES_OF_A_LONG_RECORD])
    # Each value starts a line, so that the start of a sentence is recognised.
    said = parts if len(parts) > 1 else ["\n".join(values)]
    traits = partial(_traits, is_document=len(parts) > 1 and is_from_a_file(named))
    indexed = (_indexed(part, heading, names) for part in parts)
    return [
        Document(entity, n, pool, at, entity.session, *each, traits(speaker, said[n], each[1]))
        for n, each in enumerate(indexed)
    ]


@dataclass(frozen=True)
class Transition:
    """A value that changed, or a record or link that ended. `subject` is a record's id."""

    subject: str
    at: int
    facts: Json
    words: list[str]

    def to_json(self) -> Json:
        return {**self.facts, "at": format_time(self.at)}


def transitions_of(view: View, entity: Entity) -> Iterator[Transition]:
    if (
        entity.kind in ("text", "instruction", "reference")
        or entity.derived
        or (entity.live and entity.created_at == entity.updated_at and entity.at == entity.last_at)
    ):
        return
    for _, entry, action, before, after in events_of(view, entity):
        if entry.undone or action == "created" or (view.as_of is not None and entry.at > view.as_of):
            continue
        earlier = replace(entity, fields=before)
        if entity.is_link:
            link = link_json(view, earlier)
            roles = link["roles"].values() if link.get("roles") else (link["source"], link["target"])
            if action == "deleted" and (ends := list(filter(None, roles))):
                first, *rest = (end["label"] for end in ends)
                facts = {"change": "unlinked", "field": link["type"], "from": ", ".join(rest), "to": None}
                yield Transition(ends[0]["id"], entry.at, facts, [first, link["type"], "no longer", *rest])
            continue
        name = label(view, earlier)
        if action == "deleted":
            facts = {"change": "deleted", "field": None, "from": name, "to": None}
            yield Transition(entity.id, entry.at, facts, [name, "deleted", *texts_in(before)])
            continue
        for field, change in field_diff(view, entity.type, before, after).items():
            if change["from"] is not None:
                old, new = texts_in(change["from"]), texts_in(change["to"]) or ["nothing"]
                words = [name, field, "changed from", *old, "to", *new]
                yield Transition(entity.id, entry.at, {"change": "updated", "field": field, **change}, words)


def transition_documents(view: View, entity: Entity) -> list[Document]:
    transitions = list(transitions_of(view, entity))
    subject = (
        view.get(transitions[0].subject, dead=True) if transitions and entity.is_link else None
    ) or entity
    texts = (" ".join(each.words)[: 4 * PASSAGE_CHARACTERS] for each in transitions)
    return [
        Document(
            subject, part, "transitions", each.at, None, *_indexed(text, "", _names(each.words)), traits=0
        )
        for part, (each, text) in enumerate(zip(transitions, texts, strict=True))
    ]
