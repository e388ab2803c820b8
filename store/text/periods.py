"""The days, months and years that a question speaks of: ISO dates, and English names and phrases."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?<![\w-])(?:(?:{_DAY}\s+(?:of\s+)?)?({'|'.join(_MONTHS)})\b(?:\s+{_DAY}\b)?(?:,?\s*(\d{{4}}))?"
    r"|((?:19|20)\d\d)(?:-(\d\d)(?:-(\d\d))?)?)(?![\w-])"
)
_RELATIVE = re.compile(
    r"\b(?:(today|yesterday)|(this|last) (week|month|year)|(\d{1,3}) (day|week|month|year)s? ago)\b"
)
_MOST = 8


@dataclass(frozen=True)
class Period:
    start: date
    end: date

    @property
    def is_year(self) -> bool:
        return (self.end - self.start).days > 31


def _period(year: int, month: int = 0, day: int = 0) -> Period:
    start, last = date(year, month or 1, day or 1), month or 12
    return Period(start, start + timedelta(1) if day else date(year + last // 12, last % 12 + 1, 1))


def periods_in(text: str, today: date, years: range) -> Iterator[Period]:
    """A date with no year means that date in each of `years`."""
    text = text.casefold()
    for day, name, day_after, year, iso_year, iso_month, iso_day in _DATE.findall(text)[:_MOST]:
        day, year = int(day or day_after or iso_day or 0), int(year or iso_year or 0)
        if name == "may" and not (day or year):
            continue
        for each in [year] if year else years:
            with suppress(ValueError, OverflowError):
                yield _period(each, _MONTHS.index(name) + 1 if name else int(iso_month or 0), day)
    for day_word, which, unit, count, counted in _RELATIVE.findall(text)[:_MOST]:
        with suppress(ValueError, OverflowError):
            yield _back(
                today, unit or counted or "day", int(count or (which == "last" or day_word == "yesterday"))
            )


def _back(today: date, unit: str, count: int) -> Period:
    if unit == "year":
        return _period(today.year - count)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
        return _period(year, month + 1)
    days = 7 if unit == "week" else 1
    start = today - timedelta(days * count + (today.weekday() if unit == "week" else 0))
    return Period(start, start + timedelta(days))
