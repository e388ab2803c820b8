"""The terms of the search index: word stems, whole identifiers, and a digest for each short value."""

import re
import threading
from hashlib import blake2b

from Stemmer import Stemmer

from xm.schemas.values import normalized
from xm.store.text.words import all_words, content_words, is_stop_word, normal, with_characters

MAX_QUERY_TERMS = 64
NAME_WORDS = 3
_NAME_CHARACTERS = 80
_LONGEST_TERM = 100

_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL_CASE = re.compile(r"\b[A-Za-z0-9_]*?[a-z][A-Z]\w*", re.ASCII)
_HAS_HUMP = re.compile("[a-z][A-Z]")
_HAS_JOINER = re.compile("[-_.:/][A-Za-z0-9]")
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COMPOUND = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]+(?:[-_.:/][A-Za-z0-9]+)+")
_JOINERS = str.maketrans("", "", "-_.:/")


class _Stemmers(threading.local):
    def __init__(self) -> None:
        self.english = Stemmer("english", 0)  # its cache costs more than it saves


_stemmers = _Stemmers()


def stems(words: list[str]) -> list[str]:
    return list(_stemmers.english.stemWords([word[:_LONGEST_TERM] for word in words]))


def _unaccented(text: str) -> str:
    return text if text.isascii() else _ACCENTS.sub("", normalized("NFD", normal(text)))


def _compounds(text: str) -> list[str]:
    """Each identifier as one word, so that `E-1042` outranks a text with "E" and "1042" apart."""
    found = _COMPOUND.findall(text) if _HAS_JOINER.search(text) else []
    return [word.translate(_JOINERS).lower() for word in found]


def index_terms(text: str) -> list[str]:
    """The terms of a stored text. An identifier such as `userId` is indexed whole and by its parts."""
    parts = [_HUMP.sub(" ", word) for word in _CAMEL_CASE.findall(text)] if _HAS_HUMP.search(text) else []
    return stems(with_characters(_unaccented(" ".join([text, *parts]))) + _compounds(text))


def query_terms(text: str) -> list[str]:
    return list(dict.fromkeys(stems(content_words(_unaccented(text)) + _compounds(text))))[:MAX_QUERY_TERMS]


def _name_term(words: list[str]) -> str:
    # The sign cannot be part of a word.
    return "§" + blake2b(" ".join(words).encode(), digest_size=8).hexdigest()


def name_term(value: str) -> str | None:
    """The term for a whole value that is short enough to be a name."""
    words = all_words(_unaccented(value)) if len(value) <= _NAME_CHARACTERS else []
    return _name_term(words) if len(words) <= NAME_WORDS and not all(map(is_stop_word, words)) else None


def name_terms_in(text: str) -> dict[str, list[str]]:
    """The terms of all the names that a question could hold, each with its words."""
    words = all_words(_unaccented(text))[:MAX_QUERY_TERMS]
    phrases = (words[i : i + n] for n in range(NAME_WORDS, 0, -1) for i in range(len(words) - n + 1))
    return {_name_term(phrase): phrase for phrase in phrases if not all(map(is_stop_word, phrase))}
