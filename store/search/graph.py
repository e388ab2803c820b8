"""Personalised PageRank over links, cut off after two steps and a fixed amount of work."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

from xm.store.read.view import View
from xm.store.text.terms import index_terms

SEEDS = 6
_STEPS = 2
_LINKS_A_RECORD = 24
_DAMPING = 0.5
# A link whose type the question mentions counts this many times.
_MENTIONED = 3


def spread(view: View, seeds: Mapping[str, float], terms: set[str]) -> dict[str, float]:
    """The weight that reaches each record, by id, from the seeds."""
    reached: dict[str, float] = {}
    frontier = dict(seeds)
    weights: dict[str, int] = {}
    for _ in range(_STEPS):
        passed: dict[str, float] = {}
        for id_, mass in sorted(frontier.items(), key=lambda each: -each[1])[:SEEDS]:
            record, edges = view.get(id_), Counter[str]()
            for link in islice(view.links_of(record, newest_first=True), _LINKS_A_RECORD) if record else ():
                if link.type not in weights:
                    mentioned = not terms.isdisjoint(index_terms(view.catalog.types.name_of(link.type)))
                    weights[link.type] = _MENTIONED if mentioned else 1
                edges.update({end: weights[link.type] for end in link.fields.values() if end != id_})
            for end, weight in edges.items():
                passed[end] = passed.get(end, 0) + _DAMPING * mass * weight / edges.total()
        for id_, mass in passed.items():
            reached[id_] = reached.get(id_, 0) + mass
        frontier = {id_: mass for id_, mass in passed.items() if id_ not in seeds}
    return reached
