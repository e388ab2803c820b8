"""The objects of a JSON file that is too large to parse at once.

The standard decoder parses each object, and this module only steps between them. ijson does not fit: its
errors have no line, and its time grows with the square of a string's length.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from xm.errors import InvalidInput, LimitExceeded
from xm.store.exchange.items import Source
from xm.store.read.serialize import Json
from xm.wire import parse_json

# The buffer always holds this many characters ahead, so no single value may be longer.
_AHEAD = 4_000_000
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


class JsonStream:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self._line = self._line_of_last_value = 1
        self._ended = False

    def objects(self, lists: Collection[str]) -> Iterator[Json]:
        """The file's objects: top-level ones, those in a top-level array, or those under a key in `lists`."""
        while start := self._peek():
            if start == "[":
                yield from self._array()
                continue
            line, plain, wraps = self._line, {}, False
            for _ in self._members("{", "}"):
                if not isinstance(key := self._value(), str) or key in plain:
                    raise InvalidInput("not valid JSON: a key is missing or given twice")
                self._expect(":")
                if key in lists and self._peek() == "[":
                    wraps = True
                    yield from self._array()
                else:
                    plain[key] = self._value()
            if not wraps:
                self._source.place = line
                yield self._source.scrub(plain)

    def _array(self) -> Iterator[Json]:
        for _ in self._members("[", "]"):
            if not isinstance(value := self._value(), dict):
                raise InvalidInput("expected a JSON object")
            yield self._source.scrub(value)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._at += 1
                yield
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            self._source.place = self._line_of_last_value
            raise InvalidInput(f"not valid JSON: expected '{mark}'")
        self._at += 1

    def _value(self) -> Any:
        self._peek()
        try:
            value, end = _DECODER.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            self._source.place = self._line + self._text.count("\n", self._at, error.pos)
            raise InvalidInput(
                f"not valid JSON, or a value of over {_AHEAD:,} characters: {error.msg}"
            ) from None
        except (RecursionError, ValueError):
            raise LimitExceeded("the JSON is nested too deeply or holds too long a number") from None
        if isinstance(value, dict):
            value = parse_json(self._text[self._at : end])  # which refuses a key that is given twice
        self._advance(end)
        self._line_of_last_value = self._line
        return value

    def _peek(self) -> str:
        """The next character that is no white space, or nothing at the end."""
        while True:
            if not self._ended and len(self._text) - self._at < _AHEAD:
                more = self._source.file.read(_AHEAD)
                self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more
                continue
            space = _SPACE.match(self._text, self._at)
            if space is None or space.end() == self._at:
                self._source.place = self._line
                return self._text[self._at : self._at + 1]
            self._advance(space.end())

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
