"""From what the user typed to the store: live, after a wait for the lock, or replayed from a transcript."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from truemem.errors import StoreBusyError, StoreError
from truemem.flows.change import Change
from truemem.flows.intake import Authority, Intake, Saying
from truemem.flows.projects import Folder, Project, Projects, as_folder, key_of
from truemem.flows.spool import Message, Spool
from truemem.flows.workspace import Workspace
from truemem.log import log
from truemem.models import Action, Outcome, Scope, Statement, Status, message_print
from truemem.redact import redact
from truemem.store.conversations import Heard
from truemem.text.terms import terms

#: A transcript may date a message a little later than we heard it.
_CLOCK_SLACK = timedelta(minutes=5)
_HEARD_CHARS = 6000
_DRAIN_TIMEOUT = 0.05
_DRAINED_AT_ONCE = 50


def hashed_terms(text: str) -> frozenset[int]:
    return frozenset(zlib.crc32(term.encode()) for term in terms(text))


class Listener:
    def __init__(self, workspace: Workspace, projects: Projects, spool: Spool) -> None:
        self._workspace = workspace
        self._projects = projects
        self._spool = spool

    def observe(
        self, text: str, *, folder: Folder | None, session: str | None, source: str, timeout: float
    ) -> list[Outcome]:
        """If the store cannot be written, the statements wait in the spool. Only a lock is not raised."""
        from truemem.capture import extract

        with as_folder(folder):
            path = None if folder is None else os.fspath(Path(folder).expanduser().absolute())
        message = Message(extract(text), path, session, source, self._workspace.now())
        if not (message.statements or session):
            return []
        try:
            return self._take_live(message, text, timeout)
        except StoreError as error:
            if message.statements:
                self._spool.put(message)
                log.warning("%d statements are waiting for the store", len(message.statements), exc_info=error)
            if isinstance(error, StoreBusyError):
                return []
            raise

    def drain(self, *, everything: bool = False) -> None:
        """Take in what is waiting, if the store allows it now."""
        if files := self._spool.files()[: None if everything else _DRAINED_AT_ONCE]:
            with suppress(StoreError):
                self._workspace.searcher.refresh()
                with self._workspace.transaction(timeout=_DRAIN_TIMEOUT):
                    for message in self._spool.read(files):
                        project = self._projects.identify(message.folder)
                        if self._is_listening(project, message.session):
                            self._take(message, message.statements, project, late=True)
                self._spool.remove(files)

    def replay(self, message: Message, project: Project | None, change: int) -> list[Outcome]:
        """Take in a message's `unseen` statements as part of `change`, inside the caller's transaction."""
        if message.session:
            # Upkeep finds what it may prune through the conversations.
            self._workspace.db.conversations.touch(message.session, message.at)
        return self._take(message, message.statements, project, late=True, change=change)

    def unseen(self, message: Message, project: Project | None) -> list[Statement]:
        """The statements of a transcript's message that were neither taken in before nor forgotten."""
        db, sightings = self._workspace.db, self._workspace.db.sightings
        if not self._is_listening(project, None) or db.conversations.was_ever_off(message.session or ""):
            return []
        if db.pauses.was_paused(key_of(project), message.at):
            return []
        return [
            statement
            for statement in _placed(message.statements, project)
            if not sightings.seen(message.session or "", statement.text, message.at)
            and not self.was_forgotten(statement.text, key_of(project))
        ]

    def note_heard(self, session: str, text: str, at: datetime, change: int) -> None:
        """Another store has taken this in, so a backfill of that conversation need not."""
        self._workspace.db.sightings.note(session, text, at + _CLOCK_SLACK, change=change, lasting=True)

    def was_forgotten(self, text: str, project: str | None) -> bool:
        """By us, by True-Mem or in the sqlite3 shell. Undoing a backfill or an import does not count."""
        db = self._workspace.db
        forgotten = (record for record in db.records.same_text(text, project) if record.status is Status.FORGOTTEN)
        return db.sightings.buried(text, project) or not all(map(db.history.was_taken_back, forgotten))

    def _is_listening(self, project: Project | None, session: str | None) -> bool:
        db = self._workspace.db
        return not ((project and db.pauses.is_paused(project.key)) or (session and db.conversations.is_off(session)))

    def _take_live(self, message: Message, text: str, timeout: float) -> list[Outcome]:
        workspace, session = self._workspace, message.session
        project = self._projects.identify(message.folder)
        if not self._is_listening(project, session):
            return []
        if message.statements:
            # Loading or building the index can take a while, which other writers should not wait for.
            workspace.searcher.refresh()
        said = " ".join([redact(text[:_HEARD_CHARS]), *(statement.text for statement in message.statements)])
        with workspace.transaction(timeout=timeout, durable=bool(message.statements)):
            db, outcomes = workspace.db, self._take(message, message.statements, project, late=False)
            if session:
                heard = Heard(hashed_terms(said), tuple(outcome.memory.id for outcome in outcomes))
                db.conversations.touch(session, message.at)
                db.conversations.hear(session, key_of(project), heard, message.at)
                if any(outcome.action is Action.CANDIDATE for outcome in outcomes):
                    db.conversations.doubt(session, message_print(text))
            db.facts.note_activity(message.source, message.at, heard=True, captured=bool(outcomes), delivered=False)
        if outcomes:
            log.info("%s: %s", message.source, ", ".join(f"{o.action} {o.memory.kind}" for o in outcomes))
        return outcomes

    def _take(
        self,
        message: Message,
        statements: Sequence[Statement],
        project: Project | None,
        *,
        late: bool,
        change: int | None = None,
    ) -> list[Outcome]:
        workspace, outcomes = self._workspace, []
        writes = Change(workspace, message.source, session=message.session, at=message.at, number=change)
        for statement in _placed(statements, project):
            authority = Authority.REQUESTED if statement.explicit else Authority.SAID
            outcomes.append(outcome := Intake(workspace, writes, project, late=late).take(Saying(statement, authority)))
            until = message.at if change else message.at + _CLOCK_SLACK
            # Once a replayed candidate has lapsed, the next backfill must not propose it again.
            lasting = bool(change) or outcome.action is not Action.CANDIDATE
            workspace.db.sightings.note(message.session or "", statement.text, until, change=change, lasting=lasting)
        return outcomes


def _placed(statements: Sequence[Statement], project: Project | None) -> list[Statement]:
    """With no project, a request is kept globally, and a fact about some project is not kept."""
    if project:
        return list(statements)
    return [replace(s, scope=Scope.GLOBAL) for s in statements if s.explicit or s.scope is Scope.GLOBAL]
