"""Taking in old conversations: gather what capture finds in them, put it in order of time, and replay it."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec

from truemem.arguments import as_text
from truemem.capture import extract
from truemem.memories.edit import erase_lapsed_candidates, was_forgotten
from truemem.memories.observe import save_message
from truemem.memories.operation import Operation
from truemem.memories.spool import Message
from truemem.memories.strength import CANDIDATE_LIFE
from truemem.models import Statement, Status
from truemem.projects.registry import Project
from truemem.store.staging import Staging
from truemem.text.times import local_day
from truemem.turns import LOG_DELAY, HistoryTurn
from truemem.workers import map_batches

#: A prompt waits 150 ms for the lock, and asks for it every 4.
_HOLD_SECONDS = 0.025
_YIELD_SECONDS = 0.006
_ERASED_AT_ONCE = 100
#: A batch is about a tenth of a second of capture, and a worker takes four times that to start.
_BATCH_CHARS = 16_000
_BATCHES_WITHOUT_WORKERS = 4
#: The number of a backfill that has not reached its end.
_UNFINISHED = "unfinished_backfill"


class NewStatement(NamedTuple):
    """A statement that the store has not seen."""

    statement: Statement
    project: Project
    at: datetime
    #: It is doubtful and old, so it matters only if it was said again.
    lapsed: bool


@dataclass(slots=True)
class BackfillResult:
    #: Its number in the history, once something has been written.
    change: int | None = None
    #: The memories that it made, by what they are now.
    made: Counter[Status] = field(default_factory=Counter)
    #: Earlier memories that it changed and left in use, and that it replaced.
    updated: int = 0
    replaced: int = 0


class Backfill:
    """One run. Call `gather` with each host's messages, then `preview` and `write`. Only `write` changes memories."""

    def __init__(self, read: Callable[[], AbstractContextManager[Operation]], now: datetime) -> None:
        self._read, self._now = read, now
        self._staging = Staging()
        self._remotes: dict[str, str] = {}
        self._projects: dict[str | None, Project] = {}
        #: The messages that held a statement.
        self.gathered = 0
        self.result = BackfillResult()

    def gather(self, turns: Iterable[HistoryTurn], host: str, advance: Callable[[int], object]) -> None:
        find = partial(_statements_in, now=self._now)
        for typed, statements in map_batches(find, _batches(turns), alone=_BATCHES_WITHOUT_WORKERS):
            if statements:
                self._stage(typed, statements, host)
            advance(1)

    def preview(self) -> Iterator[NewStatement]:
        """What `write` would take in, oldest first. Repeats and reversals are not yet resolved."""
        with self._read() as op:
            oldest = op.now - CANDIDATE_LIFE
            for copies in self._messages():
                at, project = copies[0].at, self._project_of(op, copies[0].folder)
                for statement in _unseen(op, copies, project):
                    yield NewStatement(statement, project, at, lapsed=not statement.sure and at <= oldest)
        # Looking at one folder may have shown that an earlier one belongs to its project.
        self._projects.clear()

    def write(self, advance: Callable[[int], object] = lambda messages: None) -> BackfillResult:
        """Replay the messages in short transactions, so that a later run goes on from wherever this one stops."""
        messages = self._messages()
        copies = next(messages, None)
        while copies:
            with self._read() as op:
                # Finding a project may run git, which should not happen under the lock.
                self._project_of(op, copies[0].folder)
                done, change = 0, self.result.change
                with op.transaction(durable=False, searches=True):
                    deadline = time.monotonic() + _HOLD_SECONDS
                    erase_lapsed_candidates(op, min(copies[0].at, op.now), _ERASED_AT_ONCE)
                    while copies and copies[0].folder in self._projects and (not done or time.monotonic() < deadline):
                        change = _replay(op, copies, self._projects[copies[0].folder], change)
                        done += len(copies)
                        copies = next(messages, None)
                self.result.change = change
            advance(done)
            time.sleep(_YIELD_SECONDS)
        with self._read() as op:
            self._finish(op)
        return self.result

    def close(self) -> None:
        self._staging.close()

    def _stage(self, typed: HistoryTurn, statements: list[Statement], host: str) -> None:
        folder, session = as_text("folder", typed.folder), as_text("session", typed.session)
        if typed.agent_folder and self._is_closed_off(as_text("folder", typed.agent_folder), typed.at):
            folder = as_text("folder", typed.agent_folder)
        message = Message(statements, folder, session, f"backfill of {host}", typed.at, typed.from_log)
        self._staging.add(typed.at, msgspec.json.encode(message))
        self.gathered += 1
        if typed.remote:
            self._remotes[folder] = as_text("remote", typed.remote)

    def _is_closed_off(self, folder: str, at: datetime) -> bool:
        """Whether what was said in a folder must not be filed under the project that its conversation began in."""
        with self._read() as op:
            there = op.projects.recorded(folder)
            return op.projects.was_paused(there, at) or bool(op.projects.isolated_by(there))

    def _messages(self) -> Iterator[list[Message]]:
        """Each message with the copies of it that forking its conversation has made."""
        messages = (msgspec.json.decode(data, type=Message) for data in self._staging.in_order())
        for _, simultaneous in groupby(messages, key=lambda message: message.at):
            alike: dict[object, list[Message]] = {}
            for message in simultaneous:
                alike.setdefault((message.source, message.folder, *message.statements), []).append(message)
            yield from alike.values()

    def _project_of(self, op: Operation, folder: str | None) -> Project:
        if folder not in self._projects:
            self._projects[folder] = op.projects.of_history(folder or "", self._remotes.get(folder or ""))
        return self._projects[folder]

    def _finish(self, op: Operation) -> None:
        more = True
        while more:
            with op.transaction():
                more = bool(erase_lapsed_candidates(op, op.now, _ERASED_AT_ONCE))
                op.db.metadata.set(_UNFINISHED, None)
            time.sleep(_YIELD_SECONDS)
        if self.result.change is None:
            return
        for record, is_new in op.db.history.changed_by(self.result.change):
            status = op.current(record).status
            if is_new:
                self.result.made[status] += 1
            elif status is Status.SUPERSEDED:
                self.result.replaced += 1
            elif status is Status.ACTIVE:
                self.result.updated += 1
        # Or the next prompt would have to index it all.
        op.searcher.maintain()


def _batches(turns: Iterable[HistoryTurn]) -> Iterator[list[HistoryTurn]]:
    batch, size = [], 0
    for typed in turns:
        batch.append(typed)
        size += len(typed.text)
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _statements_in(typed: HistoryTurn, now: datetime) -> list[Statement]:
    statements = extract(as_text("message", typed.text), today=local_day(typed.at, now))
    return [statement for statement in statements if statement.explicit or not typed.by_program]


def _unseen(op: Operation, copies: list[Message], project: Project) -> list[Statement]:
    """A message's statements that were neither taken in before, from any copy of it, nor forgotten."""
    db, at = op.db, copies[0].at
    sessions = [message.session or "" for message in copies]
    earliest = at - LOG_DELAY if copies[0].from_log else at
    was_paused = op.projects.was_paused(project, at)
    if was_paused or any(map(db.conversations.was_ever_off, sessions)):
        return []
    return [
        statement
        for statement in copies[0].statements
        if not any(db.fingerprints.was_seen(session, statement.text, earliest) for session in sessions)
        and not was_forgotten(op, statement.text, project.key)
    ]


def _replay(op: Operation, copies: list[Message], project: Project, change: int | None) -> int | None:
    """Save what is new in a message. Returns the backfill's number in the history, once it has one."""
    message = msgspec.structs.replace(copies[0], statements=_unseen(op, copies, project))
    if message.statements:
        change = change or _change_number(op)
        if message.session:
            # Maintenance finds what it may prune through the conversations.
            op.db.conversations.touch(message.session, message.at)
        save_message(op, message, project, late=True, backfill=change)
    return change


def _change_number(op: Operation) -> int:
    """A new number, or that of an interrupted backfill if no other change has come between."""
    metadata = op.db.metadata
    number: int | None = metadata.get(_UNFINISHED)
    if number is None or number != metadata.get("changes"):
        number = metadata.add("changes")
        metadata.set(_UNFINISHED, number)
    return number
