"""Faults in a model's query that the engine would accept, giving a wrong answer that looks true."""

import re
from itertools import islice

from xm.errors import InvalidInput
from xm.schemas.values import fold
from xm.schemas.vocabulary import NAMESPACE
from xm.store.journal.index_keys import as_text
from xm.store.read.lookup import matches
from xm.store.read.serialize import quoted
from xm.store.read.view import View

_TERM = re.compile(rf"<{re.escape(NAMESPACE)}([^>]*)>|(?<![\w:])xm:((?:[\w%.-]*[\w%-])?)")
_STRING_OR_COMMENT = re.compile(r"""<[^<>\s]*>|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|#.*""")
_VARIABLE = re.compile(r"[?$](\w+)")
_PREFIX = re.compile(r"\bprefix\s+([\w-]*):\s*<([^>]*)>", re.IGNORECASE)
_PREDICATE = re.compile(r"xm:[\w%.-]+\s+$")
_STANDARD = ("http://www.w3.org/", "http://purl.org/dc/", "https://xm.dev/ns/")
_LITERALS_CHECKED = 20


def _code(query: str) -> str:
    """The query without its strings and comments."""
    return _STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == "<" else " ", query)


def check_terms(query: str, terms: set[str]) -> None:
    code = _code(query)
    if re.search(r"(?<![\w?$:/#-])(construct|describe)(?![\w:-])", code, re.IGNORECASE):
        raise InvalidInput("use SELECT or ASK")
    for prefix, iri in _PREFIX.findall(code):
        if (prefix == "xm") != (iri == NAMESPACE) or not iri.startswith(_STANDARD):
            raise InvalidInput("declare no prefixes; use those that are given")
    used = {whole or short for whole, short in _TERM.findall(code)} - {""}
    if unknown := sorted(used - terms):
        raise InvalidInput(f"xm:{unknown[0][:128]} is not in the vocabulary")
    if not used:
        raise InvalidInput("the query must read stored data through xm: terms")


def check_columns(query: str, columns: list[str]) -> None:
    """Refuse an answer that was written into the query. A constant may still label a computed column."""
    code = _code(query)
    constant = {
        name
        for names in re.findall(r"\bvalues\s*([^{]*)\{", code, re.IGNORECASE)
        for name in _VARIABLE.findall(names)
        if _VARIABLE.findall(code).count(name) <= 2  # where it is listed, and where it is selected
    }
    definitions = list(re.finditer(r"\bas\s+[?$](\w+)\s*\)", code, re.IGNORECASE))
    # Two passes, since SELECT comes before the patterns that define its variables.
    for found in definitions * 2:
        expression = _enclosed(code, found.start())
        reads_rows = re.search(r"(?<![\w?$:])(count|sum|exists|now)\s*[({]", expression, re.IGNORECASE)
        if not reads_rows and set(_VARIABLE.findall(expression)) <= constant:
            constant.add(found[1])
    if columns and constant >= set(columns):
        raise InvalidInput("the answer is written into the query; compute it from stored data")


def _enclosed(code: str, end: int) -> str:
    """The code from the bracket that is still open at `end` up to `end`."""
    depth = 0
    for start in reversed(range(end)):
        depth += {")": 1, "(": -1}.get(code[start], 0)
        if depth < 0:
            return code[start:end]
    return code[:end]


def check_spellings(view: View, query: str) -> None:
    """Literals match exactly, so a name in another letter case would quietly match nothing."""
    # Where a query ignores case, it does so in an expression. A triple's object still matches exactly.
    ignores_case = re.search(r"\b(lcase|ucase|regex)\s*\(", _code(query), re.IGNORECASE)
    literals = (
        found[1] or found[2]
        for found in _STRING_OR_COMMENT.finditer(query)
        if not ignores_case or _PREDICATE.search(query[max(0, found.start() - 200) : found.start()])
    )
    for text in islice(filter(None, literals), _LITERALS_CHECKED):
        records = islice(matches(view, text, None), 10)
        stored = [as_text(value) for record in records for value in record.fields.values()]
        spelling = next((value for value in stored if fold(value) == fold(text)), None)
        if spelling and text not in stored:
            raise InvalidInput(f"{quoted(text)} is stored as {quoted(spelling)}")
