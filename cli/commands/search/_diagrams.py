"""Draws linked records as Mermaid or Graphviz source. Stored text is always escaped and quoted."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from xm.api import Json
from xm.cli.output import plain


class _Box(NamedTuple):
    name: str
    lines: tuple[str, ...]
    is_relation: bool = False


class _Arrow(NamedTuple):
    source: str
    target: str
    label: str


def _parts(result: Json) -> Iterator[_Box | _Arrow]:
    names = {record["id"]: f"n{n}" for n, record in enumerate(result["items"])}
    for record in result["items"]:
        yield _Box(names[record["id"]], (record["label"] or record["id"], f"({record['type']})"))
    for n, link in enumerate(result["links"]):
        roles = link.get("roles") or {role: link[role] for role in ("source", "target")}
        ends = {role: names[end["id"]] for role, end in roles.items()}
        if len(ends) == 2:
            source, target = ends.values()
            yield _Arrow(source, target, link["type"])
        else:
            yield _Box(f"r{n}", (link["type"],), is_relation=True)
            yield from (_Arrow(f"r{n}", end, role) for role, end in ends.items())


def mermaid(result: Json) -> str:
    def quoted(*lines: str) -> str:
        # Mermaid reads HTML, Markdown, icons and maths in a label, so all but plain signs become entities.
        escaped = (re.sub(r"[^\w .,()/'-]|_", lambda m: f"#{ord(m[0])};", plain(line)) for line in lines)
        return f'"{"<br>".join(escaped)}"'

    def line(part: _Box | _Arrow) -> str:
        if isinstance(part, _Arrow):
            return f"{part.source} -->|{quoted(part.label)}| {part.target}"
        label = f"[{quoted(*part.lines)}]"
        return f"{part.name}({label})" if part.is_relation else part.name + label

    return "\n    ".join(["flowchart LR", *map(line, _parts(result))])


def dot(result: Json) -> str:
    def quoted(*lines: str) -> str:
        escaped = (re.sub(r'["\\]', r"\\\g<0>", plain(line)).replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    def line(part: _Box | _Arrow) -> str:
        if isinstance(part, _Arrow):
            return f"{part.source} -> {part.target} [label={quoted(part.label)}];"
        return f"{part.name} [label={quoted(*part.lines)}, shape={'ellipse' if part.is_relation else 'box'}];"

    return "\n    ".join(["digraph {", "rankdir=LR;", *map(line, _parts(result))]) + "\n}"
