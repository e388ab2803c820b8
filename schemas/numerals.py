"""Parsing a field value that is a number in digits. Text with two readings is refused, never guessed."""

import re
from decimal import Decimal

from xm.errors import InvalidInput
from xm.schemas.messages import shown

_MAX_LENGTH = 400
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?")
_THOUSANDS_OR_FRACTION = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d{1,4})?")
# Groups of two before the last group are the Indian style, 12,34,567.
_GROUPED = re.compile(
    r"(?P<whole>[+-]?[1-9]\d{0,2}(?P<mark>[,.'’_ \xa0\u2009\u202f])"
    r"(?:(?:\d{3}(?P=mark))*|(?:\d\d,)+)\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)


def parse_number(text: str, *, whole: bool) -> Decimal:
    """The exact value of `text`. With `whole`, "1.000" is refused, since it may mean one or a thousand."""
    number = text.strip().replace("\N{MINUS SIGN}", "-")
    if len(number) <= _MAX_LENGTH:
        if (doubtful := _THOUSANDS_OR_FRACTION.fullmatch(number)) and (whole or doubtful[1] == ","):
            thousands, fraction = number.replace(doubtful[1], ""), Decimal(number.replace(",", "."))
            raise InvalidInput(
                f"{shown(text)} is ambiguous, as {doubtful[1]!r} may mark thousands or decimals; "
                f"write {thousands} or {fraction.normalize():f}"
            )
        if _PLAIN.fullmatch(number):
            return Decimal(number)
        if _DECIMAL_COMMA.fullmatch(number):
            return Decimal(number.replace(",", "."))
        if grouped := _GROUPED.fullmatch(number):
            return Decimal(f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['fraction'] or 0}")
    example = "1200" if whole else "1200.5"
    raise InvalidInput(f"{shown(text)} is not a number; write it like {example}, with no unit or symbol")
