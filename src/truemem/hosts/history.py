"""What the readers of the hosts' stored conversations share."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from truemem.errors import StoreError
from truemem.files import MEGABYTE, bounded_lines, decode_json
from truemem.hosts.base import HistoryReader, Host
from truemem.hosts.hook_protocol import without_elements
from truemem.hosts.tool_uses import ToolUse
from truemem.paths import is_reflection_folder
from truemem.text.display import count
from truemem.text.times import EPOCH, parse_time, to_milliseconds
from truemem.turns import Bookmark, HistoryTurn, Role, is_reflection_request

MAX_LINE_BYTES = 64 * MEGABYTE
#: A message dated further ahead would outrank whatever the user says until then.
_CLOCK_ERROR = timedelta(days=1)
_CHECKED_BYTES = 4096
_MOST_OPEN_CALLS = 200
_MOST_STARTS_TRIED = 200
_T = TypeVar("_T")


class ContentBlock(msgspec.Struct):
    type: str = ""
    text: str | None = None
    #: A tool call, in Claude Code and Cursor.
    id: str = ""
    name: str = ""
    input: Any = None
    #: A tool's result, in Claude Code.
    tool_use_id: str = ""
    content: Any = None
    is_error: Any = None


#: The content of a message, in every host.
Content = str | list[ContentBlock] | None


@dataclass(slots=True)
class HistoryStats:
    """What one host's history held."""

    conversations: set[str] = field(default_factory=set)
    messages: int = 0
    #: Lines or rows that were read, and that were skipped as broken.
    records: int = 0
    broken: int = 0
    #: User's turns in a form that we know, including the host's own and those of sub-agents.
    recognised: int = 0
    #: Files that hold a broken line or row.
    with_broken: list[Path] = field(default_factory=list)
    #: Files that hold something, but no turn.
    without_turns: list[Path] = field(default_factory=list)
    #: Files that were cut or rewritten since their bookmark, and so were read from the start.
    rewritten: list[Path] = field(default_factory=list)
    #: A message for each file that could not be read to its end.
    unreadable: list[str] = field(default_factory=list)

    def parse(self, data: object, shape: type[_T]) -> _T | None:
        """Decode one line or row, or count it as broken."""
        text = data if isinstance(data, bytes) else str(data)
        try:
            record = msgspec.json.decode(text, type=shape)
        except (ValueError, RecursionError):
            try:
                record = decode_json(text, shape, lenient=True)
            except ValueError:
                self.broken += 1
                return None
        self.records += 1
        return record

    def place(self, folder: object, session: object, time: object, **details: Any) -> HistoryTurn | None:
        """A turn that has no text yet. It counts as broken if it lacks a project, a conversation or a possible date."""
        at = parse_time(time) if isinstance(time, str | int | float) else EPOCH
        dated = EPOCH < at < datetime.now(UTC) + _CLOCK_ERROR
        if dated and isinstance(folder, str) and isinstance(session, str) and folder and session:
            return HistoryTurn("", folder, session, to_milliseconds(at), **details)
        self.broken += 1
        return None

    def add_faults(self, other: "HistoryStats") -> None:
        self.broken += other.broken
        self.with_broken += other.with_broken
        self.without_turns += other.without_turns
        self.rewritten += other.rewritten
        self.unreadable += other.unreadable

    def faults(self, host: str) -> list[str]:
        """What the user should be told about the files."""
        faults = list(self.unreadable)
        if self.without_turns:
            faults.append(
                f"found no turns in {_first_of(self.without_turns)}, though there is content;"
                f" if you typed there, {host} may have changed its format"
            )
        if self.rewritten:
            faults.append(f"{_first_of(self.rewritten)} had been cut or rewritten; what was archived before stays")
        return faults

    def skipped(self) -> str:
        """A clause that says how many lines were broken and where, if any were."""
        return f"; skipped {count(self.broken, 'broken line')} in {_first_of(self.with_broken)}" if self.broken else ""


def _first_of(paths: list[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if paths[1:] else str(paths[0])


def read_history(host: Host, stats: HistoryStats) -> Iterator[HistoryTurn]:
    """What was typed in a host."""
    for file in host.history.files():
        for turn in read_file(host.history, Path(file), None, stats):
            if isinstance(turn, HistoryTurn) and turn.role is Role.USER:
                yield turn


def read_recent(
    reader: HistoryReader, path: Path, since: datetime | None, stats: HistoryStats
) -> Iterator[HistoryTurn]:
    """A file's turns, of which those before `since` may be left out."""
    bookmark = None
    with suppress(OSError):  # Reading it says what is wrong.
        if since and reader.bookmark_at:
            bookmark = reader.bookmark_at(path, since)
        elif since and path.stat().st_mtime < since.timestamp():
            return
    yield from (item for item in read_file(reader, path, bookmark, stats) if isinstance(item, HistoryTurn))


def read_file(
    reader: HistoryReader, path: Path, bookmark: Bookmark | None, stats: HistoryStats
) -> Iterator[HistoryTurn | Bookmark]:
    """A file's turns after a bookmark, with new bookmarks between them. A fault ends it, and is noted in `stats`."""
    recognised, records, broken = stats.recognised, stats.records, stats.broken
    try:
        for item in _without_reflection(reader.read(path, bookmark, stats)):
            if isinstance(item, HistoryTurn) and item.role is Role.USER:
                stats.recognised += 1
                if item.text:
                    stats.messages += 1
                    stats.conversations.add(item.session)
            if isinstance(item, Bookmark):
                # A file gets none before its first known turn, so one of an unknown shape is reported as it grows.
                if bookmark or stats.recognised > recognised:
                    yield item
            elif item.text:
                yield item
    except StoreError as error:
        stats.unreadable.append(str(error))
    except OSError as error:
        stats.unreadable.append(f"cannot read {path}: {error.strerror or error}")
    else:
        if not bookmark and stats.recognised == recognised and stats.records + stats.broken > records + broken:
            stats.without_turns.append(path)
    if stats.broken > broken:
        stats.with_broken.append(path)


def _without_reflection(items: Iterator[HistoryTurn | Bookmark]) -> Iterator[HistoryTurn | Bookmark]:
    """Empty the conversations in which a host was only the model that reflection asked."""
    ours: set[str] = set()
    for item in items:
        if isinstance(item, HistoryTurn):
            if is_reflection_folder(item.folder) or (item.role is Role.USER and is_reflection_request(item.text)):
                ours.add(item.session)
            yield item._replace(text="") if item.session in ours else item
        else:
            yield item


def files_in(folder: str | Path, depth: int) -> Iterator[str]:
    """The files that lie so many folders below one, in order. They are strings, as there may be thousands."""
    try:
        with os.scandir(folder) as listing:
            paths = sorted(entry.path for entry in listing if (entry.is_dir() if depth else entry.is_file()))
    except OSError:
        return
    if depth:
        for path in paths:
            yield from files_in(path, depth - 1)
    else:
        yield from paths


class LineReader(msgspec.Struct, kw_only=True):
    """The base of a reader of JSON Lines. Its fields are what it has learned, and go into each bookmark."""

    shape: ClassVar[type[Any]]
    #: The tool calls that have no result yet. They are not redacted, so no bookmark is set while there are any.
    calls: dict[str, list[ToolUse]] = {}
    #: The rest of the file is of no use.
    is_done: bool = False

    def turns(self, line: Any, path: Path, stats: HistoryStats) -> Iterator[HistoryTurn]:
        raise NotImplementedError

    def open_call(self, call_id: str, uses: list[ToolUse]) -> None:
        if len(self.calls) >= _MOST_OPEN_CALLS:
            self.calls.clear()
        if uses:
            self.calls[call_id] = uses

    @classmethod
    def read(cls, path: Path, bookmark: Bookmark | None, stats: HistoryStats) -> Iterator[HistoryTurn | Bookmark]:
        with _opened(path) as file:
            reader = cls._resumed(file, bookmark)
            if reader is None:
                stats.rewritten += [path] if bookmark else []
                reader = cls()
                file.seek(0)
            marked = offset = file.tell()
            settled = msgspec.structs.replace(reader, calls={})
            for data in bounded_lines(file, MAX_LINE_BYTES):
                line = stats.parse(data, cls.shape)
                if reader.is_done or (line is None and data and not data.endswith(b"\n")):
                    break  # The host may still be writing that line.
                if line is None:
                    line = _record_at_end(data, cls.shape)
                if line is not None:
                    yield from reader.turns(line, path, stats)
                if not reader.calls:
                    offset, settled = file.tell(), msgspec.structs.replace(reader, calls={})
                    if offset - marked >= MEGABYTE and path.suffix != ".zst":
                        marked = offset
                        yield Bookmark(offset, _check(file, offset), msgspec.json.encode(_storable(settled)))
            # A packed file is never appended to, and is slow to seek in.
            offset, settled = (0, cls()) if path.suffix == ".zst" else (offset, settled)
            yield Bookmark(offset, _check(file, offset) if offset else 0, msgspec.json.encode(_storable(settled)))

    @classmethod
    def _resumed(cls, file: BufferedIOBase, bookmark: Bookmark | None) -> "LineReader | None":
        if bookmark is None or _check(file, bookmark.offset) != bookmark.check:
            return None
        try:
            return msgspec.json.decode(bookmark.state, type=cls)
        except ValueError:
            return None


def _record_at_end(data: bytes, shape: type[_T]) -> _T | None:
    """The whole record that ends a broken line. A host that crashed in mid-line writes its next record right there."""
    for start in islice(re.finditer(rb'\{"', data), _MOST_STARTS_TRIED):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(memoryview(data)[start.start() :], type=shape)
    return None


def _storable(reader: LineReader) -> dict[str, object]:
    """Its fields, without the half surrogate pairs that JavaScript may write."""
    fields = msgspec.structs.asdict(reader).items()
    return {name: each.encode(errors="replace").decode() if isinstance(each, str) else each for name, each in fields}


def _check(file: BufferedIOBase, offset: int) -> int:
    """A digest of the file's start and of what comes just before an offset. It leaves the file there."""
    file.seek(0)
    start = file.read(min(offset, _CHECKED_BYTES))
    file.seek(max(0, offset - _CHECKED_BYTES))
    return zlib.crc32(start + file.read(min(offset, _CHECKED_BYTES)))


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    """A file that may be packed with Zstandard."""
    if path.suffix != ".zst":
        with path.open("rb") as file:
            yield file
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(path) as unpacked:
            yield unpacked
    except (zstd.ZstdError, EOFError) as error:
        raise OSError(str(error)) from error


def json_lines(path: Path, shape: type[_T]) -> Iterator[_T]:
    """The sound records of a JSON Lines file."""
    stats = HistoryStats()
    with _opened(path) as file:
        yield from filter(None, (stats.parse(line, shape) for line in bounded_lines(file, MAX_LINE_BYTES)))


def said(place: HistoryTurn, text: str) -> HistoryTurn:
    """The assistant's turn, without any text of ours that it repeats."""
    return place._replace(text=without_elements((), text) if "<truemem" in text else text.strip(), role=Role.ASSISTANT)


def done(place: HistoryTurn, call_id: str, uses: list[ToolUse], status: int | None, output: str) -> list[HistoryTurn]:
    """The turns for a tool call that has run: its shell line, and the files that it changed if it did not fail."""
    turns = []
    for use in uses:
        if use.command:
            printed = without_elements((), output) if status else ""
            turn = place._replace(text=use.command, role=Role.COMMAND, id=call_id, status=status, output=printed)
            turns.append(turn)
        elif use.path and use.writes and not status:
            turns.append(place._replace(text=use.path, role=Role.FILE, id=call_id and f"{call_id} {use.path}"))
    return turns


def blocks_of(content: Content) -> list[ContentBlock]:
    if isinstance(content, str):
        return [ContentBlock("text", content)]
    return content or []


def text_of(content: Content) -> str:
    texts = (block.text for block in blocks_of(content) if block.type in ("text", "Text"))
    return "\n".join(text for text in texts if text is not None)


def loose_text(content: object) -> str:
    """The text of a value that ought to be content."""
    try:
        return text_of(msgspec.convert(content, Content))
    except ValueError:
        return ""
