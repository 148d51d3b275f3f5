"""The memory_units table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from truemem.models import Kind, Record, Status, Store, content_hash
from truemem.store.connection import Connection, marks, stamp
from truemem.store.migrations import ACTIVE, GROUP
from truemem.store.recent import Recent
from truemem.store.rows import COLUMN_OF, COLUMNS, differences, to_cell, to_record

VISIBLE = "(project_scope IS NULL OR project_scope = ?)"
_DECAY_RATE = {Store.STM: 0.05, Store.LTM: 0.01}
_GROUPS = range(3)
_STRONGEST = f"{ACTIVE} AND project_scope IS ? AND {GROUP} = ? ORDER BY strength DESC, rowid DESC LIMIT ?"
#: The pinned rows, and the strongest of two scopes in each group.
_LEADING = "SELECT rowid FROM memory_units INDEXED BY memory_pinned WHERE pinned OR status = 'pinned'" + (
    f" UNION ALL SELECT * FROM (SELECT rowid FROM memory_units WHERE {_STRONGEST})" * 2 * len(_GROUPS)
)
_ID_CEILING = "\U0010ffff"


class Records:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._recent = Recent(db)

    def _where(self, condition: str, parameters: Sequence[object] = (), *, index: str = "") -> list[Record]:
        table = f"memory_units INDEXED BY {index}" if index else "memory_units"
        rows = self._db.query(f"SELECT {COLUMNS} FROM {table} WHERE {condition}", parameters)
        return [to_record(row) for row in rows]

    def get(self, memory_id: str) -> Record | None:
        return next(iter(self._where("id = ?", (memory_id,))), None)

    def get_many(self, ids: Iterable[str]) -> dict[str, Record]:
        wanted = sorted(ids)
        found = self._recent.among(wanted) if wanted else {}
        if unread := [id_ for id_ in wanted if id_ not in found]:
            read = {r.id: r for r in self._where("id IN (SELECT value FROM json_each(?))", (json.dumps(unread),))}
            self._recent.keep(read)
            found |= read
        return {id_: found[id_] for id_ in wanted if id_ in found}

    def starting_with(self, prefix: str, limit: int) -> list[Record]:
        return self._where("id >= ? AND id < ? LIMIT ?", (prefix, prefix + _ID_CEILING, limit))

    def same_text(self, text: str, project: str | None) -> list[Record]:
        digest = content_hash(text)
        found = self._where(f"content_hash = ? AND {VISIBLE}", (digest, project), index="idx_memory_content_hash")
        # An edit from the sqlite3 shell leaves the old hash behind.
        return [record for record in found if content_hash(record.text) == digest]

    def latest(self, project: str | None, limit: int) -> list[Record]:
        """The rows last added to that project, and to the global scope."""
        newest = "project_scope IS ? ORDER BY rowid DESC LIMIT ?"
        return [record for scope in {None, project} for record in self._where(newest, (scope, limit))]

    def strongest(self, project: str | None, limit: int) -> list[Record]:
        """Up to `limit` active memories of each scope and group of kinds, going by the stored strength."""
        return [r for scope in {None, project} for g in _GROUPS for r in self._where(_STRONGEST, (scope, g, limit))]

    def pinned(self, project: str | None) -> list[Record]:
        return self._where(f"(pinned OR status = 'pinned') AND {VISIBLE}", (project,), index="memory_pinned")

    def newest_constraints(self, project: str | None) -> list[Record]:
        condition = f"classification = 'constraint' AND project_scope IS ? AND {ACTIVE} ORDER BY created_at DESC, rowid DESC LIMIT 1"  # noqa: E501
        return [r for scope in {None, project} for r in self._where(condition, (scope,), index="memory_constraints")]

    def exceptions(self, project: str) -> list[Record]:
        """That project's active memories which override a global one."""
        condition = f"overrides IS NOT NULL AND project_scope = ? AND {ACTIVE}"
        return self._where(condition, (project,), index="memory_overrides")

    def rivals_of(self, memory_id: str) -> list[Record]:
        return self._where("rivals IS NOT NULL AND instr(rivals, ?)", (json.dumps(memory_id),), index="memory_rivals")

    def replaced_by(self, memory_id: str) -> list[Record]:
        return self._where("superseded_by = ?", (memory_id,))

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM memory_units"))

    def candidates_before(self, moment: datetime, limit: int) -> list[Record]:
        return self._where("status = 'candidate' AND last_accessed_at <= ? LIMIT ?", (stamp(moment), limit))

    def count_active(self, project: str | None, *, rules_only: bool = False) -> int:
        count = f"SELECT count(*) FROM memory_units WHERE {ACTIVE} AND project_scope IS ? AND {GROUP} <= ?"
        return sum(self._db.value(count, (scope, 1 if rules_only else 2)) for scope in {None, project})

    def scan(
        self,
        *,
        project: str | None = None,
        everywhere: bool = False,
        statuses: Sequence[Status] = (),
        kind: Kind | None = None,
        limit: int = -1,
        offset: int = 0,
    ) -> Iterator[Record]:
        """Pinned first, then by stored strength."""
        conditions, parameters = ["id IS NOT NULL"], list[object]()
        if not everywhere:
            conditions.append(VISIBLE)
            parameters.append(project)
        if statuses:
            conditions.append(f"({' OR '.join(has_status(status) for status in statuses)})")
        if kind:
            conditions.append("lower(classification) = ?")
            parameters.append(kind)
        table = "memory_units"
        # For the two commonest lists, an index narrows the rows down before they are read and sorted.
        if list(statuses) == [Status.CANDIDATE]:
            table += " INDEXED BY memory_candidates"
        elif list(statuses) == [Status.ACTIVE] and limit >= 0 and not (everywhere or kind):
            table += " NOT INDEXED"
            conditions.append(f"rowid IN ({_LEADING})")
            parameters += [cell for scope in (None, project) for g in _GROUPS for cell in (scope, g, offset + limit)]
        order = "ORDER BY pinned DESC, strength DESC, rowid DESC LIMIT ? OFFSET ?"
        query = f"SELECT {COLUMNS} FROM {table} WHERE {' AND '.join(conditions)} {order}"
        return map(to_record, self._db.stream(query, (*parameters, limit, offset)))

    def page(self, after: int, limit: int) -> list[tuple[int, Record]]:
        """Rows in table order, each with the position to go on from."""
        query = f"SELECT rowid, {COLUMNS} FROM memory_units WHERE rowid > ? ORDER BY rowid LIMIT ?"
        return [(row[0], to_record(row[1:])) for row in self._db.query(query, (after, limit))]

    def insert(self, record: Record) -> None:
        cells = [*map(to_cell, record), content_hash(record.text), _DECAY_RATE[record.store], "[]", "[]", "[]"]
        extra = "content_hash, decay_rate, source_event_ids, tags, associations"
        self._db.query(f"INSERT INTO memory_units ({COLUMNS}, {extra}) VALUES ({marks(cells)})", cells)

    def update(self, old: Record, new: Record) -> None:
        """Write only what differs, so that values we merely read as something else stay as they were."""
        cells = {COLUMN_OF[field]: to_cell(getattr(new, field)) for field in differences(old, new)}
        if "summary" in cells:
            cells["content_hash"] = content_hash(new.text)
        if "store" in cells:
            cells["decay_rate"] = _DECAY_RATE[new.store]
        if "pinned" in cells or "status" in cells:
            cells |= {"status": new.status, "pinned": new.pinned}
        if "last_accessed_at" in cells or "frequency" in cells:
            # While these two are NULL, as in True-Mem's rows, they are read from the columns that are changing.
            cells |= {"said_at": stamp(new.said_at), "times_said": new.times_said}
        if cells:
            assignments = ", ".join(f"{column} = ?" for column in cells)
            self._db.query(f"UPDATE memory_units SET {assignments} WHERE id = ?", (*cells.values(), old.id))

    def delete(self, memory_id: str) -> None:
        """Remove a row with its history."""
        self._db.query("DELETE FROM memory_units WHERE id = ?", (memory_id,))
        self._db.query("DELETE FROM history WHERE memory_id = ?", (memory_id,))


def has_status(status: Status) -> str:
    if status is Status.ACTIVE:
        return ACTIVE
    if status is Status.FORGOTTEN:
        return f"NOT ({ACTIVE} OR lower(status) IN ('candidate', 'superseded', 'decayed'))"
    return "status = 'candidate'" if status is Status.CANDIDATE else f"lower(status) = '{status}'"
