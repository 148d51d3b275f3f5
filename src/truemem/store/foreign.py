"""Reading another program's SQLite file, without changing it or leaving any file beside it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from truemem.errors import StoreBusyError, StoreError
from truemem.files import file_stamp
from truemem.store.connection import Connection

_TIMEOUT = 5


class ForeignDatabase(Connection):
    def translated(self, error: Exception) -> StoreError:
        fault = super().translated(error)
        return fault if isinstance(fault, StoreBusyError) else StoreError(f"cannot read {self.path}: {error}")


@contextmanager
def foreign_database(path: Path) -> Iterator[ForeignDatabase]:
    """Open one snapshot of it. Plain read-only mode would create the -wal and -shm files, and write to one."""
    path = path.resolve()
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    before, is_shut = file_stamp(path), not log.exists()
    with ExitStack() as stack:
        if is_shut or index.exists():
            source, options = path, "&immutable=1" if is_shut else "&readonly_shm=1"
        else:
            # A log that was copied without its index can be read only by making one.
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            shutil.copyfile(log, scratch / log.name)
            source, options = shutil.copyfile(path, scratch / path.name), ""
        db = stack.enter_context(closing(ForeignDatabase(source, timeout=_TIMEOUT, read_only=True, options=options)))
        db.query("BEGIN")
        yield db
    if is_shut and file_stamp(path) != before:
        raise StoreError(f"{path} changed while it was being read; try again")
