"""Links that arrive as data. They are kept here, and only a harmless locator goes on in their place."""

import hmac
import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import Any

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.capabilities.links import SECRET_MARKS, SECRET_PATTERN, public_locator
from xm.node.core.registry import Registry
from xm.store.journal.database import texts_holding
from xm.store.journal.entity import encode

MAX_LINKS_IN_A_REQUEST = 1_000

_HANDLE_MARK = "ref="
_HANDLE = re.compile(f"{_HANDLE_MARK}([0-9a-f]{{20}})")


class Keyring:
    def __init__(self, registry: Registry, handle_key: bytes) -> None:
        self._registry = registry
        self._handle_key = handle_key
        # Held from keeping a link until its locator is stored, so that it is never taken for unused.
        self._changing = threading.Lock()

    def derived_key(self, purpose: str) -> bytes:
        return hmac.digest(self._handle_key, purpose.encode(), "sha256")

    def locator_of(self, found: re.Match[str]) -> str:
        # Keyed, so that a locator cannot confirm a guess; the same link always gets the same one.
        handle = hmac.digest(self._handle_key, b"xm keyring 1\0" + found[0].encode(), "sha256")
        return public_locator(found, handle[:10].hex())

    @contextmanager
    def keeping(self, links: dict[str, str]) -> Iterator[None]:
        """The body commits the write that holds their locators."""
        with self._changing if links else nullcontext():
            if links:
                with self._registry.transaction() as db:
                    db.executemany("INSERT OR IGNORE INTO keyring VALUES (?, ?)", links.items())
            yield

    def erase_unused(self, journals: Iterable[Path]) -> None:
        """Erase the links whose locator none of these holds. One that cannot be read may hold any."""
        with self._changing:
            rows = self._registry.execute("SELECT locator FROM keyring")
            unused = {locator.rpartition(_HANDLE_MARK)[2]: locator for (locator,) in rows}
            try:
                for path in takewhile(lambda _: unused, journals if unused else ()):
                    for text in texts_holding(path, _HANDLE_MARK):
                        for handle in _HANDLE.findall(text):
                            unused.pop(handle, None)
            except sqlite3.DatabaseError:
                return
            if unused:
                chosen = encode([*unused.values()])
                self._registry.execute(
                    "DELETE FROM keyring WHERE locator IN (SELECT value FROM json_each(?))", chosen
                )
                self._registry.compact()

    def link_at(self, locator: str) -> str | None:
        rows = self._registry.execute("SELECT link FROM keyring WHERE locator = ?", locator.strip())
        return str(rows[0][0]) if rows else None


class Scrubber:
    """Takes the links out of one request's data. `found` maps each locator to its link."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._locators: dict[str, str] = {}

    @property
    def found(self) -> dict[str, str]:
        return {locator: link for link, locator in self._locators.items()}

    def link_for(self, argument: str) -> str:
        """The link behind a locator, of this request or a stored one. Any other text comes back as it is."""
        return self.found.get(argument.strip()) or self._keyring.link_at(argument) or argument

    def __call__(self, data: Any, parsed_from: str | None = None) -> Any:
        """The JSON that the data was `parsed_from` spares spelling it out again, unless it has escapes."""
        text = parsed_from if parsed_from and "\\" not in parsed_from else json_text(data)
        if not any(map(text.__contains__, SECRET_MARKS)):
            return data
        # Neither a link nor a locator holds a character that JSON escapes.
        return json.loads(SECRET_PATTERN.sub(self._replace, text))

    def _replace(self, found: re.Match[str]) -> str:
        if found[0] not in self._locators:
            if len(self._locators) >= MAX_LINKS_IN_A_REQUEST:
                raise LimitExceeded(
                    f"one request holds at most {MAX_LINKS_IN_A_REQUEST:,} different share links"
                )
            self._locators[found[0]] = self._keyring.locator_of(found)
        return self._locators[found[0]]


def json_text(data: object) -> str:
    """Also the one check that data from outside is plain JSON in valid Unicode."""
    try:
        text = encode(data)
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode; is it in another encoding than UTF-8?") from None
    except (TypeError, ValueError, RecursionError):
        raise InvalidInput("only JSON values are accepted, and NaN and Infinity are none") from None
    return text
