"""From what the user typed to the store: live, after a wait in the spool, or replayed from a transcript."""

import os
import zlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from truemem.capture import extract
from truemem.errors import StoreError
from truemem.log import log
from truemem.memories.operation import Operation
from truemem.memories.save import Authority, SaveRequest, save
from truemem.memories.spool import Message, Spool
from truemem.models import Action, Outcome, Scope, Statement, Status, message_digest
from truemem.paths import Folder
from truemem.projects import Project, checking_folder
from truemem.redact import redact
from truemem.store.conversations import UserMessage
from truemem.text.terms import terms

#: A transcript may date a message a little later than we heard it.
CLOCK_SLACK = timedelta(minutes=5)
_HASHED_CHARS = 6000
_DRAIN_TIMEOUT = 0.05


def hashed_terms(text: str) -> frozenset[int]:
    return frozenset(zlib.crc32(term.encode()) for term in terms(text))


def read_message(text: str, folder: Folder | None, session: str | None, source: str, at: datetime) -> Message:
    """Find the statements in a message. It needs no store, so they can be spooled if that is out of order."""
    with checking_folder(folder):
        path = None if folder is None else os.fspath(Path(folder).expanduser().absolute())
    return Message(extract(text), path, session, source, at)


def observe(op: Operation, message: Message, text: str, timeout: float) -> list[Outcome]:
    """Save the statements of a message that was just typed, and note its words, which may back an agent's request."""
    db, session = op.db, message.session
    said = " ".join([redact(text[:_HASHED_CHARS]), *(statement.text for statement in message.statements)])
    has_statements = bool(message.statements)
    with op.transaction(timeout=timeout, durable=has_statements, searches=has_statements):
        outcomes = save_message(op, message, op.project, late=False)
        if session:
            hashed = UserMessage(hashed_terms(said), tuple(outcome.memory.id for outcome in outcomes))
            db.conversations.touch(session, message.at)
            db.conversations.add_message(session, op.project_key, hashed, message.at)
            if any(outcome.action is Action.CANDIDATE for outcome in outcomes):
                db.conversations.mark_doubtful(session, message_digest(text))
        db.metadata.note_activity(message.source, message.at, heard=True, captured=bool(outcomes))
    if outcomes:
        log.info("%s: %s", message.source, ", ".join(f"{o.action} {o.memory.kind}" for o in outcomes))
    return outcomes


def drain(op: Operation, spool: Spool, files: list[Path]) -> None:
    """Save the messages that wait in these files, if the store allows it now."""
    with suppress(StoreError):
        with op.transaction(timeout=_DRAIN_TIMEOUT, searches=True):
            for message in spool.read(files):
                project = op.projects.identify(message.folder)
                is_paused = project and op.db.pauses.is_paused(project.key)
                if not (is_paused or op.db.conversations.is_off(message.session)):
                    save_message(op, message, project, late=True)
        spool.remove(files)


def save_message(
    op: Operation, message: Message, project: Project | None, *, late: bool, backfill: int | None = None
) -> list[Outcome]:
    """Save each statement, as a change of its own or as part of the change that is a `backfill`."""
    change = op.new_change(message.source, session=message.session, at=message.at, number=backfill)
    op = op._replace(project=project, change=change)
    seen_until = message.at if backfill else message.at + CLOCK_SLACK
    outcomes = []
    for statement in _placed(message.statements, project):
        authority = Authority.REQUESTED if statement.explicit else Authority.SAID
        outcome = save(op, SaveRequest(statement, authority, late=late))
        outcomes.append(outcome)
        # Once a replayed candidate has lapsed, the next backfill must not propose it again.
        lasting = bool(backfill) or outcome.action is not Action.CANDIDATE
        op.db.fingerprints.mark_seen(
            message.session or "", statement.text, seen_until, change=backfill, lasting=lasting
        )
    return outcomes


def was_forgotten(op: Operation, text: str, project: str | None) -> bool:
    """Whether a text was forgotten, here, in True-Mem or in the sqlite3 shell. An undone import does not count."""
    if op.db.fingerprints.has_tombstone(text, project):
        return True
    forgotten = (record for record in op.db.records.same_text(text, project) if record.status is Status.FORGOTTEN)
    return not all(map(op.db.history.was_taken_back, forgotten))


def _placed(statements: list[Statement], project: Project | None) -> list[Statement]:
    """The statements to save. With no project, a request is kept globally, and a project's fact is not kept."""
    if project:
        return statements
    return [replace(s, scope=Scope.GLOBAL) for s in statements if s.explicit or s.scope is Scope.GLOBAL]
