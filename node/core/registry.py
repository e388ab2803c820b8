"""The node's own database: its key, spaces, capabilities, keyring and audit log. No query can reach it."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xm.errors import XmError
from xm.store.journal.database import Connection, compact, is_damage, open_database, transaction
from xm.store.journal.space import JOURNAL

REGISTRY = "node.sqlite"
SPACES = "spaces"

# Append only: the position of a script is the format version of the home that it produces.
MIGRATIONS = (
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE spaces (id TEXT PRIMARY KEY, name TEXT NOT NULL, state TEXT NOT NULL);
    CREATE TABLE capabilities (
        id TEXT PRIMARY KEY,
        parent TEXT NOT NULL,
        creator TEXT NOT NULL,         -- the capability that asked for it
        name TEXT,
        secret BLOB NOT NULL,
        terms TEXT NOT NULL,           -- JSON
        created_at INTEGER NOT NULL,
        ended TEXT,                    -- 'revoked' or 'expired'
        budget INTEGER NOT NULL        -- model tokens left
    );
    CREATE TABLE keyring (locator TEXT PRIMARY KEY, link TEXT NOT NULL);
    CREATE TABLE audit (
        n INTEGER PRIMARY KEY,
        shelf TEXT NOT NULL,
        at INTEGER NOT NULL,
        node TEXT NOT NULL,
        capability TEXT,
        operation TEXT NOT NULL,
        space TEXT,
        outcome TEXT NOT NULL,
        detail TEXT,
        count INTEGER NOT NULL
    );
    CREATE INDEX audit_by_shelf ON audit (shelf)
    """,
    """
    CREATE TABLE peers (name TEXT PRIMARY KEY, link TEXT NOT NULL, permissions TEXT NOT NULL);
    CREATE TABLE mirrors (
        space TEXT PRIMARY KEY,
        peer TEXT NOT NULL,
        source TEXT,
        keep INTEGER NOT NULL,
        reshare INTEGER NOT NULL,
        synced_at INTEGER,
        ended TEXT
    )
    """,
    "ALTER TABLE capabilities ADD COLUMN used_at INTEGER",
    """
    -- When the capability's rate has recovered from its requests so far.
    ALTER TABLE capabilities ADD COLUMN refilled_at INTEGER NOT NULL DEFAULT 0;
    -- What the holders of a link that the owner made have added to the keyring.
    ALTER TABLE capabilities ADD COLUMN keyring_bytes INTEGER NOT NULL DEFAULT 0
    """,
    """
    -- The space beside which this one holds captured conversation.
    ALTER TABLE spaces ADD COLUMN captured_for TEXT;
    CREATE TABLE projects (
        key TEXT NOT NULL,             -- a remote's URL, the id of a checkout, or a name
        space TEXT NOT NULL,
        folder TEXT,                   -- where it was last seen
        PRIMARY KEY (key, space)
    )
    """,
    """
    -- From here on, a link may lead through a relay, and a capability may wait to be claimed.
    CREATE TABLE addresses (
        node TEXT PRIMARY KEY,
        hints TEXT NOT NULL            -- JSON: where that node last said it can be reached
    )
    """,
    """
    ALTER TABLE mirrors ADD COLUMN writable INTEGER NOT NULL DEFAULT 0;
    -- On a device, the id that the space has on the home node.
    ALTER TABLE mirrors ADD COLUMN home_space TEXT;
    -- How far the peer's clock is ahead.
    ALTER TABLE mirrors ADD COLUMN clock_offset INTEGER NOT NULL DEFAULT 0;
    -- On the home node. A device's capability names its node.
    CREATE TABLE devices (
        capability TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        joined_at INTEGER,
        waiting INTEGER NOT NULL,      -- as it last reported
        set_aside INTEGER NOT NULL
    )
    """,
)


class Registry:
    """Usable from any thread. A statement is durable when it returns."""

    def __init__(self, home: Path) -> None:
        path = home / REGISTRY
        try:
            # Beside existing spaces, a new registry would hide them and give the node another key.
            self._db = open_database(path, MIGRATIONS, create=not any(home.glob(f"{SPACES}/*/{JOURNAL}")))
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            raise XmError(f"cannot open {path}: {error}; 'xm restore FILE' brings back a backup") from None
        self._lock = threading.Lock()
        # So that reading a setting never waits for another thread's fsync.
        self._settings: dict[str, str | None] = {}

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._lock, transaction(self._db, write=True):
            yield self._db

    def setting(self, name: str) -> Any:
        if name not in self._settings:
            rows = self.execute("SELECT value FROM settings WHERE name = ?", name)
            self._settings.setdefault(name, rows[0][0] if rows else None)
        return json.loads(self._settings[name] or "null")

    def set(self, name: str, value: object) -> None:
        text = json.dumps(value)
        with self._lock:
            self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, text))
            self._settings[name] = text

    def compact(self) -> None:
        with self._lock:
            compact(self._db)

    def close(self) -> None:
        self._db.close()
