"""Pieces of error messages. Each stays short and on one line, whatever the input."""

from collections.abc import Collection
from itertools import islice

_MAX_SHOWN = 60
_MAX_LISTED = 12
_MAX_COMPARED = 500


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, str):
        return repr(value if len(value) <= _MAX_SHOWN else value[:_MAX_SHOWN] + "…")
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and abs(value) >= 10**_MAX_SHOWN:
        return f"a number of over {_MAX_SHOWN} digits"
    if isinstance(value, int | float):
        return repr(value)
    return "a mapping" if isinstance(value, dict) else f"a {type(value).__name__}"


def listed(values: Collection[object]) -> str:
    text = ", ".join(shown(value) for value in islice(values, _MAX_LISTED))
    return f"{text} and {len(values) - _MAX_LISTED} more" if len(values) > _MAX_LISTED else text


def suggestion(wrong: str, choices: Collection[str]) -> str:
    """Advice for a name that is not among `choices`: the closest one, or else a list of them."""
    from difflib import get_close_matches  # only failures pay for the import

    if not choices:
        return "there are none, so add it or remove this"
    spellings = {choice.casefold(): choice for choice in islice(choices, _MAX_COMPARED)}
    for close in get_close_matches(wrong[:_MAX_SHOWN].casefold(), spellings, n=1, cutoff=0.7):
        return f"did you mean {shown(spellings[close])}?"
    return f"use one of {listed(choices)}"
