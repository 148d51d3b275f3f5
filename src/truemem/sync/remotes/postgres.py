"""A PostgreSQL database as a remote: numbered rows of text in the schema `truemem`.

Writers queue on the one row of `truemem.remote`, so rows are committed in the order of their numbers. A cursor holds
the database's id, the last number read, and the random id of the last push known, which an older backup does not have.
"""

import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow

from truemem.errors import RemoteError
from truemem.files import MEGABYTE
from truemem.sync.remotes.base import MAX_FETCH_BYTES, MAX_ITEM_BYTES, REMOTE_FORMAT, FetchResult, RemoteItem

CONNECT_SECONDS = 10
STATEMENT_SECONDS = 60
#: A writer that stalls holds up the others, so it is cut off before they give up.
_IDLE_SECONDS = 20
_KEY = re.compile(r"\w+/[0-9a-f]{16,32}", re.ASCII)
_CURSOR = re.compile(r"(\w+):([0-9]{1,18}):(\w*)")
#: "truemem" in ASCII.
_CREATION_LOCK = 0x747275656D656D
_TABLES = """
CREATE TABLE truemem.remote (
    format integer NOT NULL, id text NOT NULL, last_seq bigint NOT NULL, last_push text NOT NULL
);
CREATE TABLE truemem.pushes (id text PRIMARY KEY, device text NOT NULL, pushed_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE truemem.items (seq bigint PRIMARY KEY, key text NOT NULL, device text NOT NULL, text text NOT NULL);
CREATE INDEX ON truemem.items (key);
-- The planner's statistics would keep samples of erased text.
ALTER TABLE truemem.items ALTER text SET STATISTICS 0;
"""
_Connection = psycopg.Connection[TupleRow]


class PostgresRemote:
    def __init__(self, address: str, device: str) -> None:
        self._address, self._device = address, device
        self._connection: _Connection | None = None

    def fetch(self, cursor: str) -> FetchResult:
        with self._connected() as db:
            _create_schema(db)
            with db.transaction():
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                remote_id, last_seq, last_push = _state(db)
                read = _position(db, cursor, remote_id)
                items = _read(db, read or 0)
        return FetchResult(items, f"{remote_id}:{last_seq}:{last_push}", has_lost_items=bool(cursor) and read is None)

    def push(self, cursor: str, items: Sequence[RemoteItem], erase: Collection[str]) -> str | None:
        _check_outgoing(items, erase)
        with self._connected() as db:
            _create_schema(db)
            with db.transaction():
                remote_id, last_seq, _ = _state(db, lock=True)
                read = _position(db, cursor, remote_id)
                if read is None:
                    return None
                if not items and not erase:
                    return cursor
                keys = [*erase, *(item.key for item in items)]
                db.execute("DELETE FROM truemem.items WHERE key = ANY(%s) AND seq <= %s", [keys, read])
                with db.cursor().copy("COPY truemem.items (seq, key, device, text) FROM STDIN") as copy:
                    for seq, item in enumerate(items, last_seq + 1):
                        copy.write_row([seq, item.key, self._device, item.text])
                push_id, new_seq = secrets.token_hex(8), last_seq + len(items)
                db.execute("INSERT INTO truemem.pushes (id, device) VALUES (%s, %s)", [push_id, self._device])
                db.execute("UPDATE truemem.remote SET last_seq = %s, last_push = %s", [new_seq, push_id])
            if erase:
                _remove_dead_rows(db)
        # Our own rows can be skipped only if no unread ones come before them.
        return f"{remote_id}:{new_seq if read == last_seq else read}:{push_id}"

    def warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[_Connection]:
        try:
            if not self._connection:
                self._connection = psycopg.connect(_settings(self._address), autocommit=True, prepare_threshold=None)
                self._connection.execute(
                    f"SET statement_timeout = '{STATEMENT_SECONDS}s';"
                    f"SET idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s';"
                    "SET default_transaction_isolation = 'read committed'"
                )
            yield self._connection
        except (psycopg.Error, UnicodeError) as error:
            problem = "cannot use the database" if self._connection else "cannot reach the database"
            if isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.UndefinedColumn):
                problem = "the schema truemem is damaged or not truemem's"
            elif isinstance(error, psycopg.errors.CharacterNotInRepertoire):
                problem = "the remote is damaged: it holds something that is not UTF-8 text"
            self.close()
            # The cause is not chained, as it may hold the password.
            raise RemoteError(f"{problem}: {_without_password(error, self._address)}") from None


def _settings(address: str) -> str:
    defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "truemem"}
    # A server that vanishes cannot enforce the statement timeout.
    defaults |= {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3, "tcp_user_timeout": 60_000}
    try:
        given = conninfo_to_dict(address)
    except (psycopg.Error, UnicodeError):
        raise RemoteError("that is not the address of a PostgreSQL database") from None
    settings = {**defaults, **given, "client_encoding": "UTF8"}
    return make_conninfo("", **{name: str(value) for name, value in settings.items()})


def _without_password(error: Exception, address: str) -> str:
    """An error's first line. Parts of a password with a bare "@" or "/" can turn up there as a host or a port."""
    text = str(error).partition("\n")[0]
    found = re.findall(r"://[^:]*:(.*)@|password\s*=\s*('[^']*'|[^&\s]*)", address)
    private = " ".join(part for pair in found for part in pair)
    for word in sorted(re.findall(r"[^\s:@/?&=,']+", f"{private} {unquote(private)}"), key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", "***", text)
    return text[:500]


def _create_schema(db: _Connection) -> None:
    """Create our tables, unless the schema holds any. An administrator may have made it empty for us."""
    tables = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = 'truemem' LIMIT 1"
    if db.execute(tables).fetchone():
        return
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_CREATION_LOCK])
        if db.execute(tables).fetchone():
            return
        if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'truemem'").fetchone():
            db.execute("CREATE SCHEMA truemem")
        db.execute(_TABLES)
        db.execute("INSERT INTO truemem.remote VALUES (%s, %s, 0, '')", [REMOTE_FORMAT, secrets.token_hex(8)])


def _state(db: _Connection, *, lock: bool = False) -> tuple[str, int, str]:
    """The database's id, its last row number and its last push. The format is read alone, as the rest may change."""
    match db.execute(f"SELECT format FROM truemem.remote LIMIT 2 {'FOR UPDATE' if lock else ''}").fetchall():
        case [(int(stated),)] if stated > REMOTE_FORMAT:
            raise RemoteError(f"the remote has the newer format {stated}; upgrade truemem")
        case [(int(),)]:
            match db.execute("SELECT id, last_seq, last_push FROM truemem.remote").fetchone():
                case (str(remote_id), int(last_seq), str(last_push)):
                    return remote_id, last_seq, last_push
    raise RemoteError("the schema truemem is damaged or not truemem's: it states no format")


def _position(db: _Connection, cursor: str, remote_id: str) -> int | None:
    """The last number that a cursor has read, or None if this database does not have all that the cursor knew."""
    parts = _CURSOR.fullmatch(cursor)
    if not parts or parts[1] != remote_id:
        return None
    if parts[3] and not db.execute("SELECT 1 FROM truemem.pushes WHERE id = %s", [parts[3]]).fetchone():
        return None
    return int(parts[2])


def _read(db: _Connection, after: int) -> list[RemoteItem]:
    sizes = "SELECT max(octet_length(text)), sum(octet_length(text) + octet_length(key)) FROM truemem.items"
    ((largest, total),) = db.execute(f"{sizes} WHERE seq > %s", [after]).fetchall()
    _check_size("an item on the remote", largest or 0)
    if (total or 0) > MAX_FETCH_BYTES:
        raise RemoteError(f"the remote holds more than the limit of {MAX_FETCH_BYTES // MEGABYTE} MB for one sync")
    items = []
    for seq, key, text in db.execute("SELECT seq, key, text FROM truemem.items WHERE seq > %s ORDER BY seq", [after]):
        if not isinstance(key, str) or not isinstance(text, str) or not _KEY.fullmatch(key):
            raise RemoteError(f"the remote is damaged: row {seq} of truemem.items is not one of our items")
        items.append(RemoteItem(key, text))
    return items


def _remove_dead_rows(db: _Connection) -> None:
    """Rewrite the table, as a plain VACUUM may leave the bytes. If it is too busy for that, do the plain one."""
    db.execute("SET lock_timeout = '5s'")
    try:
        db.execute("VACUUM FULL truemem.items")
    except psycopg.OperationalError:
        with suppress(psycopg.OperationalError):
            db.execute("VACUUM truemem.items")
    db.execute("RESET lock_timeout")


def _check_outgoing(items: Sequence[RemoteItem], erase: Collection[str]) -> None:
    for key in [*erase, *(item.key for item in items)]:
        if not _KEY.fullmatch(key):
            raise RemoteError(f"{key[:80]!r} is not a key")
    for key, text in items:
        try:
            _check_size(key, len(text.encode()))
        except UnicodeEncodeError:
            raise RemoteError(f"{key} is not UTF-8 text") from None


def _check_size(name: str, size: int) -> None:
    if size > MAX_ITEM_BYTES:
        raise RemoteError(f"{name} is over the limit of {MAX_ITEM_BYTES // MEGABYTE} MB for one item")
