"""Importing statements that have no history: the items of a list, or another agent's notes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError
from truemem.flows.arguments import as_text
from truemem.flows.change import Change
from truemem.flows.curation import requested
from truemem.flows.intake import Authority, Intake, Saying
from truemem.flows.projects import Project
from truemem.flows.services import Services
from truemem.flows.transfer.summary import Fate, Summary
from truemem.flows.transfer.text_files import bad_line
from truemem.models import Action, Kind, Scope, Statement, Status
from truemem.redact import redact

MAX_RULES = 5000
_EVER = datetime.fromtimestamp(0, UTC)


class Rule(NamedTuple):
    text: str
    #: Where it was read.
    path: Path = Path()
    line: int = 1
    kind: Kind | None = None
    scope: Scope | None = None
    #: Its project, if not the one that the import is for.
    folder: str | None = None
    at: datetime | None = None


def import_rules(
    services: Services, rules: Sequence[Rule], folder: str, scope: Scope | None, authority: Authority, source: str
) -> Summary:
    """A rule stays in the project unless it or `scope` says otherwise: a repository's rules are not everyone's."""
    if len(rules) > MAX_RULES:
        raise bad_line(rules[MAX_RULES].path, rules[MAX_RULES].line, f"one import takes {MAX_RULES:,} rules at most")
    with services.operation() as workspace:
        services.require_active(None)
        project_of, db, summary = cache(services.projects.recorded), workspace.db, Summary()
        placed = [(rule, project_of(rule.folder or folder)) for rule in rules if redact(rule.text).strip()]
        if scope is not Scope.GLOBAL and any(rule.folder is None for rule in rules):
            services.require_active(folder)
        statements = [_statement(rule, scope, project) for rule, project in placed]
        workspace.searcher.refresh()
        with workspace.transaction():
            for (rule, project), statement in zip(placed, statements, strict=True):
                key = project.key if statement.scope is Scope.PROJECT else None
                # Sightings also know a rule that was merged with a memory in other words.
                session, at = f"import into {key}", min(rule.at or workspace.now(), workspace.now())
                same = [r for r in db.records.same_text(statement.text, key) if not db.history.was_taken_back(r)]
                if key and db.pauses.is_paused(key):
                    summary.count(Fate.PAUSED)
                elif any(r.status is Status.ACTIVE for r in same):
                    summary.count(Fate.KNOWN)
                elif services.listener.was_forgotten(statement.text, key):
                    summary.count(Fate.FORGOTTEN)
                elif db.sightings.seen(session, statement.text, _EVER):
                    summary.count(Fate.KNOWN)
                else:
                    change = Change(workspace, source, at=at, number=summary.change)
                    summary.change = change.number
                    outcome = Intake(workspace, change, project, late=True).take(Saying(statement, authority))
                    db.sightings.note(session, statement.text, at, change=change.number, lasting=True)
                    summary.count(Fate.KNOWN if outcome.action is Action.REINFORCED else Fate.NEW, key)
                    summary.replaced += [memory.text for memory in outcome.replaced]
        return summary


def _statement(rule: Rule, scope: Scope | None, project: Project) -> Statement:
    try:
        statement = requested(
            as_text("rule", rule.text), rule.kind, scope or rule.scope or Scope.PROJECT, project, None
        )
    except InputError as error:
        raise bad_line(rule.path, rule.line, error) from None
    return replace(statement, explicit=False)
