"""The stored format of one space.

`batches`, `changes` and `schemas` are the journal: what was said, when and by whom. The current
state in `entities` and the look-up index in `handles` change in the same transaction, so one fsync
makes a batch durable and visible at once.
"""

from pathlib import Path

from xm.store.journal.database import Connection, open_database

# Append only: the position of a script is the format version that it produces.
MIGRATIONS = (
    """
    CREATE TABLE batches (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        at INTEGER NOT NULL,           -- when it was true, unless a change says otherwise
        recorded_at INTEGER NOT NULL,  -- strictly increasing, whatever the clock does
        node TEXT NOT NULL,
        capability TEXT NOT NULL,
        operation TEXT NOT NULL,
        session TEXT,
        source TEXT,
        text TEXT,                     -- the id of the stored text that it was extracted from
        undoes INTEGER,
        undone_by INTEGER
    );
    CREATE INDEX batches_by_text ON batches (text) WHERE text IS NOT NULL;
    CREATE TABLE changes (
        n INTEGER PRIMARY KEY,
        seq INTEGER NOT NULL,
        entity INTEGER NOT NULL,
        op TEXT NOT NULL,
        at INTEGER NOT NULL,
        fields TEXT NOT NULL           -- JSON: field id to value, null to clear
    );
    CREATE INDEX changes_by_entity ON changes (entity);
    CREATE INDEX changes_by_batch ON changes (seq);
    -- Where a batch's source states a field, in characters.
    CREATE TABLE citations (
        entity INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        field TEXT NOT NULL,
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        PRIMARY KEY (entity, seq, field)
    ) WITHOUT ROWID;
    CREATE TABLE marks (
        n INTEGER PRIMARY KEY, seq INTEGER NOT NULL, entity INTEGER NOT NULL, name TEXT NOT NULL, value TEXT
    );
    CREATE INDEX marks_by_entity ON marks (entity);
    CREATE TABLE schemas (version INTEGER PRIMARY KEY, seq INTEGER NOT NULL, catalog TEXT NOT NULL);

    CREATE TABLE entities (
        n INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        type TEXT NOT NULL,
        fields TEXT NOT NULL,
        live INTEGER NOT NULL,
        version INTEGER NOT NULL,      -- 0 once purged
        at INTEGER NOT NULL,
        last_at INTEGER NOT NULL,      -- the latest `at` among its changes
        created_at INTEGER NOT NULL,
        updated_seq INTEGER NOT NULL,  -- the batch that made this version
        seq INTEGER NOT NULL,          -- the last batch that touched it: the change feed
        session TEXT,
        origin TEXT NOT NULL,
        layer TEXT NOT NULL,
        memory_type TEXT,
        derived INTEGER NOT NULL,      -- made from others, so only a whole view sees it
        marks TEXT                     -- JSON: what its standing marks add up to
    );
    CREATE INDEX entities_by_kind ON entities (kind, live);
    CREATE INDEX entities_by_type ON entities (kind, live, type);
    CREATE INDEX entities_by_seq ON entities (seq);
    CREATE INDEX entities_derived ON entities (kind, derived) WHERE derived = 1;
    CREATE INDEX entities_by_session ON entities (session) WHERE session IS NOT NULL;
    CREATE TABLE handles (
        digest INTEGER NOT NULL, entity INTEGER NOT NULL, PRIMARY KEY (digest, entity)
    ) WITHOUT ROWID;

    -- The batches after which everything derived must be rebuilt: purges and schema changes.
    CREATE TABLE epochs (seq INTEGER PRIMARY KEY);
    CREATE TABLE receipts (
        capability TEXT NOT NULL,
        idempotency_key TEXT NOT NULL,
        seq INTEGER NOT NULL,
        request TEXT,                  -- a digest; it and the result are erased by a purge
        result TEXT,
        PRIMARY KEY (capability, idempotency_key)
    );
    CREATE TABLE sessions (
        id TEXT NOT NULL,
        agent TEXT,
        purpose TEXT,
        node TEXT NOT NULL,
        capability TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        ended_at INTEGER,
        UNIQUE (id, capability)
    );
    -- The batch up to which each step of consolidation has looked.
    CREATE TABLE consolidation (step TEXT PRIMARY KEY, seq INTEGER NOT NULL);
    CREATE TABLE jobs (
        n INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        text TEXT NOT NULL,
        capability TEXT NOT NULL,
        node TEXT NOT NULL,
        session TEXT,
        mode TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        utc_offset INTEGER NOT NULL,   -- in seconds, where the text was written
        since_schema INTEGER,
        status TEXT NOT NULL,
        outcome TEXT,
        schema INTEGER                 -- the schema version under which it completed
    );
    CREATE INDEX jobs_queued ON jobs (capability) WHERE status = 'queued';
    CREATE TABLE proposals (
        n INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        created_at INTEGER NOT NULL,
        node TEXT NOT NULL,
        capability TEXT NOT NULL,
        status TEXT NOT NULL,
        request TEXT                   -- JSON, until it is decided
    )
    """,
    """
    -- In a mirror, where its peer's feed goes on. It changes in one transaction with the records.
    CREATE TABLE mirror (one INTEGER PRIMARY KEY, cursor TEXT NOT NULL)
    """,
    """
    -- From here on, marks also hold an expiry, and the files that a record was imported from.
    CREATE INDEX entities_from_files ON entities (n) WHERE instr(marks, '"files":');
    -- Past transcripts are imported after later exchanges.
    CREATE INDEX exchanges_by_time ON entities (at) WHERE type = 'exchange' AND live = 1
    """,
    """
    -- From here on, marks also hold merges, and a job may read a message.
    CREATE INDEX messages_by_session ON entities (session) WHERE type = 'message';
    ALTER TABLE proposals ADD COLUMN reason TEXT;  -- why it was rejected
    ALTER TABLE proposals ADD COLUMN decided_at INTEGER
    """,
    """
    -- In a mirror that takes writes, the batches after this one are tentative. Null if there are none.
    ALTER TABLE mirror ADD COLUMN confirmed_seq INTEGER;
    -- The latest time, on the peer's clock, that the copy knows of.
    ALTER TABLE mirror ADD COLUMN known_time INTEGER NOT NULL DEFAULT 0;
    -- Whether it is a device's copy of the whole journal.
    ALTER TABLE mirror ADD COLUMN is_exact INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX marks_by_batch ON marks (seq);
    -- What entities held before a tentative batch changed them.
    CREATE TABLE confirmed (
        n INTEGER PRIMARY KEY, fields TEXT NOT NULL, live INTEGER NOT NULL, version INTEGER NOT NULL,
        at INTEGER NOT NULL, last_at INTEGER NOT NULL, updated_seq INTEGER NOT NULL, marks TEXT
    );
    -- Writes for the peer, as JSON Lines. A long one goes on in further rows, which have no head.
    CREATE TABLE outbox (n INTEGER PRIMARY KEY, batch TEXT NOT NULL, head TEXT, steps TEXT NOT NULL);
    -- Those that the peer refused.
    CREATE TABLE set_aside (
        n INTEGER PRIMARY KEY, batch TEXT NOT NULL, head TEXT, steps TEXT NOT NULL, reason TEXT
    );
    CREATE INDEX jobs_with_unstored ON jobs (n) WHERE instr(outcome, '"unstored":["');
    CREATE INDEX jobs_read_again ON jobs (text) WHERE since_schema IS NOT NULL
    """,
)


def open_journal(path: Path, *, create: bool = False) -> Connection:
    return open_database(path, MIGRATIONS, create=create)
