"""Running one read-only query, with W3C results JSON as its outcome."""

import io
import json
import re
import secrets
from itertools import islice
from typing import Any

from pyoxigraph import Quad, QueryResultsFormat, QuerySolutions, QueryTriples, Store

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.vocabulary import PREFIXES
from xm.store.rdf.limits import MAX_ROWS

_SERVICE = re.compile("service", re.IGNORECASE)
_SERVICE_CLAUSE = re.compile(r"service(\s*silent)?", re.IGNORECASE)
_UPDATE = re.compile(
    r"(?:\s|#.*|(?:prefix|base)[^<]*<[^>]*>)*+(insert|delete|load|clear|drop|create|copy|move|add|with)\b",
    re.IGNORECASE,
)
_POSITION = re.compile(r"error at (\d+):(\d+): (.*)", re.DOTALL)
_CAUSE = re.compile(r"[A-Z][A-Za-z]+(?: [\w*]+){2,}")
_TRIPLE = "?subject ?predicate ?object"
_EXCERPT = 30


class _BoundedBuffer(io.BytesIO):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    def write(self, data: Any, /) -> int:
        if self.tell() + len(data) > self._limit:
            raise LimitExceeded(f"the result is larger than {self._limit >> 20} MiB; add a LIMIT")
        return super().write(data)


def run_query(store: Store, query: str, max_bytes: int) -> bytes:
    _refuse_service(query)
    output = _BoundedBuffer(max_bytes)
    try:
        results = store.query(query, prefixes=PREFIXES)
        if isinstance(results, QueryTriples):
            results = _as_solutions(results)
        results.serialize(output, QueryResultsFormat.JSON)
    except SyntaxError as error:
        raise _syntax_error(query, error) from None
    except RuntimeError as error:
        raise InvalidInput(f"the query cannot run: {error}") from None
    answer = output.getvalue()
    # This text separates any two rows, so most answers need not be parsed to be counted.
    if answer.count(b"},{") >= MAX_ROWS:
        _check_rows(len(json.loads(answer)["results"]["bindings"]))
    return answer


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise LimitExceeded(f"the result has more than {MAX_ROWS:,} rows; add a LIMIT")


def _as_solutions(triples: QueryTriples) -> QuerySolutions:
    quads = [Quad(*triple) for triple in islice(triples, MAX_ROWS + 1)]
    _check_rows(len(quads))
    graph = Store()
    graph.extend(quads)
    solutions = graph.query(f"SELECT {_TRIPLE} {{ {_TRIPLE} }} ORDER BY {_TRIPLE}")
    assert isinstance(solutions, QuerySolutions)
    return solutions


def _refuse_service(query: str) -> None:
    """SERVICE makes the engine send HTTP requests, and no pattern finds every spelling of it.

    With letters put inside each `service`, names and strings still parse, and the keyword does not.
    The letters are random, or a declared prefix could make the altered keyword parse as a name.
    """
    if not _SERVICE.search(query):
        return
    letters = "".join(secrets.choice("ghijklmnopq") for _ in range(24))
    if _parse_error(_SERVICE.sub(lambda word: word[0][:3] + letters + word[0][3:], query)) is None:
        return
    # This copy keeps every position, so an ordinary mistake is reported at the right place.
    error = _parse_error(_SERVICE.sub(lambda word: word[0][:-1] + "x", query))
    if error is None or _parse_error(_SERVICE_CLAUSE.sub("GRAPH", query)) is None:
        raise InvalidInput("SERVICE is refused: a query reads this space and nothing else")
    raise _syntax_error(query, error)


def _parse_error(query: str) -> SyntaxError | None:
    try:
        Store().query(query, prefixes=PREFIXES)
    except SyntaxError as error:
        return error
    except RuntimeError:
        pass  # it parsed
    return None


def _syntax_error(query: str, error: SyntaxError) -> InvalidInput:
    if update := _UPDATE.match(query):
        return InvalidInput(
            f"SPARQL updates ({update[1].upper()}) are refused; write with 'xm node' or 'xm apply'"
        )
    if not (position := _POSITION.match(str(error))):
        return InvalidInput(f"SPARQL syntax error: {str(error)[:200]}")
    # The parser names the furthest place that it tried, and lists its causes among pages of grammar.
    line, column = int(position[1]), int(position[2])
    message = f"SPARQL syntax error at or shortly before line {line}, column {column}"
    if before := query.split("\n")[line - 1][: column - 1][-_EXCERPT:]:
        message += f" ({before!r})"
    return InvalidInput("; ".join([message, *_CAUSE.findall(" ".join(position[3].split()))]))
