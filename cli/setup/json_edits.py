"""Edits to the text of a JSON file that leave the rest as it is, comments and trailing commas included."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from xm.wire import parse_json

Route = Sequence[str | int]

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_FILLER = re.compile(r"[\s,:]*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_read = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    start: int
    value: int
    end: int


def parse(text: str) -> Any:
    return parse_json(_blanked(_TRAILING_COMMAS, _blanked(_COMMENTS, text)))


def put(text: str, route: Route, value: object) -> str:
    """Set a value, and create the objects and lists on its route. An index past a list's end appends."""
    bare, plain = _views(text)
    holder = _skip(plain, 0)
    for depth, step in enumerate(route):
        members, close = _members(plain, holder)
        if step not in members:
            for inner in reversed(route[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            member = ("" if isinstance(step, int) else f"{json.dumps(step)}: ") + _formatted(
                text, value, depth + 1
            )
            return _appended(text, bare, list(members.values()), close, member, depth + 1)
        _, holder, end = members[step]
    if _read(plain, holder)[0] == value:
        return text
    return text[:holder] + _formatted(text, value, len(route)) + text[end:]


def remove(text: str, route: Route) -> str:
    """Take out a value that exists, and then each object or list that this leaves blank."""
    bare, plain = _views(text)
    inner = _skip(plain, 0)
    for step in route:
        holder = inner
        members, close = _members(plain, holder)
        start, inner, end = members[step]
    before, after = text[:start], text[end:close]
    if bare[end:close].lstrip().startswith(","):
        after = _without(after, bare.index(",", end) - end)
    elif len(members) > 1:
        before = _without(before, bare.rindex(",", 0, start))
    # Keep the line break before the member if it ends a // comment.
    if re.match(r"\r?\n", after) or "//" not in before.rstrip().rpartition("\n")[2]:
        before = before.rstrip()
    if (inside := (before + after)[holder + 1 :]).strip():
        return text[: holder + 1] + inside + text[close:]
    text = text[: holder + 1] + text[close:]
    return remove(text, route[:-1]) if len(route) > 1 else text


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """The text with spaces in place of the matches, so that no position shifts."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _views(text: str) -> tuple[str, str]:
    """The text without its comments, and also without its trailing commas."""
    bare = _blanked(_COMMENTS, text)
    return bare, _blanked(_TRAILING_COMMAS, bare)


def _skip(plain: str, position: int) -> int:
    filler = _FILLER.match(plain, position)
    assert filler is not None
    return filler.end()


def _members(plain: str, holder: int) -> tuple[dict[str | int, _Member], int]:
    """The members of the object or list that opens at `holder`, and where it closes."""
    members: dict[str | int, _Member] = {}
    position = holder + 1
    while plain[start := _skip(plain, position)] not in "]}":
        key, position = _read(plain, start) if plain[holder] == "{" else (len(members), start)
        value = _skip(plain, position)
        position = _read(plain, value)[1]
        members[key] = _Member(start, value, position)
    return members, start


def _appended(text: str, bare: str, members: list[_Member], close: int, member: str, depth: int) -> str:
    head = text[:close].rstrip()
    tail = text[len(head) :] if members or len(head) < close else _line(text, depth - 1) + text[close:]
    if members and "," in bare[members[-1].end : close]:
        member += ","
    elif members:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    return head + _line(text, depth) + member + tail


def _indent(text: str) -> str:
    return found[0] if (found := _INDENT.search(text)) else "  "


def _line(text: str, depth: int) -> str:
    return ("\r\n" if "\r\n" in text else "\n") + _indent(text) * depth


def _formatted(text: str, value: object, depth: int) -> str:
    return json.dumps(value, indent=_indent(text)).replace("\n", _line(text, depth))


def _without(text: str, position: int) -> str:
    return text[:position] + text[position + 1 :]
