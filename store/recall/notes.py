"""What is remembered on purpose."""

from itertools import islice

from xm.store.journal.entity import Entity
from xm.store.journal.ids import now
from xm.store.journal.index_keys import as_text
from xm.store.journal.marks import archived, has_expired
from xm.store.read.selection import FROM_FILES, MEMORIES, Selection
from xm.store.read.view import View
from xm.store.search.documents import texts_in
from xm.store.search.freshness import are_alike, words_of
from xm.store.text.sameness import statement_key
from xm.store.text.terms import query_terms
from xm.store.text.words import all_words, normal

NOTE = "note"
_RECENT = 100
# A folder of notes would crowd out all else that is new.
TOLD = MEMORIES.also(f"NOT {FROM_FILES.where}")


def takes_notes(view: View) -> bool:
    """Whether the space's schema has room for a `note` that holds only its `content`."""
    if (kind := view.catalog.object(view.catalog.type_id(NOTE))) is None:
        return not view.catalog.strict
    needed = {name for name, spec in kind.fields.items() if spec.required and spec.default is None}
    content = kind.fields.get("content")
    return bool(content and content.type == "str" and not content.enum) and {*needed, *kind.key} <= {
        "content"
    }


def repeated(view: View, text: str) -> Entity | None:
    """The recent memory that is this same statement, unless a later one speaks of its subject.

    After "the port is 90", "the port is 80" is news again. Consolidation finds the older repeats.
    """
    key, words = statement_key(text), set(query_terms(text))
    for record in newest(view, _RECENT):
        values = view.catalog.named(record.type, record.fields)
        if values.keys() == {"content"} and statement_key(as_text(values["content"])) == key:
            return record
        if are_alike(words, words_of(record)):
            break
    return None


def newest(view: View, most: int, selection: Selection = MEMORIES) -> list[Entity]:
    found, at = view.scan(selection, newest_first=True), now()
    return list(islice((each for each in found if not (archived(each) or has_expired(each, at))), most))


def holding(view: View, text: str, *, dead: bool) -> tuple[list[Entity], list[Entity]]:
    """The memories that hold the text's words in a row, and those that hold them all in another order.

    No index is used: it has neither deleted records, nor the words as they were written.
    """
    words, in_a_row, apart = all_words(text), list[Entity](), list[Entity]()
    for record in view.scan(MEMORIES, dead=dead, newest_first=True) if words else ():
        said = " ".join(texts_in(record.fields))
        if all(map(normal(said).__contains__, words)):
            has = all_words(said)
            if f" {' '.join(words)} " in f" {' '.join(has)} ":
                in_a_row.append(record)
            elif set(has).issuperset(words):
                apart.append(record)
    return in_a_row, apart
