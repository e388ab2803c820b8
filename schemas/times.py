"""Dates, times and durations as people write them. Text with two readings is refused, never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from xm.errors import InvalidInput
from xm.schemas.messages import shown

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MAX_LENGTH = 100

# Narrower than datetime.fromisoformat, which takes any character for the T and a week for a day.
_ISO = re.compile(
    r"\d{4}(?:-\d\d-\d\d|\d{4}|-W\d\d-\d)"
    r"(?:[T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|[+-]\d\d(?::?[0-5]\d)?)?)?",
    re.ASCII,
)
_YEAR_FIRST = re.compile(r"^\D*\d{4}|\d{4}([-/.])\d\d?\1\d")
_EAST_ASIAN_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_CAPITALS = re.compile(r"utc|gmt|z$|(?<![a-z])[ap]\.?m(?![a-z])", re.IGNORECASE)
# dateutil reads GMT+2 the POSIX way, as two hours behind. A zone's name after its offset adds nothing.
_AROUND_OFFSET = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([A-Za-z ]+\)$")
# dateutil drops the 30 of "10.30 pm".
_DOTTED_CLOCK = re.compile(r"(?<![\d.:])(\d\d?)\.(\d\d)(?= ?[AP]\.?M)")
# dateutil takes the offset of 2024-03-01-05:00 for a time, and keeps only the last of two times.
_MISREAD = re.compile(r"^\d{4}-\d\d-\d\d-\d\d:\d\d$|:\d\d ?(?:[AP]M)?(?: | - )\d\d?:")
# A part of the date that the text lacks comes from the default, so two defaults expose it.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 28)

_ZONE = re.compile(r"(?:([+ -])([01]\d|2[0-3]):?([0-5]\d))?(?:\[(.*)\])?")
_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]*(?:/[\w+-]+){0,2}", re.ASCII)

_DAY = 86400
SECONDS_IN = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), _DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * _DAY),
    **dict.fromkeys(("y", "year", "years"), 365 * _DAY),
}
_MAX_DURATION = 36525 * _DAY
_AMOUNT = r"\d+(?:\.\d+)?|\.\d+"
_TERM = re.compile(rf"({_AMOUNT}) *([A-Za-z]+) *")


def parse_time(text: str) -> int:
    """Microseconds since the epoch. No zone means UTC, and a date alone is midnight."""
    moment = _parse(text)
    if moment.tzinfo is not None:
        try:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        except OverflowError:
            raise InvalidInput(f"{shown(text)} is out of range; give a year from 1 to 9999") from None
    return (moment - _EPOCH) // _MICROSECOND


def parse_end(text: str) -> int:
    """Like `parse_time`, for the end of a range. A date alone means all of that day."""
    at, day = parse_time(text), _DAY * 1_000_000
    return at + day - 1 if at % day == 0 and ":" not in text else at


def parse_zone(text: str) -> tzinfo:
    """From `Europe/Oslo`, `+01:00` or `+01:00[Europe/Oslo]`, whose offset serves if the name is unknown."""
    from zoneinfo import ZoneInfo  # only here: few requests need it

    found = _ZONE.fullmatch(text[:_MAX_LENGTH])
    sign, hours, minutes, name = found.groups() if found else (None, "", "", text[:_MAX_LENGTH])
    if name and _ZONE_NAME.fullmatch(name):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
    if sign is None:
        raise InvalidInput(f"{shown(text)} is no time zone; write it like Europe/Oslo or +01:00")
    # In a URL, a plus that is not escaped arrives as a space.
    return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))


def utc_offset(text: str | None, zone: tzinfo | None = None) -> int:
    """The offset from UTC of a written time, in seconds. For None, the zone's or else this machine's now."""
    offset = (datetime.now(UTC).astimezone(zone) if text is None else _parse(text)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def parse_date(text: str) -> date:
    """A calendar day. Spreadsheets add midnight to dates, so that passes; any other time would be lost."""
    moment = _parse(text)
    if moment.time() != time.min:
        raise InvalidInput(f"{shown(text)} has a time of day; write the date alone, {moment.date()}")
    return moment.date()


def format_time(microseconds: int) -> str:
    return (_EPOCH + _MICROSECOND * microseconds).isoformat() + "Z"


def format_day(microseconds: int, zone: tzinfo | None) -> str:
    """The date in that zone. Midnight in UTC keeps its date, since it is what a date alone is stored as."""
    moment = _EPOCH + _MICROSECOND * microseconds
    if zone and moment.time() != time.min and 1 < moment.year < 9999:
        moment = moment.replace(tzinfo=UTC).astimezone(zone)
    return moment.date().isoformat()


def parse_duration(text: str) -> float:
    """Seconds, from text such as 90m or 1h30m. A bare number is seconds."""
    cleaned = text.strip()
    if len(cleaned) > _MAX_LENGTH:
        raise _not_a_duration(text)
    if re.fullmatch(_AMOUNT, cleaned):
        cleaned += "s"
    terms = _TERM.findall(cleaned)
    if not terms or _TERM.sub("", cleaned) or any(unit.lower() not in SECONDS_IN for _, unit in terms):
        raise _not_a_duration(text)
    if any(unit == "M" for _, unit in terms):
        raise InvalidInput(f"{shown(text)} is ambiguous; write m for minutes, or give months in days, as 30d")
    seconds = sum(float(amount) * SECONDS_IN[unit.lower()] for amount, unit in terms)
    if not 0 < seconds <= _MAX_DURATION:
        raise InvalidInput(f"{shown(text)} is out of range; give more than zero and at most 100 years")
    return seconds


def parse_expiry(text: str, now: int) -> int | None:
    """From a duration after `now`, a time, or `never`."""
    if text.strip().lower() == "never":
        return None
    if re.fullmatch(_AMOUNT, text.strip()):
        raise InvalidInput(f"the expiry {shown(text)} needs a unit, as in 3d, or is a date, as 2030-03-01")
    terms = _TERM.findall(text.strip()[:_MAX_LENGTH])
    if terms and not _TERM.sub("", text.strip()) and all(unit.lower() in SECONDS_IN for _, unit in terms):
        return now + round(parse_duration(text) * 1e6)
    try:
        return parse_time(text)
    except InvalidInput as error:
        raise error.within("an expiry is a duration like 3d, a time, or never") from None


def _not_a_duration(text: str) -> InvalidInput:
    return InvalidInput(f"{shown(text)} is not a duration; write it like 30s, 90m, 1h30m, 7d or 2w")


def _not_a_date(text: str) -> InvalidInput:
    return InvalidInput(f"{shown(text)} is not a valid date; write it like 2024-03-01 or 2024-03-01T10:00Z")


def _parse(text: str) -> datetime:
    text = text.strip()
    if len(text) > _MAX_LENGTH:
        raise _not_a_date(text)
    try:
        return datetime.fromisoformat(text) if _ISO.fullmatch(text) else _parse_free_form(text)
    except (ValueError, ArithmeticError):
        raise _not_a_date(text) from None


def _parse_free_form(text: str) -> datetime:
    from dateutil.parser import parse  # slow to import, and most input is ISO 8601

    def zone(name: str | None, offset: int | None) -> timezone:
        if name not in (None, "UTC", "GMT", "Z"):
            raise InvalidInput(
                f"{shown(text)} has the unknown time zone {shown(name)}; write UTC or an offset like +02:00"
            )
        return timezone(timedelta(seconds=offset or 0))

    cleaned = _CAPITALS.sub(lambda found: found[0].upper(), " ".join(text.split()))
    cleaned = _EAST_ASIAN_DATE.sub(r"\1-\2-\3 ", cleaned)
    cleaned = _DOTTED_CLOCK.sub(r"\1:\2", _AROUND_OFFSET.sub("", cleaned))
    if _MISREAD.search(cleaned):
        raise _not_a_date(text)
    moment, other = (parse(cleaned, default=default, tzinfos=zone) for default in _DEFAULTS)
    if moment != other or f"{moment.year:04}" not in cleaned:
        raise InvalidInput(
            f"{shown(text)} is an incomplete date; give the day, month and four-digit year, as in 2024-03-01"
        )
    if not _YEAR_FIRST.search(cleaned):
        other = parse(cleaned, default=_DEFAULTS[0], tzinfos=zone, dayfirst=True)
        if moment != other:
            raise InvalidInput(
                f"{shown(text)} is ambiguous, as the day or the month may come first; "
                f"write {other.date()} or {moment.date()}"
            )
    return moment
