"""Comparing answers and records with labels, without a judge.

An answer and its label are each a set of items, split at commas, semicolons and line ends. Letter case,
spacing, a final full stop, order, and the spelling of a number (currency sign, thousands separators,
trailing zeros) do not count. Nothing else is forgiven: an extra column or a sentence around the right
value is wrong.

A label means none if it is a word of absence ("none", "nobody", "unassigned", "unemployed") or "no"
followed by a noun. A bare "no" is an answer. The outcome "nothing stored" matches such a label; a failed
or unanswered question matches no label.

Extracted records are paired with labelled records of their type, the most alike first. An item is a field
with its value, so a wrong value counts against both precision and recall. Links are not scored.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any

# The type of a record, and its values.
Record = tuple[str, Mapping[str, Any]]

NONE = "(none)"

_ABSENCE = re.compile(r"none|nothing|nobody|n/a|un(?:known|assigned|employed|set)|no [a-z]+")
_NUMBER = re.compile(r"[+-]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?")
# A comma within a number separates thousands.
_SEPARATOR = re.compile(r"[;\n]|(?<!\d),|,(?!\d{3}\b)")


def normalised(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = " ".join(str(value).casefold().split()).removesuffix(".")
    if _NUMBER.fullmatch(figure := re.sub("[$€£]", "", text)):
        # Adding zero turns -0 into 0.
        return format((Decimal(figure.replace(",", "")) + 0).normalize(), "f")
    return text


def items_of(values: Iterable[object]) -> set[str]:
    texts = (value if isinstance(value, str) else normalised(value) for value in values)
    parts = (normalised(part) for text in texts for part in _SEPARATOR.split(text))
    return {NONE if _ABSENCE.fullmatch(part) else part for part in parts if part}


def answer_items(reply: Mapping[str, Any]) -> set[str]:
    if reply["answer"] is None:
        return {NONE} if reply["outcome"] == "nothing_stored" else set()
    return items_of([value for row in reply["rows"] for value in row.values()] or [reply["answer"]])


def field_items(expected: list[Record], got: list[Record]) -> tuple[set[str], set[str]]:
    """The fields of both sides, named so that those of paired records can be equal."""

    def fields(record: Record) -> set[str]:
        kind, values = record
        return {f"{kind}.{name}={normalised(value)}" for name, value in values.items() if value is not None}

    wanted, found = list(map(fields, expected)), list(map(fields, got))
    partners: dict[int, int] = {}
    pairs = product(range(len(wanted)), range(len(found)))
    for w, f in sorted(pairs, key=lambda pair: -len(wanted[pair[0]] & found[pair[1]])):
        if wanted[w] & found[f] and f not in partners and w not in partners.values():
            partners[f] = w
    return (
        {f"{w}:{item}" for w, items in enumerate(wanted) for item in items},
        {f"{partners.get(f, len(wanted) + f)}:{item}" for f, items in enumerate(found) for item in items},
    )


@dataclass
class Score:
    """Precision and recall are over the items of all cases together."""

    cases: int = 0
    exact: int = 0
    expected: int = 0
    given: int = 0
    right: int = 0

    def add(self, expected: set[str], got: set[str]) -> None:
        self.cases += 1
        self.exact += expected == got
        self.expected += len(expected)
        self.given += len(got)
        self.right += len(expected & got)

    def __str__(self) -> str:
        def percent(part: int, whole: int) -> str:
            return f"{100 * part / max(whole, 1):.1f}"

        return (
            f"precision {percent(self.right, self.given)}, recall {percent(self.right, self.expected)}, "
            f"F1 {percent(2 * self.right, self.given + self.expected)}; "
            f"exact {self.exact} of {self.cases} ({percent(self.exact, self.cases)}%)"
        )
