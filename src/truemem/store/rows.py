"""Between a row of memory_units and a Record. People edit that table by hand, so any value is read as something."""

import json
from datetime import datetime
from typing import Any

from truemem.models import Kind, Record, Status, Store
from truemem.store.connection import Row
from truemem.text.times import format_time, parse_time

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
        pinned, proposed, origin, superseded_by, rivals, overrides, files,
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
    )


def to_cell(value: object) -> object:
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, tuple):
        return json.dumps(value) if value else None
    return value


def differences(old: Record, new: Record) -> list[str]:
    return [field for field, was, now in zip(Record._fields, old, new, strict=True) if was != now]


def with_cells(record: Record, cells: dict[str, object]) -> Record:
    """The record with some fields set from their stored form."""
    return to_record(tuple(cells.get(field, to_cell(value)) for field, value in record._asdict().items()))
