"""What the user asks to have done to memories: remember, accept, edit, pin, forget, restore and purge."""

import json
import shutil
from dataclasses import replace
from datetime import datetime

from truemem import paths
from truemem.errors import InputError
from truemem.memories.operation import Operation
from truemem.memories.query import find_by_id
from truemem.memories.strength import CANDIDATE_LIFE, with_rivals
from truemem.models import MAX_MEMORY_CHARS, EventAction, Kind, Outcome, Record, Relation, Scope, Statement, Status
from truemem.projects import Project, named_files, project_with_key
from truemem.redact import redact
from truemem.store.erasure import erase, erase_from_backups, erase_from_unused, scrub

_NO_PROJECT = "project scope needs a project; give its folder, or use global scope"
#: The ids whose purge has begun. It is written with the deletion, so maintenance finishes what a crash interrupts.
_PENDING_PURGE = "pending_purge"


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


def with_scope(statement: Statement, scope: Scope | None, project: Project | None, old: Record | None) -> Statement:
    """Give a request its scope. A correction stays where the memory that it replaces was."""
    if project is None:
        if scope is Scope.PROJECT:
            raise InputError(_NO_PROJECT)
        return replace(statement, scope=Scope.GLOBAL)
    return replace(statement, scope=scope or (old or statement).scope)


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
    return save(op, SaveRequest(with_scope(statement, scope, op.project, old), Authority.REQUESTED, pin, old))


def accept(op: Operation, memory_id: str) -> Outcome:
    from truemem.memories.save import Authority, SaveRequest, save

    record = find_by_id(op, memory_id)
    if record.status is not Status.CANDIDATE:
        raise InputError(f"{record.short_id} is not a candidate: it is {record.status}")
    statement = Statement(record.text, record.kind, record.scope, 1.0, sure=True, explicit=True, signals=3)
    where_said = op._replace(project=project_with_key(record.project or record.origin))
    return save(where_said, SaveRequest(statement, Authority.REQUESTED, record.pinned, confirms=record))


def edit(op: Operation, memory_id: str, text: str | None, kind: Kind | None, scope: Scope | None) -> Record:
    """Change what is given. A global memory that gets project scope goes to the operation's, or where it was said."""
    old = find_by_id(op, memory_id)
    new = old._replace(text=old.text if text is None else memory_text(text), kind=kind or old.kind)
    if scope is Scope.GLOBAL:
        if new.overrides:
            # As an exception it contradicted those rules, and now it stands beside them.
            new = with_rivals(new, (*new.rivals, *new.overrides))
        new = new._replace(project=None, overrides=(), files=())
    elif scope is Scope.PROJECT and old.project is None:
        new = new._replace(project=op.project_key or old.origin)
        if new.project is None:
            raise InputError(_NO_PROJECT)
    if new.project and (new.text, new.project) != (old.text, old.project):
        new = new._replace(files=named_files(new.text, op.root_of(new.project)))
    if new.text != old.text:
        new = new._replace(overrides=_still_overridden(op, old.text, new))
        # Or a backfill would bring the old wording back beside the new.
        op.db.fingerprints.mark_forgotten([old.text], old.project)
    return _update(op, old, new, EventAction.EDITED)


def _still_overridden(op: Operation, former_text: str, record: Record) -> tuple[str, ...]:
    """The rules that an exception sets aside after a rewording: not those that it has stopped contradicting."""
    from truemem.compare import compare

    return tuple(
        rule.id
        for rule in op.db.records.get_many(record.overrides).values()
        if compare(former_text, rule.text) is not Relation.CONFLICT
        or compare(record.text, rule.text) in {Relation.CONFLICT, Relation.UNSURE}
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
    restored = old._replace(status=Status.ACTIVE, superseded_by=None)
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
    return op.current(old) if new == old else op.change.update(old, kept_alive(op, new), action)


def kept_alive(op: Operation, record: Record) -> Record:
    """Start a new life for an episode that the user has just handled, if it would otherwise fade at once."""
    fades = record.is_active and op.current(record).status is Status.DECAYED
    return record._replace(rehearsed_at=op.now) if fades else record


def add_tombstones(op: Operation, record: Record) -> None:
    """Keep every wording that the memory has had from coming back through backfill or import."""
    wordings = {record.text, *(event.text for event in op.db.history.of(record.id))}
    op.db.fingerprints.mark_forgotten(wordings, record.project)


def purge(op: Operation, memory_id: str) -> Record:
    """Destroy a memory's text everywhere that truemem keeps it. It takes several transactions."""
    db = op.db
    with op.transaction():
        record = find_by_id(op, memory_id)
        add_tombstones(op, record)
        gone = op.change.retire(record, Status.FORGOTTEN)
        ids = erase(db.connection, [record.id]) | set(json.loads(db.metadata.get(_PENDING_PURGE, "[]")))
        db.metadata.set(_PENDING_PURGE, json.dumps(sorted(ids)))
    finish_purge(op, db.timeout)
    return gone


def is_purging(op: Operation) -> bool:
    return bool(op.db.metadata.get(_PENDING_PURGE))


def finish_purge(op: Operation, timeout: float) -> None:
    """Clear the backups, the index and SQLite's free pages of the memories whose purge has begun."""
    db = op.db
    pending = db.metadata.get(_PENDING_PURGE)
    if not pending:
        return
    ids = json.loads(pending)
    erase_from_backups(db.path, ids, timeout=timeout)
    for other in op.config.other_databases:
        if not other.samefile(db.path):
            erase_from_unused(other, ids, timeout=timeout)
            shutil.rmtree(paths.index_folder(other), ignore_errors=True)
    op.searcher.erase()
    scrub(db.connection, timeout=timeout)
    with op.transaction(timeout=timeout):
        if db.metadata.get(_PENDING_PURGE) == pending:
            db.metadata.set(_PENDING_PURGE, None)
