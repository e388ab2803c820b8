"""What peers have answered to one question, and how it is ranked together with our own results."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar, cast

from xm.errors import XmError
from xm.store.journal.entity import Entity
from xm.store.read.serialize import Json
from xm.types.records import Record
from xm.types.search import FromPeers, PeerOutcome

if TYPE_CHECKING:
    from xm.store.search.hit import Hit

R = TypeVar("R", bound=Record)

MAX_ITEMS_A_PEER = 200


@dataclass
class Answer:
    peer: str
    node: str
    error: XmError | None = None
    records: list[tuple[Entity, Record]] = field(default_factory=list)
    total: int = 0
    text: str | None = None

    def to_json(self) -> PeerOutcome:
        return {
            "name": self.peer,
            "node": self.node,
            "status": self.error.code if self.error else "ok",
            "error": self.error.message if self.error else None,
            "count": len(self.records),
            "answer": self.text,
        }


@dataclass(frozen=True)
class Answers:
    """The methods import late, since ranking loads a stemmer."""

    own_node: str
    each: list[Answer]

    def summary(self) -> FromPeers:
        return {"peers": [one.to_json() for one in self.each], "partial": any(one.error for one in self.each)}

    def as_ours(self, items: list[R]) -> list[R]:
        for item in items:
            record: Record = item
            record["node"], record["peer"] = record.get("node", self.own_node), record.get("peer")
        return items

    def fuse_items(self, text: str, own: list[R], lacking: Json) -> list[R]:
        """A peer's record gets the keys in `lacking`, so that it has the shape of our `own` items."""
        from xm.store.mirror.fusion import fused
        from xm.store.search.documents import texts_in
        from xm.store.search.hit import EXCERPT_CHARACTERS
        from xm.store.text.excerpts import excerpt
        from xm.store.text.terms import query_terms

        def text_of(item: R) -> str:
            return " ".join(texts_in([item["type"], item["properties"]]))

        def shaped(item: Record) -> R:
            passage = excerpt("; ".join(texts_in(item["properties"])), terms, EXCERPT_CHARACTERS)
            return cast(R, {**lacking, **item, "passage": passage})

        terms = query_terms(text)
        theirs = ([shaped(item) for _, item in answer.records] for answer in self.each)
        return fused(text, [self.as_ours(own), *theirs], text_of)

    def fuse_hits(self, text: str, own: list["Hit"]) -> list["Hit"]:
        from xm.store.mirror.fusion import fused
        from xm.store.search.documents import texts_in
        from xm.store.search.hit import Hit

        def hit(record: Entity, item: Record) -> Hit:
            return Hit(record, "notes", 0, " ".join(texts_in(record.fields)), record.at, reported=item)

        theirs = ([hit(*one) for one in answer.records] for answer in self.each)
        return fused(text, [own, *theirs], lambda one: one.passage) if self.each else own
