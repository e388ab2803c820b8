"""Plain text as it was written, and the spans of it that stored values came from.

A text is an entity of its own kind. It may say anything, so only a view of the whole space sees it.
"""

import re

from xm.errors import Denied
from xm.schemas.values import fold
from xm.store.journal.batch import Batch
from xm.store.journal.entity import TEXT_TYPE, Entity
from xm.store.read.serialize import Json
from xm.store.read.view import TEXTS, View
from xm.store.write.transaction import Transaction


def add_text(tx: Transaction, content: str) -> Entity:
    tx.require("create")
    if tx.view.scope.records is not None:
        raise Denied("capability covers chosen records, so it cannot add a text")
    tx.require_memory_type(tx.batch.by.memory_type)
    return tx.batch.create(
        "text", TEXT_TYPE, {"content": content}, tx.time_of(None), memory_type=tx.batch.by.memory_type
    )


def mentioning(view: View, names: set[str]) -> list[str]:
    """The ids of the texts that hold one of these folded names."""
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    texts = view.scan(TEXTS, dead=True) if any(names) else ()
    return [text.id for text in texts if pattern.search(fold(text.fields.get("content", "")))]


def cite(batch: Batch, entity: Entity, field_id: str, span: tuple[int, int]) -> None:
    """Note where the batch's source text states a field or, for the empty id, the entity itself."""
    batch.db.execute(
        "INSERT OR REPLACE INTO citations VALUES (?, ?, ?, ?, ?)", (entity.n, batch.seq, field_id, *span)
    )


def quotes_of(view: View, seq: int, entity: Entity, source: str | None) -> Json:
    """The words of `source` behind what batch `seq` did to an entity. Whoever has the source may see them."""
    quotes = {id_: source[start:end] for id_, start, end in view.citations(entity, seq)} if source else {}
    whole = {"quote": quotes.pop("")} if "" in quotes else {}
    return whole | ({"quotes": view.catalog.named(entity.type, quotes)} if quotes else {})
