"""The history of every memory, with what is needed to undo each change."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from truemem.models import NOTE_ID, Event, EventAction, Record, Status
from truemem.store.connection import Connection, Row, among, marks
from truemem.store.records import COLUMNS, VISIBLE, differences, to_cell, to_record, with_cells
from truemem.text.times import format_time, parse_time

#: The change number of events that came with an import. They happened in another store, and cannot be undone here.
ELSEWHERE = 0
_EVENT = "change, memory_id, action, text, at, source, session, quote, undone, reason"
#: These follow from the other fields and the clock.
_DERIVED = {"strength", "updated_at"}


class ReplacedNote(NamedTuple):
    project: str | None
    file: str
    #: The name of the file that holds its former text.
    copy: str


class History:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, event: Event, old: Record | None, new: Record) -> None:
        previous = None
        if old is not None:
            previous = json.dumps(
                {field: to_cell(getattr(old, field)) for field in differences(old, new) if field not in _DERIVED},
                ensure_ascii=False,
            )
        self._insert(event, previous)

    def add_note(self, event: Event, replaced: ReplacedNote) -> None:
        self._insert(event, json.dumps(replaced._asdict()))

    def drop_notes(self, before: datetime) -> list[ReplacedNote]:
        old, parameters = "FROM history WHERE memory_id = ? AND at < ?", (NOTE_ID, format_time(before))
        dropped = [replaced_note(previous) for (previous,) in self._db.query(f"SELECT previous {old}", parameters)]
        self._db.query(f"DELETE {old}", parameters)
        return dropped

    def _insert(self, event: Event, previous: str | None) -> None:
        cells = (event.change, event.memory_id, event.action, event.text, format_time(event.at), event.source)
        self._db.query(
            f"INSERT INTO history ({_EVENT}, previous) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*cells, event.session, event.quote, event.undone, event.reason, previous),
        )

    def of(self, memory_id: str) -> list[Event]:
        """A memory's events, oldest first."""
        rows = self._db.query(f"SELECT {_EVENT} FROM history WHERE memory_id = ? ORDER BY id", (memory_id,))
        return [_event(row) for row in rows]

    def everything(self, ids: Collection[str] | None = None) -> Iterator[Event]:
        """Every event, or those of some memories, oldest first. The store may be of an earlier format."""
        columns = _EVENT if "reason" in self._db.columns("history") else _EVENT.replace("reason", "''")
        condition, parameters = among("memory_id", ids)
        return map(_event, self._db.stream(f"SELECT {columns} FROM history WHERE {condition} ORDER BY id", parameters))

    def was_taken_back(self, record: Record) -> bool:
        """Whether it is out of use only because the change that made it was undone."""
        last = "SELECT action FROM history WHERE memory_id = ? ORDER BY id DESC LIMIT 1"
        return record.status is Status.FORGOTTEN and self._db.value(last, (record.id,)) == EventAction.UNDONE

    def recent(self, *, project: str | None, everywhere: bool, since: int, limit: int) -> list[Event]:
        """The events of the changes after `since`, newest first."""
        rows = self._db.query(
            f"SELECT {_EVENT} FROM history WHERE change > ?"
            f" AND (? OR EXISTS (SELECT 1 FROM memory_units WHERE id = memory_id AND {VISIBLE})"
            f" OR memory_id = '{NOTE_ID}' AND coalesce(json_extract(previous, '$.project') = ?, 1))"
            " ORDER BY change DESC, id DESC LIMIT ?",
            (since, everywhere, project, project or "", limit),
        )
        return [_event(row) for row in rows]

    def last_change(self, *, memory_id: str | None, ignoring: Sequence[str]) -> int | None:
        """The latest change that still stands and has an action other than those in `ignoring`."""
        change: int | None = self._db.value(
            f"SELECT change FROM history WHERE change > {ELSEWHERE} AND NOT undone"
            f" AND action NOT IN ({marks(ignoring)}) AND coalesce(memory_id = ?, 1) ORDER BY change DESC LIMIT 1",
            (*ignoring, memory_id),
        )
        return change

    def former_texts(self, project: str | None, since: datetime) -> list[tuple[str, datetime]]:
        """The texts that memories had before an edit, each with the time of that."""
        rows = self._db.query(
            "SELECT json_extract(previous, '$.text') AS former, at FROM history WHERE action = 'edited' AND at >= ?"
            " AND NOT undone AND json_valid(previous) AND former IS NOT NULL"
            f" AND EXISTS (SELECT 1 FROM memory_units WHERE id = memory_id AND {VISIBLE})",
            (format_time(since), project),
        )
        return [(str(text), parse_time(at)) for text, at in rows]

    def blank(self, event: Event, text: str, quote: str) -> None:
        """Give an event the text and the quote that a purge has left of its own."""
        self._db.query(
            "UPDATE history SET text = ?, quote = ? WHERE memory_id = ? AND at = ? AND text = ? AND quote = ?",
            (text, quote, event.memory_id, format_time(event.at), event.text, event.quote),
        )
        if text != event.text:
            self._db.query(
                "UPDATE history SET previous = json_set(previous, '$.text', ?) WHERE memory_id = ?"
                " AND json_valid(previous) AND json_extract(previous, '$.text') = ?",
                (text, event.memory_id, event.text),
            )

    def has_change(self, change: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM history WHERE change = ?", (change,)))

    def steps(self, change: int) -> list[tuple[Event, str | None]]:
        """A change's events, last first, each with what `reverted` needs. That is None if it created the memory."""
        rows = self._db.query(f"SELECT {_EVENT}, previous FROM history WHERE change = ? ORDER BY id DESC", (change,))
        return [(_event(row[:-1]), row[-1]) for row in rows]

    def changed_by(self, change: int) -> Iterator[tuple[Record, bool]]:
        """The memories that a change touched, as they are now, and whether it created or revived them."""
        rows = self._db.stream(
            f"SELECT is_new, {COLUMNS} FROM memory_units JOIN (SELECT memory_id,"
            " max(previous IS NULL OR json_extract(previous, '$.status') IS 'forgotten') AS is_new"
            " FROM history WHERE change = ? GROUP BY memory_id) ON id = memory_id",
            (change,),
        )
        return ((to_record(row[1:]), bool(row[0])) for row in rows)

    def touched_after(self, change: int, *, ignoring: Sequence[str]) -> set[str]:
        """The memories on which a later change still stands."""
        query = f"SELECT memory_id FROM history WHERE change > ? AND NOT undone AND action NOT IN ({marks(ignoring)})"
        return {memory_id for (memory_id,) in self._db.query(query, (change, *ignoring))}

    def mark_undone(self, change: int, *, undone: bool = True) -> None:
        self._db.query("UPDATE history SET undone = ? WHERE change = ?", (undone, change))


def reverted(record: Record, previous: str) -> Record:
    return with_cells(record, json.loads(previous))


def replaced_note(previous: str) -> ReplacedNote:
    replaced = ReplacedNote(**json.loads(previous))
    # It names a file to delete, and people edit the database by hand.
    return replaced._replace(copy=PurePath(replaced.copy).name)


def _event(row: Row) -> Event:
    change, memory_id, action, text, at, source, session, quote, undone, reason = row
    return Event(change, memory_id, action, text, parse_time(at), source, session, quote, bool(undone), reason)
