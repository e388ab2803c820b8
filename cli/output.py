"""Results as text for people. Stored text passes through `plain`, so it cannot control the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence

from xm.api import Json

_NARROWEST = 12
_SHORT_RECORD = 400
# Control characters, line and paragraph separators, and the marks that reorder text.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def plain(value: object) -> str:
    """One line, with control characters spelled out."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def as_json(value: object) -> str:
    """JSON with the 8-bit control characters escaped too, since some terminals obey them."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)


def lines(text: str) -> str:
    return joined(*text.rstrip("\n").split("\n"))


def joined(*texts: str) -> str:
    """Each text on one line of its own."""
    return "\n".join(map(plain, texts))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time(value: str | None) -> str:
    return "" if value is None else f"{value[:19].replace('T', ' ')}Z"


def day(value: str) -> str:
    """The date here. Midnight in UTC keeps its date, since it is what a date alone is stored as."""
    from datetime import datetime  # only here: it would slow every command down

    is_moment = not value.endswith("T00:00:00Z") and "1970" < value < "9999"
    return str(datetime.fromisoformat(value).astimezone().date()) if is_moment else value[:10]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    import unicodedata  # only here: it would slow every command down

    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. Only the last column is ever cut, and only on a terminal."""
    cells = [[plain(cell) for cell in row] for row in ([header] if header else []) + list(rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)][:-1]
    room = (
        max(_NARROWEST, (os.get_terminal_size().columns or 80) - sum(widths) - 2 * len(widths))
        if sys.stdout.isatty()
        else None
    )
    text = []
    for *first, last in cells:
        if room and header and _width(last) > room:
            last = last[: room - 1]
            while _width(last) >= room:
                last = last[:-1]
            last += "…"
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(first, widths, strict=True))
        text.append("  ".join([*padded, last]).rstrip())
    return "\n".join(text)


def listing(page: Json, what: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """One page of a listing as a table, with the way to the next page."""
    return table(header, rows) + more(page) if page["items"] else f"No {what}."


def more(page: Json) -> str:
    if not page["next"]:
        return ""
    return f"\n{len(page['items']):,} of {page['total']:,}; for more add --cursor {plain(page['next'])}"


def properties(record: Json) -> str:
    return "  ".join(f"{name}={plain(value)}" for name, value in record["properties"].items())


def found(hit: Json) -> str:
    """A short record whole, and of a long one the passage that matched."""
    whole, passage = properties(hit), hit.get("passage")
    if passage and "file" in hit:
        return plain(" > ".join(filter(None, [hit["file"], hit["heading"]])) + f": {passage}")
    return plain(passage) if passage and len(whole) > _SHORT_RECORD and "transition" not in hit else whole


def record(result: Json) -> str:
    if "version" not in result:
        return receipt(result)
    stamp = f"version {result['version']}, updated {time(result['updated_at'])}"
    stamp += f", archived: {result['archived']['reason']}" if result.get("archived") else ""
    stamp += f", expires {time(result['expires_at'])}" if result.get("expires_at") else ""
    stamp += f", reported by {result['peer']}" if result.get("peer") else ""
    title = plain(f"{result['type']} {result['id']} ({stamp})")
    values = table((), ((f"  {name}", value) for name, value in result["properties"].items()))
    return f"{title}\n{values}" if values else title


def receipt(result: Json) -> str:
    """What a write returns when it was only proposed, or the capability cannot read."""
    if result.get("status") == "proposed":
        return f"Proposed as {plain(result['id'])}; it waits for the owner."
    return plain(result["id"])


def link(item: Json) -> str:
    def end(record: Json) -> str:
        return str(record["label"] or record["id"])

    if "roles" in item:
        roles = ", ".join(f"{role}: {end(each)}" for role, each in item["roles"].items())
        return plain(f"{item['type']}({roles})")
    return plain(f"{end(item['source'])} -{item['type']}-> {end(item['target'])}")


def shown(value: object) -> str:
    return "(none)" if value is None else plain(json.dumps(value, ensure_ascii=False))


def _moved(change: Json) -> str:
    return f"{shown(change['from'])} -> {shown(change['to'])}"


def diff(fields: Json) -> list[str]:
    return [f"{plain(name)}: {_moved(change)}" for name, change in fields.items()]


def transition(change: Json) -> str:
    return plain(f"{day(change['at'])} {change['field'] or 'record'}: {_moved(change)}")


def changes(items: list[Json]) -> list[str]:
    text = []
    for item in items:
        if "action" not in item:
            text.append(plain(item["id"]))
        elif "diff" in item:
            text.append(plain(f"{item['action']} {item['type']} {item['label']} [{item['id']}]"))
            text += [f"    {line}" for line in diff(item["diff"])]
        else:
            text.append(f"{plain(item['action'])} {link(item)}")
    return text


def batch(result: Json) -> str:
    if "changes" not in result:
        return receipt(result)
    footer = [] if result.get("dry_run") else [f"Batch {plain(result.get('batch', result['id']))}"]
    return "\n".join([*changes(result["changes"]), *footer])
