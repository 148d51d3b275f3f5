"""What the user asks to have done to memories: remember, accept, edit, pin, forget, restore and purge."""

import json
import shutil
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from truemem.errors import InputError
from truemem.globs import as_globs, fixed_start
from truemem.memories.expiry import as_last_day
from truemem.memories.operation import Operation
from truemem.memories.query import find_by_id
from truemem.memories.spool import Spool
from truemem.memories.strength import CANDIDATE_LIFE, with_rivals
from truemem.models import (
    MAX_MEMORY_CHARS,
    EventAction,
    Kind,
    Outcome,
    Reach,
    Record,
    Relation,
    Scope,
    Statement,
    Status,
    fingerprint,
)
from truemem.paths import index_folder, mirror_folder
from truemem.projects.files import named_files
from truemem.projects.registry import Project, project_with_key
from truemem.redact import redact
from truemem.store.erasure import (
    PENDING_PURGE,
    begin_purge,
    erase,
    erase_from_backups,
    erase_from_unused,
    erase_quotes,
    scrub,
)
from truemem.store.operations import Purge
from truemem.text.erasures import SHORTEST_ERASED_BYTES, Eraser
from truemem.text.sentences import split_sentences
from truemem.text.topics import has_relative_date
from truemem.triggers.patterns import as_patterns

_NO_PROJECT = "project scope needs a project; give its folder, or use global scope"


class Edits(NamedTuple):
    """What to change of a memory. None leaves a field as it is."""

    text: str | None = None
    kind: Kind | None = None
    scope: Scope | None = None
    paths: tuple[str, ...] | None = None
    #: As the caller gave it, since "never" takes the last day off.
    until: date | str | None = None
    commands: tuple[str, ...] | None = None


def memory_text(text: str) -> str:
    """`text` as it may be stored."""
    given = text.strip()
    if len(given) > MAX_MEMORY_CHARS:
        raise InputError(f"a memory holds at most {MAX_MEMORY_CHARS:,} characters; shorten it, or write a note")
    kept = redact(given).strip()
    if not kept:
        raise InputError("there is nothing to remember: the text is empty, or all private")
    return kept[:MAX_MEMORY_CHARS]


def requested_statement(text: str, kind: Kind | None) -> Statement:
    """The statement that a request to remember makes, with the scope of its kind. It loads the language files."""
    from truemem.capture import classify

    return classify(memory_text(text), kind)


def limited(statement: Statement, paths: object, commands: object, until: object, now: datetime) -> Statement:
    """A statement with the paths, commands and last day that a caller gave for it."""
    globs, patterns = as_globs(() if paths is None else paths), as_patterns(() if commands is None else commands)
    return replace(statement, paths=globs, commands=patterns, until=as_last_day(until, now))


def with_scope(statement: Statement, scope: Scope | None, project: Project | None, old: Record | None) -> Statement:
    """Give a request its scope. A correction stays where the memory that it replaces was."""
    if project is None and scope is Scope.PROJECT:
        raise InputError(_NO_PROJECT)
    if old:
        statement = replace(statement, scope=old.scope, paths=statement.paths or old.paths)
    if scope:
        return replace(statement, scope=scope, reach=Reach.GIVEN)
    return statement if project else replace(statement, scope=Scope.GLOBAL)


def find_replaceable(op: Operation, memory_id: str | None) -> Record | None:
    if memory_id is None:
        return None
    record = find_by_id(op, memory_id)
    require_visible(op, record)
    if not record.is_active:
        raise InputError(f"{record.short_id} is {record.status}, and only an active memory can be replaced")
    return record


def require_visible(op: Operation, record: Record) -> None:
    if not record.visible_in(op.project_key):
        raise InputError(f"{record.short_id} belongs to another project")


def remember(op: Operation, statement: Statement, scope: Scope | None, *, pin: bool, replaces: str | None) -> Outcome:
    from truemem.memories.save import Authority, SaveRequest, save

    old = find_replaceable(op, replaces)
    request = SaveRequest(with_scope(statement, scope, op.project, old), Authority.REQUESTED, pin, old)
    return save(op, request._replace(sets_limits=bool(statement.paths or statement.until)))


def accept(op: Operation, memory_id: str, edits: Edits) -> Outcome:
    from truemem.memories.save import Authority, SaveRequest, save

    record = find_by_id(op, memory_id)
    if record.status is not Status.CANDIDATE:
        raise InputError(f"{record.short_id} is not a candidate: it is {record.status}")
    if edits != Edits():
        record = edit(op, record.id, edits)
    statement = Statement(record.text, record.kind, record.scope, 1.0, sure=True, explicit=True, signals=3)
    statement = replace(statement, reach=record.reach, paths=record.paths, until=record.until, commands=record.commands)
    where_said = op._replace(project=project_with_key(record.project or record.origin))
    return save(where_said, SaveRequest(statement, Authority.REQUESTED, record.pinned, confirms=record))


def edit(op: Operation, memory_id: str, edits: Edits) -> Record:
    """Change what is given. A global memory that gets project scope goes to the operation's, or where it was said."""
    old = new = find_by_id(op, memory_id)
    if edits.text is not None:
        new = new._replace(text=memory_text(edits.text))
    if edits.paths is not None:
        new = new._replace(paths=edits.paths)
    if edits.commands is not None:
        new = new._replace(commands=edits.commands)
    if edits.until is not None:
        new = new._replace(until=as_last_day(edits.until, op.now))
    new = _rescoped(op, new, edits.scope)._replace(kind=edits.kind or old.kind)
    if (new.project, new.until) != (old.project, old.until):
        new = _without_idle_overrides(op, new)
    if new.project and (new.text, new.project) != (old.text, old.project):
        new = new._replace(files=named_files(new.text, op.root_of(new.project), map(fixed_start, new.paths)))
    if new.text != old.text:
        new = new._replace(overrides=_still_overridden(op, old.text, new))
        if has_relative_date(new.text) and not has_relative_date(old.text):
            new = new._replace(said_at=op.now)
        # Or a backfill would bring the old wording back beside the new.
        op.db.fingerprints.mark_forgotten([old.text], old.project)
    return _update(op, old, new, EventAction.EDITED)


def _rescoped(op: Operation, record: Record, scope: Scope | None) -> Record:
    if scope is None:
        return record
    if scope is Scope.GLOBAL:
        if isolated := op.projects.isolated_by(project_with_key(record.project)):
            raise InputError(
                f"nothing of {isolated} is global while it is isolated; `truemem isolate --off` lifts that"
            )
        return record._replace(project=None, files=(), reach=Reach.GIVEN)
    project = record.project or op.project_key or record.origin
    if project is None:
        raise InputError(_NO_PROJECT)
    return record._replace(project=project, reach=Reach.GIVEN)


def _without_idle_overrides(op: Operation, record: Record) -> Record:
    """An exception that now holds as widely and as long as a rule that it contradicts stands beside it, as a rival."""
    rules = op.db.records.get_many(record.overrides).values()
    idle = [rule.id for rule in rules if not (record.until or (record.project and rule.project is None))]
    kept = tuple(id_ for id_ in record.overrides if id_ not in idle)
    return with_rivals(record, (*record.rivals, *idle))._replace(overrides=kept) if idle else record


def _still_overridden(op: Operation, former_text: str, record: Record) -> tuple[str, ...]:
    """The rules that an exception sets aside after a rewording: not those that it has stopped contradicting."""
    from truemem.compare import compare

    return tuple(
        rule.id
        for rule in op.db.records.get_many(record.overrides).values()
        if compare(former_text, rule.text).relation is not Relation.CONFLICT
        or compare(record.text, rule.text).relation in {Relation.CONFLICT, Relation.UNSURE}
    )


def pin(op: Operation, memory_id: str, pinned: bool) -> Record:
    old = find_by_id(op, memory_id)
    status = op.current(old).status
    if pinned and status is not Status.ACTIVE:
        advice = "accept" if status is Status.CANDIDATE else "restore"
        raise InputError(f"{old.short_id} is not active ({status}); {advice} it first")
    return _update(op, old, old._replace(pinned=pinned), EventAction.PINNED if pinned else EventAction.UNPINNED)


def forget(op: Operation, memory_id: str) -> Record:
    record = find_by_id(op, memory_id)
    if record.status is Status.FORGOTTEN:
        return record
    add_tombstones(op, record)
    if record.status is Status.CANDIDATE:
        op.db.metadata.add("rejected")
    return op.change.retire(record, Status.FORGOTTEN)


def restore(op: Operation, memory_id: str) -> Record:
    """Make a memory active again. Whatever replaced it stays too, since the two may not have conflicted at all."""
    old = find_by_id(op, memory_id)
    if old.status is Status.CANDIDATE:
        raise InputError(f"{old.short_id} is a candidate; accept it with `truemem review`")
    if op.current(old).is_active:
        return op.current(old)
    restored = without_past_limit(op, old._replace(status=Status.ACTIVE, superseded_by=None))
    return op.change.update(old, kept_alive(op, restored), EventAction.RESTORED)


def erase_lapsed_candidates(op: Operation, at: datetime, limit: int) -> int:
    """Erase up to `limit` of the candidates whose time was up at that moment, and return their number."""
    lapsed = op.db.records.candidates_before(at - CANDIDATE_LIFE, limit)
    for candidate in lapsed:
        op.db.records.delete(candidate.id)
    if lapsed:
        op.db.metadata.add("expired", len(lapsed))
    return len(lapsed)


def _update(op: Operation, old: Record, new: Record, action: EventAction) -> Record:
    return op.current(old if new == old else op.change.update(old, kept_alive(op, new), action))


def without_past_limit(op: Operation, record: Record) -> Record:
    """A memory that the user brings back after its last day has none any more."""
    return _without_idle_overrides(op, record._replace(until=None)) if op.is_past(record) else record


def kept_alive(op: Operation, record: Record) -> Record:
    """A memory that the user has just handled: in use until its last day, and not an episode that fades at once."""
    if record.status is Status.EXPIRED and not op.is_past(record):
        record = record._replace(status=Status.ACTIVE)
    fades = record.is_active and op.current(record).status is Status.DECAYED
    return record._replace(rehearsed_at=op.now) if fades else record


def add_tombstones(op: Operation, record: Record) -> None:
    """Keep every wording that the memory has had from coming back through backfill or import."""
    wordings = {record.text, *(event.text for event in op.db.history.of(record.id))}
    op.db.fingerprints.mark_forgotten(wordings, record.project)


def was_forgotten(op: Operation, text: str, project: str | None) -> bool:
    """Whether a text was forgotten, here, in True-Mem or in the sqlite3 shell. An undone import does not count."""
    if op.db.fingerprints.has_tombstone(text, project):
        return True
    forgotten = (record for record in op.db.records.same_text(text, project) if record.status is Status.FORGOTTEN)
    return not all(map(op.db.history.was_taken_back, forgotten))


def purge(op: Operation, memory_id: str) -> Record:
    """Destroy a memory's text everywhere that truemem keeps it. It takes several transactions."""
    with op.transaction():
        record = find_by_id(op, memory_id)
        gone, clock = destroy(op, record)
        if not any(other.project == record.project for other in op.db.records.same_text(record.text, record.project)):
            op.db.operations.add_purged_texts(Purge(record.id, clock, (fingerprint(record.text),)))
    # The copy of the remote has the text too, and is made again by the next sync.
    shutil.rmtree(mirror_folder(op.config.home), ignore_errors=True)
    finish_purge(op, op.db.timeout)
    return gone


def destroy(op: Operation, record: Record) -> tuple[Record, int]:
    """The part of a purge that takes one transaction, with the clock of that. `finish_purge` does the rest."""
    db = op.db
    add_tombstones(op, record)
    db.fingerprints.add_erasures(_sentences_of(op, record))
    gone = op.change.retire(record, Status.FORGOTTEN)
    ids = erase(db.connection, [record.id])
    clock = db.operations.mark_purged(ids, op.now)
    begin_purge(db.connection, ids)
    return gone, clock


def _sentences_of(op: Operation, record: Record) -> set[str]:
    """Every wording that a memory has had, and what was said to give it."""
    events = op.db.history.of(record.id)
    # The quote at a replacement is of the memory that replaced it.
    quotes = [event.quote for event in events if event.action is not EventAction.SUPERSEDED]
    texts = {record.text, *(event.text for event in events)}
    parts = [*quotes, *(sentence for text in (*texts, *quotes) for sentence in split_sentences(text))]
    # "Yes, please" is said for other reasons too.
    return texts | {part for part in parts if len(part.encode()) >= SHORTEST_ERASED_BYTES}


def is_purging(op: Operation) -> bool:
    return bool(op.db.metadata.get(PENDING_PURGE))


def finish_purge(op: Operation, timeout: float) -> None:
    """Clear the spool, the index, SQLite's free pages and the backups of the memories whose purge has begun."""
    db = op.db
    pending = db.metadata.get(PENDING_PURGE)
    if not pending:
        return
    ids = json.loads(pending)
    with op.transaction(timeout=timeout):
        erase_quotes(db.connection)
    # A place that cannot be cleared now must not keep the text in the others.
    with ExitStack() as steps:
        steps.callback(scrub, db.connection, timeout=timeout)
        steps.callback(op.searcher.erase)
        steps.callback(Spool(op.config.home).erase, Eraser(db.fingerprints.erasures()))
        steps.callback(erase_from_backups, db.connection, db.path, ids, timeout=timeout)
        for other in op.config.other_databases:
            if not other.samefile(db.path):
                steps.callback(shutil.rmtree, index_folder(other), ignore_errors=True)
                steps.callback(erase_from_unused, db.connection, other, ids, timeout=timeout)
    with op.transaction(timeout=timeout):
        if db.metadata.get(PENDING_PURGE) == pending:
            db.metadata.set(PENDING_PURGE, None)
