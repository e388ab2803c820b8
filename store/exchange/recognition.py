"""Which format a file has, when the user does not say."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from xm.chats.recognition import is_chat_export
from xm.errors import InvalidInput
from xm.store.exchange import prose
from xm.store.exchange.formats import by_extension
from xm.vault.walk import MARKDOWN

HEAD_CHARACTERS = 65_536

_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
# A subject counts only with a predicate after it, since prose may start with `<b>` or `[` too.
_PREDICATE = r"\s*(?:<(?!/)|a\s+[\w-]*[<:]|(?:[^\W\d][\w.-]*)?:\w)"
_RDF_START = re.compile(
    r"@prefix|@base|(?i:prefix +[\w.-]*:|base +<|graph +<)|_:"
    rf"|<[^<>\s]*>(?:\s*\{{|{_PREDICATE})|\[(?:\s*\])?{_PREDICATE}"
)
_QUAD = re.compile(r'^\S+ +<\S+> +(?:[<_]\S+|".*"\S*) +[<_][^\s"]+ *\.$', re.MULTILINE)
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:\{|\]?\s*$)')
_JSON_MARKS = {
    "jsonl": ("xm_export", "properties", "roles"),
    "jsonld": ("@context", "@id", "@graph", "@type"),
    "mcp-memory": ("entities", "entitytype", "relationtype"),
    "mem0": ("results", "records", "memory"),
}
_JSON_KEY = re.compile(r'"([@\w]{1,20})"\s*:')
_ONLY_MEM0_HAS = {"hash", "user_id", "userid", "agent_id", "agentid", "run_id", "runid"}
_MEM0_ALSO_HAS = {"id", "memory", "metadata", "categories", "score", "expiration_date"}
_MEM0_ALSO_HAS |= {"created_at", "createdat", "updated_at", "updatedat"}
_EMPTY_LIST = re.compile(r'"(?:results|records)"\s*:\s*\[\s*\]')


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
    if "xm:type" in text.partition("\n")[0]:
        return "csv"
    if type_ is not None and f".{extension}" not in MARKDOWN:
        verdict = prose.judged(head, is_cut=len(head) >= HEAD_CHARACTERS, for_notes=type_ == "note")
        if verdict == "perhaps a table":
            notice(
                "this was read as a table, whose first line names the fields; --format markdown reads a note"
            )
        if verdict != "prose":
            return "csv"
    if type_ is None and text.startswith("{"):
        return "jsonl"
    raise InvalidInput(
        "this is not JSON with one object a line, nor RDF, nor clearly a table. For a table, give --format "
        "csv and --type. Prose is imported from a file that ends in .md or .txt",
        prose=True,
    )


def _json_format(text: str, *, typed: bool) -> str:
    if is_chat_export(text):
        raise InvalidInput(
            "this is a chat export, whose secrets are masked only if 'xm import' gets its file"
        )
    in_array, keys = text[0] == "[", [key.lower() for key in _JSON_KEY.findall(text)]
    has_memories = "memory" in keys or _EMPTY_LIST.search(text) is not None
    with suppress(ValueError, RecursionError):
        # The keys of a whole first object say more than those within its values.
        if isinstance(first := json.JSONDecoder().raw_decode(text[in_array:].lstrip())[0], dict):
            keys = sorted((key.strip().lower() for key in first), key=lambda key: key != "properties")
            wraps = not in_array and any(isinstance(first.get(key), list) for key in ("results", "records"))
            has_memories = has_memories if wraps else _is_memory(set(keys), typed=typed)
    found = next((name for key in keys for name, marks in _JSON_MARKS.items() if key in marks), None)
    if found == "jsonld" or (found == "mem0" and has_memories) or (found == "mcp-memory" and not typed):
        return found
    is_own = found == "jsonl" and ("type" in keys or "xm_export" in keys)
    return "json" if in_array or (typed and not is_own) else "jsonl"


def _is_memory(keys: set[str], *, typed: bool) -> bool:
    """With a type, an object that has a `memory` may as well be a computer."""
    return "memory" in keys and (not typed or keys <= _MEM0_ALSO_HAS or bool(keys & _ONLY_MEM0_HAS))
