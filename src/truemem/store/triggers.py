"""The triggers of the active memories, which follow from memory_units, and the rules that have met a tool call."""

import json
from collections.abc import Iterable, Sequence

from truemem.models import Record, Trigger
from truemem.store.connection import Connection
from truemem.store.migrations import ACTIVE, GROUP
from truemem.store.quick import CURSOR
from truemem.store.records import COLUMNS, to_record, to_text


class Triggers:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def outdated(self, limit: int) -> tuple[int, list[str]]:
        """Up to `limit` memories that have changed since their triggers were written, and the last one's revision."""
        query = f"SELECT revision, memory_id FROM revisions WHERE revision > {CURSOR} ORDER BY revision LIMIT ?"
        rows = self._db.query(query, (limit,))
        return rows[-1][0] if rows else 0, [to_text(memory_id) for _, memory_id in rows]

    def eligible(self, ids: Sequence[str]) -> list[Record]:
        """Those of these memories that may have triggers."""
        rows = self._db.query(
            f"SELECT {COLUMNS} FROM memory_units WHERE id IN (SELECT value FROM json_each(?)) AND {ACTIVE}"
            f" AND ({GROUP} < 2 OR paths IS NOT NULL OR commands IS NOT NULL)",
            (json.dumps(ids),),
        )
        return [to_record(row) for row in rows]

    def replace(self, ids: Sequence[str], triggers: Iterable[Trigger], revision: int) -> None:
        self._db.query("DELETE FROM triggers WHERE memory_id IN (SELECT value FROM json_each(?))", (json.dumps(ids),))
        self._db.many("INSERT INTO triggers VALUES (?, ?, ?, ?, ?, ?)", triggers)
        self._db.query("INSERT OR REPLACE INTO facts VALUES ('triggers_revision', ?)", (revision,))

    def hinted_by(self, text: str) -> list[Trigger]:
        """The triggers that a call with this text may match."""
        query = "SELECT memory_id, pattern, hint, is_path, inferred, forbids FROM triggers WHERE instr(?, hint)"
        return [Trigger(*row[:3], *map(bool, row[3:])) for row in self._db.query(query, (text,))]

    def met(self, session: str) -> set[str]:
        """The memories that have already come with a tool call in a conversation."""
        return {id_ for (id_,) in self._db.query("SELECT memory_id FROM triggered WHERE session = ?", (session,))}

    def mark_met(self, session: str, ids: Iterable[str]) -> None:
        self._db.many("INSERT OR IGNORE INTO triggered VALUES (?, ?)", ((session, id_) for id_ in ids))
