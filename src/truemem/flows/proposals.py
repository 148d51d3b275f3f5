"""An agent's request to remember. A rule needs the user's own words behind it, so that no web page can plant one."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from truemem.compare import compare
from truemem.errors import InputError
from truemem.flows.change import Change
from truemem.flows.curation import Curator, requested
from truemem.flows.intake import Authority, Intake, Saying
from truemem.flows.listening import hashed_terms
from truemem.flows.projects import Project, key_of
from truemem.flows.workspace import Workspace
from truemem.models import (
    FINDING_KINDS,
    PERSONAL_KINDS,
    RULE_KINDS,
    Kind,
    Outcome,
    Record,
    Relation,
    Scope,
    Statement,
    Status,
)
from truemem.redact import holds_personal_data
from truemem.store.conversations import Heard

#: The share of a statement's words that one message must hold.
_SUPPORT = 0.6
#: Less will do where we asked the agent to reword that message so that it stands alone.
_SUPPORT_WHEN_ASKED = 0.34
#: An MCP server is not told the conversation, so it goes by what hooks have just heard in the project.
_LATELY = timedelta(hours=1)
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+")
_AGENT_CONFIDENCE = 0.8
_DOUBTFUL_CONFIDENCE = 0.5


class _Support(NamedTuple):
    """A message of the user's, and what was stored from it."""

    terms: frozenset[int]
    gave: list[Record]


class Proposals:
    def __init__(self, workspace: Workspace, project: Project | None, session: str, source: str) -> None:
        self._workspace = workspace
        self._project = project
        self._session = session
        self._source = source

    def remember(
        self, text: str, kind: Kind | None, scope: Scope | None, replaces: str | None, *, subagent: bool, attached: bool
    ) -> Outcome:
        """`attached` tells that the session is the one in which the user's messages are heard."""
        workspace, project = self._workspace, self._project
        curator = Curator(workspace, self._source, self._session)
        statement = requested(text, kind, scope, project, curator.replaceable(replaces, project))
        if holds_personal_data(statement.text):
            raise InputError(
                'that holds personal data, which only the user can have kept, by saying "remember that ..."'
            )
        workspace.searcher.refresh()
        with workspace.transaction():
            old = curator.replaceable(replaces, project)
            support = None if subagent else self._support(statement, attached=attached)
            statement = replace(statement, explicit=False, confidence=_AGENT_CONFIDENCE)
            if support is not None:
                saying = self._confirming(statement, old, support)
            elif not subagent and (_is_harmless(statement, old) or self._settles(statement, old)):
                saying = Saying(statement, Authority.HEARSAY, replaces=old, confirmer="agent")
            else:
                doubtful = replace(statement, sure=False, confidence=_DOUBTFUL_CONFIDENCE)
                saying = Saying(doubtful, Authority.HEARSAY, proposed=True)
            change = Change(workspace, f"agent in {self._source}", session=self._session)
            outcome = Intake(workspace, change, project).take(saying)
            for candidate in _candidates(support.gave if support else []):
                if candidate.id != outcome.memory.id:
                    workspace.db.records.delete(candidate.id)
            workspace.db.facts.note_activity(self._source, change.at, heard=False, captured=True, delivered=False)
            return outcome

    def _support(self, statement: Statement, *, attached: bool) -> _Support | None:
        """The user's message that best supports the statement, if any does."""
        db, words = self._workspace.db, hashed_terms(statement.text)
        since = self._workspace.now() - _LATELY
        conversations, project = db.conversations, key_of(self._project)
        heard = conversations.heard_in(self._session) if attached else conversations.heard_lately(project, since)
        addresses = hashed_terms(" ".join(_ADDRESS.findall(statement.text)))

        def coverage(message: Heard) -> float:
            return len(words & message.terms) / max(1, len(words))

        for message in sorted(heard, key=coverage, reverse=True):
            gave = list(db.records.get_many(message.memories).values())
            needed = _SUPPORT_WHEN_ASKED if _candidates(gave) else _SUPPORT
            if coverage(message) >= needed and addresses <= message.terms:
                contradicts = any(compare(statement.text, record.text) is Relation.CONFLICT for record in gave)
                swaps = any(_swaps_a_word(words, record, message) for record in gave)
                return None if contradicts or swaps else _Support(message.terms, gave)
        return None

    def _confirming(self, statement: Statement, old: Record | None, support: _Support) -> Saying:
        words, gave = hashed_terms(statement.text), support.gave
        closest = max(_candidates(gave), key=lambda record: len(words & hashed_terms(record.text)), default=None)
        # The message may already have given a memory, to which the agent adds nothing that the user said.
        for record in gave:
            own = hashed_terms(record.text)
            if record.status is Status.ACTIVE and not old and own and own & support.terms == words & support.terms:
                statement = replace(statement, text=record.text, kind=record.kind)
        return Saying(statement, Authority.SAID, replaces=old, confirms=closest, confirmer="agent")

    def _settles(self, statement: Statement, old: Record | None) -> bool:
        """Choosing between two memories that may conflict adds nothing that the user has not said."""
        if old is None or old.pinned:
            return False
        records = self._workspace.db.records
        rivals = [*records.get_many(old.rivals).values(), *records.rivals_of(old.id)]
        return any(compare(statement.text, rival.text) is Relation.DUPLICATE for rival in rivals)


def _candidates(records: list[Record]) -> list[Record]:
    return [record for record in records if record.status is Status.CANDIDATE]


def _swaps_a_word(words: frozenset[int], record: Record, message: Heard) -> bool:
    """All its support is a stored rule, in which it puts a word that the user never said for one that they did."""
    own = hashed_terms(record.text)
    is_variant = words & message.terms < own and not words <= message.terms
    return record.status is Status.ACTIVE and record.kind in RULE_KINDS and is_variant


def _is_harmless(statement: Statement, old: Record | None) -> bool:
    """A fact about this project. A rule is still one if the agent labels it a fact."""
    from truemem.capture import classify, extract

    if statement.kind in PERSONAL_KINDS or statement.scope is Scope.GLOBAL:
        return False
    if old and (old.pinned or old.kind not in FINDING_KINDS or old.project is None):
        return False
    return not any(found.kind in RULE_KINDS for found in (classify(statement.text), *extract(statement.text)))
