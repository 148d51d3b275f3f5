"""Which folders belong to which project, each project's ids, and where memory is paused or isolated."""

import os
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from truemem.store.connection import Connection, marks
from truemem.store.migrations import ACTIVE
from truemem.text.times import format_time, parse_time

_EVERYWHERE = ""
_TABLES_BY_PROJECT = (
    "checkouts",
    "project_ids",
    "pauses",
    "isolated",
    "tombstones",
    "conversations",
    "blocks",
    "heard",
)


class KnownCheckout(NamedTuple):
    path: str
    project: str
    remote: str | None = None
    root_commit: str | None = None
    #: Tells its .git folder from any other, wherever it is moved on its disk.
    birth: str | None = None
    #: The state of its branches when git was last asked for the root commit.
    branches: str | None = None
    #: The commit that it was at then. It is kept only for a repository with no remote.
    tip: str | None = None
    #: The number of the folder itself on its disk.
    inode: str | None = None

    @property
    def is_repository(self) -> bool:
        return bool(self.remote or self.root_commit or self.birth)


_COLUMNS = ", ".join(KnownCheckout._fields)


class IdBasis(StrEnum):
    """What an id was made from. The earlier in this list, the more machines arrive at it by themselves."""

    REMOTE = "remote"
    COMMIT = "commit"
    PATH = "path"


class ProjectId(NamedTuple):
    id: str
    basis: IdBasis
    since: datetime


class ProjectOrigin(NamedTuple):
    """Where a project was, and what tells its clones."""

    path: str
    remote: str | None = None
    root_commit: str | None = None
    ids: tuple[ProjectId, ...] = ()
    isolated: bool = False


class Checkouts:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, path: str) -> KnownCheckout | None:
        return next(iter(self._where("path = ?", path)), None)

    def of(self, project: str) -> list[KnownCheckout]:
        return self._where("project = ?", project)

    def alike(self, checkout: KnownCheckout) -> list[KnownCheckout]:
        """Those that share its remote, its root commit or its .git folder."""
        condition = "remote = ? OR root_commit = ? OR birth = ?"
        return self._where(condition, checkout.remote, checkout.root_commit, checkout.birth)

    def put(self, checkout: KnownCheckout) -> None:
        self._db.query(f"INSERT OR REPLACE INTO checkouts ({_COLUMNS}) VALUES ({marks(checkout)})", checkout)

    def remove(self, path: str) -> None:
        self._db.query("DELETE FROM checkouts WHERE path = ?", (path,))

    def scopes(self) -> list[str]:
        """Every project_scope in use."""
        return self._scopes("project_scope > ''")

    def scopes_below(self, folder: str) -> list[str]:
        start = folder.rstrip(os.sep) + os.sep
        return self._scopes("project_scope >= ? AND project_scope < ?", start, f"{start}\U0010ffff")

    def unknown_scopes(self) -> list[str]:
        """Those that no checkout was registered for, as with the rows of True-Mem."""
        query = (
            "SELECT project_scope FROM (SELECT DISTINCT project_scope FROM memory_units WHERE project_scope > '')"
            " WHERE typeof(project_scope) = 'text' AND project_scope NOT IN (SELECT project FROM checkouts)"
        )
        return [scope for (scope,) in self._db.query(query)]

    def sizes(self) -> dict[str, int]:
        """The number of active memories of each project that has a row of any status."""
        query = f"SELECT project_scope, total({ACTIVE}) FROM memory_units WHERE project_scope > '' GROUP BY 1"
        return {scope: int(size) for scope, size in self._db.query(query) if isinstance(scope, str)}

    def projects(self) -> list[str]:
        return [project for (project,) in self._db.query("SELECT DISTINCT project FROM checkouts")]

    def merge(self, old: str, new: str) -> None:
        """Give everything of project `old` to project `new`."""
        self._db.query("UPDATE memory_units SET project_scope = ? WHERE project_scope = ?", (new, old))
        self._db.query("UPDATE memory_units SET origin = ? WHERE origin = ?", (new, old))
        self._db.query(
            "UPDATE history SET previous = json_set(previous, '$.project', ?)"
            " WHERE json_extract(previous, '$.project') = ?",
            (new, old),
        )
        for table in _TABLES_BY_PROJECT:
            self._db.query(f"UPDATE OR REPLACE {table} SET project = ? WHERE project = ?", (new, old))

    def _where(self, condition: str, *parameters: object) -> list[KnownCheckout]:
        query = f"SELECT {_COLUMNS} FROM checkouts WHERE {condition} ORDER BY path"
        return [KnownCheckout(*row) for row in self._db.query(query, parameters)]

    def _scopes(self, condition: str, *parameters: object) -> list[str]:
        rows = self._db.query(f"SELECT DISTINCT project_scope FROM memory_units WHERE {condition}", parameters)
        return [scope for (scope,) in rows if isinstance(scope, str)]


class ProjectIds:
    """A project keeps every id that it has had, so that another store knows it by any of them."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def of(self, project: str) -> list[ProjectId]:
        """In the order in which this store learned of them."""
        rows = self._db.query("SELECT id, basis, since FROM project_ids WHERE project = ? ORDER BY rowid", (project,))
        return [ProjectId(id_, IdBasis(basis), parse_time(since)) for id_, basis, since in rows]

    def owner(self, project_id: str) -> str | None:
        project: str | None = self._db.value("SELECT project FROM project_ids WHERE id = ?", (project_id,))
        return project

    def add(self, project: str, ids: Iterable[ProjectId]) -> None:
        """Give a project these ids, except any that another project has."""
        self._db.many(
            "INSERT INTO project_ids VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET since = min(since, excluded.since) WHERE project = excluded.project",
            ((id_, project, basis, format_time(since)) for id_, basis, since in ids),
        )


class Pauses:
    """Past pauses are kept, so that backfill leaves out what was said during them."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def held(self, at: datetime) -> list[str | None]:
        """The projects that were paused at that time, or are now. None stands for all."""
        query = "SELECT DISTINCT project FROM pauses WHERE until IS NULL OR ? BETWEEN since AND until"
        return [project or None for (project,) in self._db.query(query, (format_time(at),))]

    def exist(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM pauses LIMIT 1"))

    def projects(self) -> set[str]:
        """The projects that are paused now."""
        return {project for (project,) in self._db.query("SELECT project FROM pauses WHERE until IS NULL")}

    def begin(self, project: str | None, at: datetime) -> None:
        self._db.query("INSERT OR REPLACE INTO pauses VALUES (?, ?, NULL)", (project or _EVERYWHERE, format_time(at)))

    def end(self, project: str | None, at: datetime) -> None:
        """End a project's pause or, with no project, every pause."""
        query = "UPDATE pauses SET until = ? WHERE until IS NULL AND coalesce(project = ?, 1)"
        self._db.query(query, (format_time(at), project))


class Isolations:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def projects(self) -> set[str]:
        return {project for (project,) in self._db.query("SELECT project FROM isolated")}

    def begin(self, project: str) -> None:
        self._db.query("INSERT OR IGNORE INTO isolated VALUES (?)", (project,))

    def end(self, projects: Iterable[str]) -> None:
        self._db.many("DELETE FROM isolated WHERE project = ?", ((project,) for project in projects))
