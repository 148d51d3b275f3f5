"""Saving one statement: finding the memories like it, and storing it as a repeat, a correction or something new."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from truemem.compare import compare, search_hints
from truemem.memories import strength
from truemem.memories.operation import Operation
from truemem.models import (
    FINDING_KINDS,
    Action,
    EventAction,
    Kind,
    Outcome,
    Record,
    Relation,
    Scope,
    Statement,
    Status,
    fingerprint,
)
from truemem.projects import named_files
from truemem.text.terms import terms

_NEAREST = 8
#: "Actually, make that 8080" shares few words with what it corrects, which is usually the last thing said.
_LATEST = 2
#: What a candidate keeps of its own when it becomes active.
_KEPT_FROM_CANDIDATE = ("id", "session", "created_at", "frequency", "times_said")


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


@dataclass(slots=True)
class Similar:
    """The stored memories that are like a statement, by how it stands to them."""

    #: Active memories and candidates that say the same, the best to keep first.
    duplicates: list[Record] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)
    #: Those that it may conflict with.
    rivals: list[Record] = field(default_factory=list)
    #: Those with the same text that are out of use.
    retired: list[Record] = field(default_factory=list)
    novelty: float = 1.0


def save(op: Operation, request: SaveRequest) -> Outcome:
    """Store a statement in the operation's project, as part of its change."""
    similar = find_similar(op, request.statement.text, op.project_key, op.change.at)
    return _Saver(op, request, similar).save()


def resolve_imported(op: Operation, record: Record, similar: Similar) -> list[Record]:
    """Resolve the conflicts of a memory that came from another store. Returns the memories that it replaced."""
    statement = Statement(record.text, record.kind, record.scope, record.confidence, sure=True)
    return _Saver(op, SaveRequest(statement, Authority.SAID, late=True), similar).resolve(record, is_new=True)[1]


def find_similar(op: Operation, text: str, project: str | None, at: datetime) -> Similar:
    """Compare a text with the nearest and the latest memories that a project sees."""
    records = op.db.records
    nearest = op.searcher.neighbours(text, project=project, limit=_NEAREST, hints=search_hints(text))
    cosines = {neighbour.id: neighbour.cosine for neighbour in nearest}
    near = records.get_many(cosines)
    ranked = [near[id_] for id_ in cosines if id_ in near]
    others = [*records.same_text(text, project), *ranked, *records.latest(project, _LATEST)]
    found, own_terms, own_fingerprint = Similar(), set(terms(text)), fingerprint(text)
    for record in {other.id: other for other in others}.values():
        status, identical = op.current(record, at).status, fingerprint(record.text) == own_fingerprint
        # What was said long before a candidate was made is no closer to it than what is said long after.
        is_far_ahead = status is Status.CANDIDATE and record.created_at - at >= strength.CANDIDATE_LIFE
        if is_far_ahead or strength.is_lapsed(record, at):
            continue
        if status not in {Status.ACTIVE, Status.CANDIDATE}:
            if identical:
                found.retired.append(record)
            continue
        cosine = cosines.get(record.id)
        relation = Relation.DUPLICATE if identical else compare(text, record.text, cosine=cosine)
        if relation is Relation.DUPLICATE:
            found.duplicates.append(record)
        elif status is Status.ACTIVE:
            if relation is Relation.CONFLICT:
                found.conflicts.append(record)
            elif relation is Relation.UNSURE:
                found.rivals.append(record)
            found.novelty = min(found.novelty, 1 - _similarity(own_terms, set(terms(record.text)), cosine))
    found.duplicates.sort(key=lambda other: (other.status is Status.CANDIDATE, other.project is not None))
    return found


def _similarity(ours: set[str], theirs: set[str], cosine: float | None) -> float:
    jaccard = len(ours & theirs) / max(1, len(ours | theirs))
    return jaccard if cosine is None else (jaccard + max(0.0, cosine)) / 2


class _Saver:
    def __init__(self, op: Operation, request: SaveRequest, similar: Similar) -> None:
        self._op, self._db, self._change = op, op.db, op.change
        self._request, self._statement, self._similar = request, request.statement, similar
        #: The project that the statement is for, or None if it is for all.
        self._scope = op.project_key if request.statement.scope is Scope.PROJECT else None
        self._named = request.replaces.id if request.replaces else None

    def save(self) -> Outcome:
        request = self._request
        duplicates = [other for other in self._similar.duplicates if other.id != self._named]
        same = duplicates[0] if duplicates else None
        action = Action.STORED
        if same and same.is_active:
            record, action = self._repeat(same), Action.REINFORCED
            if not self._statement.sure:
                return Outcome(record.public(), action)
            self._similar.conflicts += self._exceptions_to(record)
        elif self._statement.sure:
            record = self._activate(request.confirms or same, request.confirmer)
        else:
            record = self._repeat(same) if same else self._propose()
            # An agent's proposal is not one of the times that the user said it.
            times_said = record.times_said - 1 if record.proposed else record.times_said
            if times_said < strength.PROMOTION_TIMES_SAID:
                return Outcome(record.public(), Action.CANDIDATE)
            record = self._activate(record, "repetition")
        for other in [*duplicates, request.confirms]:
            if other and other.status is Status.CANDIDATE and other.id != record.id:
                self._db.records.delete(other.id)
        record, replaced = self.resolve(record, is_new=action is Action.STORED)
        return Outcome(record.public(), Action.SUPERSEDED if replaced else action, tuple(r.public() for r in replaced))

    def _exceptions_to(self, rule: Record) -> list[Record]:
        """This project's exceptions to a global rule, which saying the rule here ends even if they share no word."""
        if rule.project or not self._scope:
            return []
        known = {old.id for old in self._similar.conflicts}
        exceptions = self._db.records.exceptions(self._scope)
        return [old for old in exceptions if rule.id in old.overrides and old.id not in known]

    def _new_record(self, status: Status) -> Record:
        statement, at, project = self._statement, self._change.at, self._op.project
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
            files=named_files(statement.text, project.root) if project and self._scope else (),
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
        return self._write(retired, revived._replace(kind=new.kind, files=new.files, overrides=()), EventAction.STORED)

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
        if by_user and statement.sure and statement.scope is Scope.GLOBAL and same.project is not None:
            new = new._replace(project=None, overrides=(), files=())
        if by_user and statement.sure and same.kind is Kind.EPISODIC and statement.kind not in FINDING_KINDS:
            # What is now said as a rule or a decision must not fade with the episode.
            new = new._replace(kind=statement.kind)
        new = new._replace(pinned=same.pinned or request.pin)
        return same if new == same else self._change.update(same, new, EventAction.REINFORCED, statement.quote)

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
            if self._is_later(old, record) and old.visible_in(record.project):
                return self._change.retire(record, Status.SUPERSEDED, successor=old.id), []
        contested = [old.id for old in conflicts]
        if self._named:
            contested.insert(0, self._named)
        rivals = [old.id for old in self._similar.rivals if is_new and old.id != self._named]
        replaced = []
        for old_id in contested:
            old = self._stored(old_id)
            if old_id != self._named and not self._may_replace(old):
                rivals.append(old_id)
            elif gone := self._win(self._stored(record.id), old):
                replaced.append(gone)
        for old_id in rivals:
            new, old = self._stored(record.id), self._stored(old_id)
            self._add_rival(new, old)
            # What is said for one project must not weaken a global memory in the others.
            if new.visible_in(old.project):
                self._add_rival(old, new)
        return self._stored(record.id) if contested or rivals else record, replaced

    def _may_replace(self, old: Record) -> bool:
        if old.pinned:
            return self._request.authority is Authority.REQUESTED
        return self._request.authority > Authority.AGENT or old.kind in FINDING_KINDS

    def _win(self, record: Record, old: Record) -> Record | None:
        """Replace `old` and return it or, if the two can hold in different places, make one an exception."""
        if old.project is None and record.project is not None:
            self._add_exception(record, old)
            return None
        # A global memory that was repeated for this project alone.
        borrowed = record.project is None and old.project is not None and old.project == self._scope
        stands = self._is_later(old, record) or (old.overrides and not borrowed)
        if old.id != self._named and old.project != record.project and stands:
            self._add_exception(old, record)
            return None
        if old.pinned and not (record.pinned or borrowed):
            self._change.update(record, record._replace(pinned=True), EventAction.PINNED)
        return self._change.retire(old, Status.SUPERSEDED, successor=record.id, quote=self._statement.quote)

    def _is_later(self, old: Record, record: Record) -> bool:
        return self._request.late and old.said_at > record.said_at

    def _add_exception(self, exception: Record, rule: Record) -> None:
        if rule.id not in exception.overrides:
            new = exception._replace(overrides=(*exception.overrides, rule.id))
            self._change.update(exception, new, EventAction.OVERRIDES)

    def _add_rival(self, record: Record, rival: Record) -> None:
        if rival.id not in record.rivals:
            new = strength.with_rivals(record, (*record.rivals, rival.id))
            self._change.update(record, new, EventAction.CONTESTED)

    def _stored(self, memory_id: str) -> Record:
        return self._db.records.get_many([memory_id])[memory_id]
