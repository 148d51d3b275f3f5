"""Statements that met a store which could not take them, kept in files until it can."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from truemem.errors import StoreError
from truemem.files import private_folder, write_atomically
from truemem.log import log
from truemem.models import Kind, Scope, Statement


@dataclass(frozen=True, slots=True)
class Message:
    """What capture found in one message, already redacted."""

    statements: list[Statement]
    folder: str | None
    session: str | None
    source: str
    at: datetime


class Spool:
    def __init__(self, home: Path) -> None:
        self._folder = home / "waiting"

    def put(self, message: Message) -> None:
        data = json.dumps(asdict(message), default=datetime.isoformat).encode()
        try:
            write_atomically(private_folder(self._folder) / f"{time.time_ns()}-{os.getpid()}.json", data)
        except OSError as error:
            raise StoreError(f"cannot save a message in {self._folder}: {error.strerror}") from error

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._folder.glob("*.json")) if os.access(self._folder, os.R_OK) else []

    def read(self, files: list[Path]) -> Iterator[Message]:
        """Leaves out a file that another process has just taken, and a damaged one."""
        for path in files:
            try:
                yield _message(path.read_bytes())
            except FileNotFoundError:
                continue
            except (OSError, ValueError, TypeError, KeyError):
                log.warning("a waiting message cannot be read: %s", path.name)

    def remove(self, files: list[Path]) -> None:
        for path in files:
            with suppress(OSError):
                path.unlink()


def _message(data: bytes) -> Message:
    fields = json.loads(data)
    statements = [Statement(**s | {"kind": Kind(s["kind"]), "scope": Scope(s["scope"])}) for s in fields["statements"]]
    return Message(**fields | {"statements": statements, "at": datetime.fromisoformat(fields["at"])})
