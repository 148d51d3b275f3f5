"""The Python API."""

import os
from types import TracebackType
from typing import TYPE_CHECKING, Self

from truemem.errors import InputError
from truemem.flows import lookup
from truemem.flows.arguments import as_choice, as_count, as_text, optional_choice, optional_text
from truemem.flows.curation import Curator
from truemem.flows.projects import key_of
from truemem.flows.purge import purge as purge_memory
from truemem.flows.services import Services
from truemem.models import Clock, Context, Event, Kind, Memory, Outcome, Scope, Status

if TYPE_CHECKING:
    from truemem.notes import Notes

Folder = str | os.PathLike[str]
_TIMEOUT = 30.0
_OBSERVE_TIMEOUT = 5.0


class TrueMem:
    """A memory store, safe to share between threads and to open from many processes.

    `home` defaults to TRUE_MEM_HOME or ~/.true-mem, and `notes_home` to OpenCode's settings folder. `clock` returns an
    aware datetime. In every method, `project` is any folder inside a project; without one, only global memories are
    read and written. An id may be shortened to its first four characters or more.
    """

    _source = "api"

    def __init__(
        self, home: Folder | None = None, *, clock: Clock | None = None, notes_home: Folder | None = None
    ) -> None:
        self._services = Services(home, clock, notes_home, _TIMEOUT)
        if not self._services.workspace.config.paused():
            self._services.workspace.open()

    @property
    def notes(self) -> "Notes":
        return self._services.notes

    def observe(
        self, text: str, *, role: str = "user", project: Folder | None = None, session: str | None = None
    ) -> list[Outcome]:
        """Keep what is worth keeping of a message. If the store stays locked, it is saved later and not returned."""
        text, session = as_text("text", text), optional_text("session", session)
        if role != "user":
            return []
        timeout = min(_OBSERVE_TIMEOUT, self._services.workspace.timeout)
        return self._services.observe(text, project, session, self._source, timeout)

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
        """Store `text` as given, less any secret, and return once it is on disk. `replaces` is a memory's id."""
        text, replaces = as_text("text", text), optional_text("replaces", replaces)
        kind, scope = optional_choice("kind", kind, Kind), optional_choice("scope", scope, Scope)
        with self._services.operation() as workspace:
            found = self._services.require_active(project)
            return Curator(workspace, self._source).remember(text, kind, scope, found, bool(pin), replaces)

    def context(self, prompt: str, *, project: Folder | None, session: str) -> Context:
        """What to send with a prompt. The standing block stays the same for a session, and nothing is added twice."""
        from truemem.flows.briefing import Audience

        prompt, session = as_text("prompt", prompt), as_text("session", session)
        if not session:
            raise InputError("session must name the conversation")
        with self._services.operation(prompt_in=session) as workspace:
            found, paused = self._services.locate(project)
            if paused or workspace.db.conversations.is_off(session):
                return Context()
            briefing = self._services.courier.deliver(Audience(session, found), prompt, self._source)
            members, now = workspace.db.records.get_many(briefing.block.members), workspace.now()
            standing = [workspace.live(members[id_], now) for id_ in briefing.block.members if id_ in members]
            records = [*standing, *(choice.record for choice in briefing.added)]
            return Context(briefing.block.text, briefing.addition, [record.public() for record in records])

    def search(self, query: str, *, project: Folder | None = None, limit: int = 20) -> list[Memory]:
        """The active memories that match, best first."""
        query, limit = as_text("query", query), as_count("limit", limit)
        with self._services.operation() as workspace:
            found, paused = self._services.locate(project)
            return [] if paused else [r.public() for r in lookup.search(workspace, query, key_of(found), limit)]

    def memories(self, *, project: Folder | None = None, status: Status | str = "active") -> list[Memory]:
        """The global memories and the project's, pinned first and then strongest."""
        statuses = [as_choice("status", status, Status)]
        with self._services.operation() as workspace:
            if workspace.is_unused:
                return []
            key = key_of(self._services.projects.identify(project))
            return [record.public() for record in lookup.scan(workspace, key, statuses=statuses)]

    def forget(self, id: str, *, purge: bool = False) -> Memory:
        """Take a memory out of use. With `purge`, its text is destroyed, in history and backups too."""
        with self._services.operation() as workspace:
            if purge:
                self._services.upkeep.wait()
                return purge_memory(workspace, self._source, as_text("id", id)).public()
            return Curator(workspace, self._source).forget(as_text("id", id)).public()

    def restore(self, id: str) -> Memory:
        """Make a forgotten, superseded or decayed memory active again."""
        with self._services.operation() as workspace:
            return Curator(workspace, self._source).restore(as_text("id", id)).public()

    def history(self, id: str) -> list[Event]:
        """Everything that has happened to a memory, oldest first."""
        with self._services.operation() as workspace:
            return workspace.db.history.of(lookup.find_stored(workspace, as_text("id", id)).id)

    def sync(self) -> None:
        """Finish pending work now: outside edits, decay, indexing and embedding."""
        with self._services.operation() as workspace:
            if not workspace.config.paused():
                self._services.listener.drain(everything=True)
                self._services.upkeep.finish()

    def close(self) -> None:
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
