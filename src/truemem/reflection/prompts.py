"""The text of a request: the instructions, and then the data as JSON lines, in which it cannot pass for orders."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from truemem.errors import InputError, ModelError
from truemem.memories.operation import Operation
from truemem.models import EventAction, Reach, Record, Status
from truemem.redact import redact
from truemem.reflection.unread import UnreadMessage
from truemem.text.display import shortened
from truemem.text.times import local_day
from truemem.turns import REFLECTION_MARK

MOST_MEMORIES = 40
_MEMORY_CHARS = 400
_BY_HAND = (EventAction.EDITED, EventAction.RESTORED)
#: In the history, the source of what reflection does.
SOURCE = "reflection"


class Shown:
    """The memories in one request. It may change only those of `scope`: a project's key, or None for global."""

    def __init__(self, op: Operation, records: Iterable[Record], scope: str | None) -> None:
        self.scope = scope
        self.records = {record.short_id: record for record in records}
        self.lines = [self._line(op, record) for record in self.records.values()]

    def find(self, op: Operation, short_id: str | None) -> Record:
        """A memory that a reply names, as it is now."""
        shown = self.records.get(short_id or "")
        if shown is None:
            raise ModelError("a proposal names an unknown id")
        record = op.db.records.get(shown.id)
        if record is None or (record.text, record.status) != (shown.text, shown.status):
            raise InputError(f"{shown.short_id} has changed since the model was shown it")
        return record

    def lock(self, op: Operation, record: Record) -> str:
        """Why this request may not change a memory, or ""."""
        if record.status is Status.CANDIDATE:
            is_ours = (record.project or record.origin) == self.scope
        else:
            is_ours = record.project == self.scope
        if not is_ours:
            return f"{record.short_id} is global"
        if record.pinned:
            return f"you pinned {record.short_id}"
        events = op.db.history.of(record.id)
        if any(event.action in _BY_HAND and event.source != SOURCE and not event.undone for event in events):
            return f"you edited or restored {record.short_id}"
        return ""

    def _line(self, op: Operation, record: Record) -> dict[str, object]:
        is_locked = bool(self.lock(op, record))
        return {
            "id": record.short_id,
            "text": shown_text(record),
            "said": str(local_day(record.said_at, op.now)),
            "paths": record.paths,
            "until": record.until and str(record.until),
            "rivals": [other.short_id for other in self.records.values() if other.id in record.rivals],
            "candidate": record.status is Status.CANDIDATE,
            "guessed_global": is_guessed_global(record) and not is_locked,
            "locked": is_locked,
        }


def shown_text(record: Record) -> str:
    """Rows from True-Mem or the sqlite3 shell were never redacted."""
    return shortened(redact(record.text), _MEMORY_CHARS)


def is_guessed_global(record: Record) -> bool:
    return record.is_active and record.project is None and record.reach is Reach.GENERAL and bool(record.origin)


def about_messages(op: Operation, shown: Shown, messages: Sequence[UnreadMessage]) -> str:
    lines: list[dict[str, object]] = [
        {
            "message": number,
            "day": f"{local_day(each.at, op.now):%a %Y-%m-%d}",
            "before": each.before,
            "text": each.text,
        }
        for number, each in enumerate(messages, 1)
    ]
    return f"{instructions('messages')}\n{_section('Memories', shown.lines)}\n{_section('Messages', lines)}"


def about_memories(shown: Shown) -> str:
    return f"{instructions('memories')}\n{_section('Memories', shown.lines)}"


@cache
def instructions(name: str) -> str:
    return f"{REFLECTION_MARK}\n{Path(__file__).with_name(f'{name}.md').read_text('utf-8')}"


def _section(title: str, lines: Sequence[dict[str, object]]) -> str:
    filled = ({name: value for name, value in line.items() if value} for line in lines)
    return f"## {title}\n" + ("".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in filled) or "None.\n")
