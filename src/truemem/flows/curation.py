"""What the user asks to have done to memories: remember, accept, edit, pin, forget and restore."""

from dataclasses import replace
from pathlib import Path

from truemem.checkout import named_files
from truemem.errors import InputError
from truemem.flows.change import Change
from truemem.flows.lookup import find_stored
from truemem.flows.projects import Project
from truemem.flows.workspace import Workspace
from truemem.memories.strength import with_rivals
from truemem.models import MAX_MEMORY_CHARS, EventAction, Kind, Outcome, Record, Relation, Scope, Statement, Status
from truemem.redact import redact

_NO_PROJECT = "project scope needs a project; give its folder, or use global scope"


def memory_text(text: str) -> str:
    """`text` as it may be stored."""
    given = text.strip()
    if len(given) > MAX_MEMORY_CHARS:
        raise InputError(f"a memory holds at most {MAX_MEMORY_CHARS:,} characters; shorten it, or write a note")
    if not (kept := redact(given).strip()):
        raise InputError("there is nothing to remember: the text is empty, or all private")
    return kept[:MAX_MEMORY_CHARS]


def requested(
    text: str, kind: Kind | None, scope: Scope | None, project: Project | None, replaces: Record | None
) -> Statement:
    """The statement that a request makes. A correction stays where the memory that it replaces was."""
    from truemem.capture import classify

    statement = classify(memory_text(text), kind)
    if scope is Scope.PROJECT and project is None:
        raise InputError(_NO_PROJECT)
    inferred = replaces.scope if replaces else statement.scope
    return replace(statement, scope=scope or (inferred if project else Scope.GLOBAL))


class Curator:
    def __init__(self, workspace: Workspace, source: str, session: str | None = None) -> None:
        self._workspace = workspace
        self._source = source
        self._session = session

    def remember(
        self,
        text: str,
        kind: Kind | None,
        scope: Scope | None,
        project: Project | None,
        pin: bool,
        replaces: str | None,
    ) -> Outcome:
        from truemem.flows.intake import Authority, Intake, Saying

        statement = requested(text, kind, scope, project, self.replaceable(replaces, project))
        self._workspace.searcher.refresh()
        with self._workspace.transaction():
            saying = Saying(statement, Authority.REQUESTED, pin, self.replaceable(replaces, project))
            return Intake(self._workspace, self._change(), project).take(saying)

    def replaceable(self, memory_id: str | None, project: Project | None) -> Record | None:
        if memory_id is None:
            return None
        record = find_stored(self._workspace, memory_id)
        if not record.visible_in(project.key if project else None):
            raise InputError(f"{record.short_id} belongs to another project")
        if record.status is not Status.ACTIVE:
            raise InputError(f"{record.short_id} is {record.status}, and only an active memory can be replaced")
        return record

    def accept(self, memory_id: str) -> Outcome:
        from truemem.flows.intake import Authority, Intake, Saying

        self._workspace.searcher.refresh()
        with self._workspace.transaction():
            record = find_stored(self._workspace, memory_id)
            if record.status is not Status.CANDIDATE:
                raise InputError(f"{record.short_id} is not a candidate: it is {record.status}")
            statement = Statement(record.text, record.kind, record.scope, 1.0, sure=True, explicit=True, signals=3)
            where = record.project or record.origin
            intake = Intake(self._workspace, self._change(), Project(where, Path(where)) if where else None)
            return intake.take(Saying(statement, Authority.REQUESTED, record.pinned, confirms=record))

    def edit(
        self, memory_id: str, text: str | None, kind: Kind | None, scope: Scope | None, project: Project | None
    ) -> Record:
        """`project` is where a global memory goes when it is given project scope."""
        with self._workspace.transaction():
            old = find_stored(self._workspace, memory_id)
            new = old._replace(text=old.text if text is None else memory_text(text), kind=kind or old.kind)
            if scope is Scope.GLOBAL:
                # As an exception it contradicted those rules, and now it stands beside them.
                new = with_rivals(new, (*new.rivals, *new.overrides)) if new.overrides else new
                new = new._replace(project=None, overrides=(), files=())
            elif scope is Scope.PROJECT and old.project is None:
                if project is None:
                    raise InputError(_NO_PROJECT)
                new = new._replace(project=project.key)
            if new.project and (new.text, new.project) != (old.text, old.project):
                root = project.root if project and project.key == new.project else Path(new.project)
                new = new._replace(files=named_files(new.text, root))
            if new.text != old.text:
                new = new._replace(overrides=self._still_overridden(old.text, new))
                # Or a backfill would bring the old wording back beside the new.
                self._workspace.db.sightings.bury([old.text], old.project)
            return self._update(old, new, EventAction.EDITED)

    def _still_overridden(self, former_text: str, record: Record) -> tuple[str, ...]:
        """A rule is in force again once its exception is reworded so that it no longer contradicts it."""
        from truemem.compare import compare

        return tuple(
            rule.id
            for rule in self._workspace.db.records.get_many(record.overrides).values()
            if compare(former_text, rule.text) is not Relation.CONFLICT
            or compare(record.text, rule.text) in {Relation.CONFLICT, Relation.UNSURE}
        )

    def pin(self, memory_id: str, pinned: bool) -> Record:
        with self._workspace.transaction():
            old = find_stored(self._workspace, memory_id)
            if pinned and (status := self._workspace.live(old).status) is not Status.ACTIVE:
                advice = "accept" if status is Status.CANDIDATE else "restore"
                raise InputError(f"{old.short_id} is not active ({status}); {advice} it first")
            return self._update(
                old, old._replace(pinned=pinned), EventAction.PINNED if pinned else EventAction.UNPINNED
            )

    def forget(self, memory_id: str) -> Record:
        with self._workspace.transaction():
            record = find_stored(self._workspace, memory_id)
            if record.status is Status.FORGOTTEN:
                return record
            bury(self._workspace, record)
            if record.status is Status.CANDIDATE:
                self._workspace.db.facts.add("rejected")
            return self._change().retire(record, Status.FORGOTTEN)

    def restore(self, memory_id: str) -> Record:
        """Whatever replaced it stays too, since the two may not have conflicted at all."""
        with self._workspace.transaction():
            old = find_stored(self._workspace, memory_id)
            if old.status is Status.CANDIDATE:
                raise InputError(f"{old.short_id} is a candidate; accept it with `truemem review`")
            if self._workspace.live(old).status is Status.ACTIVE:
                return self._workspace.live(old)
            return self._update(old, old._replace(status=Status.ACTIVE, superseded_by=None), EventAction.RESTORED)

    def _update(self, old: Record, new: Record, action: EventAction) -> Record:
        if new == old and action is not EventAction.RESTORED:
            return self._workspace.live(old)
        return self._change().update(old, kept_alive(self._workspace, new), action)

    def _change(self) -> Change:
        return Change(self._workspace, self._source, session=self._session)


def kept_alive(workspace: Workspace, record: Record) -> Record:
    """An episode that the user has just handled starts a new life, rather than fading at once."""
    fades = record.status is Status.ACTIVE and workspace.live(record).status is Status.DECAYED
    return record._replace(rehearsed_at=workspace.now()) if fades else record


def bury(workspace: Workspace, record: Record) -> None:
    """Keep every wording that the memory has had from coming back through backfill or import."""
    wordings = {record.text, *(event.text for event in workspace.db.history.of(record.id))}
    workspace.db.sightings.bury(wordings, record.project)
