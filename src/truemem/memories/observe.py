"""From what the user typed to the store: live, after a wait in the spool, or replayed from a transcript."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from truemem.capture import read
from truemem.compare import may_lift
from truemem.errors import InputError, StoreError
from truemem.log import log
from truemem.memories.backing import hashed_message
from truemem.memories.operation import Operation
from truemem.memories.placing import UNTIED, with_folders
from truemem.memories.save import Authority, SaveRequest, save
from truemem.memories.similar import find_similar
from truemem.memories.spool import Message, Spool
from truemem.models import Action, Intent, Outcome, Scope, Statement, message_digest
from truemem.paths import Folder
from truemem.projects.registry import Project, checking_folder
from truemem.redact import redact
from truemem.store.conversations import UserMessage
from truemem.store.operations import clock_at
from truemem.text.erasures import ERASED, SHORTEST_ERASED_BYTES, Eraser
from truemem.text.times import local_day
from truemem.turns import CLOCK_SLACK, is_reflection_request

_HASHED_CHARS = 6000
_DRAIN_TIMEOUT = 0.05


class Typed(NamedTuple):
    """A message that was just typed, and all that capture made of it."""

    text: str
    message: Message
    intent: Intent
    #: Short remarks that are worth a candidate only if they go against a stored memory.
    remarks: list[Statement]
    stated: list[str]

    def only_requests(self) -> "Typed | None":
        """The message as if it held nothing but its explicit requests to remember, if it has any."""
        requests = [statement for statement in self.message.statements if statement.explicit]
        if not requests:
            return None
        message = structs.replace(self.message, statements=requests)
        return Typed(self.text, message, Intent(0), [], [request.text for request in requests])


def read_message(text: str, folder: Folder | None, session: str | None, source: str, at: datetime) -> Typed:
    """Find the statements in a message. It needs no store, so they can be spooled if that is out of order."""
    with checking_folder(folder):
        path = None if folder is None else os.fspath(Path(folder).expanduser().absolute())
    if is_reflection_request(text):
        text = ""
    reading = read(text, today=local_day(at))
    return Typed(
        text, Message(reading.statements, path, session, source, at), reading.intent, reading.remarks, reading.stated
    )


def observe(op: Operation, typed: Typed, timeout: float) -> list[Outcome]:
    """Save the statements of a message that was just typed, and note its words, which may back an agent's request."""
    db, message, intent = op.db, typed.message, typed.intent
    lifting = [remark for remark in typed.remarks if may_lift(remark.text) and _goes_against_a_memory(op, remark)]
    message = structs.replace(message, statements=[*message.statements, *lifting])
    said = " ".join([redact(typed.text[:_HASHED_CHARS]), *(statement.text for statement in message.statements)])
    has_statements = bool(message.statements)
    with op.transaction(timeout=timeout, durable=has_statements, searches=has_statements):
        outcomes = save_message(op, message, op.project, late=False)
        may_ask = op.settings.ask_agent and not op.settings.review_all
        if may_ask and any(outcome.action is Action.CANDIDATE for outcome in outcomes):
            intent |= Intent.ASKED
        if message.session:
            gave = tuple(outcome.memory.id for outcome in outcomes)
            made = tuple(outcome.memory.id for outcome in outcomes if _is_new(outcome))
            hashed = UserMessage(hashed_message(said, typed.stated), gave, made, intent, message.session)
            db.conversations.add_message(op.project_key, hashed, message_digest(typed.text), message.at)
        db.metadata.note_activity(message.source, message.at, heard=True, captured=bool(outcomes))
    if outcomes:
        log.info("%s: %s", message.source, ", ".join(f"{o.action} {o.memory.kind}" for o in outcomes))
    return outcomes


def _is_new(outcome: Outcome) -> bool:
    return outcome.action is Action.STORED or (outcome.action is Action.SUPERSEDED and outcome.memory.frequency == 1)


def _goes_against_a_memory(op: Operation, remark: Statement) -> bool:
    similar = find_similar(op, remark.text, op.project_key, op.now)
    return bool(similar.conflicts or similar.rivals)


def drain(op: Operation, spool: Spool, limit: int | None) -> None:
    """Save so many of the messages that wait, if the store allows it now."""
    files: list[Path] = []
    with suppress(StoreError):
        try:
            with op.transaction(timeout=_DRAIN_TIMEOUT, searches=True):
                for path, message in islice(spool.read(), limit):
                    files.append(path)
                    project = op.projects.identify(message.folder)
                    if not (op.projects.paused_by(project) or op.db.conversations.is_off(message.session)):
                        save_message(op, message, project, late=True)
        except (InputError, ValueError, ArithmeticError) as error:
            if not files:
                raise
            log.warning("a waiting message cannot be saved: %s", files[-1].name, exc_info=error)
            spool.refuse(files[-1])
            drain(op, spool, limit)
        else:
            spool.remove(files)


def save_message(
    op: Operation, message: Message, project: Project | None, *, late: bool, backfill: int | None = None
) -> list[Outcome]:
    """Save each statement, as a change of its own or as part of the change that is a `backfill`."""
    change = op.new_change(message.source, session=message.session, at=message.at, number=backfill)
    op = op._replace(project=project, change=change)
    seen_until = message.at if backfill else message.at + CLOCK_SLACK
    outcomes: list[Outcome] = []
    for statement in _placed(_without_purged(op, message) if late else message.statements, project):
        if op.settings.review_all and not statement.explicit:
            statement = replace(statement, sure=False)
        authority = Authority.REQUESTED if statement.explicit else Authority.SAID
        outcome = save(op, SaveRequest(statement, authority, late=late, siblings=[each.memory.id for each in outcomes]))
        outcomes.append(outcome)
        # Once a replayed candidate has lapsed, the next backfill must not propose it again.
        lasting = bool(backfill) or outcome.action is not Action.CANDIDATE
        op.db.fingerprints.mark_seen(
            message.session or "", statement.text, seen_until, change=backfill, lasting=lasting
        )
    return outcomes


def _without_purged(op: Operation, message: Message) -> list[Statement]:
    """The statements of a message from before a purge, which must not bring a purged sentence back, even as a quote."""
    fingerprints = op.db.fingerprints
    erasures = fingerprints.erasures()
    if not erasures:
        return message.statements
    eraser, is_earlier = Eraser(erasures), clock_at(message.at) <= fingerprints.last_purge()
    kept = []
    for statement in message.statements:
        rest = eraser(statement.text)
        if rest == statement.text and ERASED not in rest:
            kept.append(replace(statement, quote=eraser(statement.quote)))
        elif not (is_earlier and _is_purged(statement.text, rest)):
            kept.append(statement)
    return kept


def _is_purged(text: str, rest: str) -> bool:
    """Whether it is the purged sentence. A few words, such as "use tabs", are also part of other statements."""
    left = rest.replace(ERASED, "")
    is_long = len(text.encode()) - len(left.encode()) >= SHORTEST_ERASED_BYTES
    return ERASED in text or is_long or not any(map(str.isalnum, left))


def _placed(statements: list[Statement], project: Project | None) -> list[Statement]:
    """The statements to save. With no project, a request is kept globally, and what is tied to a place is not kept."""
    if project:
        return [with_folders(statement, project) for statement in statements]
    return [
        replace(s, scope=Scope.GLOBAL) for s in statements if s.explicit or s.scope is Scope.GLOBAL or s.reach in UNTIED
    ]
