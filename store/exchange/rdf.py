"""RDF as records and links: the reverse of store/rdf/mapping.py, widened to any vocabulary."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from itertools import count, groupby
from urllib.parse import unquote

from xm.errors import LimitExceeded, XmError
from xm.schemas.times import parse_time
from xm.schemas.vocabulary import NAMESPACE, PREFIXES, XSD
from xm.store.exchange.items import Item, Link, Record, Source
from xm.store.exchange.jsonl import record_of
from xm.store.exchange.triples import TYPE, Statement, Triples
from xm.store.journal.entity import Fields, encode
from xm.store.journal.ids import ID, IRI_PREFIX
from xm.store.read.serialize import quoted
from xm.store.write.link_edits import MAX_ROLES
from xm.store.write.validation import MAX_RECORD_CHARACTERS
from xm.wire import parse_json

_BOOKKEEPING = {
    PREFIXES["dcterms"] + "date": "at",
    PREFIXES["dcterms"] + "created": "created_at",
    PREFIXES["dcterms"] + "modified": "updated_at",
    PREFIXES["dcterms"] + "isPartOf": "session",
    PREFIXES["prov"] + "wasAttributedTo": "origin",
    PREFIXES["prov"] + "invalidatedAtTime": "archived",
}
# Properties that the import adds, for a subject's IRI, its further types and its graphs.
_ADDED = ("iri", "types", "graph")
_UNTYPED = "resource"
_RELATION, _SOURCE = "relation", "source of links"
_TEXTS = {XSD + name for name in ("string", "date", "dateTime")}
_JSON = PREFIXES["rdf"] + "JSON"
_INTEGER_TYPE = re.compile(r"(?i).*integer|(unsigned)?(long|int|short|byte)")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(slots=True)
class _Description:
    types: dict[str, None] = field(default_factory=dict)
    graphs: dict[str, None] = field(default_factory=dict)
    bookkeeping: Fields = field(default_factory=dict)
    # By name and language.
    values: dict[str, dict[str, list[object]]] = field(default_factory=dict)
    # The predicates and objects that point at records. At most one more than a relation can have is kept.
    ends: set[tuple[str, str]] = field(default_factory=set)


def read(source: Source) -> Iterator[Item]:
    digest = sha256()
    while text := source.file.read(2**20):
        digest.update(text.encode())
    yield from _Graph(source, digest.hexdigest()).items()


class _Graph:
    def __init__(self, source: Source, digest: str) -> None:
        self._source, self._triples, self._digest = source, Triples(source), digest
        self._types = self._names(self._triples.types, ())
        self._properties = self._names(self._triples.predicates, _ADDED)

    def _names(self, terms: Iterable[str], reserved: tuple[str, ...]) -> dict[str, str]:
        """Each term's local name. Where terms share one, xm's own or else the first by IRI gets it."""
        names, taken, numbers = {}, set(), {name: count(2) for name in reserved}
        terms = [iri for iri in terms if not iri.startswith("_:")]
        for iri in sorted(terms, key=lambda iri: (not iri.startswith(NAMESPACE), iri in _BOOKKEEPING, iri)):
            own = iri.startswith(NAMESPACE)
            last = iri.removeprefix(NAMESPACE) if own else re.split("[#/:]", iri.rstrip("#/:"))[-1]
            name = local = self._source.scrub(unquote(last))
            while name in taken or (name in reserved and not own):
                name = f"{local}_{next(numbers.setdefault(local, count(2)))}"
            taken.add(name)
            names[iri] = name
            if name != local and iri not in _BOOKKEEPING:
                self._source.notice(f"<{iri[:200]}> is named {quoted(name)}, since {quoted(local)} is taken")
        return names

    def items(self) -> Iterator[Item]:
        """All records, and then what links them."""
        for subject, statements in self._triples.by_subject():
            self._at(subject)
            about = self._describe(subject, statements)
            if self._is_relation(subject, about):
                self._triples.give_role(subject, _RELATION)
                continue
            if about.ends:
                self._triples.give_role(subject, _SOURCE)
            yield self._record(subject, about)
        for subject, statements in self._triples.by_subject(with_role=True):
            self._at(subject)
            if self._is_record(subject):
                identity = self._identity(subject)
                for name, target in self._links(statements):
                    yield Link(name, {"source": identity, "target": target})
            else:
                roles = list(statements)
                type_ = next(iter(self._describe(subject, roles).types))
                yield Link(type_, dict(self._links(roles)), _own_id(subject))

    def _at(self, subject: str) -> None:
        self._source.place = "a blank node" if subject.startswith("_:") else f"<{subject[:200]}>"

    def _identity(self, term: str) -> str:
        if term.startswith("_:") and (found := self._triples.find(term)):
            # A blank node means nothing outside its file, and the parser makes up labels at random.
            return f"blank:{self._digest}:{found[0]}"
        return _own_id(term) or f"iri:{term}"

    def _is_record(self, term: str) -> bool:
        found = self._triples.find(term)
        return found[1] != _RELATION if found else self._source.is_stored(self._identity(term))

    def _links(self, statements: Iterable[Statement]) -> Iterator[tuple[str, str]]:
        for (predicate, target), _ in groupby(each[:2] for each in statements if each[2] is None):
            if not (predicate == TYPE and target in self._types) and self._is_record(target):
                yield self._properties.get(predicate, "type"), self._identity(target)

    def _describe(self, subject: str, statements: Iterable[Statement]) -> _Description:
        about, size = _Description(), 0
        bookkeeping = _BOOKKEEPING if _own_id(subject) else {}
        for predicate, text, kind, graph in statements:
            if graph:
                self._source.notice("named graphs were merged; 'graph' says in which a record was described")
                about.graphs[graph] = None
            if (key := bookkeeping.get(predicate)) and key not in about.bookkeeping:
                about.bookkeeping[key] = text
            elif kind is None and predicate == TYPE and text in self._types:
                about.types[self._types[text]] = None
            elif kind is None and self._is_record(text):
                self._source.step()
                if len(about.ends) <= MAX_ROLES:
                    about.ends.add((predicate, text))
            else:
                if (size := size + len(text) + 1) > 2 * MAX_RECORD_CHARACTERS:
                    raise LimitExceeded(f"a record holds at most {MAX_RECORD_CHARACTERS:,} characters")
                language = kind if kind and kind[0] == "@" else ""
                value = text if kind is None or language or kind in _TEXTS else self._value(text, kind)
                name = self._properties.get(predicate, "type")
                about.values.setdefault(name, {}).setdefault(language, []).append(value)
        return about

    def _value(self, text: str, datatype: str) -> object:
        try:
            return self._source.scrub(parse_json(text)) if datatype == _JSON else _reader_of(datatype)(text)
        except (ValueError, ArithmeticError, KeyError, XmError):
            self._source.notice(f"values of the datatype {quoted(datatype)} were kept as text")
            return text

    def _is_relation(self, subject: str, about: _Description) -> bool:
        if len(about.types) != 1 or about.values or about.bookkeeping:
            return False
        catalog = self._source.view.catalog
        roles = len({predicate for predicate, _ in about.ends})
        # In xm's own RDF, every record has bookkeeping.
        is_declared = catalog.relation(catalog.type_id(next(iter(about.types)))) is not None
        return bool(roles == len(about.ends) and (is_declared or (_own_id(subject) and roles > 1)))

    def _record(self, subject: str, about: _Description) -> Record:
        catalog = self._source.view.catalog
        types = list(about.types)
        if types[1:]:
            types.sort(key=lambda name: catalog.object(catalog.type_id(name)) is None)
        values: Fields = {}
        extras: Fields = {}
        for name, by_language in about.values.items():
            main = "" if "" in by_language else min(by_language, key=lambda t: (t.split("-")[0] != "@en", t))
            values[name] = _one_or_all(by_language.pop(main))
            for tag in by_language:
                extras[name + tag] = _one_or_all(by_language[tag])
            if main:
                self._source.notice(f"the tag {quoted(main)} was left off; other languages are in NAME@TAG")
        if not (subject.startswith("_:") or _own_id(subject)):
            extras["iri"] = subject
        if types[1:]:
            self._source.notice("a record has one type; any others are in its property 'types'")
            extras["types"] = types[1:]
        if about.graphs:
            extras["graph"] = _one_or_all([*about.graphs])
        line = about.bookkeeping
        ended = line.pop("archived", None)
        if "origin" in line:
            line["origin"] = line["origin"].removeprefix(f"{IRI_PREFIX}node:")
        record = record_of(line | {"type": (*types, self._source.type or _UNTYPED)[0], "properties": values})
        record.identity, record.extras = self._identity(subject), extras
        record.untyped, record.unordered = not types, True
        if ended:
            record.archived = {"reason": "archived", "at": parse_time(ended), "by": None}
        return record


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number


def _exact(text: str) -> float:
    if Decimal(text) != Decimal(repr(number := _finite(text))):
        raise ValueError
    return number


_READERS: dict[str, Callable[[str], object]] = {
    "boolean": lambda text: _TRUTHS[text.strip()],
    "double": _finite,
    "float": _finite,
    "decimal": _exact,
}


@lru_cache(maxsize=64)
def _reader_of(datatype: str) -> Callable[[str], object]:
    """Raises KeyError for a datatype that JSON has no value for."""
    name = datatype.removeprefix(XSD)
    return int if name != datatype and _INTEGER_TYPE.fullmatch(name) else _READERS[name]


# It is asked several times in a row about each subject.
@lru_cache(maxsize=1)
def _own_id(iri: str) -> str | None:
    id_ = iri.removeprefix(IRI_PREFIX)
    return id_ if id_ != iri and ID.fullmatch(id_) else None


def _one_or_all(values: list[object]) -> object:
    if values[1:]:
        values = list({encode(value): value for value in values}.values())
    return values if values[1:] else values[0]
