"""The YAML at the top of a note, as JSON values.

A value stays the text that it was written as, unless it is plainly a number or a truth value. So `no`, `007`,
`1.10` and dates are text. PyYAML parses; its own conversions would change all four.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from xm.errors import InvalidInput

_BLOCK = re.compile(r"\n*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+(e[-+][0-9]{1,3})?")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_MAX_NESTING = 20
# In characters, with each alias spelled out.
_MAX_SIZE = 2_000_000
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def split(text: str) -> tuple[str | None, str]:
    """The front matter, if there is any, and the rest."""
    found = _BLOCK.match(text)
    return (found[1] or "", text[found.end() :]) if found else (None, text)


def load(text: str) -> dict[str, Any]:
    events = (
        each
        for each in yaml.parse(text, _Loader)
        if isinstance(each, yaml.NodeEvent | yaml.CollectionEndEvent)
    )
    try:
        first = next(events, None)
        values = {} if first is None else _Builder(events).value(first, 0)
        if next(events, None) is not None or not isinstance(values, dict):
            raise InvalidInput("it is not a list of names and values")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput("it is not valid YAML" + (f", in line {mark.line + 2}" if mark else "")) from None
    return values


class _Builder:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._size = 0
        self._anchors: dict[str | None, tuple[Any, int]] = {}

    def value(self, event: yaml.Event, depth: int) -> Any:
        assert isinstance(event, yaml.NodeEvent)
        before, value = self._size, None
        if depth > _MAX_NESTING or before > _MAX_SIZE:
            raise InvalidInput("it is too large, or nested too deeply")
        if isinstance(event, yaml.AliasEvent):
            # YAML would refuse `globs: *.ts`, which people write.
            value, size = self._anchors.get(event.anchor, (f"*{event.anchor}", 0))
            self._size += size
            return value
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(each, depth + 1) for each in self._members()]
        else:
            value = {}
            for key in self._members():
                if not isinstance(key, yaml.ScalarEvent) or key.value in value:
                    raise InvalidInput("a name is missing or given twice")
                self._size += len(key.value)
                value[key.value] = self.value(next(self._events), depth + 1)
        self._size += 1
        self._anchors[event.anchor] = value, self._size - before
        return value

    def _members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _scalar(text: str) -> object:
    if _INTEGER.fullmatch(text):
        return int(text)
    if (found := _DECIMAL.fullmatch(text)) and repr(float(text)) in (
        text,
        found[1] and text.replace(".0e", "e"),
    ):
        return float(text)
    return _WORDS.get(text, text)


@dataclass
class OneLine:
    """A list or an object that is written in YAML's flow style."""

    value: object


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Only between double quotes does every line break survive.
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


def _one_line(dumper: yaml.SafeDumper, data: OneLine) -> yaml.Node:
    node = dumper.represent_data(data.value)
    assert isinstance(node, yaml.CollectionNode)
    node.flow_style = True
    return node


_Dumper.add_representer(str, _text)
_Dumper.add_representer(OneLine, _one_line)


def dump(values: dict[str, Any]) -> str:
    return str(yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30))
