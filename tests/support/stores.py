"""Looking at a store from outside, as a user with the sqlite3 shell would."""

import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path


def sql(home, statement, *parameters):
    with closing(sqlite3.connect(home / "memory.db")) as db, db:
        return db.execute(statement, parameters).fetchall()


def insert_rows(home, texts, *, kind="semantic", project=None, strength=0.5):
    """Many memories at once, without comparing them."""
    rows = [(text, kind, project and str(project), strength) for text in texts]
    with closing(sqlite3.connect(home / "memory.db")) as db, db:
        db.executemany(
            "INSERT INTO memory_units (summary, classification, project_scope, strength, created_at, last_accessed_at)"
            " VALUES (?, ?, ?, ?, '2026-05-30T09:00:00.000Z', '2026-05-30T09:00:00.000Z')",
            rows,
        )


@contextmanager
def write_locked(home):
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def files_holding(folder, text):
    needle, found = text.lower().encode(), []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            # A host that is running makes and removes files meanwhile.
            with suppress(FileNotFoundError):
                if path.is_file() and needle in path.read_bytes().lower():
                    found.append(path)
    return found


def texts(memories):
    return sorted(memory.text for memory in memories)


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
    done = subprocess.run(["git", *identity, *map(str, words)], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", f"Start {folder}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
