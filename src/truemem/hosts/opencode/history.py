"""OpenCode's database. Version 2 copies version 1's messages under the same ids, and keeps the old tables."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from truemem import paths
from truemem.hosts.history import Content, HistoryStats, done, loose_text, said, text_of
from truemem.hosts.opencode.settings import SLASH_NAME
from truemem.hosts.opencode.typed_text import Template, command_templates, typed_text
from truemem.hosts.tool_uses import opencode_tool_uses
from truemem.store.foreign import ForeignDatabase, foreign_database
from truemem.turns import Bookmark, HistoryTurn, Role

_OUR_COMMAND = re.compile(rf"/{SLASH_NAME}(?:\s|\Z)")
_MESSAGES = """
SELECT m.rowid, m.id, {role}, m.data, s.directory, s.id, m.time_created
FROM {messages} m CROSS JOIN {sessions} s ON s.id = m.session_id
WHERE (m.rowid > ? OR m.{changed} >= ?) AND s.parent_id IS NULL {condition} ORDER BY m.rowid"""
# The original is read rather than the copy, because it still tells typed parts from attached ones.
_NOT_COPIED = "AND m.id NOT IN (SELECT id FROM message)"
_PARTS = {
    "part": "SELECT data FROM part WHERE message_id = ? ORDER BY id",
    "session_part": "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal",
}
#: A message's parts may be written a moment after it.
_OVERLAP_MILLISECONDS = 10_000
_ROWS_BETWEEN_BOOKMARKS = 500


class _ToolState(msgspec.Struct):
    status: str = ""
    input: Any = None
    #: Version 1 has the first, and version 2 the second.
    output: Any = None
    content: Any = None
    metadata: dict[str, Any] = {}


class _StoredPart(msgspec.Struct):
    type: str = ""
    text: str | None = None
    synthetic: Any = None
    ignored: Any = None
    metadata: dict[str, Any] = {}
    #: The tool's name, in version 1 and in version 2.
    tool: str = ""
    name: str = ""
    state: _ToolState | None = None


class _StoredMessage(msgspec.Struct):
    #: Version 1 has the role here and the text in parts. Version 2 has the role in a column.
    role: str = ""
    summary: Any = None
    text: Content = None
    content: list[_StoredPart] = []


class _TableCursor(msgspec.Struct):
    """A table has been read up to this row, and as it was at this time."""

    row: int = 0
    changed: float = 0


def history_database() -> Path:
    return paths.opencode_data_folder() / (os.environ.get("OPENCODE_DB") or "opencode.db")


def files() -> Iterator[str]:
    channels = [] if os.environ.get("OPENCODE_DB") else sorted(paths.opencode_data_folder().glob("opencode-*.db"))
    return (str(path) for path in (history_database(), *channels) if path.is_file())


def read(path: Path, bookmark: Bookmark | None, stats: HistoryStats) -> Iterator[HistoryTurn | Bookmark]:
    templates, cursors, inode = cache(_templates), {}, _inode(path)
    if bookmark and bookmark.check == inode:
        with suppress(ValueError):
            cursors = msgspec.json.decode(bookmark.state, type=dict[str, _TableCursor])
    with foreign_database(path) as db:
        for turn in _turns(db, cursors, stats):
            if turn is None:
                yield Bookmark(0, inode, msgspec.json.encode(cursors))
            elif turn.role is Role.USER:
                text = typed_text(turn.text, templates(turn.folder))
                yield turn._replace(text="" if _OUR_COMMAND.match(text) else text)
            else:
                yield turn
    yield Bookmark(0, inode, msgspec.json.encode(cursors))


def bookmark_at(path: Path, since: datetime) -> Bookmark:
    cursor = _TableCursor(row=sys.maxsize, changed=since.timestamp() * 1000)
    return Bookmark(0, _inode(path), msgspec.json.encode(dict.fromkeys(("message", "session_message"), cursor)))


def _inode(path: Path) -> int:
    return path.stat().st_ino & 0xFFFFFFFF


def _templates(folder: str) -> list[Template]:
    try:
        return command_templates(Path(folder))
    except ValueError:  # No file here can have that name.
        return command_templates(Path.home())


def _turns(db: ForeignDatabase, cursors: dict[str, _TableCursor], stats: HistoryStats) -> Iterator[HistoryTurn | None]:
    """The turns of the messages that are new or have changed. It moves the cursors, and yields None where they hold."""
    tables = {name for (name,) in db.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
    versions = []
    if {"session", "message", "part"} <= tables:
        versions.append(("message", "session", "part", "''", ""))
    if "session_v2" in tables:
        versions.append(("session_message", "session_v2", "session_part", "m.type", _NOT_COPIED if versions else ""))
    if tables and not versions:
        stats.without_turns.append(db.path)
    for messages, sessions, parts, role_column, condition in versions:
        changed = "time_updated" if "time_updated" in db.columns(messages) else "time_created"
        query = _MESSAGES.format(
            messages=messages, sessions=sessions, role=role_column, changed=changed, condition=condition
        )
        cursor = cursors.setdefault(messages, _TableCursor(changed=time.time() * 1000))
        rows = db.stream(query, (cursor.row, cursor.changed - _OVERLAP_MILLISECONDS))
        began = time.time() * 1000
        for number, (row, message_id, role, data, *where) in enumerate(rows, 1):
            message = stats.parse(data, _StoredMessage)
            role = role or (message and message.role)
            if message and role in ("user", "assistant") and (place := stats.place(*where, id=str(message_id))):
                stored = db.query(_PARTS[parts], (message_id,)) if parts in tables else []
                message.content += filter(None, (stats.parse(part, _StoredPart) for (part,) in stored))
                yield from [_typed(place, message)] if role == "user" else _answered(place, message)
            cursor.row = max(cursor.row, row)
            if number % _ROWS_BETWEEN_BOOKMARKS == 0:
                yield None
        cursor.changed = began


def _typed(place: HistoryTurn, message: _StoredMessage) -> HistoryTurn:
    written = [part for part in message.content if part.type == "text" and not (part.synthetic or part.ignored)]
    # Our plugin marks the commands that it sees expanded.
    if any(part.metadata.get("truemem") == "template" for part in written):
        return place
    return place._replace(text=text_of(message.text) or "\n".join(part.text or "" for part in written))


def _answered(place: HistoryTurn, message: _StoredMessage) -> Iterator[HistoryTurn]:
    if message.summary is True:
        return
    for number, part in enumerate(message.content):
        part_id, state = f"{place.id} {number}", part.state
        if part.type == "text" and not (part.synthetic or part.ignored):
            yield said(place._replace(id=part_id), part.text or "")
        elif state and state.status == "completed":
            status, output = state.metadata.get("exit"), loose_text(state.output or state.content)
            uses = opencode_tool_uses(part.tool or part.name, state.input)
            yield from done(place, part_id, uses, status if isinstance(status, int) else None, output)
