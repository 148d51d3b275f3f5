"""The open parts that every flow works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from truemem.config import Config
from truemem.errors import InputError, PausedError, StoreBusyError, StoreError
from truemem.memories.strength import as_of
from truemem.models import Clock, Record
from truemem.settings import Settings
from truemem.store.database import Database

if TYPE_CHECKING:
    from truemem.search.searcher import Searcher

INDEX_FOLDER = "index"


class Workspace:
    """Opens the store and the search index when they are first needed."""

    def __init__(self, config: Config, clock: Clock | None, timeout: float) -> None:
        self.config = config
        self.timeout = timeout
        self._clock = clock
        self._db: Database | None = None
        self._searcher: Searcher | None = None

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def is_open(self) -> bool:
        return self._db is not None

    @property
    def is_searching(self) -> bool:
        return self._searcher is not None

    @property
    def is_unused(self) -> bool:
        """There is no store, and with memory paused none may be made."""
        return self._db is None and not self.config.database.exists() and bool(self.config.paused())

    @property
    def db(self) -> Database:
        return self._db or self.open()

    @property
    def searcher(self) -> "Searcher":
        if self._searcher is None:
            from truemem.search.searcher import Searcher

            folder, models = self.db.path.with_name(INDEX_FOLDER), self.config.home / "models"
            self._searcher = Searcher(self.db.revisions, folder=folder, models=models, settings=lambda: self.settings)
        return self._searcher

    def open(self) -> Database:
        config = self.config
        if self.is_unused:
            raise PausedError(config.paused())
        config.create_file()
        self._db = Database(config.database, now=self.now(), timeout=self.timeout, inherit=config.other_databases)
        return self._db

    def now(self) -> datetime:
        moment = self._clock() if self._clock else datetime.now(UTC)
        if moment.tzinfo is None:
            raise InputError("the clock must return a datetime with a time zone")
        # The store keeps milliseconds, and a time must compare equal to its stored form.
        return moment.replace(microsecond=moment.microsecond // 1000 * 1000)

    def live(self, record: Record, now: datetime | None = None) -> Record:
        """The record as it is now, whether or not upkeep has written that down."""
        return as_of(record, now or self.now(), self.settings.episodic_days)

    def refresh(self) -> None:
        """Follow edits to the settings, and a database that was moved, repaired or upgraded."""
        self.config.refresh()
        try:
            current = self._db is None or self._db.is_current(self.config.database)
        except StoreError as error:
            # The next use meets the same fault, where it can be dealt with.
            current = isinstance(error, StoreBusyError)
        if not current:
            self.close()

    @contextmanager
    def transaction(self, *, timeout: float | None = None, durable: bool = True) -> Iterator[None]:
        begun = False
        try:
            with self.db.transaction(timeout=timeout, durable=durable):
                begun = True
                yield
        except BaseException:
            if begun and self._searcher:
                self._searcher.reset()
            raise

    def close(self) -> None:
        searcher, db = self._searcher, self._db
        self._searcher = self._db = None
        try:
            if searcher:
                searcher.close()
        finally:
            if db:
                db.close()
