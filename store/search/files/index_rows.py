"""What a search index stores of each document, worked out apart from the file that takes it."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from xm.store.journal.entity import Entity
from xm.store.journal.marks import MEMORY_TYPES, archived, expiry, last_used, trust
from xm.store.read.filters import facets_of
from xm.store.read.view import View
from xm.store.search.documents import POOLS, Document, current_documents, transition_documents
from xm.store.text.terms import digest_term

_CHUNK_CHARACTERS = 2_000_000
_SHORT_FACET = 60
# One blob holds these as 64-bit integers, since a million rows of columns take seconds to read.
FACTS = (
    *("entity", "part", "pool", "at", "session", "length", "digest", "type", "traits"),
    *("memory_type", "used_at", "trust", "leaves_at"),
)
_pack_facts = struct.Struct(f"<{len(FACTS)}q").pack


def digest_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True) or 1


# For what many records share. A long value is a facet too, and must not stay in memory.
_digest, _short_facet_term = lru_cache(256)(digest_of), lru_cache(1_024)(digest_term)


def _facet_term(facet: str) -> str:
    return _short_facet_term(facet) if len(facet) <= _SHORT_FACET else digest_term(facet)


class Rows(NamedTuple):
    """Documents that are yet to be stored. Their slots count from 1."""

    documents: list[tuple[int, int, bytes]]
    amounts: list[tuple[int, float, int]]
    bodies: list[tuple[int, str, int, str, str]]
    # How many of them use each word.
    uses: dict[str, int]


def rows_for(view: View, entities: Iterable[Entity], *, history: bool) -> Iterator[Rows]:
    documents_of = transition_documents if history else current_documents
    rows, words, characters = Rows([], [], [], {}), list[str](), 0
    for entity in entities:
        for document in documents_of(view, entity):
            characters += _add(rows, view, entity, document)
            words += set(document.words)
        if characters > _CHUNK_CHARACTERS:
            yield rows._replace(uses=dict(Counter(words)))
            rows, words, characters = Rows([], [], [], {}), [], 0
    if rows.bodies:
        yield rows._replace(uses=dict(Counter(words)))


def _add(rows: Rows, view: View, entity: Entity, document: Document) -> int:
    """Returns how many characters that adds."""
    slot, session = len(rows.documents) + 1, 0 if document.session is None else _digest(document.session)
    facts = _pack_facts(
        *(entity.n, document.part, POOLS.index(document.pool), document.at, session, document.length),
        *(digest_of(document.text), _digest(document.subject.type), document.traits),
        *_ranking_facts(view, entity),
    )
    terms = [document.terms]
    for facet, amount in facets_of(view.catalog, document.subject) if document.part == 0 else ():
        if amount is None:
            terms.append(_facet_term(facet))
        else:
            rows.amounts.append((_digest(facet), amount, slot))
    rows.documents.append((slot, entity.n, facts))
    rows.bodies.append((slot, entity.id, document.part, document.text, joined := " ".join(terms)))
    return len(joined) + len(document.text)


def _ranking_facts(view: View, entity: Entity) -> tuple[int, ...]:
    """Its memory type, last use, trust in thousandths, and when it leaves search. 0 is none, or never."""
    memory_type = (None, *MEMORY_TYPES).index(entity.memory_type)
    end = 1 if archived(entity, view.as_of) else expiry(entity)
    return memory_type, last_used(entity), round(1000 * trust(entity)), 0 if end is None else max(end, 1)
