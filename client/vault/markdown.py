"""What a note's text points at and is tagged with. Nothing in code counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

LINKS_TO = "links-to"

# A link's type, its target as it is written, and whether that is a path and not a wikilink.
Mention = tuple[str, str, bool]

_WIKILINK = re.compile(r"!?\[\[([^\[\]\n]{1,1000})\]\](?!\()")
_TAG = re.compile(r"#([\w/-]{1,200})")
_HAS_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|//")
# Basic Memory's `- implements [[Search]]`.
_RELATION = re.compile(r'"?([^\W\d][\w-]{0,40}((?: [\w-]{1,20}){0,3}))"? +(?=\[\[)')
_LONGEST_TARGET = 1_000


@dataclass
class Body:
    """`title` is the heading of the first level, if the text opens with one."""

    title: str | None = None
    tags: list[str] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)


def _wikilink(state: StateInline, silent: bool) -> bool:
    return _emit(state, silent, "wikilink", _WIKILINK.match(state.src, state.pos, state.posMax))


def _tag(state: StateInline, silent: bool) -> bool:
    found = _TAG.match(state.src, state.pos, state.posMax)
    starts_a_word = state.pos == 0 or state.src[state.pos - 1].isspace()
    return _emit(state, silent, "tag", found if found and starts_a_word and not found[1].isdigit() else None)


def _emit(state: StateInline, silent: bool, kind: str, found: re.Match[str] | None) -> bool:
    if found:
        if not silent:
            state.push(kind, "", 0).content = found[1]
        state.pos = found.end()
    return bool(found)


# Tables stay off: they would cut `[[note|alias]]` in two. Inline text is parsed only where it can matter.
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "emphasis", "entity"])
_PARSER.inline.ruler.before("link", "wikilink", _wikilink)
_PARSER.inline.ruler.before("link", "tag", _tag)


def read_body(text: str, *, typed_lists: bool = False) -> Body:
    """With `typed_lists`, the word before a list item's link is its type in any section."""
    body, references, section = Body(), dict[str, Any](), ""
    blocks = _PARSER.parse(text, references)
    for n, block in enumerate(blocks):
        if block.type != "inline":
            continue
        if blocks[n - 1].type == "heading_open":
            section = block.content.lower()
            if n == 1 and blocks[0].tag == "h1":
                body.title = block.content
        if "[" not in block.content and "#" not in block.content:
            continue
        type_ = LINKS_TO
        relation = _RELATION.match(block.content) if blocks[n - 2].type == "list_item_open" else None
        if relation and (section == "relations" or (typed_lists and not relation[2])):
            type_ = relation[1]
        for token in _PARSER.inline.parse(block.content, _PARSER, references, []):
            if token.type == "tag":
                body.tags.append(token.content)
            elif mention := _mention(token, type_):
                body.mentions.append(mention)
                type_ = LINKS_TO
    return body


def _mention(token: Token, type_: str) -> Mention | None:
    if token.type == "wikilink":
        return (type_, target, False) if (target := _target(token.content)) else None
    address = str(token.attrs.get("href") or token.attrs.get("src") or "")
    path = unquote(re.split("[#?]", address)[0])
    is_relative = path and len(path) <= _LONGEST_TARGET and not _HAS_SCHEME.match(address)
    return (LINKS_TO, path, True) if is_relative else None


def _target(wikilink: str) -> str:
    """Without its alias, and without the heading or block within the note."""
    return re.split(r"\\?\||#", wikilink)[0].strip().removeprefix("memory://")


def wikilinks_in(value: object) -> Iterator[str]:
    """The targets in a value of the front matter."""
    if isinstance(value, str):
        yield from filter(None, map(_target, _WIKILINK.findall(value)))
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from wikilinks_in(item)
