"""Dates within English prose: whether a quote can mean a given day.

A value that is a date and nothing else is parsed strictly, by `xm.schemas.times`.
"""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, timedelta

from xm.store.text.numbers import stated_numbers

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {form: n for n, m in enumerate(_MONTH_NAMES.split(), start=1) for form in (m, m[:3])} | {"sept": 9}
DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {form: n for n, day in enumerate(DAY_NAMES) for form in (day, day[:3])}
DAYS_AWAY = {
    "day before yesterday": -2,
    "day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
}
# The days in each unit, and by how many days a phrase such as "two months ago" may be off.
_PERIODS = {"day": (1, 0), "week": (7, 0), "fortnight": (14, 0), "month": (30.44, 31), "year": (365.25, 366)}

_MONTH = "|".join(MONTHS)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?(?!\d)"
_DAYS = rf"(?<![\d$€£.,]){_DAY}(?: ?(?:-|–|to|and|or|until|through) ?(?:the )?{_DAY})?"
_MONTH_AND_DAYS = re.compile(
    rf"(?:({_DAYS})[ .-]*(?:of )?)?(?<![a-z])({_MONTH})(?![a-z])[ .-]*(?:the )?({_DAYS})?"
)
_IN_FIGURES = re.compile(r"(?<!\d)(\d{1,4})(?:([-/.]) ?|[年년] ?)(\d{1,2})(?:\2 ?|[月월] ?)(\d{1,4})(?!\d)")
_CLOCK = re.compile(r"(?<!\d)\d{1,2}(?:(?::\d\d){1,2}(?: ?[ap]\.?m\b)?| ?[ap]\.?m\b)|\b(?:noon|midnight)\b")
_UNIT = "|".join(_PERIODS)
_COUNTED = re.compile(rf"\b(in )?((?:\w+ty )?\S+) ({_UNIT})s?( ago| from now)?\b")
# Words that count from another time, as in "three days after the launch" or "the Friday before".
_RELATIVE = re.compile(
    rf"\b(?:(?:{_UNIT})s?|nights?|weekends?|{'|'.join(_WEEKDAYS)}) "
    r"(?:after|before|from(?! now)|prior|later|earlier)\b"
    r"|\b(?:following|previous|preceding|eve)\b"
)
_SHIFT = re.compile(
    rf"\b((?:\w+ty )?\S+) ({_UNIT})s? (after|before|from|prior to) "
    rf"(?=(?:the |last |next |this )?(?:\d|(?:{'|'.join([*MONTHS, *_WEEKDAYS, *DAYS_AWAY])})\b))"
)
_VAGUE = re.compile(
    r"\b(?:ago|next|last|earlier|later|q[1-4]|spring|summer|autumn|fall|winter|christmas|easter|eve"
    r"|(?:minute|hour|day|night|week|weekend|month|quarter|year)s?)\b"
)


def origins_in(text: str, today: date) -> list[date]:
    """The days from which "yesterday" may count: today and, as in a diary, any date in the text."""
    triples = [(a, b, c) for a, _, b, c in _IN_FIGURES.findall(text)]
    for found in _MONTH_AND_DAYS.finditer(text):
        year = re.match(r",? ?(\d{4})", text[found.end() : found.end() + 6])
        for day in re.findall(r"\d+", found[1] or found[3] or ""):
            triples.append((year[1] if year else today.year, MONTHS[found[2]], day))
    origins = {today}
    for triple in triples:
        for parts in _orders(*triple):
            with suppress(ValueError):
                origins.add(date(*parts))
    return [origin for origin in origins if origin.year > 999]


def _orders(*figures: str | int) -> list[tuple[int, int, int]]:
    """Three figures as a year, month and day, in the ISO, European and American order."""
    a, b, c = map(int, figures)
    return [(a, b, c), (c, b, a), (c, a, b)]


def _ordinals(quote: str) -> set[int]:
    found = re.findall(r"\b\d\d?(?:st|nd|rd|th)\b|(?:\b\w+ty[ -])?\b(?:first|second|third|[a-z]+th)\b", quote)
    return {int(number) for each in found for number in stated_numbers(each) if number > 0 and each != "both"}


def states_date(quote: str, day: date, origins: list[date], *, lenient: bool) -> bool | None:
    """Whether the lower-case quote can mean `day`. None if it has no words for a time that are known here.

    With `lenient`, a date also passes if the words are too vague to settle it.
    """
    relatives = _RELATIVE.findall(quote)
    if not relatives:
        return _states_plainly(quote, day, origins, lenient)
    if len(relatives) > 1 or not (shift := _SHIFT.search(quote)):
        return lenient
    before, anchor = quote[: shift.start()], quote[shift.end() :]
    counts = {1} if shift[1] in ("a", "an", "the") else stated_numbers(shift[1])
    # In "two weeks and a day after" or "half a year before", this is only a part of the count.
    if (
        len(counts) != 1
        or (count := counts.pop()) % 1
        or re.search(rf"\b(?:{_UNIT}|half)|\b(?:or|to) $|[\d-] ?$", before)
    ):
        return lenient
    try:
        start = moved(day, int(count if shift[3] in ("before", "prior to") else -count), shift[2])
    except (ValueError, OverflowError):
        return False
    if _states_plainly(anchor, start, origins, False):
        return True
    # The quote may hold other dates too, and months differ in length.
    others = " ".join([before, *re.split(r"[,;.] | and | but ", anchor)[1:]])
    return lenient and (
        _states_plainly(anchor, start, origins, True) is not False
        or bool(_states_plainly(others, day, origins, True))
        or (shift[2] in ("month", "year") and day.day >= 28)
    )


def moved(day: date, count: int, unit: str) -> date:
    if unit not in ("month", "year"):
        return day + timedelta(count * _PERIODS[unit][0])
    year, month = divmod(12 * day.year + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _states_plainly(quote: str, day: date, origins: list[date], lenient: bool) -> bool | None:
    """`states_date` for a quote that does not count from another date. Its most exact wording decides."""
    if f"{day:%Y%m%d}" in quote:
        return True
    has_clock, quote = _CLOCK.search(quote), _CLOCK.sub(" ", quote)
    spellings = {(year, day.month, day.day) for year in (day.year, day.year % 100)}
    verdicts = [not spellings.isdisjoint(_orders(a, b, c)) for a, _, b, c in _IN_FIGURES.findall(quote)]
    quote = _IN_FIGURES.sub(" ", quote)
    years = {
        int(year)
        for year in re.findall(r"(?<![\d$€£])(?:1[89]|20|21)\d\d(?!\d| ?(?:dollar|euro|usd|eur|[€$]))", quote)
    }
    years |= {century + int(year) for year in re.findall(r"['’](\d\d)\b", quote) for century in (1900, 2000)}
    offsets = [(day - origin).days for origin in origins]
    directions = {1 if word == "next" else -1 for word in re.findall(r"\b(next|last)\b", quote)}

    def is_near(days: int) -> bool:
        return any(
            abs(offset) <= days and all(offset * sign > 0 for sign in directions) for offset in offsets
        )

    if years:
        in_year = day.year in years
    elif lenient:
        in_year = "year" in quote or min(map(abs, offsets)) <= 731
    else:
        in_year = "year" not in quote and is_near(366)
    for before, month, after in _MONTH_AND_DAYS.findall(quote):
        days = {int(n) for n in re.findall(r"\d+", f"{before} {after}")}
        days = days or _ordinals(quote)
        fits = MONTHS[month] == day.month and in_year and (not days or day.day in days)
        # "May" and "march" are verbs too.
        verdicts += [fits] if fits or days or month not in ("may", "march") else []
    for phrase, away in DAYS_AWAY.items():
        if phrase in quote:
            verdicts.append(away in offsets)
            quote = quote.replace(phrase, " ")
    for ahead, count, unit, direction in _COUNTED.findall(quote):
        (length, slack), sign = _PERIODS[unit], -1 if direction == " ago" else 1
        for n in ({1} if count in ("a", "an") else stated_numbers(count)) if ahead or direction else ():
            verdicts.append(any(abs(offset - sign * n * length) <= slack for offset in offsets))
    if any(verdicts):
        return True
    weekdays = {_WEEKDAYS[word] for word in re.findall("[a-z]+", quote) if word in _WEEKDAYS}
    if verdicts:
        return False
    if day.weekday() in weekdays or any(name in quote for name in DAY_NAMES):
        if lenient:
            return day.weekday() in weekdays and ("week" in quote or min(map(abs, offsets)) <= 14)
        return day.weekday() in weekdays and "week" not in quote and is_near(7)
    if figures := {int(n) for n in re.findall(r"(?<!\d)\d{1,2}(?!\d)", quote)}:
        if {day.day, day.month} <= figures and re.search(r"\d[-/.月]\d", quote):
            return in_year
        if years and day.day in figures:
            return lenient and in_year
    is_vague = _VAGUE.search(quote) is not None
    if day.day in _ordinals(quote):
        return in_year and (lenient or (is_near(31) and not is_vague))
    if years:
        is_bound = (day.month, day.day) in ((1, 1), (12, 31))
        return in_year and ((is_bound or day.day == 1 or is_vague) if lenient else is_bound and not is_vague)
    if is_vague:
        return lenient and ("year" in quote or "ago" in quote or min(map(abs, offsets)) <= 550)
    return 0 in offsets if has_clock or re.search(r"\b(now|just)\b", quote) else None
