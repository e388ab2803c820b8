"""Syrup to values, as the bytes arrive.

Open containers wait on a stack between calls, so the time is linear however the input is cut up. Every
limit is checked before the memory that it guards is spent. After an error the decoder is of no further use.
"""

import re
import struct
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from xm.captp.codec.values import Record, Signable, Symbol, Tagged
from xm.captp.errors import LimitError, ProtocolError
from xm.captp.limits import VALUE_WEIGHT, Limits

_SIGNABLE_LABELS = frozenset({"ocapn-peer", "desc:handoff-give", "desc:handoff-receive"})
_SIGNABLE_BYTES = 4096
_RECEIVE = Symbol("desc:handoff-receive")

_ZERO, _NINE, _STRING, _SYMBOL, _BYTES, _PLUS, _MINUS = b"09\"':+-"
_LIST_END, _RECORD_END = b"]>"
_TRUE, _FALSE, _DOUBLE, _SINGLE = b"tfDF"
_SIZED, _OPENERS = frozenset(b"\"':"), frozenset(b"[{<")
_TO_CLOSER = 2  # In ASCII, each closing bracket stands two places after its opening one.
_SHORT_NUMBER = 10**8  # Up to here, adding digit by digit is quicker than a search.
_DIGITS = re.compile(rb"[0-9]+")
_FLOATS = {_DOUBLE: struct.Struct(">d"), _SINGLE: struct.Struct(">f")}
_KEY_TYPES = frozenset({str, Symbol, bytes})
_INCOMPLETE = object()

_symbols: dict[bytes, Symbol] = {}


def _new_symbol(text: bytes) -> Symbol:
    symbol = Symbol(text.decode())
    if len(text) <= 64:
        if len(_symbols) >= 1024:
            _symbols.clear()
        _symbols[text] = symbol
    return symbol


def _struct(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    # These types have salted hashes. Chosen integers could collide and make a dict take quadratic time.
    if not _KEY_TYPES.issuperset(map(type, keys)):
        raise ProtocolError("a struct key is not a string, a symbol or bytes")
    mapping = dict(zip(keys, items[1::2], strict=False))
    if 2 * len(mapping) != len(items):
        raise ProtocolError("a struct repeats a key or lacks a value")
    return mapping


class Decoder:
    """Reads a stream of values. `revive` makes the value for each record labelled `desc:...`.

    With `frames`, a value may be wrapped as `length:payload`.
    """

    def __init__(
        self, limits: Limits, revive: Callable[[Symbol, list[Any]], Any] = Record, *, frames: bool = False
    ) -> None:
        self.limits = limits
        self._revive = revive
        self._frames = frames
        self._data = b""
        self._position = 0
        self._arrived: list[bytes] = []
        self._missing = 0  # Bytes that must still arrive before another attempt is worthwhile.
        self._received = 0
        self._start = 0  # Where the current value begins. This and `_frame_end` are offsets in the stream.
        self._frame_end: int | None = None
        self._items: list[Any] = []
        self._stack: list[tuple[int, int, list[Any]]] = []  # The closer, the offset, the parent's items.
        self._values = 0
        self.last_weight = 0
        """The size of the value last yielded, plus a charge for each value inside it."""

    @property
    def unfinished(self) -> int:
        """How many bytes have arrived of a value that is not yet whole."""
        return self._received - self._start or int(self._frame_end is not None)

    @property
    def weight(self) -> int:
        return self.unfinished + VALUE_WEIGHT * self._values_so_far()

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """Yields each value that `chunk` completes. Raises ProtocolError or LimitError."""
        self._received += len(chunk)
        self._missing -= len(chunk)
        self._arrived.append(chunk)
        if self._missing > 0:
            return
        self._gather()
        while self._position < len(self._data):
            try:
                value = self._read_value()
            except UnicodeDecodeError:
                raise ProtocolError("text is not UTF-8") from None
            if value is _INCOMPLETE:
                self._check_size(self._received + max(self._missing, 0))
                if self._values_so_far() > self.limits.message_values:
                    raise LimitError("message_values")
                return
            self._finish_value()
            yield value
        if not self._stack:
            self._data, self._position = b"", 0

    def _gather(self) -> None:
        # Some of what was read is kept, in case it began a record that is signed.
        kept = min(self._position, _SIGNABLE_BYTES)
        if self._data:
            self._arrived.insert(0, self._data[self._position - kept :])
        self._data, self._position, self._missing = b"".join(self._arrived), kept, 0
        self._arrived.clear()

    def _values_so_far(self) -> int:
        return self._values + len(self._items) + sum(len(items) for _, _, items in self._stack)

    def _check_size(self, end: int) -> None:
        if end - self._start > self.limits.message_bytes:
            raise LimitError("message_bytes")
        if self._frame_end is not None and end > self._frame_end:
            raise ProtocolError("a message overruns its frame")

    def _finish_value(self) -> None:
        end = self._received - len(self._data) + self._position
        self._check_size(end)
        if self._frame_end not in (None, end):
            raise ProtocolError("a message does not fill its frame")
        self.last_weight = end - self._start + VALUE_WEIGHT * self._values
        self._start, self._frame_end, self._values = end, None, 0

    def _read_value(self) -> Any:
        # One flat loop with local names: this is where a message spends its time.
        data, position, items, stack = self._data, self._position, self._items, self._stack
        end = len(data)
        base = self._received - end
        value: Any
        while position < end:
            byte = data[position]
            after = position + 1
            if _ZERO <= byte <= _NINE:
                number = byte - _ZERO
                try:
                    byte = data[after]
                    while _ZERO <= byte <= _NINE:
                        if not number:
                            raise ProtocolError("a number has a leading zero")
                        if number < _SHORT_NUMBER:
                            number = number * 10 + byte - _ZERO
                            after += 1
                        else:
                            number, after = self._long_number(position)
                        byte = data[after]
                except IndexError:
                    break
                after += 1
                if byte == _PLUS:
                    value = number
                elif byte == _MINUS and number:
                    value = -number
                elif byte not in _SIZED:
                    raise ProtocolError("a number is malformed")
                elif not stack and byte == _BYTES and self._frames and self._frame_end is None:
                    self._start, position = base + after, after
                    self._frame_end = self._start + number
                    self._check_size(self._frame_end)
                    continue
                elif after + number > end:
                    self._missing = after + number - end
                    break
                else:
                    value = data[after : after + number]
                    after += number
                    if byte == _STRING:
                        value = value.decode()
                    elif byte == _SYMBOL:
                        value = _symbols.get(value) or _new_symbol(value)
            elif byte in _OPENERS:
                if len(stack) >= self.limits.nesting:
                    raise LimitError("nesting")
                stack.append((byte + _TO_CLOSER, base + position, items))
                items, position = [], after
                continue
            elif stack and byte == stack[-1][0]:
                self._values += len(items)
                if self._values > self.limits.message_values:
                    raise LimitError("message_values")
                _, offset, parent = stack.pop()
                if byte == _RECORD_END:
                    value = self._record(items, parent, offset - base, after)
                else:
                    value = items if byte == _LIST_END else _struct(items)
                items = parent
            elif byte in (_FALSE, _TRUE):
                value = byte == _TRUE
            elif byte in _FLOATS:
                if after + _FLOATS[byte].size > end:
                    break
                (value,) = _FLOATS[byte].unpack_from(data, after)
                after += _FLOATS[byte].size
            else:
                raise ProtocolError("a byte starts no Syrup value")
            position = after
            if not stack:
                self._position, self._items = position, items
                return value
            items.append(value)
        self._position, self._items = position, items
        return _INCOMPLETE

    def _long_number(self, start: int) -> tuple[int, int]:
        most = self.limits.integer_digits
        match = _DIGITS.match(self._data, start, start + most + 1)
        assert match is not None
        digits = match[0]
        if len(digits) > most:
            raise LimitError("integer_digits")
        if match.end() == len(self._data):
            return 0, match.end()  # More digits may follow; the caller waits for them.
        # Decimal is not subject to the interpreter's own cap on digits.
        return int(digits) if len(digits) < 600 else int(Decimal(digits.decode())), match.end()

    def _record(self, items: list[Any], parent: list[Any], start: int, end: int) -> Any:
        if not items:
            raise ProtocolError("a record has no label")
        label = items.pop(0)
        if type(label) is not Symbol:
            return Record(label, items)
        name = label.name
        if name == "null" and not items:
            return None
        if name in _SIGNABLE_LABELS and end - start <= _SIGNABLE_BYTES:
            return Signable(label, items, self._data[start:end])
        if not name.startswith("desc:"):
            return Record(label, items)
        if name == "desc:tagged" and len(items) == 2 and type(items[0]) is Symbol:
            return Tagged(items[0].name, items[1])
        if name == "desc:sig-envelope" and parent and parent[0] == _RECEIVE:
            return Record(label, items)  # This give proves a withdrawal. It is not a gift to us.
        return self._revive(label, items)
