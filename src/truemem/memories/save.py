"""Saving one statement: as a repeat, a correction or something new."""

import uuid
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from truemem.globs import fixed_start
from truemem.memories import strength
from truemem.memories.operation import Operation
from truemem.memories.placing import GUESSED, UNTIED, find_twin, is_foreign, may_travel, place
from truemem.memories.similar import Similar, find_elsewhere, find_similar, may_be_a_repeat
from truemem.models import (
    FACT_KINDS,
    Action,
    Author,
    EventAction,
    Kind,
    Outcome,
    Reach,
    Record,
    Scope,
    Statement,
    Status,
)
from truemem.projects.files import named_files
from truemem.projects.registry import project_with_key
from truemem.text.topics import names_danger
from truemem.triggers.patterns import MAX_PATTERNS

#: What a candidate keeps of its own when it becomes active.
_KEPT_FROM_CANDIDATE = ("id", "session", "created_at", "frequency", "times_said")
_NAMED = "was named as the memory to replace"


class Authority(IntEnum):
    """How directly a statement comes from the user, which limits what it may replace."""

    AGENT = 0
    SAID = 1
    REQUESTED = 2


class SaveRequest(NamedTuple):
    statement: Statement
    authority: Authority
    pin: bool = False
    #: A memory that it takes the place of, whatever the two say.
    replaces: Record | None = None
    #: A candidate that it confirms.
    confirms: Record | None = None
    #: An agent's proposal, which only the user can confirm.
    proposed: bool = False
    #: Who confirms it, for the statistics: agent, user or repetition.
    confirmer: str = "user"
    #: It was said at the change's time, and may be older than what is stored.
    late: bool = False
    #: Its paths and last day were given, so a memory that says the same takes them on.
    sets_limits: bool = False
    #: The memories that came with it, in one message or file. It never replaces one of them.
    siblings: Collection[str] = ()
    author: Author = Author.USER
    #: For an agent's wording, whether the user's words allow it to replace a memory or set it aside.
    may_change: Callable[[Record], bool] | None = None


def save(op: Operation, request: SaveRequest) -> Outcome:
    """Store a statement in the operation's project, as part of its change."""
    statement = request.statement
    similar = Similar()
    # A new candidate replaces nothing, and most messages that give anything give only that.
    if statement.sure or may_be_a_repeat(op, statement.text):
        similar = find_similar(op, statement.text, op.project_key, op.change.at, statement.paths)
    statement = place(op, statement, similar, request.replaces)
    is_guess = statement.reach in GUESSED or statement.reach is Reach.EVERYWHERE
    similar = similar.within(statement.paths, keep_narrower=request.sets_limits or not is_guess)
    similar.rivals += [old for old in similar.conflicts if old.id in request.siblings]
    similar.conflicts = [old for old in similar.conflicts if old.id not in request.siblings]
    if request.authority > Authority.AGENT and may_travel(op, statement, similar):
        elsewhere = find_elsewhere(op, statement.text)
        if twin := find_twin(op, statement, similar, elsewhere):
            similar.duplicates.insert(0, twin)
            reach = Reach.SHARED if statement.reach in UNTIED else statement.reach
            statement = replace(statement, scope=Scope.GLOBAL, reach=reach)
        if statement.scope is Scope.GLOBAL:
            similar.conflicts += elsewhere.conflicts
    return _Saver(op, request._replace(statement=statement), similar).save()


def resolve_imported(op: Operation, record: Record, similar: Similar) -> list[Record]:
    """Resolve the conflicts of a memory that came from another store. Returns the memories that it replaced."""
    statement = Statement(record.text, record.kind, record.scope, record.confidence, sure=True)
    return _Saver(op, SaveRequest(statement, Authority.SAID, late=True), similar).resolve(record, is_new=True)[1]


def _outlasts(first: Record, second: Record) -> bool:
    return second.until is not None and (first.until is None or first.until > second.until)


class _Saver:
    def __init__(self, op: Operation, request: SaveRequest, similar: Similar) -> None:
        self._op, self._db, self._change = op, op.db, op.change
        self._request, self._statement, self._similar = request, request.statement, similar
        #: The project that the statement is for, or None if it is for all.
        self._scope = op.project_key if request.statement.scope is Scope.PROJECT else None
        self._named = request.replaces.id if request.replaces else None
        self._is_isolated = bool(op.projects.isolated_by(op.project))

    def save(self) -> Outcome:
        request = self._request
        duplicates = [other for other in self._similar.duplicates if other.id != self._named]
        same = duplicates[0] if duplicates else None
        action = Action.STORED
        if same and same.is_active:
            record, action = self._repeat(same), Action.REINFORCED
            if not self._statement.sure:
                return Outcome(record.public(), action, reason=self._reason(record))
            self._similar.conflicts += self._exceptions_to(record)
        elif self._statement.sure:
            record = self._activate(request.confirms or same, request.confirmer)
        else:
            record = self._repeat(same) if same else self._propose()
            # An agent's proposal is not one of the times that the user said it.
            times_said = record.times_said - 1 if record.proposed else record.times_said
            may_promote = self._statement.stands_alone and not (request.proposed or self._op.settings.review_all)
            if times_said < strength.PROMOTION_TIMES_SAID or not may_promote:
                return Outcome(record.public(), Action.CANDIDATE)
            record = self._activate(record, "repetition")
        twins = {old.id: old for old in [*duplicates, request.confirms] if old and old.status is Status.CANDIDATE}
        for twin in twins.values():
            if twin.id == record.id:
                continue
            if twin is request.confirms and request.confirmer == "user":
                # So that an undo brings it back.
                self._change.retire(twin, Status.SUPERSEDED, successor=record.id)
            else:
                self._db.records.delete(twin.id)
        record, replaced = self.resolve(record, is_new=action is Action.STORED)
        if record.is_active and self._op.is_past(record):
            record = record._replace(status=Status.EXPIRED)
        reason = self._reason(record) if action is Action.REINFORCED else ""
        if replaced:
            action, reason = Action.SUPERSEDED, self._reason(replaced[0])
        rivals = [rival.public() for rival in self._db.records.get_many(record.rivals).values() if rival.is_active]
        return Outcome(record.public(), action, tuple(old.public() for old in replaced), tuple(rivals), reason)

    def _reason(self, old: Record) -> str:
        return _NAMED if old.id == self._named else self._similar.reasons.get(old.id, "")

    def _exceptions_to(self, rule: Record) -> list[Record]:
        """This project's exceptions to a global rule, which saying the rule here ends even if they share no word."""
        if rule.project or not self._scope:
            return []
        known = {old.id for old in self._similar.conflicts}
        exceptions = self._db.records.exceptions(self._scope)
        return [old for old in exceptions if rule.id in old.overrides and old.id not in known]

    def _new_record(self, status: Status) -> Record:
        statement, at, project = self._statement, self._change.at, self._op.project
        files: tuple[str, ...] = ()
        if project and self._scope:
            files = named_files(statement.text, project.root, [project.subfolder, *map(fixed_start, statement.paths)])
        return Record(
            id=str(uuid.uuid4()),
            text=statement.text,
            kind=statement.kind,
            project=self._scope,
            store=strength.first_store(statement.kind),
            status=status,
            session=self._change.session,
            created_at=at,
            updated_at=at,
            rehearsed_at=at,
            said_at=at,
            importance=strength.importance(statement),
            novelty=self._similar.novelty,
            confidence=statement.confidence,
            pinned=self._request.pin,
            proposed=self._request.proposed,
            origin=self._op.project_key,
            files=files,
            paths=statement.paths,
            until=statement.until,
            reach=statement.reach,
            author=self._request.author,
            commands=statement.commands,
        )

    def _propose(self) -> Record:
        self._db.metadata.add("candidates")
        return self._write(None, self._new_record(Status.CANDIDATE), EventAction.CANDIDATE)

    def _activate(self, candidate: Record | None, confirmer: str) -> Record:
        """Store a new memory, unless a candidate or a retired memory can carry on with its id and its history."""
        new = self._new_record(Status.ACTIVE)
        if candidate:
            self._db.metadata.add(f"confirmed_by_{confirmer}")
            kept = {name: getattr(candidate, name) for name in _KEPT_FROM_CANDIDATE}
            return self._write(candidate, new._replace(**kept), EventAction.CONFIRMED)
        retired = next((old for old in self._similar.retired if old.project == new.project), None)
        if retired is None:
            return self._write(None, new, EventAction.STORED)
        if self._db.history.was_taken_back(retired):
            return self._write(retired, new._replace(id=retired.id), EventAction.STORED)
        again = strength.said_again(retired, self._statement, self._change.at, rehearsed=False)
        if self._was_replaced_since(retired):
            return self._write(retired, again, EventAction.REINFORCED)
        revived = again._replace(status=Status.ACTIVE, superseded_by=None, pinned=new.pinned, proposed=False)
        until = retired.until if self._request.late and _outlasts(retired, new) else new.until
        revived = revived._replace(kind=new.kind, files=new.files, overrides=(), until=until, reach=new.reach)
        revived = revived._replace(author=new.author, commands=new.commands or retired.commands)
        return self._write(retired, revived, EventAction.STORED)

    def _was_replaced_since(self, record: Record) -> bool:
        if not (self._request.late and record.status is Status.SUPERSEDED and record.superseded_by):
            return False
        successor = self._db.records.get(record.superseded_by)
        return successor is not None and successor.said_at > self._change.at

    def _repeat(self, same: Record) -> Record:
        request, statement, session = self._request, self._statement, self._change.session
        counted = self._db.conversations.rehearsed(session, [same.id]) if session else {}
        new = same
        # An agent that repeats itself is no evidence, and a conversation counts once.
        by_user = not request.proposed and request.authority > Authority.AGENT
        if by_user and not counted.get(same.id):
            new = strength.said_again(same, statement, self._change.at, rehearsed=same.id in counted)
            self._mark_said(same)
        if by_user and statement.sure:
            new = self._with_limits(self._with_scope(new))._replace(author=Author.USER)
            new = new._replace(commands=tuple(dict.fromkeys((*same.commands, *statement.commands)))[-MAX_PATTERNS:])
        if by_user and statement.sure and same.kind is Kind.EPISODIC and statement.kind not in FACT_KINDS:
            # What is now said as a rule or a decision must not fade with the episode.
            new = new._replace(kind=statement.kind)
        if by_user and statement.sure and not request.late:
            # Another machine may have retired it meanwhile, and this is the later word.
            self._db.operations.add(same.id, ["status", "superseded_by"], self._op.now)
        new = new._replace(pinned=same.pinned or request.pin)
        quote = "" if self._is_isolated and same.project is None else statement.quote
        return (
            same if new == same else self._change.update(same, new, EventAction.REINFORCED, quote, self._reason(same))
        )

    def _with_scope(self, same: Record) -> Record:
        """A memory as wide as the statement that repeats it."""
        reach, is_for_all = self._statement.reach, self._statement.scope is Scope.GLOBAL
        if same.project and is_for_all:
            return same._replace(project=None, overrides=(), files=(), reach=reach)
        if reach in {Reach.GIVEN, Reach.EVERYWHERE} and is_for_all == (same.project is None):
            return same._replace(reach=reach)
        is_second_project = same.reach is Reach.GENERAL and is_foreign(self._op, same) and not self._is_isolated
        return same._replace(reach=Reach.SHARED) if is_second_project else same

    def _with_limits(self, same: Record) -> Record:
        """A memory with the limits that were given for it, or else lasting as long as the statement that repeats it."""
        statement = self._statement
        if same.project != self._scope or (self._request.late and same.said_at > self._change.at):
            return same
        if self._request.sets_limits:
            # A limit may be moved. Putting one on a memory from before would lose the wider rule.
            is_new = self._is_from_this_conversation(same)
            paths = statement.paths if statement.paths and (same.paths or is_new) else same.paths
            until = statement.until if statement.until and (same.until or is_new) else same.until
            return same._replace(paths=paths, until=until)
        if _outlasts(same._replace(until=statement.until), same):
            # The former wording names the former limit.
            return same._replace(text=statement.text, until=statement.until, said_at=self._change.at)
        return same

    def _write(self, stored: Record | None, new: Record, action: EventAction) -> Record:
        self._mark_said(new)
        if stored is None:
            return self._change.create(new, action, self._statement.quote)
        return self._change.update(stored, new, action, self._statement.quote)

    def _mark_said(self, record: Record) -> None:
        if self._change.session:
            self._db.conversations.mark_rehearsed(self._change.session, [record.id], said=True)

    def resolve(self, record: Record, *, is_new: bool) -> tuple[Record, list[Record]]:
        """Resolve a memory's conflicts. Returns it as it then is, and the memories that it replaced."""
        if not record.is_active:
            return record, []
        conflicts = [old for old in self._similar.conflicts if old.id != self._named]
        for old in conflicts:
            if self._is_later(old, record) and old.visible_in(record.project) and not _outlasts(record, old):
                return self._change.retire(record, Status.SUPERSEDED, successor=old.id, reason=self._reason(old)), []
        contested = [old.id for old in conflicts]
        if self._named:
            contested.insert(0, self._named)
        rivals = [old.id for old in self._similar.rivals if is_new and old.id != self._named]
        replaced = []
        for old_id in contested:
            old = self._stored(old_id)
            if old_id != self._named and not self._may_replace(record, old):
                rivals.append(old_id)
            elif gone := self._win(self._stored(record.id), old):
                replaced.append(gone)
        for old_id in rivals:
            new, old = self._stored(record.id), self._stored(old_id)
            self._keep_both(new, old)
        return self._stored(record.id) if contested or rivals else record, replaced

    def _may_replace(self, record: Record, old: Record) -> bool:
        may_change = self._request.may_change
        if may_change and not may_change(old):
            return False
        if not old.visible_in(self._op.project_key):
            # It can only become that project's exception, which a pinned memory does not get by a guess.
            return not record.pinned
        if record.project is None and self._statement.reach in GUESSED and is_foreign(self._op, old):
            return False
        if old.pinned:
            return self._request.authority is Authority.REQUESTED
        return bool(may_change) or self._request.authority > Authority.AGENT or old.author is Author.AGENT

    def _win(self, record: Record, old: Record) -> Record | None:
        """Replace `old` and return it or, if the two can hold in different places or times, make one an exception."""
        is_named = old.id == self._named
        # A global memory that was repeated for this project alone.
        borrowed = record.project is None and old.project is not None and old.project == self._scope
        if not is_named and self._stands(old, record, borrowed=borrowed):
            self._add_exception(old, record)
            return None
        is_local = old.project is None and record.project is not None and not self._withdraws(old)
        is_rewording = is_named and self._is_from_this_conversation(old)
        if is_local or (_outlasts(old, record) and not is_rewording):
            self._add_exception(record, old)
            return None
        if old.pinned and not (record.pinned or borrowed):
            self._change.update(record, record._replace(pinned=True), EventAction.PINNED)
        quote, reason = self._statement.quote, self._reason(old)
        return self._change.retire(old, Status.SUPERSEDED, successor=record.id, quote=quote, reason=reason)

    def _stands(self, old: Record, record: Record, *, borrowed: bool) -> bool:
        """Whether `old` goes on, as an exception to the new memory."""
        if self._is_later(old, record):
            return old.project is not None or _outlasts(record, old)
        if old.project is None or record.project is not None:
            return False
        is_elsewhere = old.project != self._op.project_key
        if self._statement.reach is Reach.EVERYWHERE and old.reach in UNTIED and not (old.pinned or record.until):
            return is_elsewhere and bool(self._op.projects.isolated_by(project_with_key(old.project)))
        return is_elsewhere or (bool(old.overrides) and not borrowed)

    def _withdraws(self, rule: Record) -> bool:
        """Whether the statement takes back a rule that was said only here, and that we merely guessed to be global."""
        is_own_guess = rule.reach is Reach.GENERAL and rule.origin == self._scope and not self._is_isolated
        return is_own_guess and self._statement.reach is Reach.DOUBTFUL

    def _keep_both(self, new: Record, old: Record) -> None:
        statement = self._statement
        may_change = self._request.may_change
        is_allowed = may_change(old) if may_change else self._request.authority > Authority.AGENT
        is_guess = statement.reach in GUESSED and is_allowed
        is_protected = old.pinned or (old.kind is Kind.CONSTRAINT and names_danger(old.text))
        is_rule_here = new.project and statement.kind not in FACT_KINDS
        if is_guess and is_rule_here and is_foreign(self._op, old) and not (is_protected or new.paths):
            self._add_exception(new, old)
            return
        # What is said for one project must not weaken a global memory in the others.
        if old.visible_in(self._op.project_key):
            self._add_rival(new, old)
        if new.visible_in(old.project):
            self._add_rival(old, new)

    def _is_from_this_conversation(self, record: Record) -> bool:
        return record.session is not None and record.session == self._change.session

    def _is_later(self, old: Record, record: Record) -> bool:
        return self._request.late and old.said_at > record.said_at

    def _add_exception(self, exception: Record, rule: Record) -> None:
        if rule.id not in exception.overrides:
            new = exception._replace(overrides=(*exception.overrides, rule.id))
            self._change.update(exception, new, EventAction.OVERRIDES)

    def _add_rival(self, record: Record, rival: Record) -> None:
        if rival.id not in record.rivals:
            new = strength.with_rivals(record, (*record.rivals, rival.id))
            self._change.update(record, new, EventAction.CONTESTED, reason=self._reason(rival) or self._reason(record))

    def _stored(self, memory_id: str) -> Record:
        return self._db.records.get_many([memory_id])[memory_id]
