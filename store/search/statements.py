"""What stands behind a request without sharing its words: the user's lasting wishes, and later news."""

import numpy as np

from xm.store.search.documents import Trait
from xm.store.search.index import Flags, Index, Slots, Vectors
from xm.store.search.meaning import cosines_at

# From this cosine with a request on, a standing statement may bear on it.
MAY_BEAR = 0.15
# A later statement's likeness is the mean of its cosines with the earlier one and with the question.
# One that tells of a change gains a little.
MAYBE_SAME_SUBJECT, SAME_SUBJECT, _OF_A_CHANGE = 0.28, 0.36, 0.08
_MOST_COMPARED = 2_000


def standing(index: Index, allowed: Flags, vector: Vectors | None, most: int, least: float = -1) -> list[int]:
    """The user's rules, preferences and constraints: the nearest to `vector` first, then the newest."""
    slots = index.cached("standing", lambda: np.flatnonzero(index.having(Trait.STANDING)))
    slots = slots[allowed[slots]]
    cosines = np.zeros(len(slots)) if vector is None else cosines_at(index, vector, slots)
    slots, cosines = slots[cosines >= least], cosines[cosines >= least]
    order = np.lexsort((-index.column("entity")[slots], -index.column("at")[slots], -cosines))
    return _first(index, slots[order], most)


def later(
    index: Index, allowed: Flags, vector: Vectors | None, slot: int, most: int, least: float
) -> list[int]:
    """The user's statements that came after the one in `slot`, and seem to be on its subject.

    Without embeddings nothing shows the subject, so these are the newest that tell of any change.
    """
    at, entity, changes = index.column("at"), index.column("entity"), index.having(Trait.CHANGE)
    is_later = allowed & ((at > at[slot]) | (at == at[slot]) & (entity > entity[slot]))
    if vector is None:
        return _first(index, np.flatnonzero(is_later & changes)[::-1], most)
    kinds = changes, index.having(Trait.OWN) & ~changes
    slots = np.concatenate([np.flatnonzero(is_later & kind)[-_MOST_COMPARED:] for kind in kinds])
    earlier = index.vectors[slot] if index.norms[slot] else vector
    likeness = (cosines_at(index, vector, slots) + cosines_at(index, earlier, slots)) / 2
    likeness += _OF_A_CHANGE * changes[slots]
    order = np.argsort(-likeness, kind="stable")
    return _first(index, slots[order][likeness[order] >= least], most)


def _first(index: Index, slots: Slots, most: int) -> list[int]:
    return [int(slot) for slot in index.one_a_record(slots)[:most]]
