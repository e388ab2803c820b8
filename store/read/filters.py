"""Conditions on a record's values. Listings and the search index both use these, so that they agree.

A record gives facets: texts that say "it has this path" and "it has this value there", and the numbers
and times at each path. A condition names the facets of which a record needs one. `AND`, `OR` and `NOT` make
a group of conditions.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import cast

from xm.errors import InvalidInput, LimitExceeded
from xm.schemas.model import MAX_NAME_LENGTH, ObjectType, check_name
from xm.schemas.times import parse_end, parse_time
from xm.schemas.values import as_bool, coerce, fold
from xm.store.journal.catalog import Catalog, declared
from xm.store.journal.entity import TEXT_TYPE, Entity
from xm.store.journal.index_keys import as_text
from xm.store.read.serialize import quoted

Filters = Sequence[tuple[str, object]]
# With the number or time, if the facet is one of amounts.
Facet = tuple[str, float | None]

MAX_CHOICES = 1_000
MAX_CONDITIONS, MAX_NESTING = 1_000, 8
_BOUNDS = ("gt", "gte", "lt", "lte")
_OPERATORS = ("eq", "ne", "in", "nin", *_BOUNDS, "exists", "contains", "icontains")
_GROUPS = ("AND", "OR", "NOT")
_NUMBER = re.compile(r"[-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.,]{2,20}(?:Z|[-+][\d:]{2,5})?)?", re.ASCII)


def pairs_of(filters: Filters | Mapping[str, object] | None) -> Filters:
    return list(filters.items() if isinstance(filters, Mapping) else filters or ())


def type_ids(catalog: Catalog, names: Sequence[str]) -> list[str]:
    """Written texts read as records of the type `text`."""
    ids = list(map(catalog.type_id, names))
    return [*ids, TEXT_TYPE] if "text" in ids else ids


def _amount(value: object) -> tuple[str, float] | None:
    if isinstance(value, str):
        if value[:1].isalpha():
            return None
        if _NUMBER.fullmatch(value):
            return "number", float(value)
        if _TIME.fullmatch(value):
            with suppress(InvalidInput):
                return "time", float(parse_time(value))
    elif type(value) in (int, float):
        with suppress(OverflowError):
            return "number", float(cast(float, value))
    return None


def _texts(value: object) -> list[str]:
    """The number 3.0 is also 3."""
    if type(value) in (str, int):
        return [str(value)]
    return [as_text(value), *([str(int(value))] if isinstance(value, float) and value.is_integer() else [])]


def _facet(*parts: str) -> str:
    return "\0".join(parts)


def facets_of(catalog: Catalog, record: Entity, path: str | None = None) -> list[Facet]:
    """With a `path`, only those of the fields that it may lead into."""
    kind, head, found = catalog.object(record.type), path and fold(path), list[Facet]()
    for name, value in catalog.named(record.type, record.fields).items():
        if head is None or head.startswith(fold(name)):
            is_declared = kind is not None and name in kind.fields
            if kind and is_declared:
                # A declared field is compared as its type, so its values are kept apart.
                text = fold(as_text(value)) if name in kind.key else as_text(value)
                found.append((_facet("declared", record.type, name, text), None))
            _add_facets(found, name, value, compared=not is_declared)
    return found


def _add_facets(
    found: list[Facet], path: str, value: object, *, compared: bool, listed: bool = False
) -> None:
    # No filter can name a longer path, and each item of a list would repeat it.
    if value is None or len(path) > MAX_NAME_LENGTH:
        return
    if not listed:
        found.append((_facet("has", path), None))
    if compared:
        found += [(_facet("item" if listed else "value", path, text), None) for text in _texts(value)]
    if isinstance(value, dict):
        for name, each in value.items():
            _add_facets(found, f"{path}.{name}", each, compared=True)
    elif isinstance(value, list):
        for each in value:
            _add_facets(found, path, each, compared=True, listed=True)
    elif amount := _amount(value):
        found.append((_facet(amount[0], path), amount[1]))


@dataclass(frozen=True)
class Condition:
    """A record passes if it has one of the `facets`, or an amount within one of the `ranges`."""

    path: str
    facets: frozenset[str] = frozenset()
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    negated: bool = False

    def holds(self, catalog: Catalog, record: Entity) -> bool:
        def fits(facet: str, amount: float | None) -> bool:
            if amount is None:
                return facet in self.facets
            return facet in self.ranges and self.ranges[facet][0] <= amount <= self.ranges[facet][1]

        return self.negated != any(fits(*each) for each in facets_of(catalog, record, self.path))


@dataclass(frozen=True)
class Containing:
    """A record passes if a text at the path holds `part`. No index answers this, so each record is read."""

    paths: frozenset[str]
    part: str
    any_case: bool

    def holds(self, catalog: Catalog, record: Entity) -> bool:
        texts = self._texts("", catalog.named(record.type, record.fields))
        return any(self.part in (text.casefold() if self.any_case else text) for text in texts)

    def _texts(self, path: str, value: object) -> Iterator[str]:
        if isinstance(value, dict):
            for name, each in value.items():
                inner = f"{path}.{name}" if path else name
                if any(wanted.startswith(inner) for wanted in self.paths):
                    yield from self._texts(inner, each)
        elif isinstance(value, list):
            for each in value:
                yield from self._texts(path, each)
        elif isinstance(value, str) and path in self.paths:
            yield value


@dataclass(frozen=True)
class Group:
    """All of its `tests` must hold or, with `either`, one."""

    tests: Sequence["Test"]
    either: bool = False
    negated: bool = False

    def holds(self, catalog: Catalog, record: Entity) -> bool:
        return self.negated != (any if self.either else all)(
            each.holds(catalog, record) for each in self.tests
        )


Test = Condition | Containing | Group


def verdict(test: Test) -> bool | None:
    """What a test says of every record, if the test is empty: as `AND []`, `nin []` and `contains ""` are."""
    if isinstance(test, Containing):
        return None if test.part else True
    if isinstance(test, Condition):
        return None if test.facets or test.ranges else test.negated
    verdicts = set(map(verdict, test.tests))
    if test.either in verdicts:
        return test.either != test.negated
    return None if None in verdicts else test.either == test.negated


def conditions(catalog: Catalog, types: Sequence[str], filters: Filters) -> Group:
    """If the `types` are declared, a field or value that none of them can have is an error."""
    kinds = [catalog.object(catalog.type_id(name)) for name in types]
    only, numbers = [kind for kind in kinds if kind] if all(kinds) else [], count(1)

    def all_of(pairs: Filters, depth: int) -> Group:
        if depth > MAX_NESTING:
            raise LimitExceeded(f"filters are nested at most {MAX_NESTING} deep")
        return Group([test for path, wanted in pairs for test in tests(path, wanted, depth)])

    def tests(path: str, wanted: object, depth: int) -> Iterator[Test]:
        if next(numbers) > MAX_CONDITIONS:
            raise LimitExceeded(f"filters hold at most {MAX_CONDITIONS:,} conditions in all")
        name = path[1:].upper() if path.startswith("$") else path
        # With anything but a list of filters, it is a field of that name.
        if name in _GROUPS and isinstance(wanted, list) and all(isinstance(each, dict) for each in wanted):
            groups = [all_of(list(each.items()), depth + 1) for each in wanted]
            yield Group(groups, either=name != "AND", negated=name == "NOT")
        elif name in _GROUPS and isinstance(wanted, dict) and not wanted.keys() & set(_OPERATORS):
            raise InvalidInput(f"the filter's {quoted(path)} takes a list of filters")
        else:
            yield from _Path(catalog, path, only).conditions(wanted)

    return all_of(filters, 0)


class _Path:
    def __init__(self, catalog: Catalog, path: str, only: list[ObjectType]) -> None:
        self._catalog, self._only = catalog, only
        self._path = check_name(path, "property")
        kinds = only or catalog.schema.objects.values()
        self._fields = [(kind, spec) for kind in kinds if (spec := declared(self._path, kind.fields))]
        self._spellings = {self._path, *(spec.name for _, spec in self._fields)}
        if only and not self._fields:
            raise InvalidInput(
                f"{only[0].name} has no field {quoted(path)}; it has {', '.join(only[0].fields)}"
            )

    def conditions(self, wanted: object) -> Iterator[Test]:
        names = [name.removeprefix("$") for name in wanted] if isinstance(wanted, dict) else []
        if not (isinstance(wanted, dict) and any(name in _OPERATORS or name[:1] == "$" for name in wanted)):
            yield Condition(self._path, self._equal(wanted))
            return
        if unknown := [name for name in names if name not in _OPERATORS]:
            raise InvalidInput(
                f"a filter has no operator {quoted(unknown[0])}; there are {', '.join(_OPERATORS)}. "
                'To compare with an object, write {"eq": OBJECT}'
            )
        given = dict(zip(names, wanted.values(), strict=True))
        for name, value in given.items():
            if name == "exists":
                has = frozenset(_facet("has", path) for path in self._spellings)
                yield Condition(self._path, has, negated=not as_bool(value))
            elif name.endswith("contains"):
                if not isinstance(value, str):
                    raise InvalidInput(f"the filter's '{name}' takes a text")
                any_case = name == "icontains"
                yield Containing(
                    frozenset(self._spellings), value.casefold() if any_case else value, any_case
                )
            elif name not in _BOUNDS:
                if name.endswith("in") and not isinstance(value, list):
                    raise InvalidInput(f"the filter's '{name}' takes a list")
                choices = self._any_of(value if name.endswith("in") else [value])
                yield Condition(self._path, choices, negated=name.startswith("n"))
        if bounds := {name: value for name, value in given.items() if name in _BOUNDS}:
            kind, limits = _range(bounds)
            if kind == "number" and self._fields and all("date" in spec.type for _, spec in self._fields):
                raise InvalidInput(f"{quoted(self._path)} is a date; write the bound like 2024-03-01")
            yield Condition(self._path, ranges={_facet(kind, path): limits for path in self._spellings})

    def _equal(self, wanted: object) -> frozenset[str]:
        """A list is met by an equal list, or by a single value that is in it."""
        if not isinstance(wanted, list):
            return self._any_of([wanted])
        single = {each for each in self._any_of(wanted) if not each.startswith("item\0")}
        return frozenset(
            {*single, *(_facet(kind, self._path, as_text(wanted)) for kind in ("value", "item"))}
        )

    def _any_of(self, values: list[object]) -> frozenset[str]:
        if len(values) > MAX_CHOICES:
            raise InvalidInput(f"a filter lists at most {MAX_CHOICES:,} values")
        texts = {text for each in values for text in _texts(each)}
        facets = {_facet(kind, self._path, text) for text in texts for kind in ("value", "item")}
        for value in values:
            errors = []
            for kind, spec in self._fields:
                try:
                    text = as_text(coerce(spec, value))
                except InvalidInput as error:
                    errors.append(error)
                    continue
                type_id = self._catalog.type_id(kind.name)
                facets.add(
                    _facet("declared", type_id, spec.name, fold(text) if spec.name in kind.key else text)
                )
            if self._only and len(errors) == len(self._fields):
                raise errors[0]
        return frozenset(facets)


def _range(bounds: Mapping[str, object]) -> tuple[str, tuple[float, float]]:
    """Whether it is of numbers or of times, and the least and the most that it holds."""
    kinds, low, high = set(), -math.inf, math.inf
    for name, value in bounds.items():
        try:
            kind, first = _amount(value) or ("time", float(parse_time(as_text(value))))
        except InvalidInput as error:
            raise error.within("a filter's range takes a number or a time") from None
        last = parse_end(as_text(value)) if kind == "time" else first
        kinds.add(kind)
        if name.startswith("g"):
            low = max(low, first if name == "gte" else math.nextafter(last, math.inf))
        else:
            high = min(high, last if name == "lte" else math.nextafter(first, -math.inf))
    if len(kinds) > 1:
        raise InvalidInput("a filter's range cannot run from a number to a time")
    return kinds.pop(), (low, high)
