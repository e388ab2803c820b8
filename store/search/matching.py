"""The documents that hold each word of a question: as it was typed, or spelled in another way."""

from dataclasses import dataclass

import numpy as np

from xm.store.search.documents import Trait
from xm.store.search.index import NO_POSTINGS, Index, Postings
from xm.store.text import spelling
from xm.store.text.languages import is_foreign
from xm.store.text.periods import relative_phrases
from xm.store.text.terms import needs_its_sign, query_terms, query_words, signed_names, stems

# What another spelling is worth beside the typed one.
NEAR = 0.6
# From this share of its passages on, a space counts as being in another language than English.
MUCH = 0.3

# The weight of a term that says little. "Yesterday" in a stored text meant another day.
_SLIGHT = 0.3
_MOST_WORDS, _MOST_SPELLINGS = 8, 8
# A stored word that is shorter is seldom a typo of another: "Maria" is not "Marie".
_LONG = 8


@dataclass(frozen=True)
class Term:
    """`near` are the documents that lack the term but hold one of its other `spellings`."""

    exact: Postings
    near: Postings = NO_POSTINGS
    spellings: tuple[str, ...] = ()
    weight: float = 1


def is_foreign_space(index: Index) -> bool:
    return bool(np.count_nonzero(index.having(Trait.FOREIGN)) >= max(MUCH * index.count, 1))


def terms_of(index: Index, text: str) -> dict[str, Term]:
    return index.latest("terms", text, lambda: _terms_of(index, text))


def _terms_of(index: Index, text: str) -> dict[str, Term]:
    slight = {term for phrase in relative_phrases(text) for term in query_terms(phrase)}
    slight |= {name for name in signed_names(text) if not needs_its_sign(name)}
    terms = {
        name: Term(found, weight=_SLIGHT if name in slight else 1)
        for name, found in index.postings(query_terms(text)).items()
    }
    words = query_words(text)
    typed = {name: word for name, word in zip(stems(words), words, strict=True) if name in terms}
    foreign = is_foreign_space(index) or is_foreign(text)
    # In an English sentence, a word that is stored as it was typed needs no other spelling.
    doubtful = [
        (name, word)
        for name, word in typed.items()
        if spelling.is_spelled(word) and name not in slight
        if foreign or len(typed) == 1 or not len(terms[name].exact[0]) or spelling.HASH.fullmatch(word)
    ]
    for name, word in sorted(doubtful, key=lambda each: len(terms[each[0]].exact[0]))[:_MOST_WORDS]:
        exact = terms[name].exact
        found = _spellings(index, word, is_stored=len(exact[0]) > 0, foreign=foreign)
        if others := [each for each in dict.fromkeys(stems(found)) if each not in terms][:_MOST_SPELLINGS]:
            terms[name] = Term(exact, _merged([*index.postings(others).values()], exact), tuple(others))
    return terms


def _spellings(index: Index, word: str, *, is_stored: bool, foreign: bool) -> list[str]:
    """The likeliest first."""
    if spelling.HASH.fullmatch(word):
        longer = spelling.longer_hashes(word, index.file.words_from(word))
        return [*longer, *index.file.words_among(spelling.abbreviations(word))]
    similar = index.file.words_from(word[: spelling.SHORTEST])
    found = spelling.forms(word, similar, spelling.SHORTEST if foreign else 5 if is_stored else 4)
    if not word.isascii():
        found += index.file.words_among(spelling.with_particles(word))
    if len(word) >= _LONG or not is_stored:
        found += sorted(spelling.completions(word, similar), key=len)
        if len(word) >= spelling.ONE_TYPO:
            stored = [*index.file.words_from(word[0]), *index.file.words_among(spelling.other_starts(word))]
            found += spelling.mistyped(word, stored)
    if foreign or (not is_stored and index.having(Trait.FOREIGN).any()):
        found += spelling.starting_alike(word, similar)
    return found


def _merged(postings: list[Postings], apart_from: Postings) -> Postings:
    slots, places = np.unique(np.concatenate([each for each, _ in postings]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([each for _, each in postings])).astype(np.float32)
    kept = np.isin(slots, apart_from[0], assume_unique=True, invert=True)
    return slots[kept], counts[kept]
