"""A database in True-Mem's layout, as each of its releases left it."""

import hashlib
import sqlite3
import uuid
from contextlib import closing

_COLUMNS = """
id TEXT PRIMARY KEY, session_id TEXT, store TEXT NOT NULL, classification TEXT NOT NULL, summary TEXT NOT NULL,
source_event_ids TEXT NOT NULL DEFAULT '[]', project_scope TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL,
last_accessed_at TEXT NOT NULL, recency REAL NOT NULL DEFAULT 0, frequency INTEGER NOT NULL DEFAULT 1,
importance REAL NOT NULL DEFAULT 0.5, utility REAL NOT NULL DEFAULT 0.5, novelty REAL NOT NULL DEFAULT 0.5,
confidence REAL NOT NULL DEFAULT 0.5, interference REAL NOT NULL DEFAULT 0, strength REAL NOT NULL DEFAULT 0.5,
decay_rate REAL NOT NULL, tags TEXT, associations TEXT, status TEXT NOT NULL DEFAULT 'active',
version INTEGER NOT NULL DEFAULT 1, embedding BLOB"""
_TIME = "2026-03-02T09:07:01.337Z"


def write_true_mem_store(home, version, texts):
    home.mkdir(parents=True)
    with closing(sqlite3.connect(home / "memory.db")) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(f"CREATE TABLE memory_units ({_COLUMNS}{', content_hash TEXT' * (version > 1)})")
        db.execute("CREATE TABLE schema_version (version INTEGER PRIMARY KEY, applied_at TEXT NOT NULL)")
        db.executemany("INSERT INTO schema_version VALUES (?, ?)", [(step + 1, _TIME) for step in range(version)])
        db.executemany(
            "INSERT INTO memory_units (id, store, classification, summary, created_at, updated_at, last_accessed_at,"
            " decay_rate) VALUES (?, 'stm', ?, ?, ?, ?, ?, 0.05)",
            [(f"old-{n}", "learning" if version > 2 else "bugfix", t, *[_TIME] * 3) for n, t in enumerate(texts)],
        )


_USED_LAYOUT = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE schema_version (version INTEGER PRIMARY KEY, applied_at TEXT NOT NULL);
CREATE TABLE sessions (id TEXT PRIMARY KEY, project TEXT NOT NULL, started_at TEXT NOT NULL, ended_at TEXT,
  status TEXT NOT NULL DEFAULT 'active', metadata TEXT, transcript_path TEXT, transcript_watermark INTEGER DEFAULT 0,
  message_watermark INTEGER DEFAULT 0);
CREATE TABLE events (id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id), hook_type TEXT NOT NULL,
  timestamp TEXT NOT NULL, content TEXT NOT NULL, tool_name TEXT, tool_input TEXT, tool_output TEXT, metadata TEXT);
CREATE TABLE memory_units ({_COLUMNS}, content_hash TEXT, FOREIGN KEY (session_id) REFERENCES sessions(id));
CREATE INDEX idx_events_session ON events(session_id);
CREATE INDEX idx_memory_project_scope ON memory_units(project_scope);
CREATE INDEX idx_memory_status_strength ON memory_units(status, strength);
CREATE INDEX idx_memory_content_hash ON memory_units(content_hash);
INSERT INTO schema_version VALUES (1, '{_TIME}'), (2, '{_TIME}'), (3, '{_TIME}');
INSERT INTO sessions (id, project, started_at) VALUES ('ses_1', '/home/dev/shop', '{_TIME}');
INSERT INTO events VALUES ('e1', 'ses_1', 'PostToolUse', '{_TIME}', '', 'bash', '{{"command":"ls"}}', 'till.py', NULL);
"""
_SHOP, _BLOG = "/home/dev/shop", "/home/dev/blog"
_USED_FIELDS = ("store", "classification", "status", "project_scope", "summary")
_USED_ROWS = [
    ("ltm", "preference", "active", None, "I prefer rebasing over merge commits"),
    ("stm", "constraint", "active", None, "Never leave a failing test behind"),
    ("ltm", "learning", "active", None, "I learned that tar keeps hard links"),
    ("ltm", "preference", "active", None, "Prefiero los nombres largos a las abreviaturas"),
    ("stm", "preference", "forgotten", None, "I prefer a narrow terminal"),
    ("ltm", "decision", "active", _SHOP, "We picked RabbitMQ because parcels are sent in order"),
    ("ltm", "semantic", "pinned", _SHOP, "weights are kept in grams"),
    ("ltm", "semantic", "active", _SHOP, 'the "returns" queue waits while stock < 5 & the till is shut'),
    ("ltm", "semantic", "forgotten", _SHOP, "the fax gateway takes the wholesale orders"),
    ("stm", "episodic", "decayed", _SHOP, "yesterday we renamed the voucher table"),
    ("ltm", "procedural", "active", _BLOG, "to publish, first check the links, then upload"),
    ("ltm", "semantic", "active", _BLOG, "评论保存在单独的数据库里"),
    ("stm", "episodic", "active", _BLOG, "today we shrank the cover images"),
]


def write_used_true_mem_store(home):
    """All the tables of its last release, with memories of every kind and status. Returns the memories."""
    home.mkdir(parents=True)
    memories = [
        dict(zip(_USED_FIELDS, row, strict=True), id=str(uuid.uuid5(uuid.NAMESPACE_OID, row[-1]))) for row in _USED_ROWS
    ]
    with closing(sqlite3.connect(home / "memory.db")) as db, db:
        db.executescript(_USED_LAYOUT)
        db.executemany(
            "INSERT INTO memory_units (id, session_id, store, classification, status, project_scope, summary,"
            " content_hash, created_at, updated_at, last_accessed_at, decay_rate, tags, associations) VALUES (:id,"
            " 'ses_1', :store, :classification, :status, :project_scope, :summary, :hash, :at, :at, :at,"
            " 0.05, '[]', '[]')",
            [{**row, "hash": hashlib.sha256(row["summary"].encode()).hexdigest(), "at": _TIME} for row in memories],
        )
    return memories
