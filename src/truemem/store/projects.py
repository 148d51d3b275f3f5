"""Which folders belong to which project, and when memory was paused in each."""

from datetime import datetime
from typing import NamedTuple

from truemem.store.connection import Connection
from truemem.text.times import format_time

_EVERYWHERE = ""


class KnownCheckout(NamedTuple):
    path: str
    project: str
    remote: str | None
    root_commit: str | None


class ProjectOrigin(NamedTuple):
    """Where a project was, and what tells its clones."""

    path: str
    remote: str | None = None
    root_commit: str | None = None


class Checkouts:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, path: str) -> KnownCheckout | None:
        rows = self._db.query("SELECT path, project, remote, root_commit FROM checkouts WHERE path = ?", (path,))
        return KnownCheckout(*rows[0]) if rows else None

    def all(self) -> list[KnownCheckout]:
        rows = self._db.query("SELECT path, project, remote, root_commit FROM checkouts")
        return [KnownCheckout(*row) for row in rows]

    def put(self, checkout: KnownCheckout) -> None:
        self._db.query("INSERT OR REPLACE INTO checkouts VALUES (?, ?, ?, ?)", checkout)

    def remove(self, path: str) -> None:
        self._db.query("DELETE FROM checkouts WHERE path = ?", (path,))

    def scopes(self) -> list[str]:
        """Every project_scope in use."""
        rows = self._db.query("SELECT DISTINCT project_scope FROM memory_units WHERE project_scope > ''")
        return [scope for (scope,) in rows if isinstance(scope, str)]

    def merge(self, old: str, new: str) -> None:
        """Give everything of project `old` to project `new`."""
        self._db.query("UPDATE memory_units SET project_scope = ? WHERE project_scope = ?", (new, old))
        self._db.query("UPDATE memory_units SET origin = ? WHERE origin = ?", (new, old))
        self._db.query(
            "UPDATE history SET previous = json_set(previous, '$.project', ?)"
            " WHERE json_extract(previous, '$.project') = ?",
            (new, old),
        )
        for table in ("checkouts", "pauses", "tombstones", "conversations", "blocks", "heard"):
            self._db.query(f"UPDATE OR REPLACE {table} SET project = ? WHERE project = ?", (new, old))


class Pauses:
    """Past pauses are kept, so that backfill leaves out what was said during them."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def is_paused(self, project: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM pauses WHERE project = ? AND until IS NULL", (project,)))

    def was_paused(self, project: str | None, at: datetime) -> bool:
        query = "SELECT 1 FROM pauses WHERE project IN (?, ?) AND ? BETWEEN since AND until"
        return bool(self._db.value(query, (_EVERYWHERE, project, format_time(at))))

    def projects(self) -> list[str]:
        """The projects that are paused now."""
        rows = self._db.query("SELECT DISTINCT project FROM pauses WHERE until IS NULL ORDER BY project")
        return [project for (project,) in rows]

    def begin(self, project: str | None, at: datetime) -> None:
        self._db.query("INSERT OR REPLACE INTO pauses VALUES (?, ?, NULL)", (project or _EVERYWHERE, format_time(at)))

    def end(self, project: str | None, at: datetime) -> None:
        """End a project's pause or, with no project, every pause."""
        query = "UPDATE pauses SET until = ? WHERE until IS NULL AND coalesce(project = ?, 1)"
        self._db.query(query, (format_time(at), project))
