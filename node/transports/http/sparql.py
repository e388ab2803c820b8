"""The query operation of the SPARQL 1.1 Protocol, as another spelling of `query.sparql`."""

import json
import re
from collections.abc import Iterable
from functools import partial

from pyoxigraph import (
    BlankNode,
    NamedNode,
    QueryResultsFormat,
    QuerySolutions,
    RdfFormat,
    Triple,
    parse_query_results,
    serialize,
)
from starlette.requests import Request
from starlette.responses import Response

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core import gate
from xm.node.transports.http.negotiation import choose
from xm.node.transports.web.bodies import body_of, parameters_of, text_of
from xm.node.transports.web.callers import sign_in
from xm.node.transports.web.replies import Refusal
from xm.schemas.vocabulary import PREFIXES
from xm.store.rdf.limits import MAX_QUERY_CHARACTERS
from xm.store.read.serialize import Json

FORM, QUERY = "application/x-www-form-urlencoded", "application/sparql-query"

# The first is the default.
RESULT_FORMATS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/tab-separated-values": QueryResultsFormat.TSV,
    "text/csv": QueryResultsFormat.CSV,
    "application/json": QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
}
GRAPH_FORMATS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/ld+json": RdfFormat.JSON_LD,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/n-quads": RdfFormat.N_QUADS,
    "application/trig": RdfFormat.TRIG,
}

# Percent-encoded, a character takes up to twelve bytes.
_MAX_FORM_BYTES = 13 * MAX_QUERY_CHARACTERS

_GAP = r"(?:\s|#[^\r\n]*)*+"
_DECLARATION = rf"""(?:base|prefix{_GAP}[^:]*:){_GAP}<[^>]*>|version{_GAP}["'][^"']*["']"""
_ASKS_FOR_GRAPH = re.compile(rf"(?:{_GAP}(?:{_DECLARATION}))*+{_GAP}(?:construct|describe)", re.IGNORECASE)
_NOT_IN_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_NO_UPDATES = "SPARQL updates are refused; write with POST /v1/apply"
_RDFLIB_DEFAULT_GRAPH = "urn:x-rdflib:default"
_SD = "http://www.w3.org/ns/sparql-service-description#"


async def answer(request: Request) -> Response:
    core, caller = request.app.state.core, sign_in(request)
    given = parameters_of(request.scope["query_string"])
    if request.method != "POST" and "query" not in given:
        # That asks what this service is.
        _refuse_what_is_no_query(given)
        media_type = _media_type(request, GRAPH_FORMATS)
        return _response(_graph_text(_service_description(request), media_type), media_type)

    async def read() -> Json:
        if request.method == "POST":
            for name, values in (await _posted(request)).items():
                given.setdefault(name, []).extend(values)
        return _arguments(given)

    result = (await gate.call(core, caller, "query.sparql", gate.Unread(read)))["result"]
    is_graph = _ASKS_FOR_GRAPH.match(given["query"][0]) is not None
    # Only now, so that a query with a mistake is told of that first.
    media_type = _media_type(request, *([GRAPH_FORMATS] if is_graph else []), RESULT_FORMATS)
    body = await core.shares.of(caller.capability.branch).in_thread(partial(_serialized, result, media_type))
    if body is None:
        raise Refusal(406, InvalidInput(f"{media_type} cannot hold this answer; accept another format"))
    return _response(body, media_type)


def _refuse_what_is_no_query(given: dict[str, list[str]]) -> None:
    if "update" in given:
        raise InvalidInput(_NO_UPDATES)
    if "named-graph-uri" in given or set(given.get("default-graph-uri", ())) - {_RDFLIB_DEFAULT_GRAPH}:
        raise InvalidInput(
            "default-graph-uri and named-graph-uri are refused: the default graph is the space. "
            "For its history, name xmh:graph in the query"
        )


def _arguments(given: dict[str, list[str]]) -> Json:
    _refuse_what_is_no_query(given)
    if len(given.get("query", ())) != 1:
        raise InvalidInput("a request holds exactly one 'query'")
    return {name: given[name][-1] for name in ("query", "timeout", "as_of") if name in given}


async def _posted(request: Request) -> dict[str, list[str]]:
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if content_type == FORM:
        if len(form := await body_of(request)) > _MAX_FORM_BYTES:
            raise LimitExceeded(f"a query holds at most {MAX_QUERY_CHARACTERS:,} characters")
        return parameters_of(form)
    if content_type == QUERY:
        return {"query": [text_of(await body_of(request))]}
    if content_type == "application/sparql-update":
        raise InvalidInput(_NO_UPDATES)
    raise Refusal(415, InvalidInput(f"post a query as {QUERY} or {FORM}"))


def _media_type(request: Request, *families: Iterable[str]) -> str:
    """A later family only if no earlier one will do: some clients ask for rows whatever the query."""
    for offered in families:
        if chosen := choose(", ".join(request.headers.getlist("accept")), offered):
            return chosen
    raise Refusal(406, InvalidInput(f"this answer comes as one of {', '.join(families[0])}"))


def _serialized(result: Json, media_type: str) -> bytes | None:
    """None for what the format has no spelling of: a control character in XML, a triple term in JSON-LD."""
    try:
        body = _converted(result, media_type)
    except OSError:
        # Not raised on: its traceback holds a parser that only this thread may free.
        return None
    return None if media_type.endswith("xml") and _NOT_IN_XML.search(body or b"") else body


def _converted(result: Json, media_type: str) -> bytes | None:
    text = json.dumps(result).encode()
    if RESULT_FORMATS.get(media_type) == QueryResultsFormat.JSON:
        return text
    parsed = parse_query_results(text, QueryResultsFormat.JSON)
    if media_type in RESULT_FORMATS:
        return parsed.serialize(format=RESULT_FORMATS[media_type])
    # The operation gives a graph as rows of subject, predicate and object.
    assert isinstance(parsed, QuerySolutions)
    return _graph_text((Triple(*row) for row in parsed), media_type)


def _graph_text(triples: Iterable[Triple], media_type: str) -> bytes | None:
    return serialize(triples, format=GRAPH_FORMATS[media_type], prefixes=PREFIXES)


def _service_description(request: Request) -> list[Triple]:
    service = BlankNode()
    path = request.scope["raw_path"].decode()
    try:
        endpoint = NamedNode(f"{request.scope['scheme']}://{request.headers['host']}{path}")
    except ValueError:
        raise InvalidInput("the space's name must be percent-encoded in the path") from None
    return [
        Triple(service, NamedNode(PREFIXES["rdf"] + "type"), NamedNode(_SD + "Service")),
        Triple(service, NamedNode(_SD + "endpoint"), endpoint),
        Triple(service, NamedNode(_SD + "supportedLanguage"), NamedNode(_SD + "SPARQL11Query")),
    ]


def _response(body: bytes | None, media_type: str) -> Response:
    return Response(body, media_type=media_type, headers={"vary": "Accept"})
