"""archive.db: the turns of past conversations, an index of their terms, and how far each history file has been read."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from truemem.errors import StoreCorruptError, StoreError, StoreTooNewError
from truemem.files import file_stamp, remove_file, replace_file
from truemem.store.connection import Connection, marks
from truemem.turns import Bookmark, Role

ARCHIVE_FORMAT = 1
#: A turn's id is its conversation's id and then its number, so that a range of ids is a run of turns.
NUMBER_BITS = 24
#: Its id in the index also ends with its count of terms, so that ranking reads nothing but the index.
LENGTH_BITS = 12
BACKUP_FAILURE = "backup_failure"
_SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    """CREATE TABLE sources (
        path TEXT PRIMARY KEY, stamp TEXT NOT NULL, position INTEGER, checksum INTEGER, state BLOB,
        waiting INTEGER NOT NULL, fault TEXT NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE conversations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, host TEXT NOT NULL, project TEXT NOT NULL,
        folder TEXT NOT NULL, branch TEXT NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL,
        turns INTEGER NOT NULL, terms INTEGER NOT NULL, from_log INTEGER NOT NULL, withholds INTEGER NOT NULL,
        UNIQUE (session, host, project)
    )""",
    "CREATE INDEX conversations_by_project ON conversations (project, ended)",
    """CREATE TABLE turns (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, role TEXT NOT NULL, status INTEGER, error TEXT,
        key INTEGER NOT NULL UNIQUE, digest INTEGER NOT NULL UNIQUE, text TEXT NOT NULL, output TEXT NOT NULL
    )""",
    "CREATE INDEX turns_with_errors ON turns (id, error) WHERE error IS NOT NULL",
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL)",
    """CREATE VIRTUAL TABLE words USING fts5 (
        terms, content = '', columnsize = 0, tokenize = "ascii tokenchars '+#'"
    )""",
    "CREATE VIRTUAL TABLE word_uses USING fts5vocab (words, instance)",
    # Fewer and larger segments while much is written at once.
    "INSERT INTO words (words, rank) VALUES ('hashsize', 8000000)",
    f"PRAGMA user_version = {ARCHIVE_FORMAT}",
)
_AMONG = "IN (SELECT value FROM json_each(?))"


class PastConversation(NamedTuple):
    id: int
    session: str
    host: str
    #: One of its project's ids, which follow the project when it is moved or merged.
    project: str
    folder: str
    branch: str
    #: Times are in milliseconds since the epoch.
    began: int
    ended: int
    turns: int = 0
    terms: int = 0
    from_log: bool = False
    #: The user asked that one of its messages not be remembered.
    withholds: bool = False

    @property
    def span(self) -> tuple[int, int]:
        """The ids between which its turns lie."""
        return self.id << NUMBER_BITS, ((self.id + 1) << NUMBER_BITS) - 1


class PastTurn(NamedTuple):
    id: int
    at: int
    role: Role
    status: int | None
    #: The error that it holds, in the form in which errors are compared.
    error: str | None
    #: Digests of the host's id for it and of its content. Either one tells that it has been read before.
    key: int
    digest: int
    text: str
    #: A failed command's first error lines.
    output: str

    @property
    def conversation(self) -> int:
        return self.id >> NUMBER_BITS

    @property
    def number(self) -> int:
        return self.id & ((1 << NUMBER_BITS) - 1)


class Source(NamedTuple):
    """How far a history file has been read."""

    #: The file's size and time when it was last read to its end.
    stamp: str = ""
    bookmark: Bookmark | None = None
    #: Turns were left out for a pause, which may be lifted.
    waiting: bool = False
    fault: str = ""


class _ArchiveConnection(Connection):
    def translated(self, error: Exception) -> StoreError:
        if "no such module" in str(error):
            return StoreError("the archive needs a Python whose SQLite has FTS5")
        return super().translated(error)


class Archive:
    """One connection to the file."""

    def __init__(self, path: Path, *, timeout: float) -> None:
        self.path = path
        self._stamp = file_stamp(path)
        self.connection = db = _ArchiveConnection(path, timeout=timeout)
        try:
            self._prepare()
        except BaseException:
            db.close()
            raise

    def _prepare(self) -> None:
        db = self.connection
        version = db.value("PRAGMA user_version")
        if version > ARCHIVE_FORMAT:
            raise StoreTooNewError(f"{self.path} was written by a newer truemem (format {version}); upgrade to use it")
        if version < ARCHIVE_FORMAT:
            raise StoreCorruptError(f"{self.path} is not an archive; run `truemem doctor --repair`")
        db.query("PRAGMA secure_delete = ON")
        db.query("PRAGMA journal_size_limit = 8000000")
        db.query("PRAGMA temp_store = MEMORY")
        db.query("PRAGMA cache_size = -16000")

    def is_current(self) -> bool:
        """Whether this is still the file at its path."""
        now = file_stamp(self.path)
        return bool(now and self._stamp and now[0] == self._stamp[0])

    def data_version(self) -> int:
        return int(self.connection.value("PRAGMA data_version"))

    def damage(self) -> str | None:
        fault = self.connection.damage(quick=True)
        # From SQLite 3.44 on, FTS5 lists among the faults that it could not do its own check, as on a read-only disk.
        if fault and fault.startswith("unable to validate") and not re.search("malformed|corrupt", fault):
            raise StoreError(f"cannot check {self.path} ({fault}); try again")
        return fault

    def close(self) -> None:
        self.connection.close()

    def fact(self, name: str, default: Any = None) -> Any:
        value = self.connection.value("SELECT value FROM facts WHERE name = ?", (name,))
        return default if value is None else value

    def set_fact(self, name: str, value: str | float | None) -> None:
        self.connection.query("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    # History files.

    def stamps(self) -> dict[str, str]:
        return dict(self.connection.query("SELECT path, stamp FROM sources"))

    def source(self, path: str) -> Source:
        query = "SELECT stamp, position, checksum, state, waiting, fault FROM sources WHERE path = ?"
        for stamp, offset, check, state, waiting, fault in self.connection.query(query, (path,)):
            return Source(stamp, None if offset is None else Bookmark(offset, check, state), bool(waiting), fault)
        return Source()

    def put_source(self, path: str, source: Source) -> None:
        """A file that is waiting stays so until its bookmark is dropped."""
        waiting = source.waiting or self.source(path).waiting
        cells = (path, source.stamp, *(source.bookmark or (None, None, None)), waiting, source.fault)
        self.connection.query(f"INSERT OR REPLACE INTO sources VALUES ({marks(cells)})", cells)

    def drop_sources(self, paths: Iterable[str]) -> None:
        self.connection.many("DELETE FROM sources WHERE path = ?", ((path,) for path in paths))

    def drop_bookmarks(self, *, only_waiting: bool) -> None:
        self.connection.query("DELETE FROM sources WHERE waiting OR NOT ?", (only_waiting,))

    def faults(self) -> list[str]:
        """Why the last backup failed, if it did, and what was wrong with the files."""
        of_files = [fault for (fault,) in self.connection.query("SELECT fault FROM sources WHERE fault != ''")]
        return [*filter(None, [self.fact(BACKUP_FAILURE)]), *of_files]

    # Conversations.

    def conversation(self, conversation_id: int) -> PastConversation | None:
        return next(iter(self._conversations("id = ?", conversation_id)), None)

    def of_session(self, session: str) -> list[PastConversation]:
        return self._conversations("session = ? ORDER BY ended DESC", session)

    def named(self, part: str) -> list[PastConversation]:
        """Those whose host's id begins or ends with a text, newest first."""
        condition = "substr(session, 1, length(?1)) = ?1 OR substr(session, -length(?1)) = ?1 ORDER BY ended DESC"
        return self._conversations(condition, part)

    def latest(self, projects: Collection[str], since: int, until: int, limit: int) -> list[PastConversation]:
        """The conversations of these projects that went on between two times, newest first."""
        condition = f"project {_AMONG} AND ended >= ? AND began <= ? ORDER BY ended DESC, id DESC LIMIT ?"
        return self._conversations(condition, json.dumps(list(projects)), since, until, limit)

    def unwanted(self, sessions: Collection[str], ended_before: int) -> list[PastConversation]:
        return self._conversations(f"ended < ? OR session {_AMONG}", ended_before, json.dumps(list(sessions)))

    def projects(self) -> list[str]:
        return [project for (project,) in self.connection.query("SELECT DISTINCT project FROM conversations")]

    def sizes(self, projects: Collection[str]) -> str:
        """The id, times, turns and terms of each conversation of these projects, as numbers between commas."""
        cells = " || ',' || ".join(("id", "began", "ended", "turns", "terms"))
        query = f"SELECT group_concat({cells}) FROM conversations WHERE project {_AMONG}"
        return self.connection.value(query, (json.dumps(list(projects)),)) or ""

    def totals(self) -> tuple[int, int]:
        """How many conversations and turns there are."""
        conversations, turns = self.connection.query("SELECT count(*), total(turns) FROM conversations")[0]
        return conversations, int(turns)

    def add_conversation(self, conversation: PastConversation) -> PastConversation:
        """Returns it with its id."""
        self.connection.query(f"INSERT INTO conversations VALUES ({marks(conversation)})", (None, *conversation[1:]))
        return conversation._replace(id=self.connection.value("SELECT last_insert_rowid()"))

    def update_conversation(self, conversation: PastConversation) -> None:
        columns = "branch = ?, began = ?, ended = ?, turns = ?, terms = ?, from_log = ?, withholds = ?"
        self.connection.query(f"UPDATE conversations SET {columns} WHERE id = ?", (*conversation[5:], conversation.id))

    def drop_conversation(self, conversation: PastConversation) -> None:
        """Delete it, once its turns are out of the index."""
        self.connection.query("DELETE FROM turns WHERE id BETWEEN ? AND ?", conversation.span)
        self.connection.query("DELETE FROM vectors WHERE id BETWEEN ? AND ?", conversation.span)
        self.connection.query("DELETE FROM conversations WHERE id = ?", (conversation.id,))

    def _conversations(self, condition: str, *parameters: object) -> list[PastConversation]:
        rows = self.connection.query(f"SELECT * FROM conversations WHERE {condition}", parameters)
        return [PastConversation(*row) for row in rows]

    # Turns.

    def turns(self, first: int, last: int, limit: int = -1) -> list[PastTurn]:
        return self._turns("id BETWEEN ? AND ? ORDER BY id LIMIT ?", first, last, limit)

    def each_turn(self, first: int = 0, last: int = 2**62) -> Iterator[PastTurn]:
        """They are read a page at a time, so the caller may write in between."""
        while page := self.turns(first, last, 500):
            yield from page
            first = page[-1].id + 1

    def turn_by(self, role: Role, first: int, last: int, *, latest: bool = False) -> PastTurn | None:
        """The first or the latest turn of a role between two ids."""
        condition = f"id BETWEEN ? AND ? AND role = ? ORDER BY id {'DESC' if latest else ''} LIMIT 1"
        return next(iter(self._turns(condition, first, last, role)), None)

    def prompt_before(self, conversation: PastConversation, at: int) -> PastTurn | None:
        """The user's latest turn up to a time."""
        condition = "id BETWEEN ? AND ? AND role = 'user' AND at <= ? ORDER BY id DESC LIMIT 1"
        return next(iter(self._turns(condition, *conversation.span, at)), None)

    def turn_saying(self, conversation: PastConversation, text: str) -> PastTurn | None:
        condition = "id BETWEEN ? AND ? AND role = 'user' AND instr(text, ?) ORDER BY id LIMIT 1"
        return next(iter(self._turns(condition, *conversation.span, text)), None)

    def ids_between(self, conversation: PastConversation, since: int, until: int) -> tuple[int, int] | None:
        """The first and the last of a conversation's turns between two times."""
        query = "SELECT min(id), max(id) FROM turns WHERE id BETWEEN ? AND ? AND at BETWEEN ? AND ?"
        first, last = self.connection.query(query, (*conversation.span, since, until))[0]
        return None if first is None else (first, last)

    def with_error_in(self, text: str, projects: Collection[str], limit: int) -> list[PastTurn]:
        """The turns of these projects whose error is part of a text, newest conversation first."""
        query = (
            f"SELECT t.id FROM conversations c CROSS JOIN turns t INDEXED BY turns_with_errors WHERE c.project {_AMONG}"
            f" AND t.id BETWEEN c.id << {NUMBER_BITS} AND ((c.id + 1) << {NUMBER_BITS}) - 1"
            " AND t.error IS NOT NULL AND instr(?, t.error) ORDER BY c.ended DESC, t.id DESC LIMIT ?"
        )
        ids = self.connection.query(query, (json.dumps(list(projects)), text, limit))
        return [turn for (turn_id,) in ids for turn in self.turns(turn_id, turn_id)]

    def alike(self, key: int, digest: int) -> list[PastTurn]:
        return self._turns("key = ? OR digest = ?", key, digest)

    def put_turn(self, turn: PastTurn) -> None:
        self.connection.query(f"INSERT OR REPLACE INTO turns VALUES ({marks(turn)})", turn)

    def _turns(self, condition: str, *parameters: object) -> list[PastTurn]:
        rows = self.connection.query(f"SELECT * FROM turns WHERE {condition}", parameters)
        return [PastTurn(id_, at, Role(role), *rest) for id_, at, role, *rest in rows]

    # The index keeps no text of its own, so taking a turn out needs the very terms that went in.

    def index(self, turns: Iterable[tuple[int, str, int]]) -> None:
        """Each turn is given as its id, its terms and its length."""
        rows = ((_index_id(turn_id, length), terms) for turn_id, terms, length in turns)
        self.connection.many("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)

    def unindex(self, turn_id: int, terms: str, length: int) -> None:
        query = "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)"
        self.connection.query(query, (_index_id(turn_id, length), terms))
        self.connection.query("DELETE FROM vectors WHERE id = ?", (turn_id,))

    def clear_index(self) -> None:
        self.connection.query("INSERT INTO words (words) VALUES ('delete-all')")

    def compact_index(self) -> None:
        """Until this is done, the terms of a turn that was taken out are still in the file."""
        self.connection.query("INSERT INTO words (words) VALUES ('optimize')")

    def uses(self, term: str, most: int) -> str:
        """The index id of a turn for each time that it has a term, as numbers between commas."""
        query = "SELECT group_concat(doc) FROM (SELECT doc FROM word_uses WHERE term = ? LIMIT ?)"
        return self.connection.value(query, (term, most)) or ""

    def uses_together(self, first: str, second: str) -> str:
        """Likewise once for each turn that has two terms side by side, in either order."""
        near = "NEAR({}, 0)".format(" ".join(json.dumps(term, ensure_ascii=False) for term in (first, second)))
        return self.connection.value("SELECT group_concat(rowid) FROM words WHERE words MATCH ?", (near,)) or ""

    # Embeddings.

    def unembedded(self, before: int, limit: int) -> list[PastTurn]:
        condition = "id < ? AND role IN ('user', 'assistant') AND id NOT IN (SELECT id FROM vectors)"
        return self._turns(f"{condition} ORDER BY id DESC LIMIT ?", before, limit)

    def put_vectors(self, rows: Iterable[tuple[PastTurn, bytes]]) -> None:
        """Keep the vectors of those turns that have not been changed or deleted since they were read."""
        query = "INSERT OR REPLACE INTO vectors SELECT id, ? FROM turns WHERE id = ? AND text = ?"
        self.connection.many(query, ((vector, turn.id, turn.text) for turn, vector in rows))

    def clear_vectors(self) -> None:
        self.connection.query("DELETE FROM vectors")

    def vectors(self, conversations: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        query = (
            "SELECT v.id, v.vector FROM json_each(?) c CROSS JOIN vectors v"
            f" WHERE v.id BETWEEN c.value << {NUMBER_BITS} AND ((c.value + 1) << {NUMBER_BITS}) - 1"
        )
        return self.connection.stream(query, (json.dumps(list(conversations)),))


def _index_id(turn_id: int, length: int) -> int:
    return turn_id << LENGTH_BITS | min(length, (1 << LENGTH_BITS) - 1)


def create_archive(path: Path) -> None:
    """Put an empty archive at `path`. It is made under another name, so that no reader meets half of one."""
    scratch = path.with_name(f"{path.name}.new")
    try:
        for stale in (f"{name}{suffix}" for name in (path, scratch) for suffix in ("", "-wal", "-shm", "-journal")):
            remove_file(stale)
        scratch.touch(mode=0o600)
        with closing(_ArchiveConnection(scratch, timeout=0)) as db:
            # A turn of a few kilobytes would leave much of a smaller page empty.
            db.query("PRAGMA page_size = 16384")
            with db.transaction():
                for statement in _SCHEMA:
                    db.query(statement)
            db.query("PRAGMA journal_mode = WAL")
        replace_file(scratch, path)
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}") from error
