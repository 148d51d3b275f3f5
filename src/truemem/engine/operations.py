"""What the API, the hosts and the commands can ask for. Each method checks its arguments and calls one part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from truemem.arguments import as_choice, as_count, as_text, optional_choice, optional_text
from truemem.engine.archive import ArchiveEngine
from truemem.engine.projects import ProjectsEngine
from truemem.engine.team import TeamEngine
from truemem.errors import InputError, PausedError, StoreError
from truemem.files import only_one
from truemem.globs import as_globs
from truemem.maintenance import back_up_now
from truemem.memories import edit, history, query
from truemem.memories.notes import project_notes, record_replacement
from truemem.memories.review import doubtful_globals
from truemem.models import (
    Advice,
    Context,
    Event,
    Filters,
    Finding,
    HostActivity,
    HostTraits,
    Kind,
    Memory,
    Outcome,
    ProjectNotes,
    Record,
    Scope,
    Status,
)
from truemem.paths import Folder
from truemem.text.times import EPOCH
from truemem.triggers.patterns import as_patterns

# A command's start-up time is mostly imports, so these parts are loaded when first used.
if TYPE_CHECKING:
    from truemem.context.conversation import Conversation
    from truemem.context.notes import NotesContext
    from truemem.context.sent import Delivery
    from truemem.context.stats import Totals
    from truemem.memories.backfill import Backfill
    from truemem.memories.recovery import Restored
    from truemem.notes import Notes
    from truemem.notes.notebook import Notebook
    from truemem.notes.writing import Written
    from truemem.reflection.run import Options, Reflection
    from truemem.reflection.usage import Usage
    from truemem.store.repair import Recovery
    from truemem.sync.exchange import SyncResult
    from truemem.sync.export import Export
    from truemem.sync.found_rules import Rule
    from truemem.sync.merge import ImportSummary

_OBSERVE_TIMEOUT = 5.0


class Engine(ArchiveEngine, ProjectsEngine, TeamEngine):
    """One home, with all that can be done to it."""

    @cached_property
    def notebook(self) -> "Notebook":
        from truemem.notes.notebook import Notebook

        return Notebook(self._notes_home, clock=self.now, paused=self.config.paused, home=self.config.home)

    @cached_property
    def notes(self) -> "Notes":
        from truemem.notes import Notes

        return Notes(self.notebook, self._project_notes, self._record_replacement)

    @cached_property
    def notes_context(self) -> "NotesContext":
        from truemem.context.notes import NotesContext

        return NotesContext(self.notebook)

    def notebook_in(self, project: Folder | None) -> "Notebook":
        """The notes as a project sees them, or the global ones alone if the store cannot say which that is."""
        with suppress(StoreError):
            return self.notebook.within(self._project_notes(project))
        return self.notebook

    def notes_context_in(self, project: Folder | None) -> "NotesContext":
        return self.notes_context.within(self.notebook_in(project).project)

    def _project_notes(self, project: Folder | None) -> ProjectNotes | None:
        with self.read(project, allow_paused=True) as op:
            return project_notes(op)

    def _record_replacement(self, written: "Written", project: str | None) -> None:
        with self.write(allow_paused=True) as op:
            record_replacement(op, written, project)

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
        from truemem.engine.conversation import EngineConversation

        session, parent = as_text("session", session), optional_text("parent", parent)
        return EngineConversation(self, session, project, subagent, parent, traits, lambda: self.loss)

    def observe(
        self, text: str, *, role: str = "user", project: Folder | None = None, session: str | None = None
    ) -> list[Outcome]:
        from truemem.memories.observe import observe, read_message

        text, session = as_text("text", text), optional_text("session", session)
        if role != "user":
            return []
        typed = read_message(text, project, session, self.source, self.now())
        if not (typed.message.statements or typed.remarks or session):
            return []
        try:
            with suppress(PausedError), self.read(project) as op:
                if not op.db.conversations.is_off(session):
                    return observe(op, typed, min(_OBSERVE_TIMEOUT, self._timeout))
        except StoreError as error:
            self.spool.defer(typed.message, error)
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
            return DeliveryBuilder(op, self.notes_context, archive=self.view_archive).build(
                as_text("prompt", prompt) or None
            )

    def preview_call(self, *, project: Folder | None, command: str | None, path: str | None, writes: bool) -> Advice:
        """What a tool call would meet in a new conversation."""
        from truemem.context.guards import Call, advise

        with self.read(project) as op:
            return advise(op, Call(command, path, writes), None)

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
        paths: Sequence[str] | None = (),
        commands: Sequence[str] | None = (),
        until: date | str | None = None,
    ) -> Outcome:
        scope, replaces = optional_choice("scope", scope, Scope), optional_text("replaces", replaces)
        statement = edit.requested_statement(as_text("text", text), optional_choice("kind", kind, Kind))
        statement = edit.limited(statement, paths, commands, until, self.now())
        with self.write(project, searches=True) as op:
            return edit.remember(op, statement, scope, pin=bool(pin), replaces=replaces)

    def accept(
        self, id: str, *, text: str | None = None, scope: Scope | str | None = None, project: Folder | None = None
    ) -> Outcome:
        """Make a candidate active, with other words or another scope if they are given."""
        edits = edit.Edits(optional_text("text", text), scope=optional_choice("scope", scope, Scope))
        with self.write(project, allow_paused=True, searches=True) as op:
            return edit.accept(op, as_text("id", id), edits)

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
        paths: Sequence[str] | None = None,
        commands: Sequence[str] | None = None,
        until: date | str | None = None,
    ) -> Memory:
        id, text = as_text("id", id), optional_text("text", text)
        kind, scope = optional_choice("kind", kind, Kind), optional_choice("scope", scope, Scope)
        edits = edit.Edits(text, kind, scope, None if paths is None else as_globs(paths), until)
        edits = edits._replace(commands=None if commands is None else as_patterns(commands))
        with self.write(project, allow_paused=True) as op:
            return edit.edit(op, id, edits).public()

    def pin(self, id: str, pinned: bool = True, *, project: Folder | None = None) -> Memory:
        with self.write(project, allow_paused=True) as op:
            return edit.pin(op, as_text("id", id), pinned).public()

    def forget(self, id: str, *, purge: bool = False) -> Memory:
        if purge:
            from truemem.archive.upkeep import purge_archive

            with self.read(allow_paused=True) as op:
                self._maintenance.wait()
                gone = edit.purge(op, as_text("id", id))
                purge_archive(op)
                return gone.public()
        with self.write(allow_paused=True) as op:
            return edit.forget(op, as_text("id", id)).public()

    def restore(self, id: str) -> Memory:
        with self.write(allow_paused=True) as op:
            return edit.restore(op, as_text("id", id)).public()

    def undo(self, id: str | None = None, change: int | None = None) -> list[Event]:
        with self.write(allow_paused=True) as op:
            return history.undo(op, lambda: self.notebook, memory_id=optional_text("id", id), number=change)

    # Reading memories. While memory is paused and there is no store, the lists are empty.

    def search(self, words: str, *, project: Folder | None = None, limit: int = 20) -> list[Memory]:
        words, limit = as_text("query", words), as_count("limit", limit)
        with suppress(PausedError), self.read(project) as op:
            return [record.public() for record in query.search(op, words, limit, team_too=True)]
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
            filters = Filters(tuple(statuses), kind, op.project_key, everywhere)
            return query.list_records(op, filters, limit, team_too=True)
        return []

    def doubtful_globals(self) -> list[Record]:
        with suppress(PausedError), self.read(allow_paused=True) as op:
            return list(doubtful_globals(op))
        return []

    def ids(self, filters: Filters, *, project: Folder | None = None) -> list[str]:
        """The ids of the memories that pass, pinned first and then newest. `get_many` reads a page of them."""
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return query.list_ids(op, filters)
        return []

    def get_many(self, ids: Sequence[str], *, project: Folder | None = None) -> dict[str, Record]:
        """The memories with these ids that exist."""
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return {id_: op.current(record) for id_, record in query.get_many(op, ids).items()}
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

    # Reflection.

    @contextmanager
    def reflecting(self, project: Folder | None, options: "Options", *, wait: float = 0) -> Iterator["Reflection"]:
        """A run. There is one at a time, and this waits so many seconds for its turn."""
        from truemem.reflection.run import Reflection

        with self.read(project) as op:
            found = op.project
        with only_one(self.config.home, "reflecting", wait):
            yield Reflection(self.read, found, options)

    def start_of(self, period: str) -> datetime:
        """When a day such as "2026-03-05" or a period such as "last week" begins."""
        from truemem.archive.search import timespan

        return EPOCH + timedelta(milliseconds=max(0, timespan(period, None, self.now()).since))

    def reflection_usage(self) -> "Usage":
        from truemem.reflection.usage import Usage, usage

        with suppress(PausedError), self.read(allow_paused=True) as op:
            return usage(op)
        return Usage()

    # Moving memories in and out.

    def backfill(self) -> "Backfill":
        from truemem.memories.backfill import Backfill

        with self.read():  # A pause or a fault should show before any history is read.
            return Backfill(self.read, self.now())

    def export(self, project: Folder | None, scope: Scope | None, *, markdown: bool) -> "Export":
        """Everything or, with a project, what it sees."""
        from truemem.sync import export

        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return export.export(op, self.notebook, scope, markdown=markdown)
        return export.empty_export(markdown=markdown)

    def import_store(self, path: Path, *, is_database: bool, source: str) -> "ImportSummary":
        """Merge another store's database, or its export."""
        from truemem.sync.importing import import_dump, read_dump

        dump = read_dump(path, is_database=is_database)
        with self.read() as op:
            self._maintenance.wait()
            return import_dump(op, self.notebook, dump, source)

    def sync_with(self, address: str, *, may_prompt: bool = False, wait: float = 0) -> "SyncResult":
        """Exchange changes with a remote. There is one sync at a time, and this waits so many seconds for its turn."""
        from truemem.sync.exchange import sync

        with only_one(self.config.home, "syncing", wait), self.read() as op:
            self._maintenance.wait()
            return sync(op, self.notebook, address, may_prompt=may_prompt)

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
            return back_up_now(op, target)

    def repair(self) -> "Recovery | None":
        """Rebuild the database if it is damaged."""
        from truemem.store.repair import repair

        with self._lock:
            self._refresh()
            if self.config.paused() and not self._has_store:
                return None
            self._maintenance.wait()
            self._close_store()
            return repair(self.config.database, self.now(), timeout=self._timeout)

    def restore_lost(self) -> list["Restored"]:
        """Bring back from the backups the memories of each store that was deleted or replaced."""
        from truemem.memories.recovery import restore_lost

        with suppress(PausedError), self.read(allow_paused=True) as op:
            self._maintenance.wait()
            return list(restore_lost(op))
        return []

    def load_embeddings(self) -> list[str]:
        """If they are on, wait for the model and the vectors, as a prompt never does. Returns any problems."""
        if self.settings.embeddings_enabled:
            with suppress(PausedError), self.read() as op:
                op.searcher.sync()
                return op.searcher.problems()
        return []
