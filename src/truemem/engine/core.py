"""Opening and closing the store and the index, and the way in for every read and write."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from truemem.config import Config, Settings
from truemem.context.recalls import RecallCounter
from truemem.errors import InputError, PausedError, StoreBusyError, StoreError
from truemem.log import log_to
from truemem.maintenance import Maintenance
from truemem.memories.expiry import write_expiries
from truemem.memories.operation import Change, Operation
from truemem.memories.spool import Spool
from truemem.models import (
    Clock,
)
from truemem.paths import Folder, index_folder, is_reflection_folder, models_folder
from truemem.projects.registry import Projects
from truemem.store.backups import list_backups
from truemem.store.database import Database
from truemem.store.loss import check_for_loss, loss_message
from truemem.text.times import to_milliseconds

# A command's start-up time is mostly imports, so these parts are loaded when first used.
if TYPE_CHECKING:
    from truemem.archive.reading import ArchiveView, OpenArchive
    from truemem.search.searcher import Searcher

_DRAINED_AT_ONCE = 50


class EngineCore:
    """One home, safe to share between threads. The store is opened at first use, so making an engine never fails.

    `source` names the caller in the history, and `timeout` is how many seconds a write waits for another writer.
    """

    def __init__(
        self,
        home: Folder | None = None,
        *,
        clock: Clock | None = None,
        notes_home: Folder | None = None,
        source: str = "api",
        timeout: float = 30,
    ) -> None:
        self.config = Config(home)
        self.source = source
        self.spool = Spool(self.config.home)
        self.recalls = RecallCounter()
        #: The number of the change that the last `write` made, if it made one.
        self.own_change: int | None = None
        self._clock = clock
        self._timeout = timeout
        self._notes_home = None if notes_home is None else Path(notes_home).expanduser().absolute()
        self._maintenance = Maintenance()
        self._lock = threading.RLock()
        self._db: Database | None = None
        #: Whether the open store stands in the place of a lost one. None until that has been looked into.
        self._is_lost: bool | None = None
        self._searcher: Searcher | None = None
        self._archive: OpenArchive | None = None
        log_to(self.config.home)

    @contextmanager
    def read(
        self, project: Folder | None = None, *, allow_paused: bool = False, keep_recalls_of: str | None = None
    ) -> Iterator[Operation]:
        """Open the store for one operation, on current settings and after the writes that were waiting.

        It raises `PausedError` if memory is paused there. With `allow_paused` it does so only if there is no store.
        """
        with self._lock:
            self._refresh()
            paused = self.config.paused()
            if paused and not (allow_paused and self._has_store):
                raise PausedError(paused)
            db, now = self._open(), self.now()
            projects, change = Projects(db, now), Change(db, now, self.source, at=now)
            op = Operation(
                db, self.config, now, self.now, projects, None, change, self._transaction, self._load_searcher
            )
            if not paused:
                if self._is_lost is not False:
                    self._is_lost = check_for_loss(db.connection)
                self.recalls.flush(op, unless_in=keep_recalls_of)
                self._drain(op, _DRAINED_AT_ONCE)
                write_expiries(op)
            found = projects.identify(project)
            if found and not allow_paused and is_reflection_folder(project):
                raise PausedError("memory is off in the folder where reflection asks its model")
            if found and not allow_paused and (covering := projects.paused_by(found)):
                place = "this project" if covering == found.key else f"{covering} and every folder below it"
                raise PausedError(f"memory is paused in {place}; run `truemem resume` there to go on")
            yield op._replace(project=found)

    @contextmanager
    def write(
        self, project: Folder | None = None, *, allow_paused: bool = False, searches: bool = False
    ) -> Iterator[Operation]:
        """As `read`, inside one transaction."""
        with self.read(project, allow_paused=allow_paused) as op:
            with self._transaction(searches=searches):
                yield op
            self.own_change = op.change.number

    @contextmanager
    def _transaction(
        self, *, timeout: float | None = None, durable: bool = True, searches: bool = False
    ) -> Iterator[None]:
        """Hold the write lock. Without `durable`, a power cut may undo the writes."""
        if searches:
            # Loading or building the index can take a while, which other writers should not wait for.
            self._load_searcher().refresh()
        begun = False
        try:
            with self._open().connection.transaction(timeout=timeout, durable=durable):
                begun = True
                yield
        except BaseException:
            # The index may hold what has now been rolled back.
            if begun and self._searcher:
                self._searcher.reset()
            raise

    @property
    def loss(self) -> str | None:
        """Words for the user, if the last operation found that the store was lost and a new one has taken its place."""
        if not self._is_lost or self.config.paused():
            return None
        return loss_message(self.config.database)

    def open(self) -> None:
        """Open the store now, unless memory is paused, so that a fault shows at once."""
        with suppress(PausedError), self.read():
            pass

    def view_archive(self, op: Operation, *, everywhere: bool = False) -> "ArchiveView | None":
        """The archive as an operation's project sees it. None if it is off, or has not been made yet."""
        if not op.settings.archive:
            return None
        from truemem.archive.reading import ArchiveView

        return ArchiveView.of(op, self._archive_file(), everywhere=everywhere)

    def now(self) -> datetime:
        moment = self._clock() if self._clock else datetime.now(UTC)
        if moment.tzinfo is None:
            raise InputError("the clock must return a datetime with a time zone")
        return to_milliseconds(moment)

    @property
    def settings(self) -> Settings:
        return self.config.refresh()

    def maintain(self) -> bool:
        """Do one short slice of housekeeping, if the store is open. True if more is left."""
        if self._db:
            with suppress(PausedError), self.read() as op:
                return self._maintenance.step(op) or (self._searcher is not None and self._searcher.maintain())
        return False

    def sync(self) -> None:
        with suppress(PausedError), self.read() as op:
            self._drain(op, None)
            self._maintenance.finish(op)

    def close(self) -> None:
        with self._lock:
            # A command or a short program may be the only process that there ever is.
            with suppress(StoreError, PausedError):
                self._refresh()
                if self._db:
                    with self.read() as op:
                        self._maintenance.step(op)
            self._maintenance.wait()
            self._close_store()
            if self._archive:
                self._archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _has_store(self) -> bool:
        return self._db is not None or self.config.database.exists() or bool(list_backups(self.config.database))

    def _refresh(self) -> None:
        """Follow edits to the settings, and a database that was moved, repaired or upgraded."""
        # One process may have several homes open.
        log_to(self.config.home)
        self.config.refresh()
        try:
            is_current = self._db is None or self._db.is_current(self.config.database)
        except StoreError as error:
            # Opening it again meets the same fault, where it can be dealt with.
            is_current = isinstance(error, StoreBusyError)
        if not is_current:
            self._close_store()

    def _open(self) -> Database:
        if self._db is None:
            self.config.create_file()
            inherit = self.config.other_databases
            self._db = Database(self.config.database, now=self.now(), timeout=self._timeout, inherit=inherit)
        return self._db

    def _load_searcher(self) -> "Searcher":
        if self._searcher is None:
            from truemem.search.searcher import Searcher

            db = self._open()
            folder, models = index_folder(db.path), models_folder(self.config.home)
            self._searcher = Searcher(db.revisions, folder=folder, models=models, settings=lambda: self.config.settings)
        return self._searcher

    def _archive_file(self) -> "OpenArchive":
        from truemem.archive.reading import OpenArchive

        self._archive = self._archive or OpenArchive(self.config.home)
        return self._archive

    def _drain(self, op: Operation, limit: int | None) -> None:
        if any(self.spool.read()):
            from truemem.memories.observe import drain

            drain(op, self.spool, limit)

    def _close_store(self) -> None:
        searcher, db = self._searcher, self._db
        self._searcher = self._db = self._is_lost = None
        try:
            if searcher:
                searcher.close()
        finally:
            if db:
                db.close()
