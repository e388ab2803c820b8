"""The formats of import and export."""

import re

from xm.errors import InvalidInput
from xm.store.read.serialize import quoted

TITLES = {
    "jsonl": "JSON Lines",
    "json": "JSON",
    "csv": "CSV",
    "tsv": "TSV",
    "turtle": "Turtle",
    "ntriples": "N-Triples",
    "nquads": "N-Quads",
    "trig": "TriG",
    "jsonld": "JSON-LD",
    "mcp-memory": "MCP memory file",
    "mem0": "mem0 dump",
}
# The extension of each, by which pyoxigraph knows it too.
RDF = {"turtle": "ttl", "ntriples": "nt", "nquads": "nq", "trig": "trig", "jsonld": "jsonld"}
TABLES = ("csv", "tsv")

_ALIASES = {
    **{name.replace("-", ""): name for name in TITLES},
    **{extension: name for name, extension in RDF.items()},
    "rdf": "turtle",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "mcp": "mcp-memory",
    "tab": "tsv",
}


def named(spelling: str) -> str:
    if (name := _ALIASES.get(re.sub(r"[-_ .]", "", spelling.lower()))) is None:
        raise InvalidInput(f"no format {quoted(spelling)}; there are {', '.join(TITLES)}")
    return name


def by_extension(filename: str | None) -> str | None:
    stem, _, extension = (filename or "").lower().rpartition(".")
    # Files of several formats end in `.json`.
    return _ALIASES.get(extension) if stem and extension != "json" else None
