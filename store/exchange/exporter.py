"""Writing one view in a chosen format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, cast

from xm.errors import InvalidInput, NotFound
from xm.schemas.vocabulary import PREFIXES
from xm.store.exchange import formats, jsonl, tables
from xm.store.journal.entity import Entity
from xm.store.read.scope import Scope
from xm.store.read.selection import EXPIRING, LINKS, RECORDS, TEXTS, Selection
from xm.store.read.serialize import Json, quoted
from xm.store.read.view import View
from xm.types.sessions import Session

_ENTITIES_BETWEEN_REPORTS = 5000


@dataclass(frozen=True)
class Export:
    output: IO[bytes]
    format: str
    type: str | None
    notice: Callable[[str], None]
    progress: Callable[[str], None]

    def run(self, view: View, sessions: list[Session]) -> Json:
        if self.type is not None:
            view, sessions = self._one_type(view, self.type), []
        counts = {"records": view.count(RECORDS), "links": view.count(LINKS), "texts": view.count(TEXTS)}
        if self.format == "jsonl":
            self._write(jsonl.lines(view, self._scan(view, RECORDS, TEXTS), sessions))
        elif self.format in formats.TABLES:
            self._write(tables.rows(view, lambda: self._scan(view, RECORDS), self.format))
            counts |= self._left_out(counts, "links", "texts")
        elif self.format in formats.RDF:
            self._write_rdf(view)
            counts |= self._left_out(counts, "texts")
            if any(view.scan(RECORDS.also("e.memory_type IS NOT NULL OR e.derived"))):
                self.notice("RDF holds no memory types, nor which records are derived; JSON Lines does")
            if any(view.scan(EXPIRING)):
                self.notice("RDF holds no expiries; JSON Lines does")
        else:
            raise InvalidInput(f"xm reads the {formats.TITLES[self.format]} but does not write one")
        if any(view.scan(Selection("e.kind = 'instruction'"))):
            self.notice("instructions are not exported; see 'xm instruction export'")
        return {"format": self.format, **counts}

    def _one_type(self, view: View, name: str) -> View:
        type_id = view.catalog.type_id(name)
        if not (view.catalog.object(type_id) or any(view.scan(RECORDS.of_type(type_id)))):
            raise NotFound(f"no records of type {quoted(name)} in space '{view.space}'")
        return view.within(Scope(types=frozenset([type_id])))

    def _left_out(self, counts: dict[str, int], *names: str) -> dict[str, int]:
        for name in names:
            if counts[name]:
                self.notice(f"{formats.TITLES[self.format]} leaves out the {name}; JSON Lines holds them")
        return dict.fromkeys(names, 0)

    def _scan(self, view: View, *selections: Selection) -> Iterator[Entity]:
        for done, entity in enumerate((e for each in selections for e in view.scan(each)), start=1):
            if done % _ENTITIES_BETWEEN_REPORTS == 0:
                self.progress(f"{done:,} records")
            yield entity

    def _write(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.output.write(text.encode())

    def _write_rdf(self, view: View) -> None:
        # Only here: the daemon otherwise leaves Oxigraph to its workers.
        from pyoxigraph import RdfFormat, serialize

        from xm.store.rdf.mapping import as_quads, current_triples

        entities = self._scan(view, RECORDS, LINKS)
        quads = (quad for entity in entities for quad in as_quads(current_triples(view, entity)))
        format = cast(RdfFormat, RdfFormat.from_extension(formats.RDF[self.format]))
        used = ("xm", "rdf", "xsd", "prov", "dcterms")
        serialize(quads, self.output, format, prefixes={name: PREFIXES[name] for name in used})
