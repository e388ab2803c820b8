"""Copying the files of a home that is in use. Each is copied as of one moment, and no writer waits."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xm.errors import Conflict, XmError
from xm.node.core import config
from xm.node.core.registry import REGISTRY, SPACES
from xm.store.journal.database import damage_in, inspecting, is_damage
from xm.store.journal.space import JOURNAL, TRACES

LASTING_SPACES = "SELECT id, name, state FROM spaces WHERE state IN ('live', 'erasing') ORDER BY name"


class HomeCopy:
    def __init__(self, home: Path, folder: Path, before: Callable[[str], None]) -> None:
        """`before` gets the name of each space in turn."""
        self._home = home
        self._folder = folder
        self._before = before
        self.notices: list[str] = []

    def make(self) -> list[str]:
        """Returns the names of the spaces."""
        try:
            spaces = self._spaces_of(self._home)
        except sqlite3.DatabaseError as error:
            raise _Unreadable(REGISTRY, str(error)) from None
        copied = self._copy_spaces(spaces)
        # After the journals, so that it has every capability and kept link that they name.
        self._copy(Path(REGISTRY), REGISTRY)
        listed = self._spaces_of(self._folder)
        copied |= self._copy_spaces([space for space in listed if space[0] not in copied])
        for id_ in copied - {space[0] for space in listed}:
            shutil.rmtree(self._folder / SPACES / id_)
        with suppress(FileNotFoundError):
            shutil.copyfile(self._home / config.FILE, self._folder / config.FILE)
        return [name for _, name, _ in listed]

    def _spaces_of(self, home: Path) -> list[tuple[str, str, str]]:
        with inspecting(home / REGISTRY) as db:
            return db.execute(LASTING_SPACES).fetchall()

    def _copy_spaces(self, spaces: list[tuple[str, str, str]]) -> set[str]:
        for id_, name, state in spaces:
            self._before(name)
            folder = Path(SPACES, id_)
            (self._folder / folder).mkdir(parents=True)
            try:
                self._copy(folder / JOURNAL, f"space '{name}'")
            except _Unreadable:
                if all(id_ != each[0] for each in self._spaces_of(self._home)):
                    raise Conflict(f"space '{name}' was dropped during the backup; try again") from None
                raise
            # Until a purge has finished, the traces may quote what it erases.
            if state == "live" and (self._home / folder / TRACES).exists():
                try:
                    self._copy(folder / TRACES, f"the traces of space '{name}'")
                except _Unreadable:
                    (self._folder / folder / TRACES).unlink(missing_ok=True)
                    self.notices.append(f"the traces of space '{name}' cannot be read, and were left out")
        return {space[0] for space in spaces}

    def _copy(self, relative: Path, what: str) -> None:
        copy = self._folder / relative
        try:
            with inspecting(self._home / relative) as db:
                # Unlike a copy of the pages, this writes only rows: nothing that was erased comes along.
                db.execute("VACUUM INTO ?", (str(copy),))
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            damage: str | None = str(error)
        else:
            damage = damage_in(copy)
        if damage:
            raise _Unreadable(what, damage)


class _Unreadable(XmError):
    def __init__(self, what: str, damage: str) -> None:
        super().__init__(f"no backup was made, since {what} is damaged ({damage}); run 'xm doctor'")
