"""The database's format, as an append-only list of steps. `PRAGMA user_version` counts the steps taken."""

import re
from collections.abc import Callable

from truemem.errors import StoreTooNewError
from truemem.store.connection import Connection

# Queries repeat these two expressions to the letter, or SQLite would not use the indexes built on them.
ACTIVE = "lower(status) IN ('active', 'pinned', 'established')"
GROUP = (
    "(CASE lower(classification) WHEN 'constraint' THEN 0 WHEN 'preference' THEN 1 WHEN 'procedural' THEN 1 ELSE 2 END)"
)

_TRUE_MEM_TABLE = """
CREATE TABLE IF NOT EXISTS memory_units (
    id TEXT PRIMARY KEY, session_id TEXT, store TEXT NOT NULL DEFAULT 'stm',
    classification TEXT NOT NULL DEFAULT 'semantic', summary TEXT NOT NULL,
    source_event_ids TEXT NOT NULL DEFAULT '[]', project_scope TEXT, content_hash TEXT,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    last_accessed_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    recency REAL NOT NULL DEFAULT 0, frequency INTEGER NOT NULL DEFAULT 1, importance REAL NOT NULL DEFAULT 0.5,
    utility REAL NOT NULL DEFAULT 0.5, novelty REAL NOT NULL DEFAULT 0.5, confidence REAL NOT NULL DEFAULT 0.5,
    interference REAL NOT NULL DEFAULT 0, strength REAL NOT NULL DEFAULT 0.5, decay_rate REAL NOT NULL DEFAULT 0.05,
    tags TEXT, associations TEXT, status TEXT NOT NULL DEFAULT 'active', version INTEGER NOT NULL DEFAULT 1,
    embedding BLOB
)"""

_ADDED_COLUMNS = {
    "content_hash": "TEXT",
    "said_at": "TEXT",
    "times_said": "INTEGER",
    "times_recalled": "INTEGER NOT NULL DEFAULT 0",
    "pinned": "INTEGER NOT NULL DEFAULT 0",
    "proposed": "INTEGER NOT NULL DEFAULT 0",
    "origin": "TEXT",
    "superseded_by": "TEXT",
    "rivals": "TEXT",
    "overrides": "TEXT",
    "files": "TEXT",
}

# No query of ours uses these indexes of True-Mem's, and each would slow every write.
_UNUSED_INDEXES = ("store", "status", "strength", "classification", "session", "status_strength")

# The triggers are plain SQL, so they also run for edits made in the sqlite3 shell.
_FORMAT_1 = f"""
UPDATE memory_units SET id = lower(hex(randomblob(16))) WHERE id IS NULL;

UPDATE memory_units SET status = 'active', pinned = 1 WHERE status = 'pinned';

CREATE INDEX IF NOT EXISTS idx_memory_project_scope ON memory_units (project_scope);

CREATE INDEX IF NOT EXISTS idx_memory_content_hash ON memory_units (content_hash);

CREATE INDEX memory_strongest ON memory_units (project_scope, {GROUP}, strength) WHERE {ACTIVE};

CREATE INDEX memory_pinned ON memory_units (project_scope) WHERE pinned OR status = 'pinned';

CREATE INDEX memory_constraints ON memory_units (project_scope, created_at) WHERE classification = 'constraint';

CREATE INDEX memory_candidates ON memory_units (last_accessed_at) WHERE status = 'candidate';

CREATE INDEX memory_rivals ON memory_units (rivals) WHERE rivals IS NOT NULL;

CREATE INDEX memory_successors ON memory_units (superseded_by) WHERE superseded_by IS NOT NULL;

CREATE INDEX memory_overrides ON memory_units (project_scope) WHERE overrides IS NOT NULL;

CREATE TABLE revisions (revision INTEGER PRIMARY KEY AUTOINCREMENT, memory_id TEXT UNIQUE);

CREATE TRIGGER memory_inserted AFTER INSERT ON memory_units BEGIN
    UPDATE memory_units SET id = coalesce(id, lower(hex(randomblob(16)))), project_scope = nullif(project_scope, '')
        WHERE rowid = NEW.rowid AND (NEW.id IS NULL OR NEW.project_scope = '');
    DELETE FROM revisions WHERE memory_id = NEW.id;
    INSERT INTO revisions (memory_id) SELECT NEW.id WHERE NEW.id IS NOT NULL;
END;

CREATE TRIGGER memory_updated AFTER UPDATE OF id, summary, status, project_scope, classification, pinned ON memory_units
WHEN (OLD.id, OLD.summary, OLD.status, OLD.project_scope, OLD.classification, OLD.pinned)
    IS NOT (NEW.id, NEW.summary, NEW.status, NEW.project_scope, NEW.classification, NEW.pinned)
BEGIN
    UPDATE memory_units SET id = coalesce(id, OLD.id), project_scope = nullif(project_scope, '')
        WHERE rowid = NEW.rowid AND (NEW.id IS NULL OR NEW.project_scope = '');
    DELETE FROM revisions WHERE memory_id IN (OLD.id, NEW.id);
    INSERT INTO revisions (memory_id)
        SELECT NEW.id WHERE NEW.id IS NOT NULL UNION SELECT OLD.id WHERE OLD.id IS NOT NULL;
END;

CREATE TRIGGER memory_deleted AFTER DELETE ON memory_units BEGIN
    DELETE FROM revisions WHERE memory_id = OLD.id;
    INSERT INTO revisions (memory_id) SELECT OLD.id WHERE OLD.id IS NOT NULL;
END;

CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

INSERT INTO facts VALUES ('store_id', lower(hex(randomblob(8))));

CREATE TABLE history (
    id INTEGER PRIMARY KEY, change INTEGER NOT NULL, memory_id TEXT NOT NULL, action TEXT NOT NULL, text TEXT NOT NULL,
    at TEXT NOT NULL, source TEXT NOT NULL, session TEXT, quote TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0,
    previous TEXT
);

CREATE INDEX history_by_memory ON history (memory_id);

CREATE INDEX history_by_change ON history (change);

CREATE TABLE tombstones (fingerprint INTEGER NOT NULL, project TEXT NOT NULL, PRIMARY KEY (fingerprint, project))
    WITHOUT ROWID;

CREATE TABLE sightings (fingerprint INTEGER PRIMARY KEY, at TEXT NOT NULL, change INTEGER, lasting INTEGER NOT NULL);

CREATE TABLE checkouts (path TEXT PRIMARY KEY, project TEXT NOT NULL, remote TEXT, root_commit TEXT) WITHOUT ROWID;

CREATE TABLE pauses (project TEXT, since TEXT, until TEXT, PRIMARY KEY (project, since)) WITHOUT ROWID;

CREATE TABLE conversations (
    session TEXT PRIMARY KEY, project TEXT, active_at TEXT NOT NULL, revision INTEGER NOT NULL DEFAULT 0,
    prompts INTEGER NOT NULL DEFAULT 0, added_tokens INTEGER NOT NULL DEFAULT 0, notes_state TEXT NOT NULL DEFAULT '',
    off INTEGER NOT NULL DEFAULT 0, was_off INTEGER NOT NULL DEFAULT 0, doubtful INTEGER
) WITHOUT ROWID;

CREATE TABLE blocks (session TEXT PRIMARY KEY, project TEXT, members TEXT NOT NULL, text TEXT NOT NULL);

CREATE TABLE deliveries (session TEXT, memory_id TEXT, fingerprint INTEGER NOT NULL, PRIMARY KEY (session, memory_id))
    WITHOUT ROWID;

CREATE TABLE rehearsals (session TEXT, memory_id TEXT, said INTEGER NOT NULL, PRIMARY KEY (session, memory_id))
    WITHOUT ROWID;

CREATE TABLE heard (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL, project TEXT, at TEXT NOT NULL, terms BLOB NOT NULL,
    memories TEXT NOT NULL
);

CREATE INDEX heard_by_session ON heard (session);

CREATE TABLE hosts (name TEXT PRIMARY KEY, heard_at TEXT, captured_at TEXT, delivered_at TEXT) WITHOUT ROWID;
"""


# A clock is milliseconds since the epoch, shifted left to make room for a counter. See `store/operations.py`.
_CLOCK = "(CAST(round((julianday({}) - 2440587.5) * 86400000) AS INTEGER) << 16)"

_FORMAT_2 = f"""
CREATE INDEX memory_until ON memory_units (status, until) WHERE until IS NOT NULL;

CREATE INDEX memory_paths ON memory_units (project_scope) WHERE paths IS NOT NULL;

DROP TRIGGER IF EXISTS memory_updated;

CREATE TRIGGER memory_updated
AFTER UPDATE OF id, summary, status, project_scope, classification, pinned, paths, until ON memory_units
WHEN (OLD.id, OLD.summary, OLD.status, OLD.project_scope, OLD.classification, OLD.pinned, OLD.paths, OLD.until)
    IS NOT (NEW.id, NEW.summary, NEW.status, NEW.project_scope, NEW.classification, NEW.pinned, NEW.paths, NEW.until)
BEGIN
    UPDATE memory_units SET id = coalesce(id, OLD.id), project_scope = nullif(project_scope, '')
        WHERE rowid = NEW.rowid AND (NEW.id IS NULL OR NEW.project_scope = '');
    DELETE FROM revisions WHERE memory_id IN (OLD.id, NEW.id);
    INSERT INTO revisions (memory_id)
        SELECT NEW.id WHERE NEW.id IS NOT NULL UNION SELECT OLD.id WHERE OLD.id IS NOT NULL;
END;

CREATE INDEX checkouts_by_project ON checkouts (project);

CREATE INDEX checkouts_by_remote ON checkouts (remote);

CREATE INDEX checkouts_by_root ON checkouts (root_commit);

CREATE INDEX checkouts_by_birth ON checkouts (birth);

CREATE TABLE project_ids (id TEXT PRIMARY KEY, project TEXT NOT NULL, basis TEXT NOT NULL, since TEXT NOT NULL);

CREATE INDEX project_ids_by_project ON project_ids (project);

CREATE TABLE isolated (project TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE operations (
    memory_id TEXT NOT NULL, field TEXT NOT NULL, clock INTEGER NOT NULL, device TEXT NOT NULL,
    PRIMARY KEY (memory_id, field)
) WITHOUT ROWID;

CREATE INDEX operations_by_clock ON operations (clock);

INSERT OR IGNORE INTO facts VALUES ('device', lower(hex(randomblob(8))));

INSERT OR IGNORE INTO operations
SELECT id, 'created', coalesce({_CLOCK.format("created_at")}, 0), (SELECT value FROM facts WHERE name = 'device')
FROM memory_units WHERE status != 'candidate';

INSERT OR IGNORE INTO operations
SELECT memory_id, key, max({_CLOCK.format("at")}), (SELECT value FROM facts WHERE name = 'device')
FROM history, json_each(iif(json_valid(previous), previous, NULL))
WHERE key IN ('text', 'kind', 'project', 'status', 'pinned', 'superseded_by', 'overrides', 'said_at')
    AND action NOT IN ('decayed', 'promoted') AND memory_id IN (SELECT memory_id FROM operations)
GROUP BY memory_id, key;
"""


_FORMAT_3 = """
CREATE TABLE commands_run (session TEXT, digest INTEGER, passed INTEGER NOT NULL, PRIMARY KEY (session, digest))
    WITHOUT ROWID;

CREATE TABLE triggers (
    memory_id TEXT NOT NULL, pattern TEXT NOT NULL, hint TEXT NOT NULL,
    is_path INTEGER NOT NULL, inferred INTEGER NOT NULL, forbids INTEGER NOT NULL
);

CREATE INDEX triggers_by_memory ON triggers (memory_id);

CREATE TABLE triggered (session TEXT, memory_id TEXT, PRIMARY KEY (session, memory_id)) WITHOUT ROWID;

CREATE TRIGGER memory_triggers_deleted AFTER DELETE ON memory_units
BEGIN
    DELETE FROM triggers WHERE memory_id = OLD.id;
END;

CREATE TRIGGER memory_commands_updated AFTER UPDATE OF commands ON memory_units
WHEN OLD.commands IS NOT NEW.commands AND NEW.id IS NOT NULL
BEGIN
    DELETE FROM revisions WHERE memory_id = NEW.id;
    INSERT INTO revisions (memory_id) VALUES (NEW.id);
END;

INSERT INTO revisions (memory_id)
SELECT id FROM memory_units WHERE id NOT IN (SELECT memory_id FROM revisions WHERE memory_id IS NOT NULL)
ORDER BY rowid;
"""


def _noting(name: str, event: str, reason: str, value: str, condition: str = "1") -> str:
    """A trigger that puts something in the outbox, once there is a remote."""
    return f"""
CREATE TRIGGER {name} AFTER {event}
WHEN {condition} AND {value} IS NOT NULL AND EXISTS (SELECT 1 FROM facts WHERE name = 'remote')
BEGIN
    DELETE FROM outbox WHERE reason = '{reason}' AND name = {value};
    INSERT INTO outbox (reason, name) VALUES ('{reason}', {value});
END;
"""


_IN_USE = "lower({}.status) IN ('active', 'pinned', 'established', 'decayed', 'expired')"

# An edit in the sqlite3 shell leaves updated_at as it was. It counts as later than all that the store has seen.
_FORMAT_4 = f"""
CREATE TABLE aliases (alias TEXT PRIMARY KEY, memory_id TEXT NOT NULL) WITHOUT ROWID;

CREATE INDEX aliases_by_memory ON aliases (memory_id);

CREATE TABLE purged_texts (
    memory_id TEXT NOT NULL, fingerprint INTEGER NOT NULL, clock INTEGER NOT NULL, PRIMARY KEY (memory_id, fingerprint)
) WITHOUT ROWID;

CREATE INDEX operations_purged ON operations (memory_id) WHERE field = 'purged';

CREATE TABLE note_versions (
    name TEXT PRIMARY KEY, version TEXT NOT NULL, ancestors TEXT NOT NULL, digest TEXT NOT NULL,
    pins INTEGER NOT NULL, seen TEXT NOT NULL
);

CREATE TABLE outbox (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, reason TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (reason, name)
);

CREATE TRIGGER memory_edited_in_the_shell
AFTER UPDATE OF summary, classification, pinned, status, paths, until, commands ON memory_units
WHEN OLD.updated_at IS NEW.updated_at AND NEW.id IS NOT NULL AND 'candidate' NOT IN (OLD.status, NEW.status)
BEGIN
    REPLACE INTO operations
    SELECT NEW.id, column1, (SELECT coalesce(max(clock), 0) + 1 FROM operations),
        (SELECT value FROM facts WHERE name = 'device')
    FROM (VALUES ('text'), ('kind'), ('pinned'), ('status'), ('paths'), ('until'), ('commands'))
    WHERE CASE column1
        WHEN 'text' THEN OLD.summary IS NOT NEW.summary
        WHEN 'kind' THEN OLD.classification IS NOT NEW.classification
        WHEN 'pinned' THEN OLD.pinned IS NOT NEW.pinned
        WHEN 'paths' THEN OLD.paths IS NOT NEW.paths
        WHEN 'until' THEN OLD.until IS NOT NEW.until
        WHEN 'commands' THEN OLD.commands IS NOT NEW.commands
        ELSE OLD.status IS NOT NEW.status AND NOT ({_IN_USE.format("OLD")} AND {_IN_USE.format("NEW")}) END;
END;
""" + "".join(
    (
        _noting("outbox_row", "INSERT ON memory_units", "memory", "NEW.id"),
        _noting("outbox_id", "UPDATE OF id ON memory_units", "memory", "NEW.id"),
        _noting("outbox_event", "INSERT ON history", "memory", "NEW.memory_id", "NEW.memory_id != 'note'"),
        _noting("outbox_quote", "UPDATE OF text, quote ON history", "scrubbed", "NEW.memory_id"),
        _noting("outbox_operation", "INSERT ON operations", "memory", "NEW.memory_id"),
        _noting("outbox_creation", "INSERT ON operations", "new", "NEW.memory_id", "NEW.field = 'created'"),
        _noting("outbox_tombstone", "INSERT ON tombstones", "tombstone", "NEW.fingerprint || ' ' || NEW.project"),
    )
)


def _m001_extend_true_mem(db: Connection) -> None:
    db.query(_TRUE_MEM_TABLE)
    _add_columns(db, "memory_units", _ADDED_COLUMNS)
    for name in _UNUSED_INDEXES:
        db.query(f"DROP INDEX IF EXISTS idx_memory_{name}")
    _run(db, _FORMAT_1)


def _m002_limits_project_ids_and_operations(db: Connection) -> None:
    _add_columns(db, "memory_units", {"paths": "TEXT", "until": "TEXT", "reach": "TEXT"})
    _add_columns(db, "checkouts", dict.fromkeys(("birth", "branches", "tip", "inode"), "TEXT"))
    _run(db, _FORMAT_2)


def _m003_authors_turns_and_triggers(db: Connection) -> None:
    number = "INTEGER NOT NULL DEFAULT 0"
    _add_columns(db, "memory_units", {"author": "TEXT", "commands": "TEXT"})
    _add_columns(db, "history", {"reason": "TEXT NOT NULL DEFAULT ''"})
    _add_columns(db, "heard", {"intent": number, "made": "TEXT NOT NULL DEFAULT '[]'"})
    _add_columns(db, "conversations", {"typed": number, "fetched": number})
    _run(db, _FORMAT_3)


def _m004_sync(db: Connection) -> None:
    _run(db, _FORMAT_4)


def _add_columns(db: Connection, table: str, definitions: dict[str, str]) -> None:
    present = db.columns(table)
    for name, definition in definitions.items():
        if name not in present:
            db.query(f"ALTER TABLE {table} ADD COLUMN {name} {definition}")


def _run(db: Connection, script: str) -> None:
    # executescript() would commit, so the statements run one by one.
    for statement in script.split(";\n\n"):
        db.query(statement)


MIGRATIONS: tuple[Callable[[Connection], None], ...] = (
    _m001_extend_true_mem,
    _m002_limits_project_ids_and_operations,
    _m003_authors_turns_and_triggers,
    _m004_sync,
)
FORMAT_VERSION = len(MIGRATIONS)


def format_version(db: Connection) -> int:
    version: int = db.value("PRAGMA user_version")
    if version > FORMAT_VERSION:
        raise StoreTooNewError(
            f"{db.path} has format {version}, which is newer than this truemem's ({FORMAT_VERSION}); upgrade truemem"
        )
    return max(0, version)


def missing_parts(db: Connection) -> list[str]:
    """The tables, indexes and triggers that someone has dropped."""
    present = {name for (name,) in db.query("SELECT name FROM sqlite_master")}
    scripts = _TRUE_MEM_TABLE + _FORMAT_1 + _FORMAT_2 + _FORMAT_3 + _FORMAT_4
    made = re.findall(r"CREATE (?:TABLE|INDEX|TRIGGER) (?:IF NOT EXISTS )?(\w+)", scripts)
    return [name for name in made if name not in present]


def migrate(db: Connection, back_up: Callable[[str], object]) -> None:
    with db.transaction():
        # Another process may have done it while we waited for the lock.
        version = format_version(db)
        if version == FORMAT_VERSION:
            return
        if db.value("SELECT count(*) FROM sqlite_master"):
            back_up(f"before-format-{FORMAT_VERSION}")
        for step in MIGRATIONS[version:]:
            step(db)
        db.query(f"PRAGMA user_version = {FORMAT_VERSION}")
