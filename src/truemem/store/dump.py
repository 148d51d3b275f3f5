"""Everything worth moving out of a database, whether it is ours, another truemem's or True-Mem's."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError
from truemem.models import Event, Record
from truemem.store.connection import Connection
from truemem.store.foreign import foreign_database
from truemem.store.history import History
from truemem.store.migrations import format_version
from truemem.store.projects import Checkouts, KnownCheckout, ProjectOrigin
from truemem.store.records import COLUMN_OF, to_record, to_text


class Tombstone(NamedTuple):
    fingerprint: int
    project: str | None


@dataclass(slots=True)
class Dump:
    records: list[Record] = field(default_factory=list)
    #: By memory, oldest first.
    events: dict[str, list[Event]] = field(default_factory=dict)
    tombstones: list[Tombstone] = field(default_factory=list)
    #: By the name that records and tombstones use for the project.
    origins: dict[str, ProjectOrigin] = field(default_factory=dict)

    def projects(self) -> list[str]:
        scopes = (name for record in self.records for name in (record.project, record.origin))
        return sorted({name for name in (*scopes, *(stone.project for stone in self.tombstones)) if name})


def read_dump(db: Connection) -> Dump:
    """Read a whole store, inside the caller's transaction."""
    present = db.columns("memory_units")
    if not {"id", "summary"} <= set(present):
        raise InputError(f"{db.path} is a database, but not True-Mem's or truemem's")
    columns = ", ".join(name if name in present else "NULL" for name in COLUMN_OF.values())
    rows = db.stream(f"SELECT {columns} FROM memory_units WHERE id IS NOT NULL AND trim(summary) > ''")
    dump, checkouts = Dump([to_record(row) for row in rows]), list[KnownCheckout]()
    if format_version(db):
        events = defaultdict(list)
        for event in History(db).everything():
            events[event.memory_id].append(event)
        dump.events = dict(events)
        stones = db.query("SELECT fingerprint, project FROM tombstones")
        dump.tombstones = [Tombstone(digest, to_text(project) or None) for digest, project in stones]
        checkouts = Checkouts(db).all()
    # Of a project's checkouts the last one counts: the main one, or else one that has a remote.
    checkouts.sort(key=lambda known: (known.path == known.project, bool(known.remote), known.path))
    origins = {known.project: ProjectOrigin(known.project, known.remote, known.root_commit) for known in checkouts}
    dump.origins = {name: origins.get(name, ProjectOrigin(name)) for name in dump.projects()}
    return dump


def own_dump(db: Connection) -> Dump:
    db.query("BEGIN")
    try:
        return read_dump(db)
    finally:
        db.query("ROLLBACK")


def foreign_dump(path: Path) -> Dump:
    with foreign_database(path) as db:
        return read_dump(db)
