"""The terms of the search index: word stems, whole codes, and a digest for each short value."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import filterfalse
from typing import Any, cast

from snowballstemmer import stemmer

from xm.schemas.values import normalized
from xm.store.text.words import all_words, content_words, is_stop_word, normal, with_characters

MAX_QUERY_TERMS = 64
NAME_WORDS = 3
# Besides letters and digits, a term may hold these.
SIGNS = "+#.-$%@"
_NAME_CHARACTERS = 80
_LONGEST_TERM = 100
_STEMS_KEPT = 50_000

# Accents, and the optional marks of Hebrew and Arabic. Russian endings need the breve of their й.
_MARKS = re.compile(
    "[\u0300-\u0305\u0307-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670]|(?<!и)\u0306"
)
_CAMEL_CASE = re.compile(r"\b[A-Za-z0-9_]*?[a-z][A-Z]\w*", re.ASCII)
_HAS_HUMP = re.compile("[A-Z](?<=[a-z].)")
_HAS_JOINER = re.compile("[-_.:/][A-Za-z0-9]")
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COMPOUND = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]+(?:[-_.:/][A-Za-z0-9]+)+")
_JOINERS = str.maketrans("", "", "-_.:/")
_HAS_SIGN = re.compile(r"[+#.-](?:(?<=[a-z][+#])|(?<=[a-z]-)(?![a-z0-9])|(?<=\.)(?<!\w\.)\w)")
# C++, C#, A+ and AB-; .NET and .env.
_SIGNED = re.compile(
    r"(?<![a-z0-9])(?:[a-z]{1,20}(?:\+\+|[+#](?![a-z0-9+#]))|(?<![-'’])[a-z]{1,2}-(?![a-z0-9>-]))"
    r"|(?<![^\s(\"'`/])\.[a-z]{2,20}(?![a-z0-9])"
)
# $50, -18, --force, #ops and @bo; 50% and B♭; and a C that is neither C# nor C++.
# Each starts with a fixed set of characters or is seldom needed, since any other scan is ten times slower.
_MARK_BEFORE = re.compile(r"[$€£¥#@-](?<![\w$#@-].)(?:\d{1,20}|-?[a-z][a-z0-9]{0,30})")
_MARK_AFTER = re.compile(r"\b(?:\d{1,9}%|[a-g]♭)")
_LONE_LETTER = re.compile(r" ([b-hj-z])(?![\w'’+#♭-]|\.\w)")
_HAS_VERSION = re.compile(r"\.[0-9]")
_VERSION = re.compile(r"(?<![0-9])(?<![0-9]\.)[0-9]{1,9}(?:\.[0-9]{1,9}){1,5}(?![0-9])")

# A script other than Latin says well enough which Snowball stemmer to use.
_LANGUAGE_OF_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}


def _stemmer_of(language: str) -> Any:
    """PyStemmer's where that is installed, and otherwise the same algorithm in Python."""
    made = stemmer(language)
    made.maxCacheSize = 0  # its cache costs more than it saves
    return made


class _Stemmers(threading.local):
    def __init__(self) -> None:
        self.of = cache(_stemmer_of)


_stemmers = _Stemmers()


def stems_in(language: str, words: list[str]) -> list[str]:
    return cast(list[str], _stemmers.of(language).stemWords(words))


class _EnglishStems(dict[str, str]):
    """Looking a word up is six times quicker than stemming it again."""

    def __missing__(self, word: str) -> str:
        if word.isdigit():
            return word
        if len(self) >= _STEMS_KEPT:
            self.clear()
        return self.setdefault(word, _stemmers.of("english").stemWord(word))


_english_stem = _EnglishStems().__getitem__


def stems(words: list[str]) -> list[str]:
    """Words in Latin letters are taken for English. `xm.store.text.spelling` covers the other languages."""
    if max(map(len, words), default=0) > _LONGEST_TERM:
        words = [word[:_LONGEST_TERM] for word in words]
    if "".join(words).isascii():
        return list(map(_english_stem, words))
    scripts = (unicodedata.name(word[0], "").partition(" ")[0] if word else "" for word in words)
    return [
        _stemmers.of(_LANGUAGE_OF_SCRIPT.get(script, "english")).stemWord(word) or word
        for script, word in zip(scripts, words, strict=True)
    ]


@cache
def plain_letters() -> dict[int, str]:
    """Each letter as people type it without its key: ø as o, ł as l, æ as ae. Each digit as in ASCII."""
    from anyascii import anyascii

    letters = filter(str.isalpha, map(chr, [*range(0xC0, 0x2B0), *range(0x1E00, 0x1F00)]))
    latin = {ord(each): plain for each in letters if (plain := anyascii(each).lower()).isalpha()}
    digits = {code: str(int(chr(code))) for code in range(0x660, 0x1100) if chr(code).isdecimal()}
    # Persian and Arabic keyboards give different codes for these two letters.
    return latin | digits | {0x6A9: "\u0643", 0x6CC: "\u064a"}


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    return _MARKS.sub("", normalized("NFD", normal(text))).translate(plain_letters())


def signed_names(text: str) -> list[str]:
    """The names that a sign tells apart, such as C++ and C#."""
    text = normal(text).replace("♯", "#").replace("−", "-")
    return _SIGNED.findall(text) if _HAS_SIGN.search(text) else []


def needs_its_sign(name: str) -> bool:
    """C is not C++, but a longer name such as Notepad++ means much the same without its sign."""
    return name[0] == "." or len(name.strip(SIGNS)) <= 2


def versions(text: str) -> list[str]:
    return _VERSION.findall(text) if _HAS_VERSION.search(text) else []


def _marked(whole: str, part: str) -> list[str]:
    """Terms that only the very spelling has. They add to the words, which match without their marks too.

    `part` holds at least all of the text that is no plain word.
    """
    text = f" {normal(part)}"
    found = _MARK_BEFORE.findall(text) + _LONE_LETTER.findall(f" {normal(whole)}")
    if "%" in text or "♭" in text:
        found += _MARK_AFTER.findall(text)
    if _HAS_VERSION.search(text):
        found += [each[0] for each in _VERSION.finditer(text) if not text.startswith("-", each.end())]
    return [f"{each}." for each in found]


def _compounds(text: str) -> list[str]:
    """Each identifier as one word, so that `E-1042` outranks a text with "E" and "1042" apart."""
    found = _COMPOUND.findall(text) if _HAS_JOINER.search(text) else []
    return [word.translate(_JOINERS).lower() for word in found]


def index_words(text: str) -> list[str]:
    """The words of a stored text. An identifier such as `userId` gives itself and its parts."""
    parts = [_HUMP.sub(" ", word) for word in _CAMEL_CASE.findall(text)] if _HAS_HUMP.search(text) else []
    return with_characters(unaccented(" ".join([text, *parts])))


def index_codes(text: str) -> list[str]:
    """The terms that a stored text has besides its stems. The version 2.10.1 is also a 2.10."""
    # A code is no plain word, and most words are.
    rest = " ".join(filterfalse(str.isalpha, text.split()))
    numbers = [version.split(".") for version in versions(rest)]
    series = [".".join(parts[:count]) for parts in numbers for count in range(2, len(parts) + 1)]
    return [*_compounds(rest), *signed_names(rest), *_marked(text, rest), *series]


def index_terms(text: str) -> list[str]:
    return stems(index_words(text)) + index_codes(text)


def query_words(text: str) -> list[str]:
    # The C of C# would match C++ too.
    letters = {name.strip(SIGNS) for name in signed_names(text) if len(name.strip(SIGNS)) == 1}
    return [word for word in content_words(unaccented(text)) if word not in letters]


def query_terms(text: str) -> list[str]:
    terms = [
        *stems(query_words(text)),
        *_compounds(text),
        *signed_names(text),
        *versions(text),
        *_marked(text, text),
    ]
    return list(dict.fromkeys(terms))[:MAX_QUERY_TERMS]


def subject_terms(text: str) -> list[str]:
    """Without signs and versions, since statements that differ only in those are on one subject."""
    return list(dict.fromkeys([*stems(content_words(unaccented(text))), *_compounds(text)]))[:MAX_QUERY_TERMS]


def digest_term(text: str) -> str:
    # The sign cannot be part of a word.
    return "§" + blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def is_digest(term: str) -> bool:
    return term.startswith("§")


def _is_name(words: Iterable[str]) -> bool:
    return not all(map(is_stop_word, words))


def name_term(value: str) -> str | None:
    """The term for a whole value that is short enough to be a name."""
    return _name_term(value) if len(value) <= _NAME_CHARACTERS else None


@lru_cache(1_024)
def _name_term(value: str) -> str | None:
    words = all_words(unaccented(value))
    return digest_term(" ".join(words)) if len(words) <= NAME_WORDS and _is_name(words) else None


def name_terms_in(text: str) -> dict[str, list[str]]:
    """The terms of all the names that a question could hold, each with its words."""
    words = all_words(unaccented(text))[:MAX_QUERY_TERMS]
    phrases = (words[i : i + n] for n in range(NAME_WORDS, 0, -1) for i in range(len(words) - n + 1))
    return {digest_term(" ".join(phrase)): phrase for phrase in phrases if _is_name(phrase)}
