"""A framework's data as one property, which comes back exactly and which search does not read."""

import json
from collections.abc import Mapping
from typing import Any


def wrapped(data: object) -> dict[str, None]:
    """As JSON text, data keeps its nulls, the order of its keys and any depth.

    The text is an object's only key, because search indexes every value of a record and no key.
    """
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    # xm refuses half of a surrogate pair, and Python's escape for one is also JSON's.
    return {text.encode(errors="backslashreplace").decode(): None}


def unwrapped(stored: Mapping[str, None]) -> Any:
    (text,) = stored
    return json.loads(text)


def valid_unicode(text: str) -> str:
    return text.encode(errors="replace").decode()
