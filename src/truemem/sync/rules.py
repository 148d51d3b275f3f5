"""Importing statements that have no history: the items of a list, or another agent's notes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from truemem.arguments import as_text
from truemem.errors import InputError
from truemem.files import bad_line
from truemem.globs import cover
from truemem.memories.edit import requested_statement, was_forgotten
from truemem.memories.operation import Operation
from truemem.memories.save import Authority, SaveRequest, save
from truemem.models import FACT_KINDS, Action, Author, Reach, Scope, Statement
from truemem.projects.registry import Project, project_with_key
from truemem.redact import redact
from truemem.sync.found_rules import Rule
from truemem.sync.merge import ImportStatus, ImportSummary
from truemem.text.times import EPOCH


class _Siblings:
    """The ids of one import's memories, which never replace each other."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._in_projects: set[str] = set()

    def add(self, memory_id: str, project: str | None) -> None:
        self._all.add(memory_id)
        if project:
            self._in_projects.add(memory_id)

    def of(self, project: str | None) -> set[str]:
        # A project's rule cannot replace a global one. It becomes its exception, as in the store that exported both.
        return self._in_projects if project else self._all


def import_rules(
    op: Operation, rules: Sequence[Rule], folder: str, scope: Scope | None, *, by_agent: bool, source: str
) -> ImportSummary:
    """Save rules for `folder`'s project, unless they or `scope` say otherwise. An agent's never replace the user's."""
    project_of, summary = cache(op.projects.recorded), ImportSummary()
    kept = [rule for rule in rules if redact(rule.text).strip()]
    prepared = [(rule, project_of(rule.folder or folder), _statement(rule, scope)) for rule in kept]
    authority = Authority.AGENT if by_agent else Authority.SAID
    with op.transaction(searches=True), op.db.records.cached():
        siblings = _Siblings()
        # Those that an earlier import of the file stored, wherever in it they stand.
        for _, project, statement in prepared:
            for record in op.db.records.same_text(statement.text, _key(project, statement)):
                siblings.add(record.id, record.project)
        for rule, project, statement in prepared:
            key = _key(project, statement)
            session = " ".join([f"import into {key}", *statement.paths])
            if status := _reason_to_skip(op, statement, key, session):
                summary.count(status)
                continue
            # Each has its own time, which keeps the order of the file.
            now = op.clock()
            change = op.new_change(source, at=min(rule.at or now, now), number=summary.change)
            summary.change = change.begin()
            author = Author.AGENT if by_agent and key and statement.kind in FACT_KINDS else Author.USER
            request = SaveRequest(statement, authority, late=True, siblings=siblings.of(key), author=author)
            outcome = save(op._replace(project=project, change=change), request)
            siblings.add(outcome.memory.id, outcome.memory.project)
            op.db.fingerprints.mark_seen(session, statement.text, change.at, change=change.number, lasting=True)
            summary.count(
                ImportStatus.KNOWN if outcome.action is Action.REINFORCED else ImportStatus.NEW, outcome.memory.project
            )
            summary.replaced += [memory.text for memory in outcome.replaced]
    return summary


def _key(project: Project, statement: Statement) -> str | None:
    return project.key if statement.scope is Scope.PROJECT else None


def _reason_to_skip(op: Operation, statement: Statement, project: str | None, session: str) -> ImportStatus | None:
    text = statement.text
    if op.projects.paused_by(project_with_key(project)):
        return ImportStatus.PAUSED
    if any(
        record.is_active and cover(record.paths, statement.paths) for record in op.db.records.same_text(text, project)
    ):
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
    # An export's heading does not say whether anyone chose to make its items global.
    reach = None if scope is None and rule.scope is Scope.GLOBAL else Reach.GIVEN
    scope = scope or rule.scope or Scope.PROJECT
    return replace(statement, scope=scope, explicit=False, reach=reach, paths=rule.paths, until=rule.until)
