"""One search result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from xm.store.journal.entity import Entity
from xm.store.read.serialize import record_json
from xm.store.read.view import View
from xm.store.search.documents import PASSAGE_CHARACTERS, Pool, Transition, dated, texts_in, transitions_of
from xm.store.text.excerpts import excerpt, mentions
from xm.store.text.sections import Section, section_of
from xm.types.records import Record
from xm.types.search import Found

EXCERPT_CHARACTERS = 300


@dataclass
class Hit:
    """`passage` is the indexed text that matched: all of a short record, or one part of a long one."""

    record: Entity
    pool: Pool
    slot: int
    passage: str
    at: int
    transition: Transition | None = None
    superseded: bool = False
    relevance: float = 0
    # Which of its record's passages it is.
    part: int = 0
    signals: dict[str, float] = field(default_factory=dict)
    # The question's terms, and their other spellings.
    terms: Sequence[str] = ()
    # The JSON of a record that a peer returned. It is in no local view, and uses the peer's type names.
    reported: Record | None = None
    # The view of the joined space that it is from, if it is not from the caller's own.
    joined: View | None = None

    @classmethod
    def of(cls, view: View, entity: Entity, part: int, pool: Pool, slot: int, passage: str) -> "Hit | None":
        if pool != "transitions":
            return cls(entity, pool, slot, passage, dated(view, entity, pool), part=part)
        transitions = view.from_history(entity, "transitions", lambda: list(transitions_of(view, entity)))
        transition = transitions[part] if part < len(transitions) else None
        subject = view.get(transition.subject, dead=True) if transition else None
        return (
            cls(subject, pool, slot, passage, transition.at, transition) if transition and subject else None
        )

    def section(self, view: View) -> Section | None:
        """Where it matched, if the record is a note from a file."""
        if self.transition:
            return None
        values = (
            self.record.fields if self.reported else view.catalog.named(self.record.type, self.record.fields)
        )
        return section_of(values, self.passage, self.terms)

    def excerpt(self, view: View) -> str:
        """Where the question's words stand in the passage. If only its meaning matched, all of it."""
        values = "; ".join(texts_in(self.record.fields))
        text = self.passage if self.transition or len(values) > PASSAGE_CHARACTERS else values
        section = self.section(view)
        if (
            section
            and section.text
            and (mentions(section.text, self.terms) or not mentions(text, self.terms))
        ):
            text = section.text
        is_located = len(text) > EXCERPT_CHARACTERS and mentions(text, self.terms)
        return excerpt(text, self.terms, EXCERPT_CHARACTERS if is_located else PASSAGE_CHARACTERS)

    def to_json(self, view: View) -> Found:
        item = cast(Found, {**(self.reported or record_json(view, self.record)), "pool": self.pool})
        if self.transition:
            item["transition"] = self.transition.to_json()
        if section := self.section(view):
            item["file"], item["heading"] = section.file, section.heading
        if self.superseded:
            item["superseded"] = True
        return item
