"""Copying what can still be read of a damaged database into a sound one."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from truemem.errors import StoreCorruptError, StoreError
from truemem.store.connection import Connection, Row, marks

#: The others hold only what conversations were sent, which is sent again.
_WITH_ROWID = ("memory_units", "history")
_SMALL = ("facts", "tombstones", "sightings", "checkouts", "pauses", "conversations", "hosts")
#: The search for readable rows beyond a damaged stretch takes ever longer steps, and ends after about 400,000 rows.
_PROBES, _PROBES_PER_STEP = 20_000, 500
_HEADER_BYTES = 100
_PAGE_COUNT = slice(28, 32)


def salvage(damaged: Path, sound: Connection) -> tuple[set[str], bool]:
    """Rows of `damaged` take the place of those in `sound`. It changes `damaged`, so pass a copy.

    Returns the ids of the memories that were read, and whether that was all of them.
    """
    with closing(_opened(damaged, sound.path)) as source, sound.transaction():
        ids: set[str] = set()
        whole = False
        for table in (*_WITH_ROWID, *_SMALL):
            with suppress(StoreCorruptError):
                columns = [name for name in source.columns(table) if name in sound.columns(table)]
                if columns and _copy(source, sound, table, columns, ids) and table == "memory_units":
                    whole = True
        return ids, whole


def _opened(damaged: Path, sound: Path) -> Connection:
    for attempt in ("as it is", "with a sound header"):
        source = Connection(damaged, timeout=0)
        # With this, SQLite reads a file that is shorter than its header says, and skips broken schema rows.
        with suppress(StoreError):
            source.query("PRAGMA writable_schema = ON")
            source.query("SELECT count(*) FROM sqlite_master")
            return source
        if attempt == "as it is":
            source.close()
            _mend_header(damaged, sound)
    return source


def _mend_header(damaged: Path, sound: Path) -> None:
    # Read from a copy, since closing any descriptor of an open database drops its locks.
    donor = shutil.copyfile(sound, damaged.with_name("donor"))
    with donor.open("rb") as file:
        header = bytearray(file.read(_HEADER_BYTES))
    header[_PAGE_COUNT] = bytes(4)
    with damaged.open("r+b") as file:
        file.write(header)


def _copy(source: Connection, sound: Connection, table: str, columns: list[str], ids: set[str]) -> bool:
    """True if the whole table was read."""
    names = ", ".join(f'"{name}"' for name in columns)
    faults: list[int] = []
    rows = (
        _probed(source, table, names, faults) if table in _WITH_ROWID else source.stream(f"SELECT {names} FROM {table}")
    )
    for row in rows:
        try:
            sound.query(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks(row)})", row)
        except StoreError as error:
            # A garbled row breaks a constraint. Anything else is a fault of the new file.
            if not getattr(error.__cause__, "sqlite_errorname", "").startswith(
                ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH")
            ):
                raise
            faults.append(0)
        else:
            if table == "memory_units":
                ids.add(str(row[columns.index("id")]))
    return not faults


def _probed(source: Connection, table: str, names: str, faults: list[int]) -> Iterator[Row]:
    """One row at a time, so that a damaged page costs only its own rows. Notes in `faults` where it failed."""
    query = f"SELECT rowid, {names} FROM {table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    position = failures = 0
    while failures < _PROBES and position < 2**62:
        try:
            found = source.query(query, (position,))
            if not found:
                return
            readable = found[0][0] >= position
        except StoreError:
            readable = False
        if readable:
            yield found[0][1:]
            position, failures = found[0][0] + 1, 0
        else:
            faults += [position] * (not failures)
            failures += 1
            position += 1 + failures // _PROBES_PER_STEP
