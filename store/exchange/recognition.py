"""Which format a file has, when the user does not say."""

import csv
import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile

from xm.chats.recognition import is_chat_export
from xm.errors import InvalidInput
from xm.store.exchange.formats import by_extension
from xm.vault.walk import MARKDOWN

HEAD_CHARACTERS = 65_536

_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_RDF_START = re.compile(
    r"@prefix|@base|(?i:prefix +[\w.-]*:|base +<|graph +<)|<[^<>\s]*>|_:"
    r"|\[\s*(?:<|a\s+[<\w:]+[:/]|[^\W\d][\w.-]*:\w|:\w)"
)
_QUAD = re.compile(r'^\S+ +<\S+> +(?:[<_]\S+|".*"\S*) +[<_][^\s"]+ *\.$', re.MULTILINE)
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$)')
_JSON_MARKS = {
    "jsonl": ("xm_export", "properties", "roles"),
    "jsonld": ("@context", "@id", "@graph", "@type"),
    "mcp-memory": ("entities", "entitytype", "relationtype"),
    "mem0": ("results", "records", "memory"),
}
_JSON_KEY = re.compile(r'"([@\w]{1,20})"\s*:')
_MEM0_KEYS = {"hash", "user_id", "userid", "agent_id", "run_id", "metadata", "created_at", "createdat"}
_SAMPLE_LINES, _MOST_TITLES = 50, 5
_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")
_SENTENCE = re.compile(r"\s.*[.!?:。！？]$|^#+ |^[-*] |(?:\S+\s+){5}")


def recognised(filename: str | None, head: str, type_: str | None, notice: Callable[[str], None]) -> str:
    """`head` is the start of the file, and `type_` the type that the user named for its records."""
    name, extension = by_extension(filename), (filename or "").lower().rpartition(".")[2]
    text = _COMMENT.sub("", head).lstrip("\ufeff \t\r\n")
    if text.startswith(("<?xml", "<rdf:RDF")):
        raise InvalidInput("RDF/XML is not read; convert the file to Turtle")
    if name not in (None, "jsonl"):
        return name
    if name is None and _RDF_START.match(text):
        # TriG includes Turtle and N-Triples.
        return "nquads" if _QUAD.search(text[:8192]) else "trig"
    if _JSON_START.match(text) or (extension == "json" and text.startswith(("{", "["))):
        return _json_format(text, typed=type_ is not None)
    if not head.strip():
        return "jsonl" if type_ is None else "csv"
    if name or extension == "json":
        return name or "json"
    if "xm:type" in text.partition("\n")[0] or (type_ is not None and _is_table(head, lenient=False)):
        return "csv"
    if type_ not in (None, "note") and f".{extension}" not in MARKDOWN and _is_table(head, lenient=True):
        notice("this was read as a table, whose first line names the fields; --format markdown reads a note")
        return "csv"
    if type_ is None and text.startswith("{"):
        return "jsonl"
    raise InvalidInput(
        "this is not JSON with one object a line, nor RDF, nor clearly a table. For a table, give --format "
        "csv and --type. Prose is imported from a file that ends in .md or .txt",
        prose=True,
    )


def _is_table(head: str, *, lenient: bool) -> bool:
    """Whether rows of one width stand under a header of names. Prose must never pass.

    A list of one column, or with a space after each comma, may be either. It passes only if `lenient`.
    """
    lines = [
        line for line in head.splitlines()[: -1 if len(head) >= HEAD_CHARACTERS else None] if line.strip()
    ]
    lines = [line for line in lines[:_SAMPLE_LINES] if not line.startswith(("```", "sep="))]
    for separator in ",;\t|":
        with suppress(csv.Error):
            rows = [row for row in csv.reader(lines, delimiter=separator) if any(map(str.strip, row))]
            titles = len(list(takewhile(lambda row: not any(row[1:]), rows)))
            if titles <= _MOST_TITLES and _has_columns(rows[titles:], separator, lenient=lenient):
                return True
    is_list = not any(re.search(r"[,;\t|]|\w \w.*[.!?]$", line) for line in lines)
    return lenient and is_list and len(lines) > 1 and lines[0].strip().isidentifier()


def _has_columns(rows: list[list[str]], separator: str, *, lenient: bool) -> bool:
    if len(rows) < 2:
        return False
    header, *body = rows
    if any(_SENTENCE.search(name.strip()) or name.count("(") != name.count(")") for name in header):
        return False
    if separator == "," and _THOUSANDS.search(",".join(header)):
        return False
    if separator in ",;" and any(name.startswith(" ") for name in header[1:]):
        is_even = all(len(row) == len(header) and not _SENTENCE.search(row[-1]) for row in body)
        return lenient and is_even and all(name.strip().isidentifier() for name in header)
    filled = sum(sum(map(bool, row)) > 1 for row in body)
    return filled > len(body) / 2 or (lenient and bool(header[0]))


def _json_format(text: str, *, typed: bool) -> str:
    keys, in_array, first = [key.lower() for key in _JSON_KEY.findall(text)], text[0] == "[", None
    with suppress(ValueError, RecursionError):
        first = json.JSONDecoder().raw_decode(text[in_array:].lstrip())[0]
    if not typed and is_chat_export(text):
        raise InvalidInput("this is a chat export, which 'xm import' reads only from a file that it is given")
    holds_memories = "memory" in keys or "mem0" in text[:200] or not re.search(r"\[\s*[^\s\]]", text)
    if isinstance(first, dict):
        # The keys of a whole first object say more than those within its values.
        keys = sorted((key.strip().lower() for key in first), key=lambda key: key != "properties")
        if "memory" in keys:
            holds_memories = not typed or (isinstance(first.get("id"), str) and bool(_MEM0_KEYS & {*keys}))
        elif in_array or not any(isinstance(first.get(key), list) for key in ("results", "records")):
            holds_memories = False
    found = next((name for key in keys for name, marks in _JSON_MARKS.items() if key in marks), None)
    if found == "jsonld" or (found == "mem0" and holds_memories) or (found == "mcp-memory" and not typed):
        return found
    is_own = found == "jsonl" and ("type" in keys or "xm_export" in keys)
    return "json" if in_array or (typed and not is_own) else "jsonl"
