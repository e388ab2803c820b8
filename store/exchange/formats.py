"""The formats of import and export, and how a file's format is recognised."""

import json
import re
from contextlib import suppress

from xm.errors import InvalidInput
from xm.store.read.serialize import quoted

TITLES = {
    "jsonl": "JSON Lines",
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
HEAD_CHARACTERS = 65_536

_ALIASES = {
    **{name.replace("-", ""): name for name in TITLES},
    **{extension: name for name, extension in RDF.items()},
    "rdf": "turtle",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "mcp": "mcp-memory",
    "tab": "tsv",
}
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_RDF_START = re.compile(r"@prefix|@base|(?i:prefix +[\w.-]*:|base +<|graph +<)|<[^<>\s]*>|_:|\[\s*[<\w]")
_QUAD = re.compile(r'^\S+ +<\S+> +(?:[<_]\S+|".*"\S*) +[<_][^\s"]+ *\.$', re.MULTILINE)
_JSON_MARKS = {
    "jsonl": ("xm_export", "properties", "roles"),
    "jsonld": ("@context", "@id", "@graph", "@type"),
    "mcp-memory": ("entities", "entitytype", "relationtype"),
    "mem0": ("results", "memory"),
}
_JSON_KEY = re.compile(r'"([@\w]{1,20})"\s*:')


def named(spelling: str) -> str:
    if (name := _ALIASES.get(re.sub(r"[-_ .]", "", spelling.lower()))) is None:
        raise InvalidInput(f"no format {quoted(spelling)}; there are {', '.join(TITLES)}")
    return name


def by_extension(filename: str | None) -> str | None:
    stem, _, extension = (filename or "").lower().rpartition(".")
    return _ALIASES.get(extension) if stem else None


def recognised(filename: str | None, head: str, *, typed: bool) -> str:
    """`head` is the start of the file, and `typed` says whether the user named a type for its records."""
    name = by_extension(filename)
    text = _COMMENT.sub("", head).lstrip("\ufeff \t\r\n")
    if text.startswith(("<?xml", "<rdf:RDF")):
        raise InvalidInput("RDF/XML is not read; convert the file to Turtle")
    if name not in (None, "jsonl"):
        return name
    if name is None and _RDF_START.match(text):
        # TriG includes Turtle and N-Triples.
        return "nquads" if _QUAD.search(text[:8192]) else "trig"
    if text.startswith(("{", "[")):
        return _json_format(text)
    return "csv" if name is None and (typed or "xm:type" in text.partition("\n")[0]) else "jsonl"


def _json_format(text: str) -> str:
    keys = [key.lower() for key in _JSON_KEY.findall(text)]
    with suppress(ValueError, RecursionError):
        # The keys of a whole first line say more than those within its values.
        if isinstance(first := json.loads(text.partition("\n")[0]), dict):
            keys = sorted((key.strip().lower() for key in first), key=lambda key: key != "properties")
    return next((name for key in keys for name, marks in _JSON_MARKS.items() if key in marks), "jsonl")
