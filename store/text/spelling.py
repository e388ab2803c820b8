"""Which stored words a typed word may stand for: through a typo, as their start, or as another form."""

import re
from string import ascii_lowercase

from snowballstemmer import algorithms

from xm.store.text.terms import stems_in

# A commit's hash, or a part of an id.
HASH = re.compile(r"(?=[a-z]*[0-9])[0-9a-z]{6,128}")
_HEX = re.compile("[0-9a-f]+")
SHORTEST, _LONGEST = 3, 40

# The fewest letters of a word with one typo, with a wrong first letter, and with two typos.
ONE_TYPO, _WRONG_START, _TWO_TYPOS = 5, 7, 9
_SHORTEST_START, _LONG_HASH = 6, 12
_LONGEST_ENDING = 8
_LANGUAGE_LIST = """
    basque catalan czech danish dutch estonian finnish french german hungarian indonesian irish italian
    lithuanian norwegian polish portuguese romanian serbian spanish swedish turkish
"""
# An earlier Snowball lacks some.
_LANGUAGES = sorted({*_LANGUAGE_LIST.split()} & {*algorithms()})
# Two words that share this much of the shorter one's start may be forms that no stemmer knows.
_SHARED_START = 0.75
_PARTICLES = (
    ("\u05d0", "\u05ea", ("ה", "ו", "ב", "ל", "מ", "ש", "כ", "וה", "מה", "שה")),
    ("\u0621", "\u064a", ("ال", "و", "ب", "ل", "وال", "بال", "لل")),
)


def is_spelled(word: str) -> bool:
    """Whether a word can be mistyped or cut short. In a code such as E1042, every character counts."""
    return (word.isalpha() and SHORTEST <= len(word) <= _LONGEST) or HASH.fullmatch(word) is not None


def _is_long_hash(word: str) -> bool:
    return not word.isdigit() and (len(word) >= _LONG_HASH or _HEX.fullmatch(word) is not None)


def longer_hashes(start: str, stored: list[str]) -> list[str]:
    return [each for each in stored if each.startswith(start) and _is_long_hash(each)]


def abbreviations(hash_: str) -> list[str]:
    """The short forms in which a long hash may have been noted."""
    return [hash_[:size] for size in range(_SHORTEST_START, len(hash_))] if _is_long_hash(hash_) else []


def with_particles(word: str) -> list[str]:
    """Hebrew and Arabic write "the", "and" and some prepositions onto the start of a word."""
    particles = next((each for first, last, each in _PARTICLES if first <= word[0] <= last), ())
    bare = [word, *(word.removeprefix(each) for each in particles if len(word) - len(each) >= SHORTEST)]
    return [particle + each for each in dict.fromkeys(bare) for particle in ("", *particles)]


def other_starts(word: str) -> list[str]:
    """The word with a typo in its first letter mended in every way."""
    if len(word) < _WRONG_START or not word.isascii():
        return []
    mended = [letter + rest for letter in ascii_lowercase for rest in (word, word[1:])]
    return [*mended, word[1:], word[1] + word[0] + word[2:]]


def mistyped(word: str, stored: list[str]) -> list[str]:
    """The stored words that need the fewest changes of a letter."""
    if len(word) < ONE_TYPO or not stored:
        return []
    from rapidfuzz.distance import OSA  # only here: most questions have no unknown word
    from rapidfuzz.process import extract

    most = 2 if len(word) >= _TWO_TYPOS else 1
    found = extract(word, stored, scorer=OSA.distance, score_cutoff=most, limit=None)
    near = [(changes, each) for each, changes, _ in found if changes and each.isalpha()]
    return [each for changes, each in near if changes == near[0][0]]


def completions(word: str, stored: list[str]) -> list[str]:
    """Such as "postgresql" for "postgres", and compounds in languages that join their words."""
    return [each for each in stored if each.startswith(word)] if len(word) >= _SHORTEST_START else []


def starting_alike(word: str, stored: list[str]) -> list[str]:
    """Such as "Helsingissä" for "Helsinki", whose stem changes."""
    from rapidfuzz.distance import Prefix

    shared = ((each, Prefix.similarity(word, each)) for each in stored)
    return [
        each
        for each, size in shared
        if size >= max(_SHORTEST_START, _SHARED_START * min(len(word), len(each)))
    ]


def forms(word: str, stored: list[str], shortest_stem: int) -> list[str]:
    """The stored words that have the same stem in some language. One word cannot tell which it is in."""
    start = word[: max(SHORTEST, len(word) - _LONGEST_ENDING)]
    similar = [each for each in stored if each.startswith(start) and each != word]
    found: dict[str, None] = {}
    for language in _LANGUAGES if similar else ():
        stem, *others = stems_in(language, [word, *similar])
        if len(stem) >= shortest_stem:
            found |= {each: None for each, other in zip(similar, others, strict=True) if other == stem}
    return list(found)
