"""An agent's request to remember. A rule needs the user's own words behind it, so that no web page can plant one."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from truemem.capture import classify, extract
from truemem.compare import compare
from truemem.errors import InputError
from truemem.memories.edit import find_replaceable, with_scope
from truemem.memories.observe import hashed_terms
from truemem.memories.operation import Operation
from truemem.memories.save import Authority, SaveRequest, save
from truemem.models import (
    FINDING_KINDS,
    PERSONAL_KINDS,
    RULE_KINDS,
    Outcome,
    Record,
    Relation,
    Scope,
    Statement,
    Status,
)
from truemem.redact import holds_personal_data
from truemem.store.conversations import UserMessage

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


def propose(
    op: Operation,
    statement: Statement,
    scope: Scope | None,
    replaces: str | None,
    *,
    subagent: bool,
    session: str | None,
) -> Outcome:
    """Save what an agent asks for, or leave a candidate. `session` is where the user's messages are, if known."""
    old = find_replaceable(op, replaces)
    statement = replace(with_scope(statement, scope, op.project, old), explicit=False, confidence=_AGENT_CONFIDENCE)
    if holds_personal_data(statement.text):
        raise InputError('that holds personal data, which only the user can have kept, by saying "remember that ..."')
    support = None if subagent else _find_support(op, statement, session)
    if support:
        request = _confirming(statement, old, support)
    elif not subagent and (_is_harmless(statement, old) or _settles_rivals(op, statement, old)):
        request = SaveRequest(statement, Authority.AGENT, replaces=old, confirmer="agent")
    else:
        doubtful = replace(statement, sure=False, confidence=_DOUBTFUL_CONFIDENCE)
        request = SaveRequest(doubtful, Authority.AGENT, proposed=True)
    outcome = save(op, request)
    for candidate in _candidates(support.gave if support else []):
        if candidate.id != outcome.memory.id:
            op.db.records.delete(candidate.id)
    return outcome


def _find_support(op: Operation, statement: Statement, session: str | None) -> _Support | None:
    """The user's message that best supports the statement, if any does."""
    if session is None:
        messages = op.db.conversations.messages_since(op.project_key, op.now - _LATELY)
    else:
        messages = op.db.conversations.messages_in(session)
    words = hashed_terms(statement.text)
    addresses = hashed_terms(" ".join(_ADDRESS.findall(statement.text)))

    def coverage(message: UserMessage) -> float:
        return len(words & message.terms) / max(1, len(words))

    for message in sorted(messages, key=coverage, reverse=True):
        gave = list(op.db.records.get_many(message.memories).values())
        needed = _SUPPORT_WHEN_ASKED if _candidates(gave) else _SUPPORT
        if coverage(message) >= needed and addresses <= message.terms:
            contradicts = any(compare(statement.text, record.text) is Relation.CONFLICT for record in gave)
            swaps = any(_swaps_a_word(words, record, message) for record in gave)
            return None if contradicts or swaps else _Support(message.terms, gave)
    return None


def _confirming(statement: Statement, old: Record | None, support: _Support) -> SaveRequest:
    words, gave = hashed_terms(statement.text), support.gave
    closest = max(_candidates(gave), key=lambda record: len(words & hashed_terms(record.text)), default=None)
    # The message may already have given a memory, to which the agent adds nothing that the user said.
    for record in gave:
        own = hashed_terms(record.text)
        if record.is_active and not old and own and own & support.terms == words & support.terms:
            statement = replace(statement, text=record.text, kind=record.kind)
    return SaveRequest(statement, Authority.SAID, replaces=old, confirms=closest, confirmer="agent")


def _settles_rivals(op: Operation, statement: Statement, old: Record | None) -> bool:
    """Whether it only chooses between two memories that may conflict, and so adds nothing to what the user said."""
    if old is None or old.pinned:
        return False
    rivals = [*op.db.records.get_many(old.rivals).values(), *op.db.records.rivals_of(old.id)]
    return any(compare(statement.text, rival.text) is Relation.DUPLICATE for rival in rivals)


def _candidates(records: list[Record]) -> list[Record]:
    return [record for record in records if record.status is Status.CANDIDATE]


def _swaps_a_word(words: frozenset[int], record: Record, message: UserMessage) -> bool:
    """Whether all its support is a stored rule, with a word that the user never said in place of one they did."""
    own = hashed_terms(record.text)
    is_variant = words & message.terms < own and not words <= message.terms
    return record.is_active and record.kind in RULE_KINDS and is_variant


def _is_harmless(statement: Statement, old: Record | None) -> bool:
    """Whether it is a fact about this project. A rule is still one if the agent labels it a fact."""
    if statement.kind in PERSONAL_KINDS or statement.scope is Scope.GLOBAL:
        return False
    if old and (old.pinned or old.kind not in FINDING_KINDS or old.project is None):
        return False
    return not any(found.kind in RULE_KINDS for found in (classify(statement.text), *extract(statement.text)))
