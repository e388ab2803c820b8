"""The error for an adapter whose framework is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the imports of a framework."""
    try:
        yield
    except ImportError as error:
        advice = f"this adapter needs xm's extra '{extra}': pip install 'xm-node[{extra}]'"
        raise ImportError(f"{advice} ({error})", name=error.name) from error
