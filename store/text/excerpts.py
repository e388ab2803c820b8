"""The part of a long text that bears on a question."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

_MOST_MATCHES = 2_000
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


def _densest(text: str, terms: Sequence[str], size: int) -> tuple[int, int]:
    # The stem of "policy" is "polici".
    starts = [re.escape(term.removesuffix("i") or term) for term in terms]
    pattern = re.compile(rf"(?<![a-z])(?:{'|'.join(starts)})", re.IGNORECASE)
    found, inside = list(islice(pattern.finditer(text), _MOST_MATCHES)) if terms else [], Counter[str]()
    best, span, left = 0, (0, 0), 0
    for each in found:
        inside[each[0].lower()] += 1
        while each.start() - found[left].start() > size:
            inside[found[left][0].lower()] -= 1
            left += 1
        if (count := len(+inside)) > best:
            best, span = count, (found[left].start(), each.end())
    return span
