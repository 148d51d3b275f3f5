"""The ids of all the memories that pass a filter, so that a list of any length can be read a page at a time."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from truemem.models import Kind, Status
from truemem.store.connection import Connection, marks, stamp
from truemem.store.migrations import ACTIVE
from truemem.store.records import VISIBLE, has_status
from truemem.store.rows import KINDS, to_text
from truemem.text.fragments import folded

_SHORTEST_ID = 4
# SQLite's LIKE ignores case only in ASCII. Other text goes through Python, which is several times slower.
_BYTES = "CAST(summary AS BLOB)"
_IS_ASCII = f"typeof(summary) = 'text' AND length(summary) = length({_BYTES})"
_MAY_HAVE_FADED = (
    f"lower(classification) = 'episodic' AND {ACTIVE}"
    " AND (lower(store) = 'ltm' OR coalesce(last_accessed_at NOT BETWEEN ? AND '9', 1))"
)


@dataclass(frozen=True, slots=True)
class Sieve:
    """No `status` or `kind` means any. With no `project`, and not `everywhere`, only global memories pass."""

    status: Status | None = Status.ACTIVE
    kind: Kind | None = None
    project: str | None = None
    everywhere: bool = False
    #: Each is in the folded text. One alone may also be the start of the id.
    fragments: tuple[str, ...] = ()


class Sifted(NamedTuple):
    #: Pinned first, then the last added first.
    ids: list[str]
    #: Those among them whose stored status the clock may have overtaken.
    doubtful: list[str]


def sift(db: Connection, sieve: Sieve, *, fresh_since: datetime) -> Sifted:
    """A short-term episode that was rehearsed after `fresh_since` is known not to have faded."""
    conditions: list[tuple[str, list[object]]] = [("typeof(id) = 'text'", [])]
    if sieve.status is Status.DECAYED:
        conditions.append((f"{has_status(sieve.status)} OR {_MAY_HAVE_FADED}", [stamp(fresh_since)]))
    elif sieve.status:
        conditions.append((has_status(sieve.status), []))
    if not sieve.everywhere:
        conditions.append((VISIBLE, [sieve.project]))
    if sieve.kind:
        conditions.append(_has_kind(sieve.kind))
    if sieve.fragments:
        conditions.append(_holds(db, sieve.fragments))
    way = "INDEXED BY memory_candidates" if sieve.status is Status.CANDIDATE else "NOT INDEXED"
    # One row of JSON, because fetching 100,000 rows would wait for the interpreter's lock after each.
    [cells] = db.query(
        "SELECT json_group_array(id) FILTER (WHERE first), json_group_array(id) FILTER (WHERE first IS NOT 1),"
        " json_group_array(id) FILTER (WHERE doubtful)"
        f" FROM (SELECT id, pinned OR status = 'pinned' AS first, status = 'candidate' OR {_MAY_HAVE_FADED} AS doubtful"
        f" FROM memory_units {way} WHERE {' AND '.join(f'({sql})' for sql, _ in conditions)} ORDER BY rowid DESC)",
        [stamp(fresh_since), *(value for _, values in conditions for value in values)],
    )
    pinned, others, doubtful = map(json.loads, cells)
    return Sifted(pinned + others, doubtful)


def data_version(db: Connection) -> int:
    """A number that changes whenever another connection writes."""
    return int(db.value("PRAGMA data_version"))


def _has_kind(kind: Kind) -> tuple[str, list[object]]:
    # A kind that we do not know is read as semantic.
    unknown_too = kind is Kind.SEMANTIC
    names: list[object] = [name for name, read_as in KINDS.items() if (read_as is kind) != unknown_too]
    return f"lower(classification) {'NOT IN' if unknown_too else 'IN'} ({marks(names)})", names


def _holds(db: Connection, fragments: tuple[str, ...]) -> tuple[str, list[object]]:
    def holds_all(summary: object) -> bool:
        return all(map(folded(to_text(summary)).__contains__, fragments))

    db.raw.create_function("holds_all", 1, holds_all)
    patterns: list[object] = [f"%{_literal(fragment)}%" for fragment in fragments]
    likes = " AND ".join(["summary LIKE ? ESCAPE '!'"] * len(patterns))
    condition = f"CASE WHEN {_IS_ASCII} THEN {likes} ELSE holds_all({_BYTES}) END"
    if len(fragments) == 1 and len(fragments[0]) >= _SHORTEST_ID:
        return f"{condition} OR id LIKE ? ESCAPE '!'", [*patterns, f"{_literal(fragments[0])}%"]
    return condition, patterns


def _literal(fragment: str) -> str:
    return fragment.replace("!", "!!").replace("%", "!%").replace("_", "!_")
