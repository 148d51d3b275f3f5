"""TrueMem with the further operations that the hosts and the command line need. These are not public."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from truemem.api import Folder, TrueMem
from truemem.config import Config
from truemem.errors import InputError
from truemem.flows import lookup, pausing, reports
from truemem.flows.arguments import as_text, optional_choice, optional_text
from truemem.flows.curation import Curator
from truemem.flows.projects import key_of
from truemem.flows.services import Services
from truemem.flows.undo import undo
from truemem.models import Clock, Event, Kind, Outcome, Record, Scope, Status
from truemem.settings import Settings
from truemem.store.backups import back_up
from truemem.store.facts import HostActivity

if TYPE_CHECKING:
    from truemem.flows.briefing import Briefing
    from truemem.flows.checkup import Finding
    from truemem.flows.conversation import Conversation
    from truemem.flows.notes_context import NotesContext
    from truemem.store.repair import Recovery


class Engine(TrueMem):
    """Unlike TrueMem it opens the store at first use, so that making one never fails. `source` goes in the history."""

    def __init__(
        self,
        home: Folder | None = None,
        *,
        clock: Clock | None = None,
        notes_home: Folder | None = None,
        source: str = "api",
        timeout: float = 30,
    ) -> None:
        self._services = Services(home, clock, notes_home, timeout)
        self._source = source

    @property
    def services(self) -> Services:
        return self._services

    @property
    def config(self) -> Config:
        return self._services.workspace.config

    @property
    def settings(self) -> Settings:
        return self.config.refresh()

    @property
    def notes_context(self) -> "NotesContext":
        return self._services.notes_context

    def conversation(
        self,
        session: str,
        *,
        project: Folder | None,
        subagent: bool = False,
        parent: str | None = None,
        source: str | None = None,
        max_bytes: int | None = None,
        attached: bool = True,
    ) -> "Conversation":
        from truemem.flows.conversation import Conversation

        session, parent, source = as_text("session", session), optional_text("parent", parent), source or self._source
        return Conversation(self._services, session, project, source, subagent, parent, max_bytes, attached)

    def find(self, id: str) -> Record:
        with self._services.operation() as workspace:
            return workspace.live(lookup.find_stored(workspace, as_text("id", id)))

    def exists(self, id: str) -> bool:
        with self._services.operation() as workspace:
            return workspace.db.records.get(id) is not None

    def find_target(self, target: str, *, project: Folder | None, any_status: bool = False) -> Record:
        """The memory that an id or a phrase names."""
        with self._services.operation() as workspace:
            target, key = as_text("target", target), self.project_key(project)
            return workspace.live(lookup.find_target(workspace, target, key, any_status=any_status))

    def project_key(self, project: Folder | None) -> str | None:
        with self._services.operation():
            return key_of(self._services.projects.identify(project))

    def records(
        self,
        *,
        project: Folder | None = None,
        everywhere: bool = False,
        statuses: Sequence[Status] = (Status.ACTIVE,),
        kind: Kind | None = None,
        limit: int = -1,
        offset: int = 0,
    ) -> list[Record]:
        with self._services.operation() as workspace:
            if workspace.is_unused:
                return []
            key = self.project_key(project)
            return lookup.scan(
                workspace, key, everywhere=everywhere, statuses=statuses, kind=kind, limit=limit, offset=offset
            )

    def accept(self, id: str) -> Outcome:
        with self._services.operation() as workspace:
            return Curator(workspace, self._source).accept(as_text("id", id))

    def pin(self, id: str, pinned: bool = True) -> Record:
        with self._services.operation() as workspace:
            return Curator(workspace, self._source).pin(as_text("id", id), pinned)

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
    ) -> Record:
        id, text = as_text("id", id), optional_text("text", text)
        kind, scope = optional_choice("kind", kind, Kind), optional_choice("scope", scope, Scope)
        with self._services.operation() as workspace:
            found = self._services.projects.identify(project)
            return Curator(workspace, self._source).edit(id, text, kind, scope, found)

    def undo(self, id: str | None = None, change: int | None = None) -> list[Event]:
        with self._services.operation() as workspace:
            return undo(workspace, self._source, memory_id=optional_text("id", id), number=change)

    def events(
        self, *, project: Folder | None = None, everywhere: bool = False, since: int = 0, limit: int = 50
    ) -> list[Event]:
        """Those of changes after `since`, newest first."""
        with self._services.operation() as workspace:
            key = self.project_key(project)
            return workspace.db.history.recent(project=key, everywhere=everywhere, since=since, limit=limit)

    def last_change(self) -> int:
        with self._services.operation() as workspace:
            return int(workspace.db.facts.get("changes", 0))

    def activity(self) -> list[HostActivity]:
        with self._services.operation() as workspace:
            return [] if workspace.is_unused else workspace.db.facts.activity()

    def story(self, id: str, *, project: Folder | None = None) -> reports.Story:
        with self._services.operation() as workspace:
            return reports.story(workspace, as_text("id", id), self._services.projects.identify(project))

    def gone_files(self, records: Sequence[Record], *, project: Folder | None) -> dict[str, list[str]]:
        """For each of these memories that names files, those that no longer exist."""
        with self._services.operation():
            naming = [record for record in records if record.files]
            here = self._services.projects.identify(project) if naming else None
            return {record.id: reports.gone_files(record, here) for record in naming}

    def totals(self, *, project: Folder | None, everywhere: bool = False) -> reports.Totals:
        with self._services.operation() as workspace:
            return reports.totals(workspace, self.project_key(project), everywhere=everywhere)

    def preview(self, prompt: str, *, project: Folder | None) -> "Briefing":
        """What a new conversation would be sent. Nothing is written."""
        from truemem.flows.briefing import Audience

        with self._services.operation():
            audience = Audience("", self._services.require_active(project))
            return self._services.courier.preview(audience, as_text("prompt", prompt) or None)

    def examine(self, project: Folder) -> "list[Finding]":
        from truemem.flows.checkup import examine

        return list(examine(self._services, project))

    def back_up(self, target: Path | None = None) -> Path:
        if target and target.exists():
            raise InputError(f"{target} exists already; name a new file")
        with self._services.operation() as workspace:
            return back_up(workspace.db.path, "manual", workspace.now(), timeout=workspace.timeout, target=target)

    def repair(self) -> "Recovery | None":
        """Rebuild the database if it is damaged."""
        from truemem.store.repair import repair

        with self._services.operation() as workspace:
            if workspace.is_unused:
                return None
            workspace.close()
            return repair(self.config.database, workspace.now(), timeout=workspace.timeout)

    def paused(self, project: Folder | None = None) -> str | None:
        """Why memory is paused there, if it is."""
        with self._services.operation():
            return self._services.locate(project)[1]

    def pause(self, project: Folder | None, paused: bool = True) -> None:
        """With no project it is everywhere, and resuming then lifts each project's pause too."""
        with self._services.operation() as workspace:
            (pausing.pause if paused else pausing.resume)(workspace, self.project_key(project))

    def load_embeddings(self) -> list[str]:
        """If they are on, wait for the model and the vectors, as a prompt never does. Returns any problems."""
        with self._services.operation() as workspace:
            if not workspace.settings.embeddings_enabled or workspace.config.paused():
                return []
            workspace.searcher.sync()
            return workspace.searcher.problems()

    def upkeep(self) -> bool:
        """One short slice of housekeeping. True if more is left."""
        with self._services.operation() as workspace:
            return workspace.is_open and not workspace.config.paused() and self._services.upkeep.step()
