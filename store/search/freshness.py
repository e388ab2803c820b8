"""Putting current facts before those that they replaced."""

from xm.store.journal.entity import Entity, same_value
from xm.store.journal.marks import STATEMENTS
from xm.store.read.view import View
from xm.store.search.documents import PASSAGE_CHARACTERS, is_long, texts_in
from xm.store.search.hit import Hit
from xm.store.text.terms import index_terms, subject_terms

# The share of the shorter one's words that two records have in common when they speak of one thing.
_SAME_SUBJECT = 0.75


def freshest_first(view: View, hits: list[Hit], asked: set[str]) -> list[Hit]:
    """Move outdated texts to the end, and a newer statement on a subject ahead of the older one."""
    ordered: list[tuple[Hit, set[str]]] = []
    for hit in hits:
        record = hit.record
        hit.superseded = record.kind == "text" and is_superseded(view, record)
        # The turns of a conversation follow one another without replacing anything.
        is_turn = record.session is not None and record.kind != "text" and hit.pool != "notes"
        is_statement = not is_turn or record.memory_type in STATEMENTS
        is_free = view.catalog.object(record.type) is None
        words = words_of(record) if is_statement and is_free and not is_long(record) else set()
        older = (
            n for n, (other, theirs) in enumerate(ordered) if _restates(hit, words, other, theirs, asked)
        )
        ordered.insert(next(older, len(ordered)) if words else len(ordered), (hit, words))
    return sorted((hit for hit, _ in ordered), key=lambda hit: hit.superseded)


def words_of(record: Entity) -> set[str]:
    return set(subject_terms(" ".join(texts_in(record.fields))[:PASSAGE_CHARACTERS]))


def are_alike(words: set[str], others: set[str]) -> bool:
    """Whether two records share most of their words, or all but one. That never shows that they agree."""
    shared, (fewer, more) = len(words & others), sorted((len(words), len(others)))
    return shared >= 2 and (shared >= _SAME_SUBJECT * fewer or shared == more - 1)


def _restates(new: Hit, words: set[str], old: Hit, theirs: set[str], asked: set[str]) -> bool:
    """Whether `new` is a later statement on the subject of `old`, and fits the question at least as well.

    Without the second condition, a search for an exact name would return a newer near miss first.
    """
    # Of two statements about one time, the one stored later wins. Those of one batch are equally new.
    is_later = (new.at, new.record.created_at) > (old.at, old.record.created_at)
    if new.record.type != old.record.type or not is_later:
        return False
    # A record's only value is a statement, however short, and not a name.
    exact = ("identifiers", "time", "trust", *(["entities"] if len(old.record.fields) > 1 else []))
    if any(new.signals.get(name, 0) < old.signals.get(name, 0) for name in exact):
        return False
    return are_alike(words, theirs) and asked & {*index_terms(old.passage)} <= {*index_terms(new.passage)}


def is_superseded(view: View, text: Entity) -> bool:
    """Whether something that was read from the text no longer holds."""
    for entity, fields in view.stated_by(text):
        if not entity.live or any(not same_value(entity.fields.get(k), v) for k, v in fields.items()):
            return True
    return False
