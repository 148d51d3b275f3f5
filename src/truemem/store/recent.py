"""Records that were read lately. A prompt reads its standing block's and its matches' more than once."""

from collections.abc import Iterable

from truemem.models import Record
from truemem.store.connection import Connection
from truemem.store.rows import to_text

_MOST = 512


class Recent:
    """Drops a record when this connection writes its row, and all of them when another connection writes."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._records: dict[str, Record] = {}
        self._data_version = None
        records = self._records
        db.raw.create_function("row_written", 1, lambda id_: bool(records.pop(to_text(id_), None)))
        # Temporary triggers belong to this connection, so the file stays usable without our function.
        for verb in ("UPDATE", "DELETE"):
            db.query(
                f"CREATE TEMP TRIGGER recent_{verb} AFTER {verb} ON main.memory_units"
                " BEGIN SELECT row_written(CAST(OLD.id AS BLOB)); END"
            )

    def among(self, ids: Iterable[str]) -> dict[str, Record]:
        data_version = self._db.value("PRAGMA data_version")
        if data_version != self._data_version or len(self._records) > _MOST:
            self._data_version = data_version
            self._records.clear()
        return {id_: self._records[id_] for id_ in ids if id_ in self._records}

    def keep(self, records: dict[str, Record]) -> None:
        # What a transaction reads may yet be rolled back.
        if not self._db.raw.in_transaction:
            self._records.update(records)
