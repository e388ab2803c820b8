"""Fusing the signals into one order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from xm.store.journal.entity import Entity
from xm.store.journal.marks import MEMORY_TYPES, Lifetimes
from xm.store.read.view import View
from xm.store.search import graph, identifiers, signals
from xm.store.search.documents import POOLS, Pool
from xm.store.search.freshness import freshest_first
from xm.store.search.hit import Hit
from xm.store.search.index import Flags, Floats, Index, Vectors
from xm.store.text.terms import query_terms
from xm.store.text.words import all_words, content_words

Signal = Literal["keywords", "meaning", "entities", "time", "links", "neighbours", "freshness"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)

WEIGHTS = {
    "keywords": 1.0,
    "identifiers": 2.0,
    "meaning": 0.2,
    "entities": 0.5,
    "time": 1.0,
    "links": 0.5,
    "trust": 2.5,
    "fading": -0.5,
}
# From this cosine on, meaning alone makes a document a match. Below it, meaning only affects the order.
RELATED = 0.3
# The same for a query of one word. It is higher, since to an embedder any name is near any other.
RELATED_TO_A_WORD = 0.45
# Freshness reorders this many of the best, whatever the page, so that pages agree.
HEAD = 20


@dataclass(frozen=True)
class Query:
    text: str
    now: int
    pools: Sequence[Pool] = ("events", "notes")
    since: int | None = None
    until: int | None = None
    without: frozenset[str] = frozenset()
    # Other wordings of the text.
    variants: Sequence[str] = ()
    # A record from which links are followed, whatever the text matches.
    focus: Entity | None = None
    memory_types: Sequence[str] | None = None
    lifetimes: Lifetimes = field(default_factory=dict)
    # Whether to include what is archived, or is past its lifetime.
    archived: bool = False


@dataclass
class Ranking:
    hits: list[Hit] = field(default_factory=list)
    total: int = 0


def _in_pools(index: Index, *pools: Pool) -> Flags:
    return index.cached(
        frozenset(pools), lambda: np.isin(index.column("pool"), list(map(POOLS.index, pools)))
    )


def admitted(index: Index, query: Query) -> Flags:
    """The documents that the query's pools and times allow."""
    allowed = index.live & _in_pools(index, *query.pools)
    if query.since is not None:
        allowed &= index.column("at") >= query.since
    if query.until is not None:
        allowed &= index.column("at") <= query.until
    if query.memory_types is not None:
        allowed &= np.array([name in query.memory_types for name in ("", *MEMORY_TYPES)])[
            index.column("memory_type")
        ]
    if not query.archived:
        allowed &= index.cached("not archived", lambda: index.column("archived") == 0)
        if (ages := signals.ages(index, query.lifetimes, query.now)) is not None:
            allowed &= ages < 1
    return allowed


def rank(view: View, index: Index, query: Query, vectors: Sequence[Vectors], most: int) -> Ranking:
    """The best matches, one a record or transition. `vectors` are of the text and its variants."""
    parts, matches = _signals(index, query, vectors)
    allowed = admitted(index, query)
    score = sum((WEIGHTS[name] * values for name, values in parts.items()), np.zeros(index.size, np.float32))
    if "links" not in query.without and "transitions" not in query.pools:
        parts["links"] = _linked(view, index, query, score, matches & index.live)
        score += WEIGHTS["links"] * parts["links"]
        matches |= parts["links"] > 0
    matches &= allowed
    by_part = "transitions" in query.pools
    slots = _best(index, score, matches, max(most, HEAD), by_part=by_part)
    hits = hits_at(view, index, slots)
    for hit in hits:
        hit.signals = {
            name: round(WEIGHTS[name] * float(values[hit.slot]), 4) for name, values in parts.items()
        }
    if "keywords" not in query.without and len(content_words(query.text)) > 1:
        phrase = f" {' '.join(all_words(query.text))} "
        hits[:HEAD] = sorted(
            hits[:HEAD],
            key=lambda hit: (
                hit.record.marks.get("misled", 0) > hit.record.marks.get("helped", 0)
                or phrase not in f" {' '.join(all_words(hit.passage))} "
            ),
        )
    if "freshness" not in query.without and not by_part:
        hits[:HEAD] = freshest_first(view, hits[:HEAD], set(query_terms(query.text)))
    return Ranking(hits[:most], int(matches.sum()) if by_part else _distinct_entities(index, matches))


def _signals(index: Index, query: Query, vectors: Sequence[Vectors]) -> tuple[dict[str, Floats], Flags]:
    parts: dict[str, Floats] = {}
    matches, neighbours = np.zeros(index.size, np.bool_), "neighbours" not in query.without
    is_look_up = len(content_words(query.text)) == 1
    if "keywords" not in query.without:
        found = [
            signals.keywords(index, text, neighbours=neighbours) for text in (query.text, *query.variants)
        ]
        parts["keywords"] = _blend([score for score, _ in found])
        # An event can match through its neighbours' words. A note must hold a word itself.
        if not is_look_up:
            matches |= (parts["keywords"] > 0) & _in_pools(index, "events")
        for _, holds in found:
            matches |= holds
        if (exact := identifiers.holders(index, query.text)) is not None:
            parts["identifiers"] = exact.astype(np.float32)
            matches |= exact
    if "meaning" not in query.without and vectors:
        cosines = [signals.cosines(index, vector) for vector in vectors]
        parts["meaning"] = _blend([signals.meaning(index, each, neighbours=neighbours) for each in cosines])
        for each in cosines:
            matches |= each >= (RELATED_TO_A_WORD if is_look_up else RELATED)
    if "entities" not in query.without:
        named, _ = signals.entities(index, query.text)
        parts["entities"] = named.astype(np.float32)
        matches |= named
    if "time" not in query.without:
        dated, close = signals.time(index, query.text, query.now)
        parts["time"] = dated.astype(np.float32)
        matches |= close
    if (trust := signals.trust(index)) is not None:
        parts["trust"] = trust
    if (ages := signals.ages(index, query.lifetimes, query.now)) is not None:
        is_episode = index.column("memory_type") == 1 + MEMORY_TYPES.index("episodic")
        parts["fading"] = np.clip(ages, 0, 1) * is_episode
    return parts, matches


def _blend(scores: list[Floats]) -> Floats:
    """Average the scores, so that the original text counts as much as all its variants together."""
    return scores[0] if len(scores) == 1 else (scores[0] + np.mean(scores[1:], axis=0)) / np.float32(2)


def _linked(view: View, index: Index, query: Query, score: Floats, matches: Flags) -> Floats:
    linked = np.zeros(index.size, np.float32)
    if not view.may_have_links:
        return linked
    slots = _best(index, score, matches, graph.SEEDS, by_part=False)
    bodies = index.bodies(slots)
    # Squared, so that the walk starts mostly from the best match.
    seeds = {bodies[slot][0]: max(float(score[slot]), 0) ** 2 for slot in slots if slot in bodies}
    if query.focus:
        seeds[query.focus.id] = 2 * max(seeds.values(), default=0) or 1
    reached = graph.spread(view, seeds, set(query_terms(query.text)))
    for id_, mass in reached.items():
        if record := view.get(id_):
            linked[index.slots_of(record.n)] = mass
    return linked / (linked.max() or 1)


def _best(index: Index, score: Floats, matches: Flags, most: int, *, by_part: bool) -> list[int]:
    """The best slots, with one for each record unless `by_part`. In a tie, the newer record is first."""
    candidates, entities = np.flatnonzero(matches), index.column("entity")
    scores, take = np.round(score[candidates], 5), 2 * most
    while True:
        chosen = np.arange(len(candidates))
        if take < len(candidates):
            chosen = np.flatnonzero(scores >= np.partition(scores, -take)[-take])
        slots = candidates[chosen]
        slots = slots[np.lexsort((-entities[slots], -scores[chosen]))]
        if not by_part:
            slots = slots[np.sort(np.unique(entities[slots], return_index=True)[1])]
        if len(slots) >= most or take >= len(candidates):
            return [int(slot) for slot in slots[:most]]
        take *= 8


def _distinct_entities(index: Index, matches: Flags) -> int:
    # The passages of one record have consecutive slots.
    if index.cached("one passage each", lambda: np.diff(index.column("entity")[index.live]).all()):
        return int(np.count_nonzero(matches))
    entities = index.column("entity")[matches]
    return int(np.count_nonzero(np.diff(entities))) + bool(len(entities))


def hits_at(view: View, index: Index, slots: Sequence[int]) -> list[Hit]:
    bodies, pools, hits = index.bodies(slots), index.column("pool"), []
    for slot in slots:
        if slot in bodies:
            id_, part, text = bodies[slot]
            if hit := Hit.of(view, id_, part, POOLS[pools[slot]], slot, text):
                hits.append(hit)
    return hits
