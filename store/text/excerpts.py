"""The part of a long text that bears on a question."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from xm.store.text.terms import index_terms

_MOST_MATCHES = 2_000
_LONGEST_WORD = 140
_SENTENCE_END = re.compile(r"[.!?:。]\s|\n")


def excerpt(text: str, terms: Sequence[str], size: int) -> str:
    """About `size` characters that hold the most of these word stems, or else the text's start."""
    if len(text) <= size:
        return text
    first, last = _densest(text, terms, size * 3 // 4)
    # From the start of a sentence, if one is near.
    start = max(0, min(first - (size - (last - first)) // 2, len(text) - size))
    if start and (ended := _SENTENCE_END.search(text, start, first)):
        start = ended.end()
    elif start:
        start = text.find(" ", start, first) + 1 or start
    end = start + size
    if end < len(text):
        end = max(text.rfind(" ", max(last, end - 40), end), 0) or end
    return "…" * (start > 0) + text[start:end].strip() + "…" * (end < len(text))


def mentions(text: str, terms: Sequence[str]) -> bool:
    return bool(_occurrences(text, terms))


def _hides(word: str, terms: set[str]) -> bool:
    """In a script without spaces, a word is a whole sentence, in which the term itself is found."""
    held = terms.intersection(index_terms(word))
    return len(word) <= _LONGEST_WORD and any(term.isascii() or term not in word for term in held)


def _occurrences(text: str, terms: Sequence[str]) -> list[re.Match[str]]:
    # The stem of "policy" is "polici".
    starts = {term: term.removesuffix("i") or term for term in terms}
    lower, literal = f" {text.lower()}", list(starts.values())
    # A term may look unlike its word, as "strass" for "Straße" and "profil" for "getUserProfile".
    unseen = {term for term, start in starts.items() if f" {start}" not in lower}
    if unseen and not unseen.isdisjoint(index_terms(text)):
        literal += [word for word in set(text.split()) if _hides(word, unseen)]
    choices = sorted(literal, key=len, reverse=True)
    pattern = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, choices))})", re.IGNORECASE)
    return list(islice(pattern.finditer(text), _MOST_MATCHES)) if choices else []


def _densest(text: str, terms: Sequence[str], size: int) -> tuple[int, int]:
    found, inside = _occurrences(text, terms), Counter[str]()
    best, span, left = 0, (0, 0), 0
    for each in found:
        inside[each[0].lower()] += 1
        while each.start() - found[left].start() > size:
            inside[found[left][0].lower()] -= 1
            left += 1
        if (count := len(+inside)) > best:
            best, span = count, (found[left].start(), each.end())
    return span
