"""What a person typed in Cursor, out of a prompt, and the turns of its transcripts.

A transcript has no ids, no tool results and no field for the date or the folder.
"""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from truemem.config import Config
from truemem.hosts.health import hook_health
from truemem.hosts.history import (
    Content,
    ContentBlock,
    HistoryStats,
    LineReader,
    blocks_of,
    done,
    files_in,
    said,
    text_of,
)
from truemem.hosts.hook_protocol import without_elements
from truemem.hosts.tool_uses import ToolUse, argument, patched_files
from truemem.models import fingerprint
from truemem.turns import HistoryTurn

_ELEMENTS = ("system_reminder", "system_notification", "attached_files")
_WRITING_TOOLS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete", "EditNotebook")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(
    rf"<timestamp>\w+, ({'|'.join(_MONTHS)})\w* (\d\d?), (\d{{4}}), (\d\d?):(\d\d)\s([AP])M"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)


def typed_text(prompt: str) -> str:
    """What a person typed, out of a prompt. Files and rules come apart from it, as attachments."""
    text = without_elements(_ELEMENTS, prompt)
    return "" if text.startswith("/") else text


def transcript_files(home: Path) -> Iterator[str]:
    """Sub-agents' transcripts lie deeper."""
    for folder in sorted(home.glob("projects/*/agent-transcripts")):
        yield from (file for depth in (0, 1) for file in files_in(folder, depth) if file.endswith(".jsonl"))


class _CursorMessage(msgspec.Struct):
    content: Content = None


class _CursorLine(msgspec.Struct):
    role: str = ""
    message: _CursorMessage = msgspec.field(default_factory=_CursorMessage)


class CursorReader(LineReader):
    shape = _CursorLine
    folder: str = ""
    #: The time in the latest prompt, in seconds.
    time: float = 0
    #: A digest of the prompts at that time and a count of the lines since the last, which stand in for ids.
    prompts: int = 0
    lines: int = 0
    #: The lines since the time last changed. They keep the turns of one minute apart.
    milliseconds: int = 0

    def turns(self, line: _CursorLine, path: Path, stats: HistoryStats) -> Iterator[HistoryTurn]:
        text = text_of(line.message.content)
        self.lines += 1
        self.milliseconds += 1
        if line.role == "user":
            minute = _time_in(text)
            if minute and minute != self.time:
                self.time, self.prompts, self.milliseconds = minute, 0, 0
            self.prompts, self.lines = fingerprint(str(self.prompts), text.encode(errors="replace").decode()), 0
        elif line.role != "assistant":
            return
        self.folder = self.folder or _folder_of(path)
        time = (self.time or path.stat().st_mtime) + self.milliseconds / 1000
        place = stats.place(self.folder, path.stem, time, id=f"{self.prompts} {self.lines}")
        if place and line.role == "user":
            yield place._replace(text=typed_text(_query(text)))
        elif place:
            yield said(place, text.replace("[REDACTED]", ""))  # Cursor puts this in the place of reasoning.
            for number, block in enumerate(blocks_of(line.message.content)):
                yield from done(place, f"{place.id} {number}", _uses(block), None, "")


def _query(message: str) -> str:
    """What is inside <user_query>. A message without one that opens with an element is Cursor's own."""
    text = without_elements((*_ELEMENTS, "timestamp"), message)
    _, opened, rest = text.rpartition("<user_query>")
    if opened:
        return rest.partition("</user_query>")[0]
    return "" if text.startswith("<") else text


def _uses(block: ContentBlock) -> list[ToolUse]:
    if block.name == "Shell":
        return [ToolUse(command=argument(block.input, "command"))]
    if block.name == "ApplyPatch":
        return [ToolUse(path=file, writes=True) for file in patched_files(str(block.input))]
    file = argument(block.input, "path") or argument(block.input, "file_path")
    return [ToolUse(path=file, writes=block.name in _WRITING_TOOLS)]


def _time_in(message: str) -> float:
    found = _TIME.search(message)
    if not found:
        return 0
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups(default="0")
    ahead = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    clock = timedelta(hours=int(hour) % 12 + (12 if half == "P" else 0), minutes=int(minute))
    try:
        return (datetime(int(year), _MONTHS.index(month) + 1, int(day), tzinfo=UTC) + clock - ahead).timestamp()
    except (ValueError, OverflowError):
        return 0


def _folder_of(path: Path) -> str:
    """The folder that our hooks saw, or the only one that fits the transcript's place, or else that place's name."""
    if seen := hook_health(Config(), "cursor").folder_of(path.stem):
        return seen
    name = next(parent for parent in path.parents if parent.name == "agent-transcripts").parent.name
    drive, _, rest = name.partition("-")
    fitting = list(_folders_named(f"{drive}:\\", rest) if os.name == "nt" else _folders_named("/", name))
    return fitting[0] if len(fitting) == 1 else name


def _folders_named(parent: str, name: str) -> Iterator[str]:
    """The folders below `parent` whose path gives `name`, once all but letters and digits is made dashes."""
    try:
        with os.scandir(parent) as listing:
            entries = list(listing)
    except OSError:
        return
    for entry in entries:
        own = re.sub(r"[^A-Za-z0-9]+", "-", entry.name).strip("-")
        if own == name and entry.is_dir():
            yield entry.path
        elif own and name.startswith(f"{own}-"):
            yield from _folders_named(entry.path, name[len(own) + 1 :])
