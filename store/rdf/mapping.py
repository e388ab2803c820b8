"""Records, links and their history as RDF. SPEC.md describes the result."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store, parse

from xm.schemas.times import format_time
from xm.schemas.vocabulary import NAMESPACE, PREFIXES, term_iri
from xm.store.journal.entity import Entity, Entry, Fields, encode, is_live_after, merged
from xm.store.journal.ids import IRI_PREFIX
from xm.store.journal.marks import archived
from xm.store.read.view import View

# Terms are spelled as in N-Quads, since printing them for the parser is far quicker than making objects.
_Triple = tuple[str, str, str]
# A triple, perhaps with its graph.
Terms = tuple[str, ...]

# A value from before a migration may not have the form that its field has now.
_TIME_FORMS = {"date": re.compile(r"\d{4}-\d\d-\d\d"), "datetime": re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")}
_HISTORY = NamedNode(PREFIXES["xmh"] + "graph")


@lru_cache(maxsize=64)
def _known(curie: str) -> str:
    prefix, _, name = curie.partition(":")
    return f"<{PREFIXES[prefix]}{name}>"


@lru_cache(maxsize=4096)
def _term(name: str) -> str:
    return str(NamedNode(term_iri(name)))


@lru_cache(maxsize=256)
def _time(microseconds: int) -> str:
    return f'"{format_time(microseconds)}"^^{_known("xsd:dateTime")}'


@lru_cache(maxsize=256)
def _node(node_id: str) -> str:
    return str(NamedNode(f"{IRI_PREFIX}node:{node_id}"))


def _iri(id_: str) -> str:
    return f"<{IRI_PREFIX}{id_}>" if id_.isalnum() else str(NamedNode(IRI_PREFIX + id_))


def _literal(value: object, declared: str | None = None) -> str:
    """A JSON string is a valid string of N-Quads too."""
    if isinstance(value, str):
        if declared in _TIME_FORMS and _TIME_FORMS[declared].fullmatch(value):
            return f'"{value}"^^{_known("xsd:date" if declared == "date" else "xsd:dateTime")}'
        return encode(value)
    if isinstance(value, bool | float):
        return str(Literal(value))
    if isinstance(value, int):
        return f'"{value}"^^{_known("xsd:integer")}'
    return f"{encode(encode(value))}^^{_known('rdf:JSON')}"


def _triples(view: View, entity: Entity, fields: Fields) -> Iterator[_Triple]:
    """What the user stated, without bookkeeping."""
    if entity.kind in ("text", "instruction", "reference"):
        return
    catalog = view.catalog
    type_term = _term(catalog.types.name_of(entity.type))
    if entity.kind == "link":
        if fields:
            yield _iri(fields["source"]), type_term, _iri(fields["target"])
        return
    subject = _iri(entity.id)
    yield subject, _known("rdf:type"), type_term
    kind = catalog.object(entity.type)
    for name, value in catalog.named(entity.type, fields).items():
        if entity.kind == "relation":
            yield subject, _term(name), _iri(value)
            continue
        declared = kind.fields[name].type if kind and name in kind.fields else None
        for item in value if isinstance(value, list) else (value,):
            if item is not None:
                yield subject, _term(name), _literal(item, declared)


def current_triples(view: View, entity: Entity) -> Iterator[_Triple]:
    if not entity.live:
        return
    yield from _triples(view, entity, entity.fields)
    if entity.kind == "record":
        subject = _iri(entity.id)
        yield subject, _known("dcterms:date"), _time(entity.at)
        yield subject, _known("dcterms:created"), _time(entity.created_at)
        yield subject, _known("dcterms:modified"), _time(entity.updated_at)
        yield subject, _known("prov:wasAttributedTo"), _node(entity.origin)
        if ended := archived(entity, view.as_of):
            yield subject, _known("prov:invalidatedAtTime"), _time(ended["at"])
        if entity.session is not None:
            yield subject, _known("dcterms:isPartOf"), _literal(entity.session)


def history_quads(view: View, entity: Entity) -> Iterator[Terms]:
    """One `rdf:Statement` for each stretch of time in which a triple held."""
    graph = _known("xmh:graph")
    for number, (triple, entry, until) in enumerate(_stretches(view, entity)):
        statement = _iri(f"{entity.id}/{number}")
        facts: list[tuple[str, str]] = [
            ("rdf:type", _known("rdf:Statement")),
            *zip(("rdf:subject", "rdf:predicate", "rdf:object"), triple, strict=True),
            ("xmh:from", _time(entry.at)),
            ("xmh:recordedAt", _time(entry.recorded_at)),
            ("xmh:batch", _literal(entry.batch)),
            ("xmh:capability", _literal(entry.capability)),
            ("prov:wasAttributedTo", _node(entry.node)),
        ]
        if until is not None:
            facts.append(("xmh:until", _time(until)))
        if entry.source is not None:
            facts.append(("xmh:source", _literal(entry.source)))
        for predicate, value in facts:
            yield statement, _known(predicate), value, graph


def _stretches(view: View, entity: Entity) -> Iterator[tuple[_Triple, Entry, int | None]]:
    holding: dict[_Triple, Entry] = {}
    fields: Fields = {}
    live = False
    for entry in view.entries(entity):
        if not entry.is_effective or (view.as_of is not None and entry.at > view.as_of):
            continue
        fields, live = merged(fields, entry.fields), is_live_after(entry.op, live)
        now = dict.fromkeys(_triples(view, entity, fields)) if live else {}
        for triple in [triple for triple in holding if triple not in now]:
            # What was replaced in the same instant never held.
            if (start := holding.pop(triple)).at < entry.at:
                yield triple, start, entry.at
        holding |= {triple: entry for triple in now if triple not in holding}
    for triple, start in holding.items():
        yield triple, start, None


def stored_quads(store: Store, view: View, entity: Entity, graph: NamedNode | None = None) -> list[Quad]:
    """The quads that earlier states of the entity put in `graph` or the default one, and in history."""
    if entity.kind == "link":
        quads = [
            Quad(q.subject, q.predicate, q.object, graph)
            for q in as_quads(_triples(view, entity, entity.fields))
        ]
    else:
        # A record's outgoing links share its subject, but belong to entities of their own.
        quads = [
            quad
            for quad in store.quads_for_pattern(
                NamedNode(IRI_PREFIX + entity.id), None, None, graph or DefaultGraph()
            )
            if entity.kind == "relation"
            or isinstance(quad.object, Literal)
            or not quad.predicate.value.startswith(NAMESPACE)
        ]
    for number in count():
        statement = list(
            store.quads_for_pattern(NamedNode(f"{IRI_PREFIX}{entity.id}/{number}"), None, None, _HISTORY)
        )
        if not statement:
            break
        quads += statement
    return quads


def as_nquads(quads: Iterable[Terms]) -> str:
    return " .\n".join([*map(" ".join, quads), ""])


def as_quads(quads: Iterable[Terms]) -> Iterator[Quad]:
    return parse(as_nquads(quads), RdfFormat.N_QUADS, lenient=True)
