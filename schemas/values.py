"""Field values: their stored form, and when two texts count as the same."""

import math
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from xm.errors import InvalidInput
from xm.schemas.messages import listed, shown
from xm.schemas.model import Field, Scalar, ValueType
from xm.schemas.numerals import parse_number
from xm.schemas.times import format_time, parse_date, parse_time

MAX_MEMBER_LENGTH = 1000

_INT_LIMIT = 2**63
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def fold(text: str) -> str:
    """The form in which keys are compared: Unicode's canonical caseless match, less surrounding space."""
    text = text.strip()
    if text.isascii():
        return text.lower()
    return normalized("NFC", normalized("NFD", text).casefold())


def normalized(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Unicode normalisation, done in pieces because a long run of combining marks takes quadratic time."""
    return "".join(unicodedata.normalize(form, text[i : i + 1024]) for i in range(0, len(text), 1024))


def coerce(field: Field, value: object) -> Scalar:
    """The stored form of command-line text or a JSON value."""
    try:
        stored = _CONVERTERS[field.type](value)
        return stored if field.enum is None else _member(field.enum, stored)
    except InvalidInput as error:
        raise error.within(f"field {shown(field.name)}") from None


def as_text(value: object) -> str:
    """Text exactly as it is; a number or a boolean as JSON writes it."""
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise InvalidInput(f"{shown(value)} is not valid Unicode; send it as UTF-8") from None
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float) and abs(value) < 10**309:
        return repr(value)
    raise InvalidInput(f"{shown(value)} is not text; give one value, in quotes")


def as_bool(value: object) -> bool:
    if isinstance(value, str) and (truth := _TRUTHS.get(value.strip().lower())) is not None:
        return truth
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    raise InvalidInput(f"{shown(value)} is not a boolean; write true or false")


def _as_number(value: object, *, whole: bool) -> int | float | Decimal:
    if isinstance(value, str):
        return parse_number(value, whole=whole)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InvalidInput(f"{shown(value)} is not a number; give one number, such as 12")
    return value


def _as_int(value: object) -> int:
    number = _as_number(value, whole=True)
    if not -_INT_LIMIT <= number < _INT_LIMIT:
        raise InvalidInput(f"{shown(value)} does not fit a 64-bit integer; make the field a float or a str")
    if number != int(number):
        raise InvalidInput(f"{shown(value)} is not a whole number; round it, or make the field a float")
    return int(number)


def _as_float(value: object) -> float:
    try:
        number = float(_as_number(value, whole=False))
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise InvalidInput(f"{shown(value)} is not a finite number; give one between -1e308 and 1e308")
    return number or 0.0  # -0.0 and 0.0 must be one key


def _as_date(value: object) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f'{shown(value)} is not a date; give text such as "2024-03-01"')
    return parse_date(value).isoformat()


def _as_datetime(value: object) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f'{shown(value)} is not a time; give text such as "2024-03-01T10:00:00Z"')
    return format_time(parse_time(value))


_CONVERTERS: dict[ValueType, Callable[[object], Scalar]] = {
    "str": as_text,
    "int": _as_int,
    "float": _as_float,
    "bool": as_bool,
    "date": _as_date,
    "datetime": _as_datetime,
}


def _member(enum: tuple[Scalar, ...], value: Scalar) -> Scalar:
    if value in enum:
        return value
    # Folding can take quadratic time, so text too long to match is not folded.
    if isinstance(value, str) and len(value.strip()) <= 4 * MAX_MEMBER_LENGTH:
        member = _by_folded_text(enum).get(fold(value))
        if member is not None:
            return member
    raise InvalidInput(f"{shown(value)} is not an allowed value; use one of {listed(enum)}")


@lru_cache(maxsize=256)
def _by_folded_text(enum: tuple[Scalar, ...]) -> dict[str, str]:
    return {fold(member): member for member in enum if isinstance(member, str)}
