"""A process that parses RDF from standard input, since deep nesting crashes the parser.

Each line of output is JSON: a subject with a run of its statements or, last, an object that tells of an
error. A statement is a predicate, an object, the object's datatype or `@language` (null for a resource), and
a graph.
"""

import os
import resource
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from pydantic_core import to_json
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, parse

from xm.schemas.vocabulary import NAMESPACE, PREFIXES

MAX_MEMORY = 2**30
# The node never learns where the file lay, so relative IRIs are resolved against this.
BASE = "file:///"


_RUN_CHARACTERS = 100_000
_TAGGED = {PREFIXES["rdf"] + name for name in ("langString", "dirLangString")}


def _name(term: Any) -> str:
    return term.value if type(term) is NamedNode else str(term)


def _print(line: object) -> None:
    sys.stdout.buffer.write(to_json(line) + b"\n")


def _print_runs(quads: Iterable[Quad]) -> None:
    for subject, own in groupby(quads, attrgetter("subject")):
        run, size = [], 0
        for quad in own:
            value, graph, predicate = quad.object, quad.graph_name, quad.predicate.value
            kind: str | None
            if type(value) is Literal:
                text, kind = value.value, value.datatype.value
                if kind in _TAGGED:
                    kind = f"@{value.language}"
            else:
                text, kind = _name(value), "triple term" if type(value) is Triple else None
            run.append((predicate, text, kind, graph.value if type(graph) is NamedNode else None))
            if (size := size + len(predicate) + len(text)) > _RUN_CHARACTERS:
                _print((_name(subject), run))
                run, size = [], 0
        if run:
            _print((_name(subject), run))


def _confine(size: int) -> None:
    os.nice(5)
    # A long prefix that is used often makes the output many times the input.
    for limit, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, 20 + size // 200_000),
        (resource.RLIMIT_FSIZE, 2**26 + 40 * size),
        (resource.RLIMIT_AS, MAX_MEMORY),
    ):
        with suppress(ValueError):  # the limit is lower already, or the system has no such limit
            resource.setrlimit(limit, (most, most))


def main() -> None:
    _confine(os.fstat(0).st_size)
    format = RdfFormat.from_extension(sys.argv[1])
    try:
        if format == RdfFormat.JSON_LD:
            # JSON-LD drops a key that no context defines. This context defines them all.
            start = f'{{"@context":{{"@vocab":"{NAMESPACE}"}},"@graph":['.encode()
            quads = parse(start + sys.stdin.buffer.read() + b"]}", format, base_iri=BASE, lenient=True)
        else:
            quads = parse(sys.stdin.buffer, format, base_iri=BASE)
        _print_runs(quads)
    except SyntaxError as error:
        _print({"error": error.msg, "line": error.lineno})


if __name__ == "__main__":
    main()
