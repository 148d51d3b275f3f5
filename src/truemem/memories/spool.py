"""Messages that met a store which could not take them, kept in files until it can."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from truemem import paths
from truemem.errors import StoreBusyError, StoreError
from truemem.files import decode_json, encode_json, private_folder, remove_file, write_atomically
from truemem.log import log
from truemem.models import Statement
from truemem.text.erasures import Eraser

#: A string, which in a file that was cut short may have no end, and the colon that makes it a field's name.
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*+)("?)(:?)')


class Message(Struct, frozen=True):
    """What capture found in one message, already redacted."""

    statements: list[Statement]
    folder: str | None
    session: str | None
    source: str
    at: datetime
    #: See `HistoryTurn.from_log`.
    from_log: bool = False


class Spool:
    def __init__(self, home: Path) -> None:
        self.folder = paths.spool_folder(home)
        self._refused: set[Path] = set()

    def defer(self, message: Message, error: StoreError) -> None:
        """Keep a message that the store refused. The error is raised again, unless the store was only locked."""
        if message.statements:
            self.put(message)
            log.warning("%d statements are waiting for the store", len(message.statements), exc_info=error)
        if not isinstance(error, StoreBusyError):
            raise error

    def put(self, message: Message) -> None:
        name = f"{time.time_ns()}-{os.getpid()}.json"
        try:
            write_atomically(private_folder(self.folder) / name, encode_json(message))
        except OSError as error:
            raise StoreError(f"cannot save a message in {self.folder}: {error.strerror}") from error

    def files(self) -> list[Path]:
        """The files of the waiting messages, oldest first."""
        return sorted(self.folder.glob("*.json")) if os.access(self.folder, os.R_OK) else []

    def read(self) -> Iterator[tuple[Path, Message]]:
        """The waiting messages. A file that cannot be read is passed over, and stays for whoever can read it."""
        for path in self.files():
            if path not in self._refused and (message := _message_in(path)):
                yield path, message

    def refuse(self, path: Path) -> None:
        """Pass over a file from now on, as its message cannot be saved."""
        self._refused.add(path)

    def unreadable(self) -> list[Path]:
        if self.folder.exists() and not os.access(self.folder, os.R_OK | os.X_OK):
            return [self.folder]
        return [path for path in self.files() if path in self._refused or (not _message_in(path) and path.exists())]

    def remove(self, files: list[Path]) -> None:
        for path in files:
            with suppress(OSError):
                remove_file(path)

    def erase(self, eraser: Eraser) -> None:
        """Take purged sentences out of every file, be it damaged, half written or of another version."""

        def erased(found: re.Match[str]) -> str:
            with suppress(ValueError):
                text = json.loads(f'"{found[1]}"', strict=False)
                if not found[3] and eraser(text) != text:
                    return json.dumps(eraser(text))[:-1] + found[2]
            return found[0]

        try:
            for path in filter(Path.is_file, self.folder.glob("*")):
                with suppress(FileNotFoundError):
                    content = path.read_bytes().decode(errors="surrogateescape")
                    clean = _JSON_STRING.sub(erased, content)
                    # Damage may have left words outside any string.
                    clean = clean if _is_json(clean) else eraser(clean)
                    if clean != content:
                        write_atomically(path, clean.encode(errors="surrogateescape"))
        except OSError as error:
            message = f"the memory is gone, but its text may remain in {error.filename}: {error.strerror}"
            raise StoreError(message) from error


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        decode_json(text, object)
        return True
    return False


def _message_in(path: Path) -> Message | None:
    """None unless all of it is understood. A field of a newer version may limit what it says."""
    with suppress(OSError, ValueError):
        data = path.read_bytes() if path.is_file() else b""
        message, written = decode_json(data, Message), decode_json(data, dict[str, Any])
        known = {field.name for field in fields(Statement)}
        is_known = written.keys() <= set(Message.__struct_fields__)
        is_known &= all(statement.keys() <= known for statement in written["statements"])
        if is_known and message.at.tzinfo and all(0 <= each.confidence <= 1 for each in message.statements):
            return message
    return None
