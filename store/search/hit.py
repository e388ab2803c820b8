"""One search result."""

from dataclasses import dataclass, field
from typing import cast

from xm.store.journal.entity import Entity
from xm.store.read.serialize import record_json
from xm.store.read.view import View
from xm.store.search.documents import Pool, Transition, dated, transitions_of
from xm.types.records import Record
from xm.types.search import Found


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
    signals: dict[str, float] = field(default_factory=dict)
    # The JSON of a record that a peer returned. It is in no local view, and uses the peer's type names.
    reported: Record | None = None

    @classmethod
    def of(cls, view: View, id_: str, part: int, pool: Pool, slot: int, passage: str) -> "Hit | None":
        if (entity := view.get(id_, dead=pool == "transitions")) is None:
            return None
        if pool != "transitions":
            return cls(entity, pool, slot, passage, dated(view, entity, pool))
        transitions = view.from_history(entity, "transitions", lambda: list(transitions_of(view, entity)))
        transition = transitions[part] if part < len(transitions) else None
        subject = view.get(transition.subject, dead=True) if transition else None
        return (
            cls(subject, pool, slot, passage, transition.at, transition) if transition and subject else None
        )

    def to_json(self, view: View) -> Found:
        item = cast(Found, {**(self.reported or record_json(view, self.record)), "pool": self.pool})
        if self.transition:
            item["transition"] = self.transition.to_json()
        if self.superseded:
            item["superseded"] = True
        return item
