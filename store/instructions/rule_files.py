"""CLAUDE.md, AGENTS.md and the like: each paragraph, list item or other block is one rule."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent, indent

import yaml
from markdown_it import MarkdownIt

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas import tree
from xm.store.instructions.rules import Identity, Instructor, identity, identity_of
from xm.store.journal.entity import Entity
from xm.types.instructions import ImportedFile, Layer

MAX_FILE_CHARACTERS = 500_000
# Headings and paths are stored with each rule below them.
MAX_CONTEXT_CHARACTERS = 2_000

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|$)", re.DOTALL)
_SCOPING = re.compile(r"^(?:paths|globs):[ \t]*(.*(?:\n[ \t]*- .*)*)", re.MULTILINE | re.IGNORECASE)
_LIST_ITEM = re.compile(r"^[ \t]*- ", re.MULTILINE)
_BULLET = re.compile(r"^( *)[-*+]( +|\t)")
_COMMENT = re.compile(r"<!--.*?(?:-->|$)", re.DOTALL)
_ONLY_FOR = re.compile(r"<!-- only for (.+) -->")
_PARSER = MarkdownIt("commonmark").enable("table")
_SEPARATOR = " > "


@dataclass(frozen=True)
class Rule:
    """`section` is the headings above it, and `paths` the files that its front matter limits it to."""

    content: str
    section: str | None
    paths: list[str] | None


@dataclass(frozen=True)
class Source:
    """A file, read. `key` tells it from other files of that name."""

    name: str
    key: str
    layer: Layer
    rules: list[Rule]

    def wanted(self) -> dict[Identity, Rule]:
        found: dict[Identity, Rule] = {}
        for rule in self.rules:
            found.setdefault(identity(rule.content, rule.paths), rule)
        return found


def rules_in(text: str, filename: str) -> Iterator[Rule]:
    if len(text) > MAX_FILE_CHARACTERS:
        raise LimitExceeded(f"{filename} is over {MAX_FILE_CHARACTERS:,} characters")
    text, paths = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")), None
    if front := _FRONT_MATTER.match(text):
        text, paths = text[front.end() :], _paths(front[1] or "", filename)
    lines, tokens = text.split("\n"), _PARSER.parse(text)
    headings: dict[int, str] = {}
    limited = paths
    for n, token in enumerate(tokens):
        is_block = token.level == 0 and token.type not in ("bullet_list_open", "hr")
        if token.type == "heading_open" and token.level == 0:
            level = int(token.tag[1])
            headings = {k: v for k, v in headings.items() if k < level} | {level: tokens[n + 1].content}
            limited = paths
        elif token.map and (
            is_block or (token.level == 1 and token.type == "list_item_open" and token.markup in "-*+")
        ):
            block = "\n".join(lines[slice(*token.map)])
            if not is_block:
                block = dedent(_BULLET.sub(lambda found: " " * len(found[0]), block, count=1))
            if only_for := _ONLY_FOR.fullmatch(block.strip()):
                limited = _globs(only_for[1])
            elif _COMMENT.sub("", block).strip():
                section = " ".join(_SEPARATOR.join(filter(None, headings.values())).split())
                if len(section) + sum(len(path) + 1 for path in limited or ()) > MAX_CONTEXT_CHARACTERS:
                    raise LimitExceeded(
                        f"a rule's headings and paths in {filename} are over "
                        f"{MAX_CONTEXT_CHARACTERS:,} characters"
                    )
                yield Rule(block.strip("\n").rstrip(), section or None, limited)


def _globs(text: str) -> list[str] | None:
    """A comma between braces is part of a glob."""
    globs, depth = [""], 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if character == "," and depth <= 0:
            globs.append("")
        else:
            globs[-1] += character
    return [" ".join(glob.split()) for glob in globs if glob.strip()] or None


def _paths(front_matter: str, filename: str) -> list[str] | None:
    if not (found := _SCOPING.search(front_matter)) or not (value := found[1].strip()):
        return None
    with suppress(InvalidInput):
        if value[0] not in "*{":
            node = tree.load(dedent(found[1].lstrip("\n")), f"the front matter of {filename}")
            items = [] if node.is_null else node.items("paths") if isinstance(node.value, list) else [node]
            return _globs(",".join(item.text("a path") for item in items))
    # Cursor's front matter is not YAML: globs stand unquoted, or quoted one by one with no brackets.
    listed = value[1:-1] if value[0] == "[" and value[-1] == "]" else _LIST_ITEM.sub(",", value)
    return [glob for each in _globs(listed) or () if (glob := each.strip("\"' "))] or None


def import_rules(instructor: Instructor, sources: list[Source]) -> list[ImportedFile]:
    """Make each file's rules match it again. Removals come first, so a rule can move between files."""
    removed = [_remove_stale(instructor, source) for source in sources]
    return [
        {
            "file": source.name,
            "layer": source.layer,
            "added": (added := _add_missing(instructor, source)),
            "removed": count,
            "unchanged": len(source.wanted()) - added,
        }
        for source, count in zip(sources, removed, strict=True)
    ]


def _own(instructor: Instructor, source: Source) -> list[Entity]:
    return [
        rule
        for rule in instructor.rules
        if (rule.fields.get("key"), rule.layer) == (source.key, source.layer)
        and instructor.setting.admits(rule)
    ]


def _remove_stale(instructor: Instructor, source: Source) -> int:
    """A rule that the file once gave to every project is stale too, now that its project is known."""
    wanted, is_placed = source.wanted(), instructor.setting.target(source.layer) is not None
    stale = [
        rule
        for rule in _own(instructor, source)
        if identity_of(rule) not in wanted
        or (is_placed and source.layer != "role" and "for" not in rule.fields)
    ]
    for rule in stale:
        instructor.remove(rule)
    return len(stale)


def _applies_as_widely(rule: Entity, layer: Layer) -> bool:
    """A local rule does not reach other nodes, nor one for a project or role all who read `org` or `user`."""
    if layer in ("org", "user") and rule.fields.get("for"):
        return False
    return rule.layer != "local" or layer == "local"


def _has_changed(stored: Entity, rule: Rule) -> bool:
    """The file's wording is followed even where it says the same: in code, indentation matters."""
    is_reworded = stored.fields["content"] != rule.content and not stored.fields.get("locked")
    return is_reworded or stored.fields.get("section") != rule.section


def _add_missing(instructor: Instructor, source: Source) -> int:
    own = {identity_of(rule): rule for rule in _own(instructor, source)}
    in_force = {
        identity_of(rule)
        for rule in instructor.rules
        if instructor.setting.admits(rule) and _applies_as_widely(rule, source.layer)
    }
    added = 0
    for same, rule in source.wanted().items():
        if same not in in_force:
            details = {"section": rule.section, "file": source.name, "key": source.key}
            instructor.add(rule.content, source.layer, locked=False, paths=rule.paths, **details)
            added += 1
        elif same in own and _has_changed(own[same], rule):
            instructor.change(own[same], {"content": rule.content, "section": rule.section})
    return added


def as_markdown(rules: list[Entity], *, front_matter: bool = False) -> str:
    """With `front_matter`, all the rules have the same paths. Without it, a comment gives each rule's."""
    blocks: list[str] = []
    paths = rules[0].fields.get("paths") if rules and front_matter else None
    if paths:
        blocks.append(f"---\n{yaml.safe_dump({'paths': paths}, allow_unicode=True)}---")
    order = {section: n for n, section in enumerate(dict.fromkeys(["", *map(_section, rules)]))}
    above: list[str] = []
    for section, group in groupby(sorted(rules, key=lambda rule: order[_section(rule)]), _section):
        headings = section.split(_SEPARATOR) if section else []
        blocks += [
            f"{'#' * n} {name}"
            for n, name in enumerate(headings, start=1)
            if above[:n] != headings[:n] or n == len(headings)
        ]
        above = headings
        # A comment holds until the next one or the next heading, so rules for every file come first.
        for limited, alike in groupby(sorted(group, key=_limits), _limits):
            blocks += (
                [f"<!-- only for {', '.join(limited).replace('-->', '')} -->"]
                if limited and not paths
                else []
            )
            blocks.append("\n".join(f"- {indent(rule.fields['content'], '  ')[2:]}" for rule in alike))
    return "\n\n".join(blocks) + "\n" if blocks else ""


def _limits(rule: Entity) -> list[str]:
    return list(rule.fields.get("paths", ()))


def _section(rule: Entity) -> str:
    return str(rule.fields.get("section", ""))
