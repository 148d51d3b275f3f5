"""Everything worth moving out of a database, whether it is ours, another truemem's or True-Mem's."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError
from truemem.models import Event, Record
from truemem.paths import with_parents
from truemem.store.connection import Connection, among
from truemem.store.foreign import foreign_database
from truemem.store.history import History
from truemem.store.migrations import format_version
from truemem.store.operations import OperationLog, Purge, Stamp
from truemem.store.projects import Isolations, ProjectIds, ProjectOrigin
from truemem.store.records import COLUMN_OF, to_record, to_text


class Tombstone(NamedTuple):
    fingerprint: int
    project: str | None

    @property
    def name(self) -> str:
        """As the outbox has it."""
        return f"{self.fingerprint} {self.project or ''}"


class DumpedNote(NamedTuple):
    """One version of a note. It has no text if the note was removed."""

    project: str | None
    file: str
    version: str
    ancestors: tuple[str, ...] = ()
    pins: int = 0
    name: str = ""
    summary: str = ""
    date: str = ""
    text: str | None = None


@dataclass(slots=True)
class Dump:
    records: list[Record] = field(default_factory=list)
    #: By memory, oldest first.
    events: dict[str, list[Event]] = field(default_factory=dict)
    tombstones: list[Tombstone] = field(default_factory=list)
    #: By the name that records and tombstones use for the project.
    origins: dict[str, ProjectOrigin] = field(default_factory=dict)
    #: Both by memory.
    stamps: dict[str, dict[str, Stamp]] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    purges: list[Purge] = field(default_factory=list)
    notes: list[DumpedNote] = field(default_factory=list)
    #: It was made for one project, perhaps by someone else.
    is_partial: bool = False

    def projects(self) -> list[str]:
        scopes = (name for record in self.records for name in (record.project, record.origin))
        others = [*(stone.project for stone in self.tombstones), *(note.project for note in self.notes)]
        return sorted({name for name in (*scopes, *others) if name})


def read_dump(db: Connection, ids: Collection[str] | None = None) -> Dump:
    """Read a whole store or, without its tombstones, some memories. The caller holds a transaction."""
    present = db.columns("memory_units")
    if not {"id", "summary"} <= set(present):
        raise InputError(f"{db.path} is a database, but not True-Mem's or truemem's")
    columns = ", ".join(name if name in present else "NULL" for name in COLUMN_OF.values())
    condition, parameters = among("id", ids)
    query = f"SELECT {columns} FROM memory_units WHERE id IS NOT NULL AND trim(summary) > '' AND {condition}"
    dump, version = Dump([to_record(row) for row in db.stream(query, parameters)]), format_version(db)
    if version >= 1:
        events = defaultdict(list)
        for event in History(db).everything(ids):
            events[event.memory_id].append(event)
        dump.events = dict(events)
        stones = db.query("SELECT fingerprint, project FROM tombstones") if ids is None else []
        dump.tombstones = [Tombstone(digest, to_text(project) or None) for digest, project in stones]
    if version >= 2:
        dump.stamps = dict(OperationLog(db).stamps(ids))
    if version >= 4:
        dump.purges = [each for id_, each in OperationLog(db).purges().items() if ids is None or id_ in ids]
        condition, parameters = among("memory_id", ids)
        for alias, memory_id in db.query(f"SELECT alias, memory_id FROM aliases WHERE {condition}", parameters):
            dump.aliases.setdefault(memory_id, []).append(alias)
    dump.origins = {name: origin_of(db, name) for name in dump.projects()}
    return dump


def origin_of(db: Connection, project: str) -> ProjectOrigin:
    origin, version = ProjectOrigin(project), format_version(db)
    if version >= 1:
        # The main checkout counts, or else one that has a remote.
        order = "path = project DESC, remote IS NULL, path DESC"
        query = f"SELECT remote, root_commit FROM checkouts WHERE project = ? ORDER BY {order} LIMIT 1"
        for remote, root_commit in db.query(query, (project,)):
            origin = origin._replace(remote=remote, root_commit=root_commit)
    if version >= 2:
        isolated = not Isolations(db).projects().isdisjoint(with_parents(project))
        origin = origin._replace(ids=tuple(sorted(ProjectIds(db).of(project))), isolated=isolated)
    return origin


def own_dump(db: Connection, ids: Collection[str] | None = None) -> Dump:
    db.query("BEGIN")
    try:
        return read_dump(db, ids)
    finally:
        db.query("ROLLBACK")


def foreign_dump(path: Path) -> Dump:
    with foreign_database(path) as db:
        return read_dump(db)
