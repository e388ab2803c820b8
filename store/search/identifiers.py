"""Identifiers, versions and ids in a question, which a near miss must never outrank."""

import re
from itertools import islice

import numpy as np

from xm.store.read.lookup import by_part_of_id
from xm.store.read.view import View
from xm.store.search.index import Floats, Index
from xm.store.search.matching import terms_of
from xm.store.search.query import Query
from xm.store.text.spelling import HASH
from xm.store.text.terms import needs_its_sign, query_words, signed_names, stems, versions

_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_.:/][A-Za-z0-9]+)*")
# It joins letters to digits, or has an underscore, a hump or a file's extension.
_IDENTIFIER = re.compile(r"[A-Za-z].*\d|\d.*[A-Za-z]|_|[a-z][A-Z]|[A-Za-z]{2}\.[a-z]{2}")
# Such as 5th, 10am and 3-day.
_QUANTITY = re.compile(r"[\d.:]+(?:-[a-z-]+|[A-Za-z]{1,3})")
_VERSION = re.compile(r"[vV]\d+(?:\.\d+)+|\d+(?:\.\d+){2,}")
_JOINERS = re.compile("[-_.:/]")
_ID = re.compile(r"\b[0-9a-f]{8,24}\b")
_LONGEST = 200
_MOST, _MOST_IDS = 16, 2
# For a hash that is longer or shorter than the typed one.
_IN_PART = 0.5


def _exact_terms(text: str) -> list[str]:
    terms = list(filter(needs_its_sign, signed_names(text)))
    for token in (token for token in _TOKEN.findall(text) if len(token) <= _LONGEST):
        if _VERSION.fullmatch(token):
            terms += versions(token)
        elif _IDENTIFIER.search(token) and not _QUANTITY.fullmatch(token):
            joined = _JOINERS.sub("", token).lower()
            terms += [joined] if joined != token.lower() else stems([joined])
    return terms[:_MOST]


def holders(view: View, index: Index, query: Query) -> Floats | None:
    """1 for the documents that themselves hold one of the text's identifiers, if it has any."""
    text, terms = query.text, terms_of(index, query.text)
    whole = [slots for slots, _ in index.postings(_exact_terms(text)).values()]
    if query.is_look_up:
        # The word as it was typed goes before its other spellings.
        whole += [term.exact[0] for term in terms.values() if term.spellings]
    for id_ in _ID.findall(text.lower())[:_MOST_IDS]:
        records = [record] if (record := view.get(id_)) else by_part_of_id(view, id_, None, dead=False)
        whole += [np.array(index.slots_of(each.n), np.intp) for each in islice(records, _MOST)]
    hashes = stems([word for word in query_words(text) if HASH.fullmatch(word)])
    if not (whole or hashes):
        return None
    holds = np.zeros(index.size, np.float32)
    for name in terms.keys() & hashes:
        holds[terms[name].near[0]] = _IN_PART
    for slots in whole:
        holds[slots] = 1
    return holds
