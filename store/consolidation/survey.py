"""Finding what consolidation could do. This only reads, and runs in a worker so that requests do not wait."""

from collections.abc import Iterable, Iterator
from functools import reduce
from hashlib import blake2b
from itertools import islice

import numpy as np

from xm.store.consolidation.findings import (
    WORTH_OFFERING,
    Findings,
    SurveyOptions,
    is_event,
    may_merge,
    one_audience,
    precedence,
)
from xm.store.journal.entity import RELATED_TO, Entity
from xm.store.journal.ids import DAY
from xm.store.journal.marks import MEMORY_TYPES, STATEMENTS, archived, expiry, has_decayed
from xm.store.journal.space import Space
from xm.store.read.selection import LINKS, Selection
from xm.store.read.view import View
from xm.store.search.documents import POOLS, texts_in
from xm.store.search.files.index_file import index_path
from xm.store.search.freshness import are_alike, words_of
from xm.store.search.index import Floats, Index, Slots
from xm.store.search.meaning import dot_products
from xm.store.search.vectors import VectorFile
from xm.store.text.sameness import fields_key
from xm.store.text.terms import query_terms

MAX_ARCHIVED = 20_000
MAX_COMPARED = 2_000
_RELATED = 0.6
_NEIGHBOURS, _SHORTLIST = 2, 8
_RAREST_TERMS, _CANDIDATES, _NEWEST_HOLDERS = 4, 200, 5_000

_MEMORIES = Selection("e.kind IN ('record', 'text')")


def survey(space: Space, view: View, options: SurveyOptions) -> Findings:
    found = Findings(view.position[1])
    index = Index(index_path(space, view, history=False), history=False)
    try:
        for entity in view.scan(_MEMORIES.also("e.memory_type IS NOT NULL")) if options.lifetimes else ():
            if not archived(entity) and has_decayed(entity, options.lifetimes, options.now):
                found.archive[entity.id] = ("decayed", None)
        for group in _groups(view, index, options.words_since):
            same = sorted((each for each in group if each.id not in found.archive), key=precedence)
            for repeat in (each for each in same[:-1] if may_merge(view, each)):
                found.archive[repeat.id] = ("duplicate", same[-1].id)
        if options.embedder:
            vectors = VectorFile(space, options.embedder, in_context=options.in_context)
            index.using(view, lambda: vectors.fill(index))
        index.using(view, lambda: _find_similar(view, index, options.similar_since, found))
        found.linked = index.using(view, lambda: list(_linked(view, index)))
    finally:
        index.file.close()
    found.complete = len(found.archive) <= MAX_ARCHIVED
    found.archive = dict(islice(found.archive.items(), MAX_ARCHIVED))
    return found


def _is_eligible(view: View, entity: Entity) -> bool:
    """Whether consolidation may touch it. Declared types are left alone: their keys say what is the same.

    So is a memory with an expiry: what gave way to it would leave search with it.
    """
    is_memory = entity.kind in ("record", "text") and entity.live and bool(entity.fields)
    is_lasting = not archived(entity) and expiry(entity) is None
    return is_memory and is_lasting and view.catalog.object(entity.type) is None


def _statement(view: View, entity: Entity) -> bytes:
    """A digest that is equal for memories with the same content, writer and visibility."""
    audience = (entity.type, entity.memory_type, entity.origin, entity.derived)
    day = entity.at // DAY if is_event(view, entity) else None
    return blake2b(repr((audience, day, fields_key(entity.fields))).encode(), digest_size=16).digest()


def _groups(view: View, index: Index, since: int) -> Iterator[list[Entity]]:
    """Memories that say the same, of which at least one has changed."""
    entities: Iterable[Entity] = view.scan(_MEMORIES)
    if view.backlog(since, MAX_COMPARED) < MAX_COMPARED:
        changed = [each for each in view.changed_since(since) if _is_eligible(view, each)]
        ids = (
            index.using(view, lambda: {id_ for each in changed for id_ in _sharing_words(index, each)})
            if changed
            else set()
        )
        entities = filter(None, map(view.get, sorted(ids | {each.id for each in changed})))
    groups: dict[bytes, list[str]] = {}
    for entity in entities:
        if _is_eligible(view, entity):
            groups.setdefault(_statement(view, entity), []).append(entity.id)
    return ([each for id_ in ids if (each := view.get(id_))] for ids in groups.values() if len(ids) > 1)


def _sharing_words(index: Index, entity: Entity) -> list[str]:
    terms = query_terms(" ".join(texts_in(entity.fields)))
    holders = sorted((slots for slots, _ in index.postings(terms).values()), key=len)[:_RAREST_TERMS]
    if not holders:
        return []
    # By entity, since the terms of a long record lie in several passages.
    entities, rarest = index.column("entity"), holders[0]
    sharing = reduce(np.intersect1d, (entities[slots] for slots in holders))
    slots = rarest[np.isin(entities[rarest], sharing) & (index.column("leaves_at")[rarest] == 0)][
        -_CANDIDATES:
    ]
    return [id_ for id_, _, _ in index.bodies(slots).values()]


def _is_note(view: View, entity: Entity) -> bool:
    return _is_eligible(view, entity) and not is_event(view, entity)


def _is_plain_text(view: View, entity: Entity) -> bool:
    """Whether it is a text that no model has read yet, and so is compared in place of its facts."""
    is_text = entity.kind == "text" and entity.memory_type != "episodic" and _is_eligible(view, entity)
    return is_text and not any(view.stated_by(entity))


def _find_similar(view: View, index: Index, since: int, found: Findings) -> None:
    active = index.live & (index.column("leaves_at") == 0)
    states = np.isin(index.column("memory_type"), [1 + MEMORY_TYPES.index(name) for name in STATEMENTS])
    notes = active & ((index.column("pool") == POOLS.index("notes")) | states)
    embedded = np.flatnonzero(notes & (index.norms > 0))
    vectors, norms = index.vectors[embedded], index.norms[embedded]
    pairs: dict[tuple[str, str], float] = {}

    def best(note: Entity, slots: Slots, scores: Floats) -> Iterator[Entity]:
        """The comparable memories with the highest scores. In a tie, the newer comes first."""
        slots = slots[np.lexsort((-slots, -scores))[:_SHORTLIST]]
        bodies, is_fit = index.bodies(slots), _is_plain_text if note.kind == "text" else _is_note
        for other in (view.get(bodies[slot][0]) for slot in slots.tolist() if slot in bodies):
            if other and other.n != note.n and other.id not in found.archive and is_fit(view, other):
                yield other

    def by_words(note: Entity) -> Iterator[Entity]:
        words = words_of(note)
        # A term that only this note holds finds nothing.
        shared = (slots for slots, _ in index.postings(sorted(words)).values() if len(slots) > 1)
        rarest = [slots[-_NEWEST_HOLDERS:] for slots in sorted(shared, key=len)[: 2 * _RAREST_TERMS]]
        slots, counts = np.unique(np.concatenate([np.zeros(0, np.intp), *rarest]), return_counts=True)
        fit = (counts >= 2) & (active if note.kind == "text" else notes)[slots]
        others = best(note, slots[fit], counts[fit].astype(np.float32))
        return (other for other in others if one_audience(note, other) and are_alike(words, words_of(other)))

    def by_meaning(note: Entity) -> Iterator[Entity]:
        for slot in index.slots_of(note.n)[:1] if note.kind == "record" and len(embedded) else ():
            if norm := index.norms[slot]:
                cosines = dot_products(vectors, index.vectors[slot]) / norms / norm
                close = cosines >= _RELATED
                yield from best(note, embedded[close], cosines[close])

    # A mark puts a note on the change feed, but changes nothing that it says.
    touched = (each for each in view.changed_since(since) if each.updated_seq > since)
    changed = [each.id for each in touched if _is_note(view, each) or _is_plain_text(view, each)]
    found.uncompared = max(0, len(changed) - MAX_COMPARED)
    for note in filter(None, (view.get(id_) for id_ in changed[-MAX_COMPARED:] if id_ not in found.archive)):
        for other in (*islice(by_words(note), _NEIGHBOURS), *islice(by_meaning(note), _NEIGHBOURS)):
            older, newer = sorted((note, other), key=lambda each: (each.at, each.n))
            pairs[older.id, newer.id] = _closeness(index, older, newer)
    found.similar = sorted(((*pair, close) for pair, close in pairs.items()), key=lambda each: -each[2])


def _linked(view: View, index: Index) -> Iterator[tuple[str, str, float]]:
    """The pairs that earlier runs linked. They are offered again, since nobody may have seen those runs."""
    links = view.scan(LINKS.of_type(RELATED_TO), newest_first=True)
    for link in islice((each for each in links if each.derived), MAX_COMPARED):
        notes = [each for role in ("target", "source") if (each := view.get(link.fields[role]))]
        if len(notes) == 2 and all(_is_eligible(view, each) for each in notes):
            yield notes[0].id, notes[1].id, _closeness(index, *notes)


def _closeness(index: Index, a: Entity, b: Entity) -> float:
    closeness = WORTH_OFFERING * are_alike(words_of(a), words_of(b))
    slots = [slot for each in (a, b) for slot in index.slots_of(each.n)[:1]]
    if len(slots) == 2 and (norms := float(index.norms[slots].prod())):
        one, other = index.vectors[slots].astype(np.float32)
        return max(closeness, round(float(one @ other) / norms, 3))
    return closeness
