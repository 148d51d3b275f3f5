"""OpenCode's database. Version 2 copies version 1's messages under the same ids, and keeps the old tables."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from truemem import paths
from truemem.hosts.history import Content, ContentBlock, HistoryStats, text_of
from truemem.hosts.opencode.settings import SLASH_NAME
from truemem.hosts.opencode.typed_text import Template, command_templates, typed_text
from truemem.models import TypedMessage
from truemem.store.foreign import ForeignDatabase, foreign_database

_OUR_COMMAND = re.compile(rf"/{SLASH_NAME}(?:\s|\Z)")
_VERSION_1 = """
SELECT m.id, m.data, s.directory, s.id, m.time_created FROM message m JOIN session s ON s.id = m.session_id
WHERE s.parent_id IS NULL"""
_PARTS = "SELECT data FROM part WHERE message_id = ? ORDER BY id"
_VERSION_2 = """
SELECT m.data, s.directory, s.id, m.time_created FROM session_message m JOIN session_v2 s ON s.id = m.session_id
WHERE s.parent_id IS NULL AND m.type = 'user'"""
# The original is read rather than the copy, because it still tells typed parts from attached ones.
_NOT_COPIED = " AND m.id NOT IN (SELECT id FROM message)"


class _StoredMessage(msgspec.Struct):
    #: Version 1 has the role here and the text in parts. Version 2 has the role in a column.
    role: str = ""
    text: Content = None


class _StoredPart(ContentBlock):
    synthetic: Any = None
    ignored: Any = None
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)


def history_database() -> Path:
    return paths.opencode_data_folder() / (os.environ.get("OPENCODE_DB") or "opencode.db")


def files() -> Iterator[Path]:
    channels = [] if os.environ.get("OPENCODE_DB") else sorted(paths.opencode_data_folder().glob("opencode-*.db"))
    return (path for path in (history_database(), *channels) if path.is_file())


def read(path: Path, stats: HistoryStats) -> Iterator[TypedMessage]:
    templates = cache(_templates)
    with foreign_database(path) as db:
        for turn in _turns(db, stats):
            text = typed_text(turn.text, templates(turn.folder))
            yield turn._replace(text="" if _OUR_COMMAND.match(text) else text)


def _templates(folder: str) -> list[Template]:
    try:
        return command_templates(Path(folder))
    except ValueError:  # No file here can have that name.
        return command_templates(Path.home())


def _turns(db: ForeignDatabase, stats: HistoryStats) -> Iterator[TypedMessage]:
    tables = {name for (name,) in db.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
    has_first, has_second = {"session", "message", "part"} <= tables, "session_v2" in tables
    if has_first:
        for message_id, data, *place in db.stream(_VERSION_1):
            message = stats.parse(data, _StoredMessage)
            if message and message.role == "user":
                parts = (stats.parse(part, _StoredPart) for (part,) in db.query(_PARTS, (message_id,)))
                written = [part for part in parts if part and not (part.synthetic or part.ignored)]
                # Our plugin marks the commands that it sees expanded.
                is_command = any(part.metadata.get("truemem") == "template" for part in written)
                yield from stats.turn("" if is_command else text_of([*written]), *place)
    if has_second:
        stats.records += db.value("SELECT count(*) FROM session_message")
        for data, *place in db.stream(_VERSION_2 + _NOT_COPIED if has_first else _VERSION_2):
            if message := stats.parse(data, _StoredMessage):
                yield from stats.turn(text_of(message.text), *place)
    if not (has_first or has_second):
        stats.records += len(tables)
