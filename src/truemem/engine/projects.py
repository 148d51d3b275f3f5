"""What can be asked about projects: listing, merging, isolating and pausing them."""

from contextlib import suppress
from pathlib import Path

from truemem.arguments import as_text
from truemem.engine.core import EngineCore
from truemem.errors import InputError, PausedError
from truemem.memories import query
from truemem.models import Filters, Status
from truemem.paths import Folder
from truemem.projects.listing import ProjectSummary, find_project, summaries
from truemem.store.backups import back_up


class ProjectsEngine(EngineCore):
    def project_key(self, project: Folder | None) -> str | None:
        with self.read(project, allow_paused=True) as op:
            return op.project_key

    def project_keys(self) -> list[str]:
        """The projects that have memories."""
        with self.read(allow_paused=True) as op:
            return sorted(op.db.checkouts.scopes())

    def projects(self) -> list[ProjectSummary]:
        with suppress(PausedError), self.read(allow_paused=True) as op:
            # True-Mem knew only paths, so this may be the first look at a project's remote.
            op.projects.register_existing(op.db.checkouts.unknown_scopes())
            return summaries(op.db, op.projects)
        return []

    def merge_projects(self, source: str, target: str) -> tuple[str, str, Path]:
        """Make one project part of another. Returns their keys, and a backup from just before."""
        with self.read(allow_paused=True) as op:
            old, new = (find_project(op.db, op.projects, as_text("project", name)) for name in (source, target))
            if old == new:
                raise InputError(f"those are one project already, {new}")
            backup = back_up(op.db.path, "before-merge", op.now, timeout=self._timeout)
            with op.transaction():
                # So that the other machines move them too.
                for record in query.list_records(op, Filters((), project=old)):
                    if record.project and record.status is not Status.CANDIDATE:
                        op.db.operations.add(record.id, ["project"], op.now)
                op.projects.merge(old, new)
            return old, new, backup

    def isolate(self, project: Folder, *, on: bool = True) -> None:
        with self.write(project, allow_paused=True) as op:
            keys = op.projects.own_keys(op.project)
            if on:
                op.db.isolations.begin(keys[0])
            else:
                op.db.isolations.end(keys)

    def paused(self, project: Folder | None = None) -> str | None:
        """Why memory is paused there, if it is."""
        try:
            with self.read(project):
                return None
        except PausedError as error:
            return str(error)

    def isolated(self, project: Folder | None) -> str | None:
        """The isolated project or folder that covers this one, if any."""
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return op.projects.isolated_by(op.project)
        return None

    def pause(self, project: Folder | None) -> None:
        """Pause memory in a project or, with none, everywhere."""
        if project is None:
            self.config.pause(True)
            return
        with self.write(project, allow_paused=True) as op:
            op.db.pauses.begin(op.project_key, op.now)

    def resume(self, project: Folder | None) -> None:
        """Lift a project's pause or, with none, every pause."""
        if project is not None:
            with self.write(project, allow_paused=True) as op:
                for key in op.projects.own_keys(op.project):
                    op.db.pauses.end(key, op.now)
            return
        # That pause is a file, which holds even if the store cannot be opened. The store learns of it when it ends.
        since = self.config.paused_since()
        if since:
            self.config.pause(False)
        with suppress(PausedError), self.write(allow_paused=True) as op:
            if since:
                op.db.pauses.begin(None, since)
            op.db.pauses.end(None, op.now)
