"""Signals for a conversation between a user and an assistant, whose long answers would crowd out the user."""

import numpy as np

from xm.store.search.documents import Trait
from xm.store.search.index import Flags, Floats, Index, Slots

# How much of its score a question takes from its answer, and an answer from its question.
_FROM_ANSWER, _FROM_QUESTION = 0.25, 0.3


def has_two_sides(index: Index) -> bool:
    sides = Trait.BY_ASSISTANT, Trait.BY_USER
    return index.cached("two sides", lambda: all(index.having(side).any() for side in sides))


def _exchanges(index: Index) -> tuple[Slots, Slots]:
    """The first documents of a user's turn and of its answer, where they are too long to be `near`."""
    if not (index.turns and has_two_sides(index)):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    before = index.turns[0]
    is_pair = index.having(Trait.BY_ASSISTANT) & index.having(Trait.BY_USER)[before]
    answers = np.flatnonzero(is_pair & (index.near[0] == 0) if index.near else is_pair)
    return index.firsts[before[answers]], answers


def from_other_side(index: Index, score: Floats, *, both_sides: bool) -> Floats | None:
    """What a turn gains or loses by being scored with the other side of its exchange."""
    questions, answers = index.cached("exchanges", lambda: _exchanges(index))
    if not len(questions):
        return None
    best = score.copy()
    later = index.cached("later parts", lambda: np.flatnonzero(index.column("part")))
    np.maximum.at(best, index.firsts[later], score[later])
    share, other = np.zeros(index.size, np.float32), np.zeros(index.size, np.float32)
    share[questions], other[questions] = _FROM_ANSWER, best[answers]
    if both_sides:
        share[answers], other[answers] = _FROM_QUESTION, best[questions]
    return share[index.firsts] * (other[index.firsts] - score)


def assistants(index: Index, score: Floats, matches: Flags) -> Floats | None:
    """1 for the assistant's turns. The best match of all has only half, since it may be what is asked for."""
    if not has_two_sides(index):
        return None
    values = index.having(Trait.BY_ASSISTANT).astype(np.float32)
    values[np.where(matches, score, -np.inf).argmax()] /= 2
    return values
