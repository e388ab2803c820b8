"""What the hooks know of one conversation so far. It holds ids and positions, and none of its text."""

import json
import os
import time
from contextlib import suppress
from typing import Any
from zlib import crc32

_FOLDER = "clients/sessions"
_KEPT_SECONDS = 30 * 86_400
_MOST_IDS = 10_000


class Progress:
    """A file of JSON lines, to which hooks that run at once can each append. Losing it loses no memory."""

    def __init__(self, home: str, session: str | None, *others: object) -> None:
        """`others` tell apart the xm entries of one client."""
        name = "".join(c for c in session or "" if c.isascii() and c.isalnum())[:64]
        self._folder = os.path.join(home, _FOLDER)
        self._path = session and os.path.join(
            self._folder, f"{name}-{crc32(ascii([session, others]).encode()):08x}"
        )
        # The memories in the agent's conversation and in its system prompt, the files edited in this turn,
        # and a transcript's path with the position up to which it has been captured.
        self.seen: list[str] = []
        self.briefed: list[str] = []
        self.edited: list[str] = []
        self.position: tuple[str, int] = ("", 0)
        # The memories that the latest prompt was given.
        self.recalled: list[str] = []
        with suppress(OSError), open(self._path or os.devnull, "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):
                    self._apply(**json.loads(line))

    def note(self, **news: Any) -> None:
        self._apply(**news)
        if self._path and any(news.values()):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(json.dumps(news) + "\n")

    def remove_old(self) -> None:
        with suppress(OSError):
            for entry in os.scandir(self._folder):
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    os.unlink(entry.path)

    def _apply(
        self,
        *,
        seen: list[str] | None = None,
        briefed: list[str] | None = None,
        emptied: bool = False,
        edited: str | None = None,
        prompted: bool = False,
        ended: bool = False,
        position: tuple[str, int] | None = None,
    ) -> None:
        if emptied:
            self.seen = []
        self.seen += seen or ()
        del self.seen[:-_MOST_IDS]
        self.briefed = briefed or self.briefed
        self.edited = [] if ended else [*self.edited, *filter(None, [edited])]
        self.position = position or self.position
        if prompted or ended:
            self.recalled = (seen or []) if prompted else []
