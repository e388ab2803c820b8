"""What a restore would undo, and the ends of links and the purges that it must not undo.

The home that is replaced may be damaged in any part, so it is read table by table, and never migrated.
"""

import json
import sqlite3
from bisect import bisect_left
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from xm.captp import Identity
from xm.node.core.capabilities.forgotten import SETTING, Forgotten
from xm.node.core.registry import REGISTRY, SPACES, Registry
from xm.node.core.spaces import PURGES, remember_purges
from xm.node.daemon.backups.copying import LASTING_SPACES
from xm.store.journal.database import inspecting
from xm.store.journal.ids import now
from xm.store.journal.space import JOURNAL
from xm.store.read.serialize import Json

# The setting that remembers ended capabilities which the restored registry does not have, since a later
# restore may bring them.
_ENDED = "ended_elsewhere"
# The same for those that were still in force, which must not be taken for forgotten ones.
_IN_FORCE = "in_force_elsewhere"
_EMPTIED = "SELECT id FROM entities WHERE version = 0 AND kind NOT IN ('link', 'relation')"


@dataclass(frozen=True)
class _Issued:
    parent: str
    name: str | None
    terms: str
    ended: str | None
    budget: int
    created_at: int


class Contents:
    """A home's files, as far as they can be read."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.is_damaged = False
        self.spaces = {id_: name for id_, name, _ in self._rows(REGISTRY, LASTING_SPACES)}
        self.settings = dict(self._rows(REGISTRY, "SELECT name, value FROM settings"))
        issued = "SELECT id, parent, name, terms, ended, budget, created_at FROM capabilities ORDER BY rowid"
        self.capabilities = {row[0]: _Issued(*row[1:]) for row in self._rows(REGISTRY, issued)}
        self.knows_links = not self.is_damaged

    def _rows(self, file: str, sql: str, *parameters: object) -> list[Any]:
        if not (self.home / file).exists() and not (self.home / SPACES).exists():
            return []
        try:
            with inspecting(self.home / file) as db:
                return db.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError:
            self.is_damaged = True
            return []

    def in_journal(self, space_id: str, sql: str, *parameters: object) -> list[Any]:
        """The first column of each row."""
        return [row[0] for row in self._rows(f"{SPACES}/{space_id}/{JOURNAL}", sql, *parameters)]

    @property
    def node_id(self) -> str | None:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return Identity.from_pem(json.loads(self.settings["keys"])["identity"].encode()).node_id
        return None

    @property
    def has_data(self) -> bool:
        """Whether it holds more than a daemon's first start makes."""
        files = [REGISTRY, *(f"{SPACES}/{id_}/{JOURNAL}" for id_ in self.spaces)]
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN (?, ?, ?)"
        has_rows = any(
            self._rows(file, f'SELECT 1 FROM "{table}" LIMIT 1')
            for file in files
            for (table,) in self._rows(file, tables, "settings", "spaces", "audit")
        )
        has_more_spaces = len(list(self.home.glob(f"{SPACES}/*"))) > min(1, len(self.spaces))
        remembers = any(name == _ENDED or name.startswith(PURGES) for name in self.settings)
        return has_rows or has_more_spaces or self.is_damaged or remembers

    @property
    def ended(self) -> dict[str, str]:
        ended = {id_: each.ended for id_, each in self.capabilities.items() if each.ended}
        with suppress(ValueError, TypeError):
            return dict(json.loads(self.settings.get(_ENDED, "{}"))) | ended
        return ended

    @cached_property
    def purged(self) -> dict[str, set[str]]:
        """By the id of a space, which the home may no longer hold."""
        names = [name for name in self.settings if name.startswith(PURGES)]
        found = {name.removeprefix(PURGES): set(self.setting(name) or ()) for name in names}
        for id_ in self.spaces:
            is_mirror = self._rows(
                REGISTRY, "SELECT 1 FROM sqlite_master WHERE name = 'mirrors'"
            ) and self._rows(REGISTRY, "SELECT 1 FROM mirrors WHERE space = ?", id_)
            found.setdefault(id_, set()).update(() if is_mirror else self.in_journal(id_, _EMPTIED))
        return found

    def setting(self, name: str) -> Any:
        with suppress(ValueError, TypeError):
            return json.loads(self.settings.get(name, "null"))
        return None

    def ended_in(self, other: "Contents") -> dict[str, str]:
        """What this home knows to have ended, with those capabilities of `other` that it has forgotten."""
        forgotten, ended = Forgotten(self.setting(SETTING)), self.ended
        known = {*self.capabilities, *(self.setting(_IN_FORCE) or ())}
        links: dict[str, str] = {}
        for id_, each in other.capabilities.items():
            links[id_] = link = links.get(each.parent, id_)
            if link != id_ and id_ not in known and (how := forgotten.end_of(link, each.created_at)):
                ended.setdefault(id_, how)
        return ended

    def working_links(self, ended: dict[str, str]) -> dict[str, str | None]:
        """The name of each capability that is in force, by id, given that those in `ended` are not."""
        dead, working = {*ended, *self.ended}, {}
        for id_, each in self.capabilities.items():
            if each.parent in dead:
                dead.add(id_)
            with suppress(ValueError, LookupError, TypeError):
                terms = json.loads(each.terms)
                has_space = terms["spaces"] is None or self.spaces.keys() & terms["spaces"]
                if id_ not in dead and has_space and not 0 < (terms["expires_at"] or 0) <= now():
                    working[id_] = each.name
        return working


def compare(current: Contents, backup: Contents) -> Json:
    before, after = current.working_links({}), backup.working_links(current.ended_in(backup))
    spaces = [_compare_space(current, backup, id_) for id_ in backup.spaces]
    return {
        "node_id": backup.node_id,
        "spaces": spaces,
        "replaces_data": current.has_data,
        "replaces_node_id": current.node_id if current.node_id != backup.node_id else None,
        "lost_spaces": [name for id_, name in current.spaces.items() if id_ not in backup.spaces],
        "revived_links": _missing(after, before),
        "lost_links": _missing(before, after),
        "kept_ended_links": _missing(backup.working_links({}), after),
    }


def _missing(links: dict[str, str | None], others: dict[str, str | None]) -> list[Json]:
    return [{"id": id_, "name": name} for id_, name in links.items() if id_ not in others]


def _compare_space(current: Contents, backup: Contents, id_: str) -> Json:
    records = backup.in_journal(id_, "SELECT count(*) FROM entities WHERE kind = 'record' AND live = 1")
    held = "SELECT id FROM entities WHERE version > 0 AND id IN (SELECT value FROM json_each(?))"
    purged = backup.in_journal(id_, held, json.dumps(sorted(current.purged.get(id_, ()))))
    space = {"name": backup.spaces[id_], "records": sum(records), "lost_writes": 0, "unpurged": []}
    if purged:
        live = f"SELECT count(*) FROM ({held} AND kind = 'record' AND live = 1)"
        space["records"] = sum(records) - sum(backup.in_journal(id_, live, json.dumps(purged)))
    if id_ not in current.spaces:
        return space | {"kept_purged": purged, "returns": current.node_id == backup.node_id}
    emptied = current.in_journal(id_, _EMPTIED)
    return space | {
        "kept_purged": purged,
        "returns": False,
        "lost_writes": _writes_apart(current, backup, id_),
        "unpurged": [
            each for each in backup.in_journal(id_, held, json.dumps(emptied)) if each not in purged
        ],
    }


def _writes_apart(current: Contents, backup: Contents, id_: str) -> int:
    """The batches that only the home has. Two journals are equal up to the first batch that differs."""
    head = sum(current.in_journal(id_, "SELECT coalesce(max(seq), 0) FROM batches"))
    batch = "SELECT id FROM batches WHERE seq = ?"

    def differs(seq: int) -> bool:
        return current.in_journal(id_, batch, seq) != backup.in_journal(id_, batch, seq)

    return head - bisect_left(range(1, head + 1), True, key=differs)


def carry_over(current: Contents, backup: Contents) -> None:
    """Into the backup's files: every revocation, claim, seen expiry and purge, and the lower budget."""
    ended = backup.ended_in(current) | current.ended_in(backup)
    forgotten = Forgotten(current.setting(SETTING), backup.setting(SETTING))
    in_force = {*current.capabilities, *(current.setting(_IN_FORCE) or ())}
    with closing(Registry(backup.home)) as registry:
        with registry.transaction() as db:
            db.executemany(
                "UPDATE capabilities SET ended = ? WHERE id = ?", [(how, id_) for id_, how in ended.items()]
            )
            db.executemany(
                "UPDATE capabilities SET budget = min(budget, ?) WHERE id = ?",
                [(each.budget, id_) for id_, each in current.capabilities.items()],
            )
            db.executemany(
                """UPDATE capabilities SET terms = ?1
                   WHERE id = ?2 AND json_valid(?1) AND json_extract(?1, '$.claimed_at')""",
                [(each.terms, id_) for id_, each in current.capabilities.items()],
            )
        if elsewhere := {id_: how for id_, how in ended.items() if id_ not in backup.capabilities}:
            registry.set(_ENDED, elsewhere)
        for space_id, ids in current.purged.items():
            remember_purges(registry, space_id, ids)
        if forgotten.marks:
            registry.set(SETTING, forgotten.marks)
        registry.set(_IN_FORCE, sorted(in_force - ended.keys() - backup.capabilities.keys()))
