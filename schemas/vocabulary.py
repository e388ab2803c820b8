"""The RDF terms for names and value types."""

import re
from urllib.parse import quote

from xm.schemas.model import ValueType

NAMESPACE = "https://xm.dev/ns/v1#"
XSD = "http://www.w3.org/2001/XMLSchema#"
PREFIXES = {
    "xm": NAMESPACE,
    "xmh": "https://xm.dev/ns/history/v1#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": XSD,
    "prov": "http://www.w3.org/ns/prov#",
    "dcterms": "http://purl.org/dc/terms/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
}

DATATYPES: dict[ValueType, str] = {
    "str": XSD + "string",
    "int": XSD + "integer",
    "float": XSD + "double",
    "bool": XSD + "boolean",
    "date": XSD + "date",
    "datetime": XSD + "dateTime",
}

# RFC 3987's `ucschar`, and the complement of its `ifragment` without the percent sign.
_UCSCHAR = "\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U000e1000-\U000efffd" + "".join(
    f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14)
)
_NOT_IN_FRAGMENT = re.compile(rf"[^A-Za-z0-9\-._~!$&'()*+,;=:@/?{_UCSCHAR}]+")


def term_iri(name: str) -> str:
    """The IRI of a type, field, role or link type. `urllib.parse.unquote` recovers the name."""
    return NAMESPACE + _NOT_IN_FRAGMENT.sub(lambda found: quote(found[0]), name)
