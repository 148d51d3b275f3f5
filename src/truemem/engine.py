"""The engine: it opens the parts, and everything that the API, the hosts and the commands do goes through it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from truemem import paths
from truemem.arguments import as_choice, as_count, as_text, optional_choice, optional_text
from truemem.config import Config, Settings
from truemem.context.recalls import RecallCounter
from truemem.errors import InputError, PausedError, StoreBusyError, StoreError
from truemem.log import log_to
from truemem.maintenance import Maintenance
from truemem.memories import edit, history, query
from truemem.memories.operation import Change, Operation
from truemem.memories.spool import Spool
from truemem.models import (
    Clock,
    Context,
    Event,
    Filters,
    Finding,
    HostActivity,
    HostTraits,
    Kind,
    Memory,
    Outcome,
    Record,
    Scope,
    Status,
)
from truemem.paths import Folder
from truemem.projects import Projects
from truemem.store.backups import back_up
from truemem.store.database import Database
from truemem.text.times import to_milliseconds

# A command's start-up time is mostly imports, so these parts are loaded when first used.
if TYPE_CHECKING:
    from truemem.context.conversation import Conversation
    from truemem.context.delivery import Delivery
    from truemem.context.notes import NotesContext
    from truemem.context.stats import Totals
    from truemem.memories.backfill import Backfill
    from truemem.notes import Notes
    from truemem.notes.notebook import Notebook
    from truemem.search.searcher import Searcher
    from truemem.store.repair import Recovery
    from truemem.sync.markdown import Rule
    from truemem.sync.merge import ImportSummary

_OBSERVE_TIMEOUT = 5.0
_DRAINED_AT_ONCE = 50


class Engine:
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
        self._seen_branches: dict[str, object] = {}
        self._searcher: Searcher | None = None
        log_to(self.config.home)

    # The entry points.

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
            projects, change = Projects(db, self._seen_branches), Change(db, now, self.source, at=now)
            op = Operation(
                db, self.config, now, self.now, projects, None, change, self._transaction, self._load_searcher
            )
            if not paused:
                self.recalls.flush(op, unless_in=keep_recalls_of)
                self._drain(op, _DRAINED_AT_ONCE)
            found = projects.identify(project)
            if found and not allow_paused and db.pauses.is_paused(found.key):
                raise PausedError("memory is paused in this project; run `truemem resume` there to go on")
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

    def open(self) -> None:
        """Open the store now, unless memory is paused, so that a fault shows at once."""
        with suppress(PausedError), self.read():
            pass

    def now(self) -> datetime:
        moment = self._clock() if self._clock else datetime.now(UTC)
        if moment.tzinfo is None:
            raise InputError("the clock must return a datetime with a time zone")
        return to_milliseconds(moment)

    @property
    def settings(self) -> Settings:
        return self.config.refresh()

    @cached_property
    def notebook(self) -> "Notebook":
        from truemem.notes.notebook import Notebook

        return Notebook(self._notes_home, clock=self.now, paused=self.config.paused)

    @cached_property
    def notes(self) -> "Notes":
        from truemem.notes import Notes

        return Notes(self.notebook)

    @cached_property
    def notes_context(self) -> "NotesContext":
        from truemem.context.notes import NotesContext

        return NotesContext(self.notebook)

    # Messages and prompts.

    def conversation(
        self,
        session: str,
        *,
        project: Folder | None,
        subagent: bool = False,
        parent: str | None = None,
        traits: HostTraits = HostTraits(),
    ) -> "Conversation":
        from truemem.context.conversation import Conversation

        return Conversation(
            self, as_text("session", session), project, subagent, optional_text("parent", parent), traits
        )

    def observe(
        self, text: str, *, role: str = "user", project: Folder | None = None, session: str | None = None
    ) -> list[Outcome]:
        from truemem.memories.observe import observe, read_message

        text, session = as_text("text", text), optional_text("session", session)
        if role != "user":
            return []
        message = read_message(text, project, session, self.source, self.now())
        if not (message.statements or session):
            return []
        try:
            with suppress(PausedError), self.read(project) as op:
                if not op.db.conversations.is_off(session):
                    return observe(op, message, text, min(_OBSERVE_TIMEOUT, self._timeout))
        except StoreError as error:
            self.spool.defer(message, error)
        return []

    def context(self, prompt: str, *, project: Folder | None, session: str) -> Context:
        if not as_text("session", session):
            raise InputError("session must name the conversation")
        turn = self.conversation(session, project=project).prompt(prompt, typed=False)
        if turn.error:
            raise turn.error
        return Context(turn.standing or "", turn.addition, [record.public() for record in turn.memories])

    def preview(self, prompt: str, *, project: Folder | None) -> "Delivery":
        """What a new conversation would be sent. Nothing is written."""
        from truemem.context.delivery import DeliveryBuilder

        with self.read(project) as op:
            return DeliveryBuilder(op, self.notes_context).build(as_text("prompt", prompt) or None)

    # Changing memories. A pause stops new ones, and leaves the user free to correct what is there.

    def remember(
        self,
        text: str,
        *,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
        pin: bool = False,
        replaces: str | None = None,
    ) -> Outcome:
        scope, replaces = optional_choice("scope", scope, Scope), optional_text("replaces", replaces)
        statement = edit.requested_statement(as_text("text", text), optional_choice("kind", kind, Kind))
        with self.write(project, searches=True) as op:
            return edit.remember(op, statement, scope, pin=bool(pin), replaces=replaces)

    def accept(self, id: str) -> Outcome:
        with self.write(allow_paused=True, searches=True) as op:
            return edit.accept(op, as_text("id", id))

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
    ) -> Memory:
        id, text = as_text("id", id), optional_text("text", text)
        kind, scope = optional_choice("kind", kind, Kind), optional_choice("scope", scope, Scope)
        with self.write(project, allow_paused=True) as op:
            return edit.edit(op, id, text, kind, scope).public()

    def pin(self, id: str, pinned: bool = True) -> Memory:
        with self.write(allow_paused=True) as op:
            return edit.pin(op, as_text("id", id), pinned).public()

    def forget(self, id: str, *, purge: bool = False) -> Memory:
        if purge:
            with self.read(allow_paused=True) as op:
                self._maintenance.wait()
                return edit.purge(op, as_text("id", id)).public()
        with self.write(allow_paused=True) as op:
            return edit.forget(op, as_text("id", id)).public()

    def restore(self, id: str) -> Memory:
        with self.write(allow_paused=True) as op:
            return edit.restore(op, as_text("id", id)).public()

    def undo(self, id: str | None = None, change: int | None = None) -> list[Event]:
        with self.write(allow_paused=True) as op:
            return history.undo(op, memory_id=optional_text("id", id), number=change)

    # Reading memories. While memory is paused and there is no store, the lists are empty.

    def search(self, words: str, *, project: Folder | None = None, limit: int = 20) -> list[Memory]:
        words, limit = as_text("query", words), as_count("limit", limit)
        with suppress(PausedError), self.read(project) as op:
            return [record.public() for record in query.search(op, words, limit)]
        return []

    def memories(self, *, project: Folder | None = None, status: Status | str = "active") -> list[Memory]:
        records = self.records(project=project, statuses=[as_choice("status", status, Status)])
        return [record.public() for record in records]

    def records(
        self,
        *,
        project: Folder | None = None,
        everywhere: bool = False,
        statuses: Sequence[Status] = (Status.ACTIVE,),
        kind: Kind | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        """The memories that pass, pinned first and then strongest."""
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return query.list_records(op, Filters(tuple(statuses), kind, op.project_key, everywhere), limit)
        return []

    def ids(self, filters: Filters) -> list[str]:
        """The ids of the memories that pass, pinned first and then newest. `get_many` reads a page of them."""
        with suppress(PausedError), self.read(allow_paused=True) as op:
            return query.list_ids(op, filters)
        return []

    def get_many(self, ids: Sequence[str]) -> dict[str, Record]:
        """The memories with these ids that exist."""
        with suppress(PausedError), self.read(allow_paused=True) as op:
            return {id_: op.current(record) for id_, record in op.db.records.get_many(ids).items()}
        return {}

    def find(self, id: str) -> Record:
        with self.read(allow_paused=True) as op:
            return op.current(query.find_by_id(op, as_text("id", id)))

    def find_by_name(self, name: str, *, project: Folder | None, any_status: bool = False) -> Record:
        """The only memory that an id or a phrase means."""
        with self.read(project, allow_paused=True) as op:
            return op.current(query.find_by_name(op, as_text("target", name), any_status=any_status))

    def match_name(self, name: str, *, project: Folder | None) -> query.NameMatches:
        """The active memories of a project that an id or a phrase may mean."""
        with self.read(project) as op:
            found = query.match_name(op, as_text("target", name))
            in_use = [r for r in map(op.current, found.records) if r.is_active and r.visible_in(op.project_key)]
            return found._replace(records=in_use)

    def details(self, id: str, *, project: Folder | None = None) -> history.MemoryDetails:
        with self.read(project, allow_paused=True) as op:
            return history.details(op, as_text("id", id))

    def deleted_files(self, records: Sequence[Record], *, project: Folder | None) -> dict[str, list[str]]:
        """For each of these memories, the files that it names and that no longer exist."""
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return {record.id: history.deleted_files(op, record) for record in records}
        return {}

    def history(self, id: str) -> list[Event]:
        with self.read(allow_paused=True) as op:
            return op.db.history.of(query.find_by_id(op, as_text("id", id)).id)

    def events(
        self, *, project: Folder | None = None, everywhere: bool = False, since: int = 0, limit: int = 50
    ) -> list[Event]:
        """The events of the changes after `since`, newest first."""
        with self.read(project, allow_paused=True) as op:
            return op.db.history.recent(project=op.project_key, everywhere=everywhere, since=since, limit=limit)

    def last_change(self) -> int:
        with self.read(allow_paused=True) as op:
            return int(op.db.metadata.get("changes", 0))

    def data_version(self) -> int:
        """A number that changes when another process writes to the store."""
        with suppress(PausedError), self.read(allow_paused=True) as op:
            return op.db.data_version()
        return 0

    def totals(self, *, project: Folder | None, everywhere: bool = False) -> "Totals":
        from truemem.context.stats import totals

        with self.read(project, allow_paused=True) as op:
            return totals(op, everywhere=everywhere)

    def activity(self) -> list[HostActivity]:
        with suppress(PausedError), self.read(allow_paused=True) as op:
            return op.db.metadata.activity()
        return []

    # Projects and pauses.

    def project_key(self, project: Folder | None) -> str | None:
        with self.read(project, allow_paused=True) as op:
            return op.project_key

    def project_keys(self) -> list[str]:
        """The projects that have memories."""
        with self.read(allow_paused=True) as op:
            return sorted(op.db.checkouts.scopes())

    def paused(self, project: Folder | None = None) -> str | None:
        """Why memory is paused there, if it is."""
        try:
            with self.read(project):
                return None
        except PausedError as error:
            return str(error)

    def pause(self, project: Folder | None) -> None:
        """Pause memory in a project or, with none, everywhere."""
        if project is None:
            self.config.pause(True)
            return
        with self.write(project, allow_paused=True) as op:
            op.db.pauses.begin(op.project_key, op.now)

    def resume(self, project: Folder | None) -> None:
        """Lift a project's pause or, with none, every pause."""
        if project is not None:
            with self.write(project, allow_paused=True) as op:
                op.db.pauses.end(op.project_key, op.now)
            return
        # That pause is a file, which holds even if the store cannot be opened. The store learns of it when it ends.
        since = self.config.paused_since()
        if since:
            self.config.pause(False)
        with suppress(PausedError), self.write(allow_paused=True) as op:
            if since:
                op.db.pauses.begin(None, since)
            op.db.pauses.end(None, op.now)

    # Moving memories in and out.

    def backfill(self) -> "Backfill":
        from truemem.memories.backfill import Backfill

        with self.read():  # A pause or a fault should show before any history is read.
            return Backfill(self.read)

    def export(self, project: Folder | None, *, markdown: bool) -> bytes:
        """Everything or, with a project, what it sees."""
        from truemem.sync import export

        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return export.export(op, markdown=markdown)
        return export.empty_export(markdown=markdown)

    def import_store(self, path: Path, *, is_database: bool, source: str) -> "ImportSummary":
        """Merge another store's database, or its export."""
        from truemem.sync.merge import import_dump, read_dump

        dump = read_dump(path, is_database=is_database)
        with self.read() as op:
            return import_dump(op, dump, source)

    def import_rules(
        self, rules: Sequence["Rule"], folder: str, scope: Scope | None, *, by_agent: bool, source: str
    ) -> "ImportSummary":
        from truemem.sync.rules import import_rules

        is_for_folder = scope is not Scope.GLOBAL and any(rule.folder is None for rule in rules)
        with self.read(folder if is_for_folder else None) as op:
            return import_rules(op, rules, folder, scope, by_agent=by_agent, source=source)

    # Keeping the store well.

    def examine(self, project: Folder) -> list[Finding]:
        from truemem import doctor

        return list(doctor.examine(self, project))

    def back_up(self, target: Path | None = None) -> Path:
        if target and target.exists():
            raise InputError(f"{target} exists already; name a new file")
        with self.read(allow_paused=True) as op:
            return back_up(op.db.path, "manual", op.now, timeout=self._timeout, target=target)

    def repair(self) -> "Recovery | None":
        """Rebuild the database if it is damaged."""
        from truemem.store.repair import repair

        with self._lock:
            self._refresh()
            if self.config.paused() and not self._has_store:
                return None
            self._close_store()
            return repair(self.config.database, self.now(), timeout=self._timeout)

    def load_embeddings(self) -> list[str]:
        """If they are on, wait for the model and the vectors, as a prompt never does. Returns any problems."""
        if self.settings.embeddings_enabled:
            with suppress(PausedError), self.read() as op:
                op.searcher.sync()
                return op.searcher.problems()
        return []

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Opening and closing the parts.

    @property
    def _has_store(self) -> bool:
        return self._db is not None or self.config.database.exists()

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
            folder, models = paths.index_folder(db.path), paths.models_folder(self.config.home)
            self._searcher = Searcher(db.revisions, folder=folder, models=models, settings=lambda: self.config.settings)
        return self._searcher

    def _drain(self, op: Operation, limit: int | None) -> None:
        if files := self.spool.files()[:limit]:
            from truemem.memories.observe import drain

            drain(op, self.spool, files)

    def _close_store(self) -> None:
        searcher, db = self._searcher, self._db
        self._searcher = self._db = None
        try:
            if searcher:
                searcher.close()
        finally:
            if db:
                db.close()
