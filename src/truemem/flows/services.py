"""The flows, wired to one home."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from truemem.config import Config
from truemem.errors import PausedError, StoreError
from truemem.flows.projects import Folder, Project, Projects
from truemem.flows.recalls import Recalls
from truemem.flows.spool import Spool
from truemem.flows.upkeep import Upkeep
from truemem.flows.workspace import Workspace
from truemem.log import log_to
from truemem.models import Clock, Outcome

if TYPE_CHECKING:
    from truemem.flows.delivery import Courier
    from truemem.flows.listening import Listener
    from truemem.flows.notes_context import NotesContext
    from truemem.notes import Notes


class Services:
    """Each part is imported when first used, because a command's start-up time is mostly imports."""

    def __init__(self, home: Folder | None, clock: Clock | None, notes_home: Folder | None, timeout: float) -> None:
        self.workspace = Workspace(Config(home), clock, timeout)
        self.projects = Projects(self.workspace)
        self.spool = Spool(self.workspace.config.home)
        self.upkeep = Upkeep(self.workspace)
        self._recalls = Recalls(self.workspace)
        self._notes_home = None if notes_home is None else Path(notes_home).expanduser().absolute()
        self._lock = threading.RLock()
        self._depth = 0
        log_to(self.workspace.config.home)

    @cached_property
    def notes(self) -> "Notes":
        from truemem.flows.notes_context import rank_passages
        from truemem.notes import Notes

        return Notes(self._notes_home, clock=self.workspace.now, rank=rank_passages, guard=self._guard_notes)

    @cached_property
    def notes_context(self) -> "NotesContext":
        from truemem.flows.notes_context import NotesContext

        return NotesContext(self.notes)

    @cached_property
    def listener(self) -> "Listener":
        from truemem.flows.listening import Listener

        return Listener(self.workspace, self.projects, self.spool)

    @cached_property
    def courier(self) -> "Courier":
        from truemem.flows.delivery import Courier

        return Courier(self.workspace, self.notes_context, self._recalls)

    @contextmanager
    def operation(self, *, prompt_in: str | None = None) -> Iterator[Workspace]:
        """One thread at a time, on current settings, after the writes that were waiting."""
        with self._lock:
            self._depth += 1
            try:
                if self._depth == 1:
                    # One process may have several homes open.
                    log_to(self.workspace.config.home)
                    self.workspace.refresh()
                    self._recalls.write(before_prompt_in=prompt_in)
                    if self.spool.files() and not self.workspace.config.paused():
                        self.listener.drain()
                yield self.workspace
            finally:
                self._depth -= 1

    def observe(
        self, text: str, folder: Folder | None, session: str | None, source: str, timeout: float
    ) -> list[Outcome]:
        with self.operation() as workspace:
            if workspace.config.paused():
                return []
            return self.listener.observe(text, folder=folder, session=session, source=source, timeout=timeout)

    def locate(self, folder: Folder | None) -> tuple[Project | None, str | None]:
        """A folder's project, and why memory is paused there, if it is. Paused everywhere, nothing is opened."""
        if reason := self.workspace.config.paused():
            return None, reason
        project = self.projects.identify(folder)
        if project and self.workspace.db.pauses.is_paused(project.key):
            return project, "memory is paused in this project; run `truemem resume` there to go on"
        return project, None

    def require_active(self, folder: Folder | None) -> Project | None:
        project, reason = self.locate(folder)
        if reason:
            raise PausedError(reason)
        return project

    def _guard_notes(self) -> None:
        self.require_active(None)

    def close(self) -> None:
        with self._lock:
            # A command or a short program may be the only process that there ever is.
            with suppress(StoreError):
                self.workspace.refresh()
                self._recalls.write()
                if self.workspace.is_open and not self.workspace.config.paused():
                    self.upkeep.tend_store()
            self.upkeep.wait()
            self.workspace.close()
