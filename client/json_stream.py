"""The objects of a JSON file that is too large to parse at once.

The standard decoder parses each object, and this module only steps between them. ijson does not fit: its
errors have no line, and its time grows with the square of a string's length.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from xm.errors import InvalidInput, LimitExceeded

# The buffer always holds this many characters ahead, and grows for a longer value.
_AHEAD = 1_000_000
# The longest token that the end of the buffer can cut: an escaped pair of surrogates.
_TOKEN = 12
_SPACE = re.compile(r"[\s\ufeff]*")


class JsonStream:
    """`read` returns at most so many more characters. No single value may be over `longest`."""

    def __init__(self, read: Callable[[int], str], decoder: json.JSONDecoder, longest: int) -> None:
        self._read, self._decoder, self._longest = read, decoder, longest
        self._text = ""
        self._at = 0
        self._line = self._line_of_last_value = 1
        self._ended = False
        # Where the last object or error began.
        self.line = 1
        # For each object that held a list, its other members and how many items the list had.
        self.wrappers: list[tuple[dict[str, Any], int]] = []

    def objects(self, lists: Collection[str]) -> Iterator[dict[str, Any]]:
        """The file's objects: top-level ones, those in a top-level array, or those under a key in `lists`."""
        while start := self._peek():
            if start == "[":
                yield from self._array()
                continue
            line, plain, wraps, listed = self._line, {}, False, 0
            for _ in self._members("{", "}"):
                if not isinstance(key := self._value(), str) or key in plain:
                    raise InvalidInput("not valid JSON: a key is missing or given twice")
                self._expect(":")
                if key in lists and self._peek() == "[":
                    wraps = True
                    for each in self._array():
                        listed += 1
                        yield each
                else:
                    plain[key] = self._value()
            if wraps:
                self.wrappers.append((plain, listed))
            else:
                self.line = line
                yield plain

    def _array(self) -> Iterator[dict[str, Any]]:
        for _ in self._members("[", "]"):
            if not isinstance(value := self._value(), dict):
                raise InvalidInput("expected a JSON object")
            yield value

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
            self.line = self._line_of_last_value
            raise InvalidInput(f"not valid JSON: expected '{mark}'")
        self._at += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                is_cut = error.pos >= len(self._text) - _TOKEN or error.msg.startswith("Unterminated")
                if self._ended or not is_cut:
                    self.line = self._line + self._text.count("\n", self._at, error.pos)
                    raise InvalidInput(f"not valid JSON: {error.msg.removesuffix(' at')}") from None
            except (RecursionError, ValueError):
                raise LimitExceeded("the JSON is nested too deeply or holds too long a number") from None
            if (held := len(self._text) - self._at) >= self._longest:
                raise LimitExceeded(f"one item of the JSON holds at most {self._longest:,} characters")
            self._fill(min(held, self._longest - held))
        self._advance(end)
        self._line_of_last_value = self._line
        return value

    def _fill(self, characters: int) -> None:
        more = self._read(characters)
        self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more

    def _peek(self) -> str:
        """The next character that is no white space, or nothing at the end."""
        while True:
            if not self._ended and len(self._text) - self._at < _AHEAD:
                self._fill(_AHEAD)
                continue
            space = _SPACE.match(self._text, self._at)
            if space is None or space.end() == self._at:
                self.line = self._line
                return self._text[self._at : self._at + 1]
            self._advance(space.end())

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
