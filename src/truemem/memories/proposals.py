"""An agent's requests to remember and to forget. Its wording wins, but a rule needs the user behind it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from truemem.capture import reach_of
from truemem.compare import compare
from truemem.errors import InputError
from truemem.memories import edit
from truemem.memories.backing import Backing, closest, hashed_terms
from truemem.memories.findings import is_finding, quotes_a_success
from truemem.memories.operation import Operation
from truemem.memories.placing import with_folders
from truemem.memories.save import Authority, SaveRequest, save
from truemem.memories.similar import find_similar
from truemem.models import (
    FACT_KINDS,
    PERSONAL_KINDS,
    Action,
    Author,
    Intent,
    Kind,
    Outcome,
    Reach,
    Record,
    Relation,
    Scope,
    Statement,
    Status,
)
from truemem.redact import holds_personal_data
from truemem.store.conversations import UserMessage
from truemem.triggers.patterns import as_patterns

_AGENT_CONFIDENCE = 0.8
_DOUBTFUL_CONFIDENCE = 0.5
_TIED = (Reach.PROJECT, Reach.PACKAGE)
_UNIVERSAL = (Reach.GENERAL, Reach.EVERYWHERE)


class Proposal(NamedTuple):
    """An agent's call of `remember`. `kind` and `scope` are None unless it named them."""

    statement: Statement
    kind: Kind | None
    scope: Scope | None
    replaces: str | None


def propose(op: Operation, proposal: Proposal, backing: Backing | None) -> Outcome:
    """Save what an agent asks for, or leave a candidate. A sub-agent has no backing."""
    old = edit.find_replaceable(op, proposal.replaces)
    statement = edit.with_scope(proposal.statement, proposal.scope, op.project, old)
    statement = replace(statement, explicit=False, confidence=_AGENT_CONFIDENCE)
    if holds_personal_data(statement.text):
        raise InputError('that holds personal data, which only the user can have kept, by saying "remember that ..."')
    if backing and backing.has_fetched:
        # A page could have every call of some command held.
        statement = replace(statement, commands=())
    if backing and backing.typed_every_address(statement.text):
        outcome = _Decision(op, proposal._replace(statement=statement), old, backing).carry_out()
        if outcome:
            return outcome
    if proposal.scope is None and old is None and reach_of(statement.text, statement.kind) not in _UNIVERSAL:
        statement = _in_project(op, statement)
    doubtful = replace(statement, sure=False, confidence=_DOUBTFUL_CONFIDENCE)
    return save(op, SaveRequest(doubtful, Authority.AGENT, proposed=True))


def forget(op: Operation, record: Record, backing: Backing) -> Record:
    """Forget a memory for an agent. If this turn's message made it, what it replaced holds again."""
    if not (backing.may_forget(record) or _yields_to_a_rival(op, record, backing)):
        raise InputError(
            "no message of the user's asks for that, so it stays. "
            f"They can ask you to forget it, or run `truemem forget {record.short_id}`"
        )
    if record in backing.just_stored():
        for replaced in op.db.records.replaced_by(record.id):
            edit.restore(op, replaced.id)
    return edit.forget(op, record.id)


class _Decision:
    """The ways in which a proposal can take effect, tried in turn."""

    def __init__(self, op: Operation, proposal: Proposal, old: Record | None, backing: Backing) -> None:
        self._op, self._proposal, self._old, self._backing = op, proposal, old, backing
        self._statement, self._text = proposal.statement, proposal.statement.text
        self._support = backing.support_for(self._text)

    def carry_out(self) -> Outcome | None:
        """What became of it, or None if only the user can confirm it."""
        backing = self._backing
        if outcome := self._amend():
            return outcome
        if self._op.settings.review_all and not backing.says(Intent.SAVE):
            return None
        finding = self._as_finding()
        is_trusted = backing.trusts(self._text) and not (finding and self._is_beside_the_point(finding))
        may_replace = self._old is None or backing.may_replace(self._old, self._text, self._support)
        if (self._support or is_trusted) and may_replace:
            return self._save_for_the_user(self._support or backing.message)
        if self._old and (winner := self._chosen_rival(self._old)):
            request = SaveRequest(replace(self._statement, scope=winner.scope), Authority.AGENT, replaces=self._old)
            return save(self._op, request._replace(confirmer="agent"))
        if finding:
            request = SaveRequest(finding, Authority.AGENT, replaces=self._old, author=Author.AGENT)
            return save(self._op, request._replace(confirmer="agent"))
        return None

    def _amend(self) -> Outcome | None:
        """Reword or narrow what this turn's message made, or narrow an earlier memory at the user's word."""
        op, backing, statement, old = self._op, self._backing, self._statement, self._old
        record = old if old in backing.just_stored() else backing.reworded_by(self._text)
        if record is None:
            return self._narrow()
        if backing.has_fetched:
            # Whatever it would add or take away may come from a page.
            is_same = old is None and self._support is not None
            return Outcome(record.public(), Action.REINFORCED) if is_same else None
        if record is old:
            old = None
        if old and not backing.may_replace(old, self._text, self._support):
            return None
        # An exception to another project's rule does not become the rule for all.
        scope = record.scope if record.overrides else self._placed(record).scope
        changed_scope = None if scope is record.scope else scope
        edits = edit.Edits(self._text, self._proposal.kind, changed_scope, statement.paths or None, statement.until)
        amended = edit.edit(op, record.id, edits._replace(commands=statement.commands or None))
        # The new words may repeat or contradict another memory.
        same = replace(statement, kind=amended.kind, scope=scope, reach=amended.reach, paths=amended.paths)
        may_change = partial(backing.may_replace, text=self._text, support=self._support)
        outcome = save(op, SaveRequest(same, Authority.AGENT, replaces=old, may_change=may_change))
        if outcome.action is Action.REINFORCED and (amended.text, scope) != (record.text, record.scope):
            return replace(outcome, action=Action.STORED, reason="")
        return outcome

    def _narrow(self) -> Outcome | None:
        op, statement = self._op, self._statement
        to_project = self._proposal.scope is Scope.PROJECT
        if not (to_project or statement.paths or statement.until or statement.commands):
            return None
        for same in find_similar(op, self._text, op.project_key, op.now).duplicates:
            scope = Scope.PROJECT if to_project and same.project is None else None
            paths = statement.paths if statement.paths and not same.paths else None
            until = statement.until if statement.until != same.until else None
            is_meant = same.is_active and self._old in (None, same) and (scope or paths or until)
            if is_meant and self._backing.may_limit(same, to_project=bool(scope), paths=paths or (), until=bool(until)):
                narrowed = edit.edit(op, same.id, edit.Edits(scope=scope, paths=paths, until=until))
                return self._with_commands(narrowed, Action.STORED)
            if statement.commands and same.is_active and self._old is None and not (same.pinned or is_meant):
                return self._with_commands(same, Action.REINFORCED)
        return None

    def _with_commands(self, record: Record, action: Action) -> Outcome:
        """Add the agent's triggers to a memory. They take nothing from it, so they need no word of the user's."""
        commands = as_patterns(list(dict.fromkeys((*record.commands, *self._statement.commands))))
        return Outcome(edit.edit(self._op, record.id, edit.Edits(commands=commands)).public(), action)

    def _save_for_the_user(self, message: UserMessage | None) -> Outcome:
        gave = self._backing.gave(message)
        said = closest(self._text, gave)
        if said and len(gave) > 1 and hashed_terms(said.text).isdisjoint(hashed_terms(self._text)):
            said = None
        statement = self._placed(said)
        if said and said.is_active and self._old is None and self._adds_nothing(said, message):
            statement = replace(statement, text=said.text, kind=said.kind)
        candidate = said if said and said.status is Status.CANDIDATE else None
        may_change = partial(self._backing.may_replace, text=self._text, support=self._support)
        request = SaveRequest(statement, Authority.SAID, replaces=self._old, confirms=candidate, confirmer="agent")
        return save(self._op, request._replace(may_change=may_change))

    def _adds_nothing(self, said: Record, message: UserMessage | None) -> bool:
        """Whether it has just the user's words that a memory from that message has."""
        typed = message.terms if message else frozenset()
        return bool(typed) and hashed_terms(said.text) & typed == hashed_terms(self._text) & typed

    def _placed(self, said: Record | None) -> Statement:
        """Give it its place and time: from the agent, or else from what the user's message gave."""
        op, statement, named = self._op, self._statement, self._proposal.scope
        if said:
            statement = replace(statement, paths=statement.paths or said.paths, until=statement.until or said.until)
        if op.project is None or named is Scope.PROJECT:
            return statement
        if op.projects.isolated_by(op.project):
            return _in_project(op, statement)
        if said and said.reach in (Reach.EVERYWHERE, Reach.SHARED):
            return replace(statement, scope=Scope.GLOBAL, reach=said.reach)
        if self._backing.says(Intent.EVERYWHERE) and not (said and said.is_active):
            return replace(statement, scope=Scope.GLOBAL, reach=Reach.EVERYWHERE)
        if self._may_be_global(said):
            # Like any guess, it stays here if it goes against another project's rule.
            return replace(statement, scope=Scope.GLOBAL, reach=Reach.GENERAL)
        return _in_project(op, statement, said.reach if said and said.reach in _TIED else None)

    def _may_be_global(self, said: Record | None) -> bool:
        """Whether the user's own words are behind it, and nothing in them ties it to this project."""
        is_tied = said is not None and said.reach in _TIED and said.kind in PERSONAL_KINDS
        is_in_their_words = self._support is not None or (said is not None and said.is_active and not said.project)
        if is_tied or not is_in_their_words or self._backing.says(Intent.HERE):
            return False
        if self._proposal.scope is Scope.GLOBAL or (self._old and self._old.project is None):
            return True
        is_general = said is not None and said.reach is Reach.GENERAL and not (said.is_active and said.project)
        return is_general and reach_of(self._text, self._statement.kind) not in _TIED

    def _as_finding(self) -> Statement | None:
        op, statement, old, backing = self._op, self._statement, self._old, self._backing
        if op.project is None or backing.has_fetched or (old and (old.author is not Author.AGENT or old.pinned)):
            return None
        commands = op.db.conversations.commands(backing.session) if backing.session else {}
        if self._proposal.kind is None and statement.kind in PERSONAL_KINDS and quotes_a_success(self._text, commands):
            statement = replace(statement, kind=Kind.PROCEDURAL)
        if self._proposal.scope is Scope.GLOBAL or not is_finding(statement, commands):
            return None
        return _in_project(op, statement, Reach.PROJECT)

    def _is_beside_the_point(self, finding: Statement) -> bool:
        """Whether a finding only happens to be saved in a turn in which we asked about something else."""
        message = self._backing.message
        if message is None or finding.kind is Kind.DECISION or not message.intent & Intent.ASKED:
            return False
        return not message.intent & Intent.SAVE and message.terms.isdisjoint(hashed_terms(self._text))

    def _chosen_rival(self, old: Record) -> Record | None:
        """The rival of `old` that the statement repeats. Choosing it adds nothing to what the user said."""
        for rival in _stronger_rivals(self._op, old, self._backing):
            if compare(self._text, rival.text).relation is Relation.DUPLICATE:
                return rival
        return None


def _yields_to_a_rival(op: Operation, record: Record, backing: Backing) -> bool:
    return not backing.has_fetched and bool(_stronger_rivals(op, record, backing))


def _stronger_rivals(op: Operation, old: Record, backing: Backing) -> list[Record]:
    """The rivals that an agent may prefer to a memory. Its own finding outweighs only a fact, and never by a page."""
    if old.pinned:
        return []
    rivals = [*op.db.records.get_many(old.rivals).values(), *op.db.records.rivals_of(old.id)]
    rivals = [rival for rival in rivals if rival.is_active and rival.visible_in(op.project_key)]
    if old.kind in FACT_KINDS and not backing.has_fetched:
        return rivals
    return [rival for rival in rivals if rival.author is not Author.AGENT]


def _in_project(op: Operation, statement: Statement, reach: Reach | None = None) -> Statement:
    if op.project is None:
        return statement
    reach = reach or reach_of(statement.text, statement.kind)
    # Only the user's saying it in a second project makes it global.
    reach = reach if reach in _TIED else Reach.DOUBTFUL
    statement = replace(statement, scope=Scope.PROJECT, reach=reach)
    return statement if statement.paths else with_folders(statement, op.project)
