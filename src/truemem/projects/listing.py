"""The projects as the user sees them: a list, and finding one by what they call it."""

import os
from pathlib import Path
from typing import NamedTuple

from truemem.errors import AmbiguousError, NotFoundError
from truemem.paths import other_spellings
from truemem.projects.ids import shown_id
from truemem.projects.registry import Project, Projects
from truemem.store.database import Database

_SHORTEST_ID = 4


class ProjectSummary(NamedTuple):
    id: str
    #: Its main checkout, which is its `project_scope`.
    path: str
    remote: str | None
    #: Its other checkouts.
    clones: list[str]
    memories: int
    paused: bool
    isolated: bool


def summaries(db: Database, projects: Projects) -> list[ProjectSummary]:
    sizes, found = db.checkouts.sizes(), []
    for key in sorted({*sizes, *db.checkouts.projects()}):
        checkouts, project = db.checkouts.of(key), Project(key, Path(key))
        checkouts.sort(key=lambda checkout: checkout.path != key)
        spellings = {key, *other_spellings([key], (checkout.path for checkout in checkouts))}
        found.append(
            ProjectSummary(
                shown_id(projects.ids(key)),
                key,
                next((checkout.remote for checkout in checkouts if checkout.remote), None),
                [checkout.path for checkout in checkouts if checkout.path not in spellings],
                sizes.get(key, 0),
                bool(projects.paused_by(project)),
                bool(projects.isolated_by(project)),
            )
        )
    return found


def find_project(db: Database, projects: Projects, name: str) -> str:
    """The key of the project that has this id, start of an id, or folder. The folder need not exist any more."""
    keys = {*db.checkouts.scopes(), *db.checkouts.projects()}
    if name in keys:
        return name
    path = os.path.realpath(os.path.expanduser(name))  # noqa: PTH111 - this never raises
    if name and os.path.isdir(path):  # noqa: PTH112
        return projects.recorded(path).key
    if known := db.checkouts.get(path):
        return known.project
    matches = {path} & keys
    if len(name) >= _SHORTEST_ID and not matches:
        matches = {key for key in keys if any(known.id.startswith(name.lower()) for known in projects.ids(key))}
    if len(matches) > 1:
        raise AmbiguousError(f"several projects have an id that starts with {name}; nothing was changed")
    if not matches:
        raise NotFoundError(f"no project has the id or folder {name[:200]!r}; `truemem projects` lists them")
    return matches.pop()
