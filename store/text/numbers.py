"""The numbers that a lower-case text states: in digits, in English words or in Chinese numerals."""

import math
import re
from collections.abc import Iterator

from xm.store.text.units import converted

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {
    **{word: n for words in (_SMALL, _ORDINALS) for n, word in enumerate(words.split())},
    **{form: 10 * n for n, w in enumerate(_TENS.split(), start=2) for form in (w, f"{w[:-1]}ieth")},
    **{digit: n for n, digit in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_IDIOMS = {
    **dict.fromkeys(("no", "none", "nothing", "nobody", "nil", "free", "never"), 0),
    **dict.fromkeys(("once", "single", "sole", "alone"), 1),
    **dict.fromkeys(("twice", "couple", "pair", "both", "double"), 2),
    "half": 0.5,
    "quarter": 0.25,
}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "grand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "trillion": 10**12,
    "十": 10,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "萬": 10**4,
    "만": 10**4,
    "亿": 10**8,
    "億": 10**8,
}
_SUFFIXES = {
    "k": 10**3,
    "тыс": 10**3,
    "bn": 10**9,
    "b": 10**9,
    "mrd": 10**9,
    "млрд": 10**9,
    **dict.fromkeys(("m", "mm", "mn", "mio", "millionen", "millones", "millions", "млн"), 10**6),
    **dict.fromkeys(("%", "percent", "cent", "cents", "p", "pence"), 0.01),
}
NUMBER_WORDS = frozenset({*_WORDS, *_SCALES, "half", "quarter", "minus", "once", "twice"})

_IN_A_PRICE = {"dollar", "dollars", "euro", "euros", "pound", "pounds", "and"}
_GROUPED = r"\d{1,3}(?:[ '’]\d{3}(?!\d)){1,6}(?:[.,]\d{1,9})?"
_FIGURE = rf"{_GROUPED}|\d{{1,20}}(?:[.,]\d{{1,20}}){{0,8}}|(?<![\w.])\.\d{{1,9}}"
_TOKEN = re.compile(rf"{_FIGURE}|[a-zа-я]+|\S")
_FRACTION = re.compile(r"(?:(\d{1,9}) ?)??(\d)[/⁄]([1-9]\d?)(?![\d/])")


def stated_numbers(text: str) -> set[float]:
    """Every value that a number in the text can mean, without signs: "1,200" gives 1200 and 1.2."""
    found = {number for number, _ in _quantities(text)}
    found |= {float(year) for year in re.findall(r"\d\.\d\d?\.(\d{4})\b", text)}
    found |= set(map(float, re.findall(r"(?<![\w.])\d(?:\.\d{1,17})?e[+-]?\d\d?\b", text)))
    return found | {int(whole or 0) + int(a) / int(b) for whole, a, b in _FRACTION.findall(text)}


def states_number(text: str, value: float, field: str = "") -> bool:
    """Whether the text states the value, as it is or in a unit that `field` mentions.

    `field` is the name and description of the value's field.
    """
    size = abs(value)
    if 1900 <= size < 2100 and re.search(rf"['‘’]{int(size) % 100:02}\b", text):
        return True
    numbers, units = stated_numbers(text), {word.removesuffix("s") for word in re.findall("[a-z]{2,}", field)}
    if "cent" in units or "pence" in units:
        numbers |= {100 * number for number in numbers}
    if not numbers and re.search(r"\ban?\b", text):
        numbers = {1}
    if any(math.isclose(size, number) for number in numbers):
        return True
    # A conversion may be rounded to the digits that the value has.
    slack = 0.51 * 10.0 ** -len(f"{size:f}".rstrip("0").partition(".")[2])
    text = re.sub(r"(?<!half )\ban? (?=hour|day|week|fortnight|month|year|decade)", "1 ", text)
    return size > 0 and any(abs(size - each) <= slack for each in converted(list(_quantities(text)), units))


def _quantities(text: str) -> Iterator[tuple[float, str]]:
    """Each number with the word after it."""
    text = re.sub(r"\bhalf an? (hour|day|year|dozen|million|billion)", r"0.5 \1", text)
    tokens = [*_TOKEN.findall(re.sub(r"(?<=[a-z])-(?=[a-z])|(?<=\d)-(?=[a-z]{3})", " ", text)), "", "", ""]
    at, previous = 0, None
    while tokens[at]:
        numbers, end = _number_at(tokens, at)
        if not numbers:
            if tokens[at] in _IDIOMS:
                yield _IDIOMS[tokens[at]], ""
            at += 1
            continue
        after = tokens[end]
        # In "10-15k", the scale belongs to both ends.
        is_range = after in ("-", "–", "to", "and", "or")
        scale = tokens[end + 2 + (tokens[end + 1] in ("$", "€", "£"))] if is_range else after
        for number in numbers:
            yield number, after
            if factor := _SUFFIXES.get(scale) or (is_range and _SCALES.get(scale)):
                yield number * factor, ""
            if previous and number < 100 and _IN_A_PRICE.issuperset(tokens[previous[1] : at]):
                # "twelve fifty", "5 dollars and 20 cents", "nineteen ninety"
                yield previous[0] + number / 100, ""
                yield previous[0] * 100 + number, ""
        at, previous = end, (numbers[0], end)


def _number_at(tokens: list[str], at: int) -> tuple[list[float], int]:
    """The values that the number starting at `tokens[at]` can mean, and the position after it.

    In "three hundred twenty", `total` is the 300 that a scale has completed and `part` is the 20. The next
    word belongs to the number only if it is less than `room`, which keeps "twelve fifty" two numbers.
    """
    figures = _readings(tokens[at])
    if figures and tokens[at + 1] not in _SCALES and tokens[at + 1 : at + 4] != ["and", "a", "half"]:
        return figures, at + 1
    readings, end = [], at
    for first in figures or [0.0]:
        total, part, room, end = 0.0, first, 0 if figures else math.inf, at + bool(figures)
        while True:
            word = tokens[end]
            if (digit := _WORDS.get(word, _plain(word) if total else None)) is not None and digit < room:
                part, room = part + digit, 10 if digit >= 20 and word in _WORDS else 0
            elif scale := _SCALES.get(word):
                if scale > 1000 or word in ("thousand", "grand"):
                    smaller = total % scale
                    total, part = total - smaller + (smaller + part or 1) * scale, 0
                else:
                    total, part = total + (part or 1) * scale, 0
                room = scale
            elif end > at and tokens[end : end + 3] == ["and", "a", "half"]:
                part, room, end = part + (room if total and not part else 1) / 2, 0, end + 2
            elif end > at and word == "point" and _WORDS.get(tokens[end + 1], 10) < 10:
                part, room, end = part + _WORDS[tokens[end + 1]] / 10, 0, end + 1
            elif not (word == "and" and total and not part and tokens[end + 1] in _WORDS):
                break
            end += 1
        readings += [total + part] if end > at else []
    return readings, end


def _plain(token: str) -> int | None:
    return int(token) if token.isdecimal() else None


def _readings(figure: str) -> list[float]:
    """The values of a figure, whether "." or "," marks its decimals. "4,6,8" is read as a list."""
    if not figure[-1:].isdecimal():
        return []
    digits = re.sub("[ '’]", "", figure)
    readings = [
        float(digits.replace(group, "").replace(point, "."))
        for group, point in (",.", ".,")
        if re.fullmatch(rf"(\d*|\d{{1,3}}([{group}]\d{{2,3}})*[{group}]\d{{3}})([{point}]\d+)?", digits)
    ]
    if " " in figure or not readings:
        readings += [each for part in re.split("[ ,]", figure) if part != figure for each in _readings(part)]
    return list(dict.fromkeys(readings))
