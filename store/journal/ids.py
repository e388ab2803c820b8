"""Ids of spaces, records, links and batches, and the IRIs made from them."""

import os
import re
import time

IRI_PREFIX = "urn:xm:"
ID = re.compile("[0-9a-f]{24}")
# In the unit of `now`.
DAY = 86_400_000_000


def new_id() -> str:
    # The leading seconds keep index inserts local; the random part says nothing of how many ids exist.
    return f"{int(time.time()):08x}{os.urandom(8).hex()}"


def now() -> int:
    """Microseconds since the epoch, the unit of every stored time."""
    return time.time_ns() // 1000


def short_id(id_: str) -> str:
    """From the random end: the records of one second have the same start."""
    return id_[-8:]
