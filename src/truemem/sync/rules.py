"""Importing statements that have no history: the items of a list, or another agent's notes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from truemem.arguments import as_text
from truemem.errors import InputError
from truemem.files import bad_line
from truemem.memories.edit import requested_statement
from truemem.memories.observe import was_forgotten
from truemem.memories.operation import Operation
from truemem.memories.save import Authority, SaveRequest, save
from truemem.models import Action, Scope, Statement
from truemem.redact import redact
from truemem.sync.markdown import Rule
from truemem.sync.merge import ImportStatus, ImportSummary
from truemem.text.times import EPOCH

MAX_RULES = 5000


def import_rules(
    op: Operation, rules: Sequence[Rule], folder: str, scope: Scope | None, *, by_agent: bool, source: str
) -> ImportSummary:
    """Save rules for `folder`'s project, unless they or `scope` say otherwise. An agent's never replace the user's."""
    if len(rules) > MAX_RULES:
        raise bad_line(rules[MAX_RULES].path, rules[MAX_RULES].line, f"one import takes {MAX_RULES:,} rules at most")
    project_of, summary = cache(op.projects.recorded), ImportSummary()
    kept = [rule for rule in rules if redact(rule.text).strip()]
    prepared = [(rule, project_of(rule.folder or folder), _statement(rule, scope)) for rule in kept]
    authority = Authority.AGENT if by_agent else Authority.SAID
    with op.transaction(searches=True):
        for rule, project, statement in prepared:
            key = project.key if statement.scope is Scope.PROJECT else None
            session = f"import into {key}"
            if status := _reason_to_skip(op, statement.text, key, session):
                summary.count(status)
                continue
            # Each has its own time, which keeps the order of the file.
            now = op.clock()
            change = op.new_change(source, at=min(rule.at or now, now), number=summary.change)
            summary.change = change.begin()
            outcome = save(op._replace(project=project, change=change), SaveRequest(statement, authority, late=True))
            op.db.fingerprints.mark_seen(session, statement.text, change.at, change=change.number, lasting=True)
            summary.count(ImportStatus.KNOWN if outcome.action is Action.REINFORCED else ImportStatus.NEW, key)
            summary.replaced += [memory.text for memory in outcome.replaced]
    return summary


def _reason_to_skip(op: Operation, text: str, project: str | None, session: str) -> ImportStatus | None:
    if project and op.db.pauses.is_paused(project):
        return ImportStatus.PAUSED
    if any(record.is_active for record in op.db.records.same_text(text, project)):
        return ImportStatus.KNOWN
    if was_forgotten(op, text, project):
        return ImportStatus.FORGOTTEN
    # An earlier import may have merged it with a memory in other words.
    return ImportStatus.KNOWN if op.db.fingerprints.was_seen(session, text, EPOCH) else None


def _statement(rule: Rule, scope: Scope | None) -> Statement:
    try:
        statement = requested_statement(as_text("rule", rule.text), rule.kind)
    except InputError as error:
        raise bad_line(rule.path, rule.line, error) from None
    return replace(statement, scope=scope or rule.scope or Scope.PROJECT, explicit=False)
