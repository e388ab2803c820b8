"""LangGraph's rules for filters and namespace patterns.

xm's own filters cannot stand in: they hold 3 and "3" to be equal, and look inside lists.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Test = Callable[[Any], bool]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def filter_test(fields: Mapping[str, Any]) -> Test:
    """An unknown operator is refused here, so also when nothing is stored."""
    tests = {name: _value_test(wanted) for name, wanted in fields.items()}
    return lambda value: isinstance(value, dict) and all(tests[name](value.get(name)) for name in tests)


def _value_test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping):
        if not any(name.startswith("$") for name in wanted):
            return filter_test(wanted)
        tests = [_operator_test(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        tests = [_value_test(each) for each in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(each) for test, each in zip(tests, value, strict=True))
        )
    return _operator_test("$eq", wanted)


def _operator_test(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return lambda value: bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERS:
        raise ValueError(f"a filter has no operator {name!r}; there are {', '.join(_EQUALITIES | _ORDERS)}")

    def test(value: Any) -> bool:
        try:
            return bool(_ORDERS[name](float(value), float(operand)))
        except (TypeError, ValueError, OverflowError):
            # Texts such as ISO dates have an order too. One item without the field must not fail a search.
            return isinstance(value, str) and isinstance(operand, str) and _ORDERS[name](value, operand)

    return test


def fits_pattern(namespace: Sequence[str], end: str, pattern: Sequence[str]) -> bool:
    """Whether the pattern, in which `*` is any one label, is the namespace's `prefix` or `suffix`."""
    if end not in ("prefix", "suffix"):
        raise ValueError(f"a namespace is matched by its prefix or its suffix, not by {end!r}")
    if len(pattern) > len(namespace):
        return False
    start = 0 if end == "prefix" else len(namespace) - len(pattern)
    return all(label in ("*", namespace[start + n]) for n, label in enumerate(pattern))
