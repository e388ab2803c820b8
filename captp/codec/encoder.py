"""Values to Syrup. Whatever is encoded under some limits decodes under the same limits."""

import struct
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from xm.captp.codec.values import NULL, POSITION_LABELS, TAGGED, Descriptor, Record, Symbol, Tagged, Verbatim
from xm.captp.errors import LimitError
from xm.captp.limits import Limits

# As plain data, these records would be read as references that the sender never meant to pass.
_RESERVED_LABELS = POSITION_LABELS | {"desc:sig-envelope"}
_PLAIN_TYPES: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes,
    bytearray: bytes,
    list: list,
    tuple: list,
    dict: dict,
}
_DEFAULT_LIMITS = Limits()
_SHORT_INTEGER = 10**18
_pack_double = struct.Struct(">d").pack


def _refuse(value: object) -> Record:
    raise TypeError(f"a {type(value).__name__} cannot be passed")


class Encoder:
    """Writes one message. `describe` gives the record for any value that is not data."""

    __slots__ = ("_describe", "_limits", "_sort_encoded", "output", "values")

    def __init__(
        self, limits: Limits, describe: Callable[[Any], Record] = _refuse, sort_encoded: bool = False
    ) -> None:
        self._limits = limits
        self._describe = describe
        self._sort_encoded = sort_encoded
        self.output = bytearray()
        self.values = 0

    def encode(self, value: Any) -> bytes:
        """Raises LimitError, or TypeError or ValueError for a value that is not passable."""
        self._write_each((value,), 0)
        return bytes(self.output)

    def _write_each(self, items: Collection[Any], depth: int) -> None:
        output = self.output
        most = self._limits.message_bytes
        for item in items:
            kind = type(item)
            if kind is str:
                text = item.encode()
                output += b'%d"%b' % (len(text), text)
            elif kind is Symbol:
                text = item.name.encode()
                output += b"%d'%b" % (len(text), text)
            elif kind is int:
                output += b"%d+" % item if 0 <= item < _SHORT_INTEGER else self._integer(item)
            elif kind is dict:
                self._write_group(b"{", self._in_key_order(item), b"}", depth)
            elif kind is list or kind is tuple:
                self._write_group(b"[", item, b"]", depth)
            elif kind is Descriptor:
                self._write_group(b"<", (item.label, *item.fields), b">", depth)
            elif kind is bool:
                output += b"t" if item else b"f"
            elif item is None:
                self._write_group(b"<", (NULL,), b">", depth)
            elif kind is float:
                output += b"D" + _pack_double(item)
            elif kind is bytes:
                output += b"%d:%b" % (len(item), item)
            else:
                self._write_other(item, depth)
            if len(output) > most:
                raise LimitError("message_bytes")

    def _write_group(self, opener: bytes, items: Collection[Any], closer: bytes, depth: int) -> None:
        self.values += len(items)
        if depth >= self._limits.nesting:
            raise LimitError("nesting")
        if self.values > self._limits.message_values:
            raise LimitError("message_values")
        self.output += opener
        self._write_each(items, depth + 1)
        self.output += closer

    def _write_other(self, item: Any, depth: int) -> None:
        if isinstance(item, Record):
            if isinstance(item.label, Symbol) and item.label.name in _RESERVED_LABELS:
                raise ValueError("this record label is reserved for references")
            self._write_group(b"<", (item.label, *item.fields), b">", depth)
        elif isinstance(item, Tagged):
            self._write_group(b"<", (TAGGED, Symbol(item.tag), item.value), b">", depth)
        elif isinstance(item, Verbatim):
            self.output += item.source
        else:
            plain = next((_PLAIN_TYPES[base] for base in type(item).__mro__ if base in _PLAIN_TYPES), None)
            self._write_each(((plain or self._describe)(item),), depth)

    def _integer(self, number: int) -> bytes:
        most = self._limits.integer_digits
        # A digit holds under four bits, so the first test spares a slow conversion. Decimal, unlike str,
        # is not subject to the interpreter's own cap on digits.
        if number.bit_length() > 4 * most or len(digits := str(Decimal(abs(number)))) > most:
            raise LimitError("integer_digits")
        return digits.encode() + (b"-" if number < 0 else b"+")

    def _in_key_order(self, mapping: dict[Any, Any]) -> list[Any]:
        for key in mapping:
            if type(key) is not str or self._sort_encoded:
                keys = sorted(mapping, key=self._key_rank)
                break
        else:
            keys = sorted(mapping)
        items = []
        for key in keys:
            items.append(key)
            items.append(mapping[key])
        return items

    def _key_rank(self, key: object) -> tuple[bytes, bytes]:
        if not isinstance(key, str | Symbol | bytes):
            raise TypeError("a struct key must be a string, a symbol or bytes")
        encoded = encode(key)
        return (b"" if self._sort_encoded else encoded.lstrip(b"0123456789"), encoded)


def encode(value: Any, limits: Limits = _DEFAULT_LIMITS, *, sort_encoded: bool = False) -> bytes:
    """The Syrup of plain data. Struct keys go in order of their text, or of their encoding."""
    return Encoder(limits, sort_encoded=sort_encoded).encode(value)
