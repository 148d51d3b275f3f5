"""Taking in old conversations: gather what capture finds in them, put it in order of time, and replay it."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from truemem.flows.arguments import as_text
from truemem.flows.projects import Project
from truemem.flows.services import Services
from truemem.flows.spool import Message
from truemem.flows.transfer.attaching import attach
from truemem.memories.strength import CANDIDATE_LIFE
from truemem.models import Statement, Status
from truemem.store.archive import Origin
from truemem.store.staging import Staging

#: A prompt waits 150 ms for the lock, and asks for it every 4.
_HOLD_SECONDS = 0.025
_YIELD_SECONDS = 0.006
_DROPPED_AT_ONCE = 100
#: The number of a backfill that has not reached its end.
_UNFINISHED = "unfinished_backfill"


class Typed(NamedTuple):
    """A message that a person typed, as a host's history has it."""

    text: str
    folder: str
    #: The host's own id, under which the conversation may have been heard live.
    session: str
    at: datetime
    #: The folder's remote, where the host records it.
    remote: str | None = None


class Found(NamedTuple):
    """A statement that the store has not seen."""

    statement: Statement
    project: Project
    at: datetime
    #: It is doubtful and old, so it matters only if it was said again.
    lapsed: bool


@dataclass(slots=True)
class Result:
    #: Its number in the history, once something has been written.
    change: int | None = None
    #: The memories that it made, by what they are now.
    made: Counter[Status] = field(default_factory=Counter)
    #: Earlier memories that it changed and left in use, and that it replaced.
    updated: int = 0
    replaced: int = 0


class Backfill:
    """Call `gather` with every message, then `preview` and `write`. Only `write` changes memories."""

    def __init__(self, services: Services) -> None:
        self._services = services
        with services.operation():
            services.require_active(None)
        self._staging = Staging()
        self._remotes: dict[str, str] = {}
        #: The messages that held a statement.
        self.gathered = 0
        self.result = Result()

    def gather(self, typed: Typed, host: str) -> None:
        from truemem.capture import extract

        if statements := extract(as_text("message", typed.text)):
            folder, session = as_text("folder", typed.folder), as_text("session", typed.session)
            message = Message(statements, folder, session, f"backfill of {host}", typed.at)
            self._staging.add(typed.at, msgspec.json.encode(message))
            self.gathered += 1
            if typed.remote:
                self._remotes[folder] = as_text("remote", typed.remote)

    def preview(self) -> Iterator[Found]:
        """Oldest first. Repeats and reversals are not yet resolved."""
        project_of = cache(self._project_of)
        with self._services.operation() as workspace:
            oldest = workspace.now() - CANDIDATE_LIFE
            for copies in self._messages():
                at, project = copies[0].at, project_of(copies[0].folder)
                for statement in self._unseen(copies, project):
                    yield Found(statement, project, at, lapsed=not statement.sure and at <= oldest)

    def write(self, advance: Callable[[int], object] = lambda messages: None) -> Result:
        """Each transaction is short and complete in itself, so a later run goes on from wherever this one stops."""
        projects: dict[str | None, Project] = {}
        messages = self._messages()
        copies = next(messages, None)
        while copies:
            with self._services.operation() as workspace:
                self._services.require_active(None)
                workspace.searcher.refresh()
                # Finding a project may run git, which should not happen under the lock.
                if copies[0].folder not in projects:
                    projects[copies[0].folder] = self._project_of(copies[0].folder)
                done, change = 0, self.result.change
                with workspace.transaction(durable=False):
                    deadline = time.monotonic() + _HOLD_SECONDS
                    self._drop_lapsed(copies[0].at)
                    while copies and copies[0].folder in projects and (not done or time.monotonic() < deadline):
                        change = self._replay(copies, projects[copies[0].folder], change)
                        done, copies = done + len(copies), next(messages, None)
                self.result.change = change
            advance(done)
            time.sleep(_YIELD_SECONDS)
        self._finish()
        return self.result

    def close(self) -> None:
        self._staging.close()

    def _messages(self) -> Iterator[list[Message]]:
        """Each message with the copies of it that forking its conversation has made."""
        messages = (msgspec.json.decode(data, type=Message) for data in self._staging.in_order())
        for _, simultaneous in groupby(messages, key=lambda message: message.at):
            alike: dict[object, list[Message]] = {}
            for message in simultaneous:
                alike.setdefault((message.source, message.folder, *message.statements), []).append(message)
            yield from alike.values()

    def _project_of(self, folder: str | None) -> Project:
        projects, workspace, path = self._services.projects, self._services.workspace, folder or ""
        if path not in self._remotes or os.path.isdir(path):  # noqa: PTH112 - this never raises
            return projects.recorded(path)
        # Worktrees come and go, and checkouts move.
        with workspace.transaction(durable=False):
            key = attach(projects, workspace.db.checkouts, {path: Origin(path, self._remotes[path])})[path]
        return Project(key, Path(key))

    def _unseen(self, copies: list[Message], project: Project) -> list[Statement]:
        first, *others = (self._services.listener.unseen(message, project) for message in copies)
        return [statement for statement in first if all(statement in other for other in others)]

    def _replay(self, copies: list[Message], project: Project, change: int | None) -> int | None:
        if statements := self._unseen(copies, project):
            change = change or self._change_number()
            self._services.listener.replay(replace(copies[0], statements=statements), project, change)
        return change

    def _change_number(self) -> int:
        """An interrupted backfill is carried on as the same change, unless another has come between."""
        facts = self._services.workspace.db.facts
        number: int | None = facts.get(_UNFINISHED)
        if number is None or number != facts.get("changes"):
            number = facts.add("changes")
            facts.set(_UNFINISHED, number)
        return number

    def _drop_lapsed(self, at: datetime) -> int:
        """Erase some of the candidates whose time was up at that point of the history."""
        workspace = self._services.workspace
        lapsed = workspace.db.records.candidates_before(min(at, workspace.now()) - CANDIDATE_LIFE, _DROPPED_AT_ONCE)
        for candidate in lapsed:
            workspace.db.records.delete(candidate.id)
        if lapsed:
            workspace.db.facts.add("expired", len(lapsed))
        return len(lapsed)

    def _finish(self) -> None:
        with self._services.operation() as workspace:
            more = True
            while more:
                with workspace.transaction():
                    more = bool(self._drop_lapsed(workspace.now()))
                    workspace.db.facts.set(_UNFINISHED, None)
                time.sleep(_YIELD_SECONDS)
            if self.result.change is None:
                return
            for record, is_new in workspace.db.history.changed_by(self.result.change):
                status = workspace.live(record).status
                if is_new:
                    self.result.made[status] += 1
                else:
                    self.result.replaced += status is Status.SUPERSEDED
                    self.result.updated += status is Status.ACTIVE
            # Or the next prompt would have to index it all.
            workspace.searcher.maintain()
