"""The periods that an English question names.

A question is read more narrowly than a quote is by `xm.store.text.dates`: a false date spoils a ranking.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice

from xm.store.text.dates import DAY_NAMES, DAYS_AWAY, MONTHS, moved
from xm.store.text.numbers import stated_numbers

# Its start and the first moment after it, on the asker's clock.
Period = tuple[datetime, datetime]

_MOST = 8
_UNITS = {"fortnight": (2, "week"), "quarter": (3, "month")}
# "A few" is vague, so it reaches further than it usually means.
_VAGUE = {"a": 1, "an": 1, "few": 5, "several": 7, "couple": 3}

_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"((?:19|20)\d\d)"
_MONTH = "|".join(MONTHS)
_NAMED = re.compile(
    rf"(?<![\w-])(?:{_DAY}(?:\s+of\s+|[\s.-]+))?({_MONTH})\b\.?(?:\s+(?:the\s+)?{_DAY}\b)?"
    rf"(?:(?:,?\s*|-|\s+of\s+){_YEAR}|\s+(last|this) year)?(?![\w-])"
)
_FIGURES = re.compile(
    rf"(?<![\w./-])(?:(?:q([1-4]) (?:of )?)?{_YEAR}(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?"
    rf"|(\d\d?)([-/.])(\d\d?)\6{_YEAR})(?![\w-]|\.\d)"
)
_UNIT = "minute|hour|day|weekend|week|fortnight|month|quarter|year"
_COUNT = r"\d{1,4}|[a-z]+ty[ -][a-z]+|[a-z]+"
_WEEKDAY = "|".join(DAY_NAMES)
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(DAYS_AWAY)})"
    rf"|(?P<rolling>past|(?<=the )last|last(?! (?:{_UNIT})\b)|previous)"
    rf"(?: (?:a )?(?P<count>{_COUNT})(?: of)?)? (?P<span>{_UNIT})s?"
    rf"|(?<!my )(?<!her )(?<!his )(?<!our )(?<!their )(?P<which>this|last|next) (?P<unit>{_UNIT})"
    rf"|(?:a )?(?P<ago>{_COUNT})(?: of)? (?P<back>{_UNIT})s? ago"
    rf"|(?:last|this past|on|(?<=since )) ?(?P<weekday>{_WEEKDAY}))\b(?! (?:of|before|after)\b)"
)
_LEAD_IN = re.compile(r"\b(since|between|before|after) (?:the )?$")
_COUNTED_FROM = re.compile(rf"\b(?:{_UNIT}|night|{_WEEKDAY})s? (?:before|after) (?:the )?$")
_LONG_AGO = datetime(1900, 1, 1)
_PAST_TENSE = re.compile(r"\b(?:did|was|were|had|[a-z]{3,}ed)\b")
_UP_TO = re.compile(r" (?:(and)|to|until|till|through|[-–]) (?:the )?")
# Without one of these before it, "May" may be a verb, "Jan" a name and 2024 a port.
_OF_TIME = re.compile(
    rf"\b(?:in|since|during|from|until|before|after|between|of|last|the|(?:{_MONTH}|\d{{4}}) (?:to|and)) $"
)
_TO = r"(?: ?[-–] ?| to | and | until | through )"
# Short forms, and what they are read as.
_SPELLED_OUT = [
    (re.compile(short), long)
    for short, long in (
        (r"(?<=\d) ?(?:h|hrs?)\b", " hours"),
        (r"(?<=\d) ?mins?\b", " minutes"),
        (r"(?<=\d) ?d\b", " days"),
        (r"(?<=\d) ?(?:w|wks?)\b", " weeks"),
        (r"\bhalf(?: an)?[ -]hour", "30 minutes"),
        (r"(?<=-\d\d)t(?=\d\d:)", " "),
        (r"(?<= )['’](\d\d)\b", r"20\1"),
        (r"(?<![\d/])(\d\d?/\d\d?/)(\d\d)(?![\d/])", r"\g<1>20\2"),
        (rf"\b({_MONTH})\.? {_DAY}{_TO}{_DAY}\b(?![-:]| (?:{_MONTH})\b)", r"\1 \2 to \1 \3"),
        (rf"(?<![\w-]){_DAY}{_TO}{_DAY} (?:of )?({_MONTH})\b", r"\1 \3 to \2 \3"),
    )
]


def _spelled_out(question: str) -> str:
    text = question.casefold()
    for short, long in _SPELLED_OUT:
        text = short.sub(long, text)
    return text


def relative_phrases(question: str) -> list[str]:
    """Such as "last week". In a stored text, the same words meant another week."""
    phrases = islice(_RELATIVE.finditer(_spelled_out(question)), _MOST)
    return [found[0] for found in phrases if not found["weekday"]]


def periods_in(question: str, now: datetime, years: range) -> list[Period]:
    """A date with no year means that date in each of `years`."""
    text, phrases = _spelled_out(question), list[tuple[int, int, list[Period]]]()
    for pattern, read in ((_NAMED, _named), (_FIGURES, _in_figures), (_RELATIVE, _relative)):
        for found in islice(pattern.finditer(text), _MOST):
            is_apart = not any(start <= found.start() < end for start, end, _ in phrases)
            with suppress(ValueError, OverflowError):
                if is_apart and (meant := list(read(found, now, years))):
                    phrases.append((found.start(), found.end(), meant))
    phrases.sort()
    periods, tonight = [], _calendar(now.date(), "day")[1]
    for (start, end, meant), following in zip(phrases, [*phrases[1:], None], strict=False):
        lead_in = word[1] if (word := _LEAD_IN.search(text[:start])) else None
        first, last = max((each for each in meant if each[0] <= now), default=meant[0])
        # "The week before 5 March" is usually told on that day, so a single day counts itself.
        if lead_in not in ("before", "after") or last - first == timedelta(1):
            periods += meant
        if lead_in == "since":
            periods.append((first, tonight))
        elif lead_in in ("before", "after") and not _COUNTED_FROM.search(text[:start]):
            periods.append((_LONG_AGO, first) if lead_in == "before" else (last, tonight))
        elif following and (to := _UP_TO.fullmatch(text, end, following[0])) and (lead_in or not to[1]):
            periods += _joined(meant, following[2])
    return periods


def _joined(firsts: list[Period], lasts: list[Period]) -> Iterator[Period]:
    """From each start to the nearest end, unless another start lies between them."""
    ends: dict[datetime, datetime] = {}
    for start, _ in sorted(firsts):
        if later := [end for _, end in lasts if end > start]:
            ends.pop(min(later), None)
            ends[min(later)] = start
    return ((start, end) for end, start in ends.items())


def _calendar(day: date, unit: str) -> Period:
    """The calendar day, weekend, week, month, quarter or year that holds `day`."""
    if unit == "weekend":
        monday = _calendar(day, "week")[1]
        return monday - timedelta(2), monday
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "fortnight": day - timedelta(day.weekday() + 7),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return datetime.combine(first, time.min), datetime.combine(_shifted(first, 1, unit), time.min)


def _shifted(day: date, count: int, unit: str) -> date:
    times, unit = _UNITS.get(unit, (1, "week" if unit == "weekend" else unit))
    return moved(day, count * times, unit)


def _named(found: re.Match[str], now: datetime, years: range) -> Iterator[Period]:
    before, name, after, year, which = found.groups()
    day, year = int(before or after or 0), year or (which and now.year - (which == "last"))
    is_ambiguous = len(name) <= 4 and name not in ("june", "july") and not (day or year)
    if is_ambiguous and not _OF_TIME.search(found.string[: found.start()]):
        return
    if not year and found.string.endswith("last ", 0, found.start()):
        year = now.year - (MONTHS[name] >= now.month)
    for each in [int(year)] if year else years:
        with suppress(ValueError):
            yield _calendar(date(each, MONTHS[name], day or 1), "day" if day else "month")


def _in_figures(found: re.Match[str], now: datetime, years: range) -> Iterator[Period]:
    quarter, year, month, day, first, _, second, last = found.groups()
    if quarter:
        yield _calendar(date(int(year), 3 * int(quarter), 1), "quarter")
    elif year and (month or found[0] == found.string or _OF_TIME.search(found.string[: found.start()])):
        unit = "day" if day else "month" if month else "year"
        yield _calendar(date(int(year), int(month or 1), int(day or 1)), unit)
    # Which of 5/12 is the month depends on the country, so both readings count.
    for month, day in sorted({(first, second), (second, first)}) if last else ():
        with suppress(ValueError):
            yield _calendar(date(int(last), int(month), int(day)), "day")


def _count(word: str | None) -> int:
    (number,) = {_VAGUE[word]} if word in _VAGUE else stated_numbers(word) if word else {1}
    return int(number)


def _relative(found: re.Match[str], now: datetime, years: range) -> Iterator[Period]:
    today, unit = now.date(), found["span"] or found["unit"] or found["back"]
    if found["day"]:
        start, end = _calendar(today + timedelta(DAYS_AWAY[found["day"]]), "day")
        yield start, end + timedelta(hours=6 * (found["day"] == "last night"))
    elif found["weekday"]:
        # "What do we deploy on Friday?" asks about every Friday.
        if found[0].startswith("on") and not _PAST_TENSE.search(found.string):
            return
        back = (today.weekday() - DAY_NAMES.index(found["weekday"])) % 7
        yield _calendar(today - timedelta(back or (7 if "last" in found[0] else 0)), "day")
    elif unit in ("minute", "hour"):
        length = timedelta(**{f"{unit}s": 1})
        start = now - _count(found["count"] or found["ago"]) * length
        yield (start - length, start + length) if found["back"] else (start, now + timedelta(minutes=1))
    elif found["rolling"] and unit != "weekend":
        start, _ = _calendar(_shifted(today, -_count(found["count"]), unit), "day")
        yield start, _calendar(today, "day")[1]
    elif found["back"]:
        counts = (
            range(2, _VAGUE[found["ago"]] + 1) if _VAGUE.get(found["ago"], 0) > 1 else [_count(found["ago"])]
        )
        yield from (_calendar(_shifted(today, -count, unit), unit) for count in counts)
    else:
        yield _calendar(_shifted(today, {"this": 0, "next": 1}.get(found["which"], -1), unit), unit)
