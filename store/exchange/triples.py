"""The triples of a file by subject, in the staging database. A separate process parses them."""

import json
import marshal
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter
from typing import IO

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.vocabulary import PREFIXES
from xm.store.exchange.formats import RDF
from xm.store.exchange.items import MAX_LINE_CHARACTERS, Source

MAX_TERMS = 100_000
TYPE = PREFIXES["rdf"] + "type"

_WATCH_SECONDS = 0.02

# A predicate, an object, its datatype or `@language` (None for a resource), and a graph.
Statement = tuple[str, str, str | None, str | None]


class Triples:
    """Subjects keep the file's order. A blank node counts as a subject even if it is only ever an object."""

    def __init__(self, source: Source) -> None:
        self._source, self._db = source, source.staging
        self.types: set[str] = set()
        self.predicates: set[str] = set()
        self._db.executescript(
            """CREATE TABLE runs (s TEXT, statements BLOB);
               CREATE TABLE blanks (s TEXT);
               CREATE TABLE subjects (n INTEGER PRIMARY KEY, s TEXT UNIQUE, role TEXT)"""
        )
        with closing(_parsed(source)) as lines:
            self._db.executemany("INSERT INTO runs VALUES (?, ?)", self._runs(lines))
        self._db.executescript(
            """CREATE INDEX runs_by_subject ON runs (s);
               INSERT OR IGNORE INTO subjects (s) SELECT s FROM runs ORDER BY rowid;
               INSERT OR IGNORE INTO subjects (s) SELECT s FROM blanks ORDER BY rowid"""
        )

    def by_subject(self, *, with_role: bool = False) -> Iterator[tuple[str, Iterator[Statement]]]:
        rows = self._db.execute(
            """SELECT s, statements FROM subjects LEFT JOIN runs USING (s)
               WHERE role IS NOT NULL OR NOT ? ORDER BY n, runs.rowid""",
            (with_role,),
        )
        for subject, runs in groupby(rows, itemgetter(0)):
            yield subject, chain.from_iterable(marshal.loads(run) for _, run in runs if run)

    def give_role(self, subject: str, role: str) -> None:
        self._db.execute("UPDATE subjects SET role = ? WHERE s = ?", (role, subject))

    def find(self, term: str) -> tuple[int, str | None] | None:
        """The term's position among the subjects and its role, or None if it is no subject."""
        return next(self._db.execute("SELECT n, role FROM subjects WHERE s = ?", (term,)), None)

    def _runs(self, lines: Iterator[str]) -> Iterator[tuple[str, bytes]]:
        for line in lines:
            self._source.step()
            if isinstance(run := self._source.scrub(json.loads(line), line), dict):
                self._source.place = run["line"]
                raise _invalid(run["error"])
            subject, statements = run
            for predicate, text, kind, _ in statements:
                if kind is None and text.startswith("_:"):
                    self._db.execute("INSERT INTO blanks VALUES (?)", (text,))
                if predicate != TYPE:
                    self.predicates.add(predicate)
                elif kind is None:
                    self.types.add(text)
            if max(len(self.types), len(self.predicates)) > MAX_TERMS:
                raise LimitExceeded(f"a file uses at most {MAX_TERMS:,} types, and as many properties")
            yield subject, marshal.dumps(statements)


def _invalid(cause: str) -> InvalidInput:
    if "remote context" in cause:
        return InvalidInput(
            "the JSON-LD names a remote context, and xm fetches nothing; put it in the file, "
            'or a vocabulary in its place, like "@context": {"@vocab": "https://schema.org/"}'
        )
    return InvalidInput(f"not valid RDF: {cause[:300]}")


def _parsed(source: Source) -> Generator[str, None, None]:
    """The parser's lines, as it writes them."""
    command = [sys.executable, "-P", "-Xutf8", "-m", "xm.store.exchange.rdf_parser", RDF[source.format]]
    (folder,) = source.staging.execute("PRAGMA temp_store_directory").fetchone() or (None,)
    source.file.flush()
    os.lseek(source.file.fileno(), 0, os.SEEK_SET)
    # A file's size can be limited, unlike a pipe's. Its stderr could quote the input, so it is dropped.
    with (
        tempfile.TemporaryFile(dir=folder) as output,
        subprocess.Popen(command, stdin=source.file, stdout=output, stderr=subprocess.DEVNULL) as parser,
    ):
        try:
            yield from _following(source, output, parser)
        finally:
            parser.kill()
    if parser.returncode:
        raise LimitExceeded(
            "the RDF is nested too deeply, or takes too much memory or time to parse; "
            "N-Triples and N-Quads can be of any size"
        )


def _following(source: Source, output: IO[bytes], parser: subprocess.Popen[bytes]) -> Iterator[str]:
    begun, offset = b"", 0
    while True:
        has_ended = parser.poll() is not None
        piece = os.pread(output.fileno(), 2**20, offset)
        offset += len(piece)
        *lines, begun = (begun + piece).split(b"\n")
        if len(begun) > 2 * MAX_LINE_CHARACTERS:
            raise LimitExceeded(f"a triple holds at most {MAX_LINE_CHARACTERS:,} characters")
        yield from map(bytes.decode, lines)
        if not piece:
            if has_ended:
                return
            source.view.check()
            time.sleep(_WATCH_SECONDS)
