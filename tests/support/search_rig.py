"""A real store, written through a connection of its own as another process would, and searchers that follow it."""

import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from truemem.config import Settings
from truemem.search.searcher import Searcher
from truemem.store.database import Database
from truemem.text.times import format_time

START = datetime(2026, 6, 1, 9, tzinfo=UTC)


class SearchRig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.path, self.index_folder, self.models = folder / "memory.db", folder / "index", folder / "models"
        self.settings = Settings()
        self.searcher = self.start()
        self.shell = self.enter_context(closing(sqlite3.connect(self.path)))
        self.shell.execute("PRAGMA synchronous = OFF")

    def start(self):
        """A searcher that knows only what is on disk."""
        database = self.enter_context(closing(Database(self.path, now=START, timeout=5)))
        searcher = Searcher(
            database.revisions, folder=self.index_folder, models=self.models, settings=lambda: self.settings
        )
        return self.enter_context(closing(searcher))

    def set(self, **settings):
        self.settings = replace(self.settings, **settings)

    def add(self, *texts, project=None, session=None, status="active", hours=0):
        """Each memory's id is its text, so that results read plainly."""
        created = format_time(START + timedelta(hours=hours))
        with self.shell:
            self.shell.executemany(
                "INSERT OR REPLACE INTO memory_units (id, summary, project_scope, session_id, status, created_at)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                [(text, text, project, session, status, created) for text in texts],
            )

    def sql(self, statement, *parameters):
        with self.shell:
            self.shell.execute(statement, parameters)

    def remove(self, text):
        self.sql("DELETE FROM memory_units WHERE id = ?", text)

    def found(self, query, *, project=None, limit=20, floor=False, by=None):
        return [hit.id for hit in (by or self.searcher).search(query, project=project, limit=limit, floor=floor)]

    def sent(self, query):
        return self.found(query, floor=True)
