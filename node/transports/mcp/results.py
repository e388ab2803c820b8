"""Results as a model gets them: of bounded size, and with what other nodes wrote marked."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any

from xm.api import Json

# Claude Code refuses a result past 25,000 tokens. Ids and digits take a token for little over a byte.
MAX_BYTES = 32_000

SHORTENED = (
    "this result was too large, so long texts and lists in it are cut short; never write them back. "
    "Ask for less: `get` for one record, or LIMIT, OFFSET and SUBSTR in `sparql`"
)
_EXCERPT_CHARACTERS = 2_000
_CHARACTERS_AN_ITEM = 20
_KEYS_ALWAYS_KEPT = 20


def as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _size(value: object) -> int:
    return len(as_text(value).encode(errors="replace"))


def fits(value: object) -> bool:
    return _size(value) <= MAX_BYTES


def with_excerpts(page: Json) -> Json:
    """A few long records must not crowd the others off a page."""
    return page | {"items": [_cut(item, _EXCERPT_CHARACTERS) for item in page["items"]]}


def items_that_fit(page: Json) -> int:
    room = MAX_BYTES - _size(page | {"items": [], "next": "x" * 100})
    for count, item in enumerate(page["items"]):
        if (room := room - _size(item) - 1) < 0:
            return max(count, 1)
    return len(page["items"])


def shortened(result: Json) -> Json:
    characters = MAX_BYTES - 2_000
    while characters and not fits(result := _cut(result, characters)):
        characters = characters * 3 // 4
    return result if characters else {}


def _cut(value: Any, characters: int) -> Any:
    items = characters // _CHARACTERS_AN_ITEM + 1
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + "…[cut]"
    if isinstance(value, list):
        return [_cut(each, characters) for each in value[:items]]
    if isinstance(value, dict):
        kept = islice(value.items(), max(items, _KEYS_ALWAYS_KEPT))
        return {key: _cut(each, characters) for key, each in kept}
    return value


def authored(result: Json) -> list[Json]:
    """The records and links of a result, which say who wrote them."""
    entries = (result, *result.get("items", ()), *result.get("evidence", ()))
    return [entry for entry in entries if "updated_by" in entry]


def mark_reported(entries: list[Json], own: Sequence[str]) -> None:
    for entry in entries:
        for node in (entry.get("origin"), entry["updated_by"]["node"]):
            if node is not None and node not in own:
                entry["reported_by"] = node
