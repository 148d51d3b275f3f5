"""The memory_units table. People edit it by hand, so any value in a row is read as something."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime
from itertools import product
from typing import Any

from truemem.models import DECAY_PER_DAY, Author, Filters, Kind, Reach, Record, Status, Store, content_hash
from truemem.store.connection import Connection, Row, marks
from truemem.store.migrations import ACTIVE, GROUP
from truemem.text.times import format_time, parse_day, parse_time

#: The column of each Record field, in the order of the fields.
COLUMN_OF = dict(zip(Record._fields, Record._fields, strict=True)) | {
    "text": "summary",
    "kind": "classification",
    "project": "project_scope",
    "session": "session_id",
    "rehearsed_at": "last_accessed_at",
}
COLUMNS = ", ".join(COLUMN_OF.values())

# The other spellings come from early True-Mem releases and from a fork of it.
KINDS = {kind.value: kind for kind in Kind} | {"bugfix": Kind.LEARNING, "pattern": Kind.PROCEDURAL}
_STATUSES = {status.value: status for status in Status} | {"pinned": Status.ACTIVE, "established": Status.ACTIVE}
_REACHES = {reach.value: reach for reach in Reach}
VISIBLE = "(project_scope IS NULL OR project_scope = ?)"
_GROUPS = range(3)
_STRONGEST = f"{ACTIVE} AND project_scope IS ? AND {GROUP} = ? ORDER BY strength DESC, rowid DESC LIMIT ?"
#: The pinned rows, and the strongest of two scopes in each group.
_LEADING = "SELECT rowid FROM memory_units INDEXED BY memory_pinned WHERE pinned OR status = 'pinned'" + (
    f" UNION ALL SELECT * FROM (SELECT rowid FROM memory_units WHERE {_STRONGEST})" * 2 * len(_GROUPS)
)
_OUT_OF_DATE = " UNION ALL ".join(
    f"SELECT {COLUMNS} FROM memory_units INDEXED BY memory_until WHERE {condition}"
    for condition in ("status = 'active' AND until < ?1", "status = 'expired' AND until >= ?1")
)
_ID_CEILING = "\U0010ffff"
_CACHED = 512
_SHORTEST_ID = 4
# SQLite's LIKE ignores case only in ASCII. Other text goes through Python, which is several times slower.
_BYTES = "CAST(summary AS BLOB)"
_IS_ASCII = f"typeof(summary) = 'text' AND length(summary) = length({_BYTES})"
_MAY_HAVE_FADED = (
    f"lower(classification) = 'episodic' AND {ACTIVE}"
    " AND (lower(store) = 'ltm' OR coalesce(last_accessed_at NOT BETWEEN ? AND '9', 1))"
)


def to_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _share(value: object, fallback: float) -> float:
    if isinstance(value, float):
        return value if 0.0 <= value <= 1.0 else float(value > 0)
    return float(value > 0) if isinstance(value, int) else fallback


def _count(value: object, least: int) -> int:
    return value if isinstance(value, int) and least <= value < 2**31 else least


def _names(value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    try:
        return tuple(name for name in json.loads(value) if isinstance(name, str))
    except (TypeError, ValueError):
        return ()


def to_record(row: Row) -> Record:
    (
        id_, text, kind, project, store, status, session, created, updated, rehearsed, said,
        importance, novelty, confidence, utility, interference, strength, frequency, times_said, times_recalled,
        pinned, proposed, origin, superseded_by, rivals, overrides, files, paths, until, reach, author, commands,
    ) = row  # fmt: skip
    created_at = parse_time(created)
    rehearsed_at = parse_time(rehearsed, created_at)
    return Record(
        to_text(id_),
        to_text(text),
        KINDS.get(kind) or KINDS.get(str(kind).lower(), Kind.SEMANTIC),
        to_text(project) if project else None,
        Store.LTM if str(store).lower() == "ltm" else Store.STM,
        _STATUSES.get(status) or _STATUSES.get(str(status).lower(), Status.FORGOTTEN),
        to_text(session) if session else None,
        created_at,
        parse_time(updated, created_at),
        rehearsed_at,
        parse_time(said, rehearsed_at),
        _share(importance, 0.5),
        _share(novelty, 0.5),
        _share(confidence, 0.5),
        _share(utility, 0.5),
        _share(interference, 0.0),
        _share(strength, 0.5),
        _count(frequency, 1),
        _count(frequency if times_said is None else times_said, 1),
        _count(times_recalled, 0),
        bool(pinned) or status == "pinned",
        bool(proposed),
        to_text(origin) if origin else None,
        to_text(superseded_by) if superseded_by else None,
        _names(rivals),
        _names(overrides),
        _names(files),
        _names(paths),
        parse_day(until),
        _REACHES.get(reach),
        Author.AGENT if author == Author.AGENT else Author.USER,
        _names(commands),
    )


def to_cell(value: object) -> object:
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, tuple):
        return json.dumps(value) if value else None
    return value


def differences(old: Record, new: Record) -> list[str]:
    return [field for field, was, now in zip(Record._fields, old, new, strict=True) if was != now]


def with_cells(record: Record, cells: dict[str, object]) -> Record:
    """The record with some fields set from their stored form."""
    return to_record(tuple(cells.get(field, to_cell(value)) for field, value in record._asdict().items()))


class _RecordCache:
    """Records that were read lately, since a prompt reads its block's and its matches' more than once.

    It drops a record when this connection writes its row, and all of them when another connection writes.
    """

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._records: dict[str, Record] = {}
        self._data_version = None
        self._keeps_all = False
        records = self._records
        db.raw.create_function("row_written", 1, lambda id_: bool(records.pop(to_text(id_), None)))
        # Temporary triggers belong to this connection, so the file stays usable without our function.
        for verb in ("UPDATE", "DELETE"):
            db.query(
                f"CREATE TEMP TRIGGER recent_{verb} AFTER {verb} ON main.memory_units"
                " BEGIN SELECT row_written(CAST(OLD.id AS BLOB)); END"
            )

    def among(self, ids: Iterable[str]) -> dict[str, Record]:
        data_version = self._db.value("PRAGMA data_version")
        if data_version != self._data_version or (len(self._records) > _CACHED and not self._keeps_all):
            self._data_version = data_version
            self._records.clear()
        return {id_: self._records[id_] for id_ in ids if id_ in self._records}

    def keep(self, records: dict[str, Record]) -> None:
        # What a transaction reads may yet be rolled back.
        if self._keeps_all or not self._db.raw.in_transaction:
            self._records.update(records)

    @contextmanager
    def keeping_all(self) -> Iterator[None]:
        self._keeps_all = True
        try:
            yield
        finally:
            self._keeps_all = False
            self._records.clear()


class Records:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._cache = _RecordCache(db)

    def _where(self, condition: str, parameters: Sequence[object] = (), *, index: str = "") -> list[Record]:
        table = f"memory_units INDEXED BY {index}" if index else "memory_units"
        rows = self._db.query(f"SELECT {COLUMNS} FROM {table} WHERE {condition}", parameters)
        return [to_record(row) for row in rows]

    def get(self, memory_id: str) -> Record | None:
        return next(iter(self._where("id = ?", (memory_id,))), None)

    def get_many(self, ids: Iterable[str]) -> dict[str, Record]:
        wanted = sorted(ids)
        found = self._cache.among(wanted) if wanted else {}
        unread = [id_ for id_ in wanted if id_ not in found]
        if unread:
            read = {r.id: r for r in self._where("id IN (SELECT value FROM json_each(?))", (json.dumps(unread),))}
            self._cache.keep(read)
            found |= read
        return {id_: found[id_] for id_ in wanted if id_ in found}

    def cached(self) -> AbstractContextManager[None]:
        """Read each record only once until it changes. Enter it inside a transaction, so that it ends before that."""
        return self._cache.keeping_all()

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

    def latest_with_paths(self, project: str | None, paths: tuple[str, ...], limit: int) -> list[Record]:
        condition = "paths IS NOT NULL AND project_scope IS ? AND paths = ? ORDER BY rowid DESC LIMIT ?"
        return self._where(condition, (project, to_cell(paths), limit), index="memory_paths")

    def strongest(self, project: str | None, limit: int) -> list[Record]:
        """Up to `limit` active memories of each scope and group of kinds, going by the stored strength."""
        return [r for scope in {None, project} for g in _GROUPS for r in self._where(_STRONGEST, (scope, g, limit))]

    def pinned(self, project: str | None) -> list[Record]:
        return self._where(f"(pinned OR status = 'pinned') AND {VISIBLE}", (project,), index="memory_pinned")

    def newest_constraints(self, project: str | None) -> list[Record]:
        condition = f"classification = 'constraint' AND project_scope IS ? AND {ACTIVE} ORDER BY created_at DESC, rowid DESC LIMIT 1"  # noqa: E501
        return [r for scope in {None, project} for r in self._where(condition, (scope,), index="memory_constraints")]

    def constraint_texts(self, project: str | None, limit: int) -> list[tuple[str, str]]:
        """The id and text of up to `limit` active constraints of each scope, strongest first."""
        query = f"SELECT id, summary FROM memory_units WHERE {_STRONGEST}"
        rows = (row for scope in {None, project} for row in self._db.query(query, (scope, 0, limit)))
        return [(to_text(memory_id), to_text(text)) for memory_id, text in rows]

    def with_paths(self, project: str) -> list[Record]:
        return self._where(f"paths IS NOT NULL AND project_scope = ? AND {ACTIVE}", (project,), index="memory_paths")

    def exceptions(self, project: str | None) -> list[Record]:
        """The active memories which set another aside, of that project and of the global scope."""
        condition = f"overrides IS NOT NULL AND project_scope IS ? AND {ACTIVE}"
        return [r for scope in {None, project} for r in self._where(condition, (scope,), index="memory_overrides")]

    def out_of_date(self, today: date) -> list[Record]:
        """Active memories whose last day has passed, and expired ones whose last day has not."""
        rows = self._db.query(_OUT_OF_DATE, (today.isoformat(),))
        return [to_record(row) for row in rows]

    def unconfirmed_globals(self) -> list[Record]:
        """The active global memories whose scope nobody named, oldest first."""
        return self._where(f"project_scope IS NULL AND reach IS NOT '{Reach.GIVEN}' AND {ACTIVE} ORDER BY rowid")

    def rivals_of(self, memory_id: str) -> list[Record]:
        return self._where("rivals IS NOT NULL AND instr(rivals, ?)", (json.dumps(memory_id),), index="memory_rivals")

    def replaced_by(self, memory_id: str) -> list[Record]:
        return self._where("superseded_by = ?", (memory_id,))

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM memory_units"))

    def has_any(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM memory_units LIMIT 1"))

    def has_candidates(self) -> bool:
        return bool(
            self._db.value("SELECT 1 FROM memory_units INDEXED BY memory_candidates WHERE status = 'candidate'")
        )

    def candidates_before(self, moment: datetime, limit: int) -> list[Record]:
        return self._where("status = 'candidate' AND last_accessed_at <= ? LIMIT ?", (format_time(moment), limit))

    def count_active(self, project: str | None) -> int:
        # The last condition is always true, and makes SQLite count in the index.
        count = f"SELECT count(*) FROM memory_units WHERE {ACTIVE} AND project_scope IS ? AND {GROUP} <= 2"
        return sum(self._db.value(count, (scope,)) for scope in {None, project})

    def scan(self, filters: Filters, *, fresh_since: datetime, limit: int = -1) -> Iterator[Record]:
        """The rows that may pass, pinned first and then by stored strength.

        A short-term episode that was rehearsed after `fresh_since` is known not to have faded.
        """
        condition, parameters = self._condition(filters, fresh_since)
        table = "memory_units"
        # For the two commonest lists, an index narrows the rows down before they are read and sorted.
        if filters.statuses == (Status.CANDIDATE,):
            table += " INDEXED BY memory_candidates"
        elif limit >= 0 and filters == Filters(project=filters.project):
            table += " NOT INDEXED"
            condition += f" AND rowid IN ({_LEADING})"
            for scope, group in product((None, filters.project), _GROUPS):
                parameters += [scope, group, limit]
        order = "ORDER BY pinned DESC, strength DESC, rowid DESC LIMIT ?"
        query = f"SELECT {COLUMNS} FROM {table} WHERE {condition} {order}"
        return map(to_record, self._db.stream(query, (*parameters, limit)))

    def ids(self, filters: Filters, *, fresh_since: datetime) -> tuple[list[str], list[str]]:
        """The ids of the same rows, pinned first and then newest, and those whose status may be out of date."""
        condition, parameters = self._condition(filters, fresh_since)
        way = "INDEXED BY memory_candidates" if filters.statuses == (Status.CANDIDATE,) else "NOT INDEXED"
        # One row of JSON, because fetching 100,000 rows would wait for the interpreter's lock after each.
        [cells] = self._db.query(
            "SELECT json_group_array(id) FILTER (WHERE first), json_group_array(id) FILTER (WHERE first IS NOT 1),"
            " json_group_array(id) FILTER (WHERE doubtful) FROM (SELECT id, pinned OR status = 'pinned' AS first,"
            f" status = 'candidate' OR until IS NOT NULL OR {_MAY_HAVE_FADED} AS doubtful"
            f" FROM memory_units {way} WHERE typeof(id) = 'text' AND {condition} ORDER BY rowid DESC)",
            [format_time(fresh_since), *parameters],
        )
        pinned, others, doubtful = map(json.loads, cells)
        return pinned + others, doubtful

    def _condition(self, filters: Filters, fresh_since: datetime) -> tuple[str, list[object]]:
        """The filters as SQL, with its parameters."""
        conditions: list[tuple[str, list[object]]] = [("id IS NOT NULL", [])]
        statuses = " OR ".join(map(_has_status, filters.statuses))
        if Status.DECAYED in filters.statuses:
            # An episode may have faded since maintenance last wrote its status.
            conditions.append((f"{statuses} OR {_MAY_HAVE_FADED}", [format_time(fresh_since)]))
        elif statuses:
            conditions.append((statuses, []))
        if not filters.everywhere:
            conditions.append((VISIBLE, [filters.project]))
        if filters.kind:
            conditions.append(_has_kind(filters.kind))
        if filters.query.strip():
            conditions.append(_holds(self._db, filters.query))
        return " AND ".join(f"({sql})" for sql, _ in conditions), [cell for _, cells in conditions for cell in cells]

    def page(self, after: int, limit: int) -> list[tuple[int, Record]]:
        """Rows in table order, each with the position to go on from."""
        query = f"SELECT rowid, {COLUMNS} FROM memory_units WHERE rowid > ? ORDER BY rowid LIMIT ?"
        return [(row[0], to_record(row[1:])) for row in self._db.query(query, (after, limit))]

    def insert(self, record: Record) -> None:
        cells = [*map(to_cell, record), content_hash(record.text), DECAY_PER_DAY[record.store], "[]", "[]", "[]"]
        extra = "content_hash, decay_rate, source_event_ids, tags, associations"
        self._db.query(f"INSERT INTO memory_units ({COLUMNS}, {extra}) VALUES ({marks(cells)})", cells)

    def update(self, old: Record, new: Record) -> None:
        """Write only what differs, so that values we merely read as something else stay as they were."""
        cells = {COLUMN_OF[field]: to_cell(getattr(new, field)) for field in differences(old, new)}
        if "summary" in cells:
            cells["content_hash"] = content_hash(new.text)
        if "store" in cells:
            cells["decay_rate"] = DECAY_PER_DAY[new.store]
        if "pinned" in cells or "status" in cells:
            cells |= {"status": new.status, "pinned": new.pinned}
        if "last_accessed_at" in cells or "frequency" in cells:
            # While these two are NULL, as in True-Mem's rows, they are read from the columns that are changing.
            cells |= {"said_at": format_time(new.said_at), "times_said": new.times_said}
        if cells:
            assignments = ", ".join(f"{column} = ?" for column in cells)
            self._db.query(f"UPDATE memory_units SET {assignments} WHERE id = ?", (*cells.values(), old.id))

    def move(self, old_id: str, new_id: str) -> None:
        """Give a memory another id or, if a memory has that one already, give that its history and links."""
        self._db.query("UPDATE history SET memory_id = ? WHERE memory_id = ?", (new_id, old_id))
        self._db.query("UPDATE OR IGNORE memory_units SET id = ? WHERE id = ?", (new_id, old_id))
        self.delete(old_id)
        self._db.query("UPDATE memory_units SET superseded_by = ? WHERE superseded_by = ?", (new_id, old_id))
        for column in ("rivals", "overrides"):
            update = f"UPDATE memory_units SET {column} = replace({column}, ?1, ?2)"
            self._db.query(
                f"{update} WHERE {column} IS NOT NULL AND instr({column}, ?1)", (json.dumps(old_id), json.dumps(new_id))
            )

    def delete(self, memory_id: str) -> None:
        """Delete a row with its history."""
        self._db.query("DELETE FROM memory_units WHERE id = ?", (memory_id,))
        for table in ("history", "operations"):
            self._db.query(f"DELETE FROM {table} WHERE memory_id = ?", (memory_id,))


def _has_status(status: Status) -> str:
    if status is Status.ACTIVE:
        return ACTIVE
    if status is Status.FORGOTTEN:
        return f"NOT ({ACTIVE} OR lower(status) IN ('candidate', 'superseded', 'decayed', 'expired'))"
    if status is Status.EXPIRED:
        # While the store cannot be written, one that has expired still says that it is active.
        return f"lower(status) = 'expired' OR until IS NOT NULL AND {ACTIVE}"
    return "status = 'candidate'" if status is Status.CANDIDATE else f"lower(status) = '{status}'"


def _has_kind(kind: Kind) -> tuple[str, list[object]]:
    if kind is Kind.SEMANTIC:
        # A kind that we do not know is read as semantic too.
        others: list[object] = [name for name, read_as in KINDS.items() if read_as is not kind]
        return f"lower(classification) NOT IN ({marks(others)})", others
    names: list[object] = [name for name, read_as in KINDS.items() if read_as is kind]
    return f"lower(classification) IN ({marks(names)})", names


def _holds(db: Connection, query: str) -> tuple[str, list[object]]:
    """The condition that part of each word is in the folded text, or that a lone word starts the id."""
    from truemem.text.terms import folded, fragments

    parts = fragments(query) or ("",)

    def holds_all(summary: object) -> bool:
        return all(map(folded(to_text(summary)).__contains__, parts))

    db.raw.create_function("holds_all", 1, holds_all)
    patterns: list[object] = [f"%{_literal(fragment)}%" for fragment in parts]
    likes = " AND ".join(["summary LIKE ? ESCAPE '!'"] * len(patterns))
    condition = f"CASE WHEN {_IS_ASCII} THEN {likes} ELSE holds_all({_BYTES}) END"
    if len(parts) == 1 and len(parts[0]) >= _SHORTEST_ID:
        return f"{condition} OR id LIKE ? ESCAPE '!'", [*patterns, f"{_literal(parts[0])}%"]
    return condition, patterns


def _literal(fragment: str) -> str:
    return fragment.replace("!", "!!").replace("%", "!%").replace("_", "!_")
