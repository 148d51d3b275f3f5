"""What has changed in memory_units, by anyone's hand. The search index follows the store through this."""

from collections.abc import Iterator, Sequence

from truemem.models import Document, Record
from truemem.store.connection import Connection, Row, marks
from truemem.store.conversations import LAPSED
from truemem.store.migrations import ACTIVE, GROUP
from truemem.store.records import COLUMNS, VISIBLE, to_record, to_text
from truemem.text.times import parse_time

_SEARCHABLE = f"({ACTIVE} OR status = 'candidate')"
_DOCUMENT = "id, summary, project_scope, session_id, created_at, status = 'candidate'"


class Revisions:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._store_id = str(db.value("SELECT value FROM facts WHERE name = 'store_id'"))

    def latest(self) -> int:
        return self._db.value("SELECT max(revision) FROM revisions") or 0

    def revision(self) -> tuple[str, int]:
        """The store's id and its last revision."""
        return self._store_id, self.latest()

    def documents(self) -> Iterator[Document]:
        """Every active memory and candidate, oldest first."""
        query = f"SELECT {_DOCUMENT} FROM memory_units WHERE {_SEARCHABLE} AND id IS NOT NULL ORDER BY rowid"
        return map(_document, self._db.stream(query))

    def changes(self, since: int) -> list[tuple[str, Document | None]]:
        """The present state of each memory changed after `since`, or None if it is no longer searchable."""
        rows = self._db.query(
            f"SELECT memory_id, {_DOCUMENT} FROM revisions LEFT JOIN memory_units ON id = memory_id AND {_SEARCHABLE}"
            " WHERE revision > ? ORDER BY revision",
            (since,),
        )
        return [(to_text(row[0]), None if row[1] is None else _document(row[1:])) for row in rows]

    def texts(self, ids: Sequence[str]) -> dict[str, str]:
        rows = self._db.query(f"SELECT id, summary FROM memory_units WHERE id IN ({marks(ids)})", ids)
        return {to_text(memory_id): to_text(text) for memory_id, text in rows}

    def unsent_news(self, session: str, project: str | None, since: int, limit: int) -> list[Record]:
        """Rules, pinned memories and possible conflicts that arrived after revision `since`, newest first."""
        rows = self._db.query(
            f"SELECT {COLUMNS} FROM revisions CROSS JOIN memory_units ON id = memory_id WHERE revision > ?"
            f" AND {ACTIVE} AND {VISIBLE} AND ({GROUP} < 2 OR pinned OR rivals IS NOT NULL OR overrides IS NOT NULL)"
            " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE session = ? AND deliveries.memory_id = id"
            f" AND fingerprint != {LAPSED})"
            " ORDER BY revision DESC LIMIT ?",
            (since, project, session, limit),
        )
        return [to_record(row) for row in rows]


def _document(row: Row) -> Document:
    memory_id, text, project, session, created, candidate = row
    return Document(
        to_text(memory_id),
        to_text(text),
        to_text(project) if project else None,
        to_text(session) if session else None,
        parse_time(created).timestamp(),
        bool(candidate),
    )
