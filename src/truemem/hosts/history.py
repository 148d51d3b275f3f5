"""What the readers of the hosts' stored conversations share."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from truemem.errors import StoreError
from truemem.files import MEGABYTE, bounded_lines, decode_json
from truemem.hosts.base import Host
from truemem.models import TypedMessage
from truemem.text.times import EPOCH, parse_time, to_milliseconds

MAX_LINE_BYTES = 64 * MEGABYTE
#: A message dated further ahead would outrank whatever the user says until then.
_CLOCK_ERROR = timedelta(days=1)
_T = TypeVar("_T")


class ContentBlock(msgspec.Struct):
    type: str = ""
    text: str | None = None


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
    #: Turns in a form that we know, including the host's own and those of sub-agents.
    recognised: int = 0
    #: Files that hold something, but no turn.
    without_turns: list[Path] = field(default_factory=list)
    #: A message for each file that could not be read to its end.
    unreadable: list[str] = field(default_factory=list)

    def parse(self, data: object, shape: type[_T]) -> _T | None:
        """Decode one line or row, or count it as broken."""
        try:
            record = decode_json(data if isinstance(data, bytes) else str(data), shape, lenient=True)
        except ValueError:
            self.broken += 1
            return None
        self.records += 1
        return record

    def turn(self, text: str, folder: object, session: object, time: object) -> Iterator[TypedMessage]:
        """Yield the turn, or count it as broken if it lacks a project, a conversation or a possible date."""
        at = parse_time(time) if isinstance(time, str | int | float) else EPOCH
        dated = EPOCH < at < datetime.now(UTC) + _CLOCK_ERROR
        if dated and isinstance(folder, str) and isinstance(session, str) and folder and session:
            yield TypedMessage(text, folder, session, to_milliseconds(at))
        else:
            self.broken += 1


def read_history(host: Host, stats: HistoryStats) -> Iterator[TypedMessage]:
    """What was typed in a host. A file that cannot be read is noted in `stats`, and does not stop the others."""
    if host.history is None:
        return
    for path in host.history.files():
        recognised, records = stats.recognised, stats.records + stats.broken
        try:
            for typed in host.history.read(path, stats):
                stats.recognised += 1
                if typed.text:
                    stats.messages += 1
                    stats.conversations.add(typed.session)
                    yield typed
        except StoreError as error:
            stats.unreadable.append(str(error))
        except OSError as error:
            stats.unreadable.append(f"cannot read {path}: {error.strerror or error}")
        else:
            if stats.recognised == recognised and stats.records + stats.broken > records:
                stats.without_turns.append(path)


def json_lines(path: Path, shape: type[_T], stats: HistoryStats) -> Iterator[_T]:
    """The records of a JSON Lines file, which may be packed with Zstandard."""
    if path.suffix != ".zst":
        with path.open("rb") as file:
            yield from _parsed(file, shape, stats)
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(path) as unpacked:
            yield from _parsed(unpacked, shape, stats)
    except (zstd.ZstdError, EOFError) as error:
        raise OSError(str(error)) from error


def _parsed(file: IO[bytes] | BufferedIOBase, shape: type[_T], stats: HistoryStats) -> Iterator[_T]:
    for line in bounded_lines(file, MAX_LINE_BYTES):
        record = stats.parse(line, shape)
        if record is not None:
            yield record


def blocks_of(content: Content) -> list[ContentBlock]:
    if isinstance(content, str):
        return [ContentBlock("text", content)]
    return content or []


def text_of(content: Content) -> str:
    return "\n".join(block.text for block in blocks_of(content) if block.type == "text" and block.text is not None)
