"""Messages that met a store which could not take them, kept in files until it can."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from truemem import paths
from truemem.errors import StoreBusyError, StoreError
from truemem.files import decode_json, encode_json, private_folder, write_atomically
from truemem.log import log
from truemem.models import Statement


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
        self._folder = paths.spool_folder(home)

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
            write_atomically(private_folder(self._folder) / name, encode_json(message))
        except OSError as error:
            raise StoreError(f"cannot save a message in {self._folder}: {error.strerror}") from error

    def files(self) -> list[Path]:
        """The files of the waiting messages, oldest first."""
        return sorted(self._folder.glob("*.json")) if os.access(self._folder, os.R_OK) else []

    def read(self, files: list[Path]) -> Iterator[Message]:
        """The messages in these files, without one that is damaged or that another process has just taken."""
        for path in files:
            try:
                yield decode_json(path.read_bytes(), Message)
            except FileNotFoundError:
                continue
            except (OSError, ValueError):
                log.warning("a waiting message cannot be read: %s", path.name)

    def remove(self, files: list[Path]) -> None:
        for path in files:
            with suppress(OSError):
                path.unlink()
