"""Pages of a feed that wait until they add up to a state that the peer really had."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

from xm.errors import LimitExceeded
from xm.store.journal.entity import encode
from xm.store.read.serialize import Json

MAX_BYTES = 4 * 2**30
_IN_MEMORY = 2**20


class Staging:
    """`cursor` is where the feed goes on. Nothing of the files outlives the daemon."""

    def __init__(self, scratch: Path, cursor: str | None) -> None:
        self.cursor = cursor
        self.count = 0
        # Whether the items start with a reset.
        self.is_anew = False
        spool = partial(SpooledTemporaryFile, _IN_MEMORY, dir=str(scratch))
        self._records, self._links = spool(), spool()

    def add(self, items: list[Json], cursor: str) -> None:
        for file in (self._records, self._links):
            file.seek(0, os.SEEK_END)  # a write that was cancelled has read only some
        for item in items:
            if item.get("op") == "reset":
                self.clear()
                self.is_anew = True
            file = self._links if item.get("kind") in ("link", "relation") else self._records
            file.write(encode(item).encode() + b"\n")
            self.count += 1
        if self._records.tell() + self._links.tell() > MAX_BYTES:
            raise LimitExceeded(f"one sync of a mirror holds at most {MAX_BYTES >> 30} GiB")
        self.cursor = cursor

    def items(self) -> Iterator[Json]:
        for file in (self._records, self._links):
            file.seek(0)
            yield from map(json.loads, file)

    def clear(self) -> None:
        self.count, self.is_anew = 0, False
        for file in (self._records, self._links):
            file.seek(0)
            file.truncate()

    def close(self) -> None:
        self._records.close()
        self._links.close()
