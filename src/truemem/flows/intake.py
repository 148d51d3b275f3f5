"""Taking one statement into the store: as a repeat, a correction, a candidate or something new."""

import uuid
from enum import IntEnum
from typing import NamedTuple

from truemem.checkout import named_files
from truemem.flows.change import Change
from truemem.flows.neighbourhood import Neighbourhood, survey
from truemem.flows.projects import Project, key_of
from truemem.flows.workspace import Workspace
from truemem.memories.strength import PROMOTION_TIMES_SAID, first_store, importance, said_again, with_rivals
from truemem.models import FINDING_KINDS, Action, EventAction, Kind, Outcome, Record, Scope, Statement, Status


class Authority(IntEnum):
    """How directly a statement comes from the user, which limits what it may replace."""

    #: An agent's own finding.
    HEARSAY = 0
    SAID = 1
    REQUESTED = 2


class Saying(NamedTuple):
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


class Intake:
    """Use it inside a transaction. A `late` statement was said at `change.at`, and may be older than what is stored."""

    def __init__(self, workspace: Workspace, change: Change, project: Project | None, *, late: bool = False) -> None:
        self._workspace = workspace
        self._db = workspace.db
        self._change = change
        self._project = project
        self._late = late

    def take(self, saying: Saying) -> Outcome:
        around = survey(self._workspace, saying.statement.text, key_of(self._project), self._change.at)
        if saying.replaces:
            around.twins = [twin for twin in around.twins if twin.id != saying.replaces.id]
        twin = next(iter(around.twins), None)
        if twin and twin.status is Status.ACTIVE:
            record, action = self._repeat(twin, saying), Action.REINFORCED
            if not saying.statement.sure:
                return Outcome(record.public(), action)
            around.conflicts += self._exceptions_to(record, saying, around)
        elif saying.statement.sure:
            record, action = self._activate(saying.confirms or twin, saying, around), Action.STORED
        else:
            record = self._repeat(twin, saying) if twin else self._propose(saying, around)
            # An agent's proposal is not one of the times that the user said it.
            if record.times_said - record.proposed < PROMOTION_TIMES_SAID:
                return Outcome(record.public(), Action.CANDIDATE)
            saying = saying._replace(confirmer="repetition")
            record, action = self._activate(record, saying, around), Action.STORED
        for candidate in {c.id: c for c in (*around.twins, saying.confirms) if c}.values():
            if candidate.status is Status.CANDIDATE and candidate.id != record.id:
                self._db.records.delete(candidate.id)
        record, replaced = self._settle(record, saying, around, is_new=action is Action.STORED)
        return Outcome(record.public(), Action.SUPERSEDED if replaced else action, tuple(r.public() for r in replaced))

    def admit(self, record: Record, around: Neighbourhood) -> list[Record]:
        """Resolve the conflicts of a memory that came from another store. Returns the memories that it replaced."""
        statement = Statement(record.text, record.kind, record.scope, record.confidence, sure=True)
        return self._settle(record, Saying(statement, Authority.SAID), around, is_new=True)[1]

    def _exceptions_to(self, rule: Record, saying: Saying, around: Neighbourhood) -> list[Record]:
        """Saying a global rule for this project ends its exceptions here, even those that share no word with it."""
        if rule.project or not (scope := self._scope(saying.statement)):
            return []
        known = {old.id for old in around.conflicts}
        return [old for old in self._db.records.exceptions(scope) if rule.id in old.overrides and old.id not in known]

    def _scope(self, statement: Statement) -> str | None:
        return key_of(self._project) if statement.scope is Scope.PROJECT else None

    def _fresh(self, saying: Saying, around: Neighbourhood, status: Status) -> Record:
        statement, at, scope = saying.statement, self._change.at, self._scope(saying.statement)
        return Record(
            id=str(uuid.uuid4()),
            text=statement.text,
            kind=statement.kind,
            project=scope,
            store=first_store(statement.kind),
            status=status,
            session=self._change.session,
            created_at=at,
            updated_at=at,
            rehearsed_at=at,
            said_at=at,
            importance=importance(statement),
            novelty=around.novelty,
            confidence=statement.confidence,
            pinned=saying.pin,
            proposed=saying.proposed,
            origin=key_of(self._project),
            files=named_files(statement.text, self._project.root) if self._project and scope else (),
        )

    def _propose(self, saying: Saying, around: Neighbourhood) -> Record:
        self._db.facts.add("candidates")
        record = self._fresh(saying, around, Status.CANDIDATE)
        return self._said(self._change.create(record, EventAction.CANDIDATE, saying.statement.quote))

    def _activate(self, candidate: Record | None, saying: Saying, around: Neighbourhood) -> Record:
        """A new memory, unless a candidate or a retired memory can carry on with its id and its history."""
        statement, fresh = saying.statement, self._fresh(saying, around, Status.ACTIVE)
        if candidate:
            self._db.facts.add(f"confirmed_by_{saying.confirmer}")
            kept = {
                name: getattr(candidate, name) for name in ("id", "session", "created_at", "frequency", "times_said")
            }
            return self._said(
                self._change.update(candidate, fresh._replace(**kept), EventAction.CONFIRMED, statement.quote)
            )
        if retired := next((old for old in around.retired if old.project == fresh.project), None):
            if self._db.history.was_taken_back(retired):
                return self._said(
                    self._change.update(retired, fresh._replace(id=retired.id), EventAction.STORED, statement.quote)
                )
            again = said_again(retired, statement, self._change.at, rehearsed=False)
            if self._was_replaced_since(retired):
                return self._said(self._change.update(retired, again, EventAction.REINFORCED, statement.quote))
            revived = again._replace(status=Status.ACTIVE, superseded_by=None, pinned=saying.pin, proposed=False)
            revived = revived._replace(kind=fresh.kind, files=fresh.files, overrides=())
            return self._said(self._change.update(retired, revived, EventAction.STORED, statement.quote))
        return self._said(self._change.create(fresh, EventAction.STORED, statement.quote))

    def _was_replaced_since(self, record: Record) -> bool:
        return self._late and record.status is Status.SUPERSEDED and self._is_newer(record.superseded_by)

    def _is_newer(self, memory_id: str | None) -> bool:
        other = self._db.records.get(memory_id) if memory_id else None
        return other is not None and other.said_at > self._change.at

    def _repeat(self, twin: Record, saying: Saying) -> Record:
        statement, session = saying.statement, self._change.session
        counted = self._db.conversations.rehearsed(session, [twin.id]) if session else {}
        repeated = twin
        # An agent that repeats itself is no evidence, and a conversation counts once.
        by_user = not saying.proposed and saying.authority > Authority.HEARSAY
        if by_user and not counted.get(twin.id):
            repeated = said_again(twin, statement, self._change.at, rehearsed=twin.id in counted)
            self._said(twin)
        if by_user and statement.sure and statement.scope is Scope.GLOBAL and twin.project is not None:
            repeated = repeated._replace(project=None, overrides=(), files=())
        if by_user and statement.sure and twin.kind is Kind.EPISODIC and statement.kind not in FINDING_KINDS:
            # What is now said as a rule or a decision must not fade with the episode.
            repeated = repeated._replace(kind=statement.kind)
        repeated = repeated._replace(pinned=twin.pinned or saying.pin)
        return (
            twin if repeated == twin else self._change.update(twin, repeated, EventAction.REINFORCED, statement.quote)
        )

    def _said(self, record: Record) -> Record:
        if self._change.session:
            self._db.conversations.mark_rehearsed(self._change.session, [record.id], said=True)
        return record

    def _settle(
        self, record: Record, saying: Saying, around: Neighbourhood, *, is_new: bool
    ) -> tuple[Record, list[Record]]:
        """Resolve its conflicts. Returns it as it then is, and the memories that it replaced."""
        if record.status is not Status.ACTIVE:
            return record, []
        named = saying.replaces.id if saying.replaces else None
        conflicts = [old for old in around.conflicts if old.id != named]
        said_for = self._scope(saying.statement)
        for old in conflicts:
            if self._late and old.said_at > record.said_at and old.visible_in(record.project):
                return self._change.retire(record, Status.SUPERSEDED, successor=old.id), []
        replaced, doubts = [], [old.id for old in around.doubts if is_new and old.id != named]
        for old_id in (*([named] if named else []), *(old.id for old in conflicts)):
            old, record = self._current(old_id), self._current(record.id)
            # A global memory that was repeated for this project alone.
            borrowed = record.project is None and old.project is not None and old.project == said_for
            stands = self._is_later(old, record) or (old.overrides and not borrowed)
            if old_id != named and not _may_replace(saying.authority, old):
                doubts.append(old_id)
            elif old.project is None and record.project is not None:
                self._override(record, old)
            elif old_id != named and old.project != record.project and stands:
                self._override(old, record)
            else:
                inherited = record._replace(pinned=record.pinned or (old.pinned and not borrowed))
                if inherited != record:
                    self._change.update(record, inherited, EventAction.PINNED)
                quote = saying.statement.quote
                replaced.append(self._change.retire(old, Status.SUPERSEDED, successor=record.id, quote=quote))
        for old_id in doubts:
            self._contest(self._current(record.id), self._current(old_id))
        return self._current(record.id) if conflicts or named or doubts else record, replaced

    def _is_later(self, old: Record, record: Record) -> bool:
        return self._late and old.said_at > record.said_at

    def _override(self, exception: Record, rule: Record) -> None:
        if rule.id not in exception.overrides:
            self._change.update(
                exception, exception._replace(overrides=(*exception.overrides, rule.id)), EventAction.OVERRIDES
            )

    def _contest(self, new: Record, old: Record) -> None:
        # What is said for one project must not weaken a global memory in the others.
        for record, rival in ((new, old), (old, new))[: 1 + new.visible_in(old.project)]:
            if rival.id not in record.rivals:
                self._change.update(record, with_rivals(record, (*record.rivals, rival.id)), EventAction.CONTESTED)

    def _current(self, memory_id: str) -> Record:
        return self._db.records.get_many([memory_id])[memory_id]


def _may_replace(authority: Authority, old: Record) -> bool:
    if old.pinned:
        return authority is Authority.REQUESTED
    return authority > Authority.HEARSAY or old.kind in FINDING_KINDS
