"""Common units of measure and currencies, under the names that people write, in lower case."""

import re
from collections.abc import Iterator

from xm.schemas.times import SECONDS_IN

# Each row is one dimension. A name with two meanings, such as "m", "pound" or "mb", is in two rows.
_UNITS: tuple[dict[str, float], ...] = (
    {name: size for name, size in SECONDS_IN.items() if size <= SECONDS_IN["week"]}
    | {"fortnight": 2 * SECONDS_IN["week"]},
    {"month": 1, "quarter": 3, "yr year": 12, "decade": 120},
    {"mm millimetre millimeter": 1, "cm centimetre centimeter": 10, "m metre meter": 1000}
    | {"km kilometre kilometer": 10**6, "inch inche": 25.4, "ft foot feet": 304.8, "mi mile": 1_609_344},
    {"mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000, "tonne": 10**6, "lb pound": 453.592},
    {"ml millilitre milliliter": 1, "cl": 10, "dl": 100, "l litre liter": 1000},
    {"byte": 1, "kb kilobyte": 10**3, "mb megabyte": 10**6, "gb gigabyte": 10**9, "tb terabyte": 10**12},
    {"byte": 1, "kb kib": 2**10, "mb mib": 2**20, "gb gib": 2**30, "tb tib": 2**40},
    {"cent pence": 1, "dollar buck euro pound": 100},
)
_DIMENSIONS = [{name: size for names, size in row.items() for name in names.split()} for row in _UNITS]
_CURRENCIES = {
    r"\$|dollar|buck": "usd cad aud nzd sgd hkd mxn",
    "€|euro": "eur",
    "£|pound|quid": "gbp",
    "¥|yen|yuan|円|元": "jpy cny",
    "₹|rupee": "inr",
}


def converted(quantities: list[tuple[float, str]], targets: set[str]) -> Iterator[float]:
    """Each quantity in each target unit that fits it, and their sum too, as "1h 30min" needs."""
    for sizes in _DIMENSIONS:
        amounts = [n * size for n, w in quantities if (size := sizes.get(w, sizes.get(w.removesuffix("s"))))]
        for unit in targets & sizes.keys():
            yield from (amount / sizes[unit] for amount in (*amounts, sum(amounts)) if amount)


def names_currency(text: str, code: str) -> bool:
    """Whether the text has a sign or word for the currency with this ISO 4217 code."""
    return any(re.search(sign, text) and code in codes.split() for sign, codes in _CURRENCIES.items())
