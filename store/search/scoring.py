"""Adding the signals up to a score for each document, and picking the highest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xm.store.journal.marks import MEMORY_TYPES
from xm.store.read.view import View
from xm.store.search import dialogue, graph, identifiers, signals
from xm.store.search.documents import Trait
from xm.store.search.filtering import admitted, in_pools
from xm.store.search.index import Flags, Floats, Index, Slots, Vectors
from xm.store.search.matching import terms_of
from xm.store.search.meaning import LARGE, meaning
from xm.store.search.query import Query
from xm.store.text.terms import query_terms

WEIGHTS = {
    "keywords": 1.0,
    "identifiers": 2.0,
    "meaning": 0.2,
    "entities": 0.5,
    "time": 1.0,
    "links": 0.5,
    "neighbours": 1.0,
    "speaker": -0.7,
    "trust": 2.5,
    "fading": -0.5,
}
# From this cosine on, meaning alone makes a document a match. Below it, meaning only affects the order.
RELATED = 0.3
# The same for a query of one word. It is higher, since to an embedder any name is near any other.
RELATED_TO_A_WORD = 0.45
# The meaning of so many of the best by the other signals is always looked at.
_SHORTLIST = 200
_FAR_BELOW = np.float32(1_000)
# For "last week", a text from then must beat one that holds those very words.
_TIME_ALONE = 3


@dataclass(frozen=True)
class Scores:
    """`parts` are the signals before their weights. `allowed` is what the query may return at all."""

    parts: dict[str, Floats]
    score: Floats
    matches: Flags
    allowed: Flags
    shortlist: Slots


def scores(view: View, index: Index, query: Query, vectors: Sequence[Vectors]) -> Scores:
    """`vectors` are of the text and its variants."""
    by_words, by_part = without_meaning(view, index, query), "transitions" in query.pools
    parts, score, matches = dict(by_words.parts), by_words.score.copy(), by_words.matches.copy()
    allowed = by_words.allowed

    def add(name: str, values: Floats | None) -> None:
        nonlocal score
        if values is not None:
            parts[name] = values
            score += WEIGHTS[name] * values

    if "meaning" not in query.without and vectors:
        neighbours = "neighbours" not in query.without
        found = [meaning(index, each, allowed, by_words.shortlist, neighbours=neighbours) for each in vectors]
        add("meaning", _blend([closeness for _, closeness in found]))
        for cosine, _ in found:
            matches |= cosine >= (RELATED_TO_A_WORD if query.is_look_up else RELATED)
    if "time" in parts and parts["time"].any() and not (matches & allowed).any():
        matches |= parts["time"] > 0
    if "links" not in query.without and not by_part:
        add("links", _linked(view, index, query, score, matches & index.live))
        matches |= parts["links"] > 0
    matches &= allowed
    discount = None if query.intent.both_sides else dialogue.assistants(index, score, matches)
    if "neighbours" not in query.without and not query.is_look_up:
        add("neighbours", dialogue.from_other_side(index, score, both_sides=query.intent.both_sides))
    if "speaker" not in query.without:
        add("speaker", discount)
    return Scores(parts, score, matches, allowed, by_words.shortlist)


def without_meaning(view: View, index: Index, query: Query) -> Scores:
    """All that needs no embedding. It is kept, so it can be worked out while the question is embedded."""
    return index.latest("scores", query, lambda: _without_meaning(view, index, query))


def _without_meaning(view: View, index: Index, query: Query) -> Scores:
    parts: dict[str, Floats] = {}
    matches, neighbours = np.zeros(index.size, np.bool_), "neighbours" not in query.without
    if "keywords" not in query.without:
        found = [
            signals.keywords(index, text, neighbours=neighbours) for text in (query.text, *query.variants)
        ]
        parts["keywords"] = _blend([score for score, _ in found])
        # An event can match through its neighbours' words. A note must hold a word itself.
        if not query.is_look_up:
            matches |= (parts["keywords"] > 0) & in_pools(index, "events")
        for _, holds in found:
            matches |= holds
        if (exact := identifiers.holders(view, index, query)) is not None:
            parts["identifiers"] = exact
            matches |= exact > 0
    if "entities" not in query.without:
        named, _ = signals.entities(index, query.text)
        parts["entities"] = named.astype(np.float32)
        matches |= named
    if "time" not in query.without:
        dated, close = signals.time(index, query.text, query.now, query.zone)
        is_all_that_is_asked = all(term.weight < 1 for term in terms_of(index, query.text).values())
        parts["time"] = dated * np.float32(_TIME_ALONE if is_all_that_is_asked else 1)
        matches |= close
    if (trust := signals.trust(index)) is not None:
        parts["trust"] = trust
    if (ages := signals.ages(index, query.lifetimes, query.now)) is not None:
        is_episode = index.column("memory_type") == 1 + MEMORY_TYPES.index("episodic")
        parts["fading"] = np.clip(ages, 0, 1) * is_episode
    score = np.zeros(index.size, np.float32)
    for name, values in parts.items():
        score += WEIGHTS[name] * values
    allowed = admitted(view, index, query)
    return Scores(parts, score, matches, allowed, _shortlist(index, score, matches & allowed))


def _shortlist(index: Index, score: Floats, matches: Flags) -> Slots:
    """The best so far. A small space needs none, since all of it is compared by meaning."""
    if index.count <= LARGE:
        return np.zeros(0, np.intp)
    if dialogue.has_two_sides(index):
        # The assistant's long turns would fill the shortlist.
        score = score + WEIGHTS["speaker"] / 2 * index.having(Trait.BY_ASSISTANT)
    best = _leading(score, matches, _SHORTLIST)
    return best[np.argsort(-score[best], kind="stable")[:_SHORTLIST]]


def _blend(scores: list[Floats]) -> Floats:
    """Average the scores, so that the original text counts as much as all its variants together."""
    return scores[0] if len(scores) == 1 else (scores[0] + np.mean(scores[1:], axis=0)) / np.float32(2)


def _linked(view: View, index: Index, query: Query, score: Floats, matches: Flags) -> Floats:
    linked = np.zeros(index.size, np.float32)
    # The signal is given all the same, or `explain` would tell that there are hidden links.
    if not view.may_have_links:
        return linked
    slots = best_slots(index, score, matches, graph.SEEDS, by_part=False)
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


def _leading(score: Floats, matches: Flags, count: int) -> Slots:
    """At least the best `count` matches and those that tie with them, found without sorting all."""
    groups = 4 * count
    if len(score) < 4 * groups:
        return np.flatnonzero(matches)
    masked = score - _FAR_BELOW * ~matches
    # If that many groups reach a score, so do that many documents.
    peaks = masked[: len(masked) // groups * groups].reshape(-1, groups).max(axis=0)
    return np.flatnonzero(matches & (masked >= np.partition(peaks, -count)[-count] - 1e-5))


def best_slots(index: Index, score: Floats, matches: Flags, most: int, *, by_part: bool) -> list[int]:
    """The best slots, with one for each record unless `by_part`. In a tie, the newer record is first."""
    entities, take = index.column("entity"), 2 * most
    while True:
        found = _leading(score, matches, take)
        slots = found[np.lexsort((-entities[found], -np.round(score[found], 5)))]
        if not by_part:
            slots = index.one_a_record(slots)
        if len(slots) >= most or len(found) == np.count_nonzero(matches):
            return [int(slot) for slot in slots[:most]]
        take *= 8
