"""Identifiers and error codes in a question, which a near miss must never outrank."""

import re

import numpy as np

from xm.store.search.index import Flags, Index
from xm.store.text.terms import index_terms

_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_.:/][A-Za-z0-9]+)*")
# It joins letters to digits, or has an underscore, a hump or a file's extension.
_IDENTIFIER = re.compile(r"[A-Za-z].*\d|\d.*[A-Za-z]|_|[a-z][A-Z]|[A-Za-z]{2}\.[a-z]{2}")
# Such as 5th, 10am and 3-day.
_QUANTITY = re.compile(r"[\d.:]+(?:-[a-z-]+|[A-Za-z]{1,3})")
_JOINERS = re.compile("[-_.:/]")
_LONGEST = 200
_MOST = 16


def holders(index: Index, text: str) -> Flags | None:
    """The documents that themselves hold one of the text's identifiers, if it has any."""
    tokens = [token for token in _TOKEN.findall(text) if len(token) <= _LONGEST]
    identifiers = [token for token in tokens if _IDENTIFIER.search(token) and not _QUANTITY.fullmatch(token)]
    if not identifiers:
        return None
    holds = np.zeros(index.size, np.bool_)
    for identifier in identifiers[:_MOST]:
        holds[index.holders(index_terms(_JOINERS.sub("", identifier).lower())[0])] = True
    return holds
