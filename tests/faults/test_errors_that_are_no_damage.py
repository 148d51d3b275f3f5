"""SQLite's other errors, its settings and its addresses, and waiting files that cannot be read."""

import json
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest
from support.stores import files_holding, sql, texts, write_locked

from truemem import TrueMem
from truemem.engine import Engine
from truemem.errors import StoreCorruptError, StoreError
from truemem.memories.edit import destroy, finish_purge
from truemem.store.connection import Connection, file_uri


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT lacking(1)",
        "SELECT 1 ORDER BY 1 COLLATE lacking",
        "CREATE VIRTUAL TABLE words USING lacking (text)",
        "SELECT * FROM json_lacking('[]')",
        "SELECT lacking FROM sqlite_master",
        "SELECT FROM",
    ],
)
def test_what_sqlite_lacks_is_not_called_damage(memory, statement):
    with memory.read() as op, pytest.raises(StoreError) as raised:
        op.db.connection.query(statement)
    assert not isinstance(raised.value, StoreCorruptError)


def test_running_out_of_memory_is_a_fault_of_the_store_and_no_damage(child):
    code = """
        with Engine() as memory, memory.read() as op:
            op.db.connection.query("PRAGMA hard_heap_limit = 20000000")
            try:
                op.db.connection.query("SELECT randomblob(50000000)")
            except TrueMemError as error:
                print(type(error).__name__, error)
    """
    output, complaint = child(code).communicate()
    assert output.startswith("StoreError "), complaint
    assert "out of memory" in output


def test_a_schema_that_an_old_sqlite_cannot_read_is_neither_repaired_nor_deleted(home, monkeypatch):
    with TrueMem() as memory:
        memory.remember("Never use var")
    with closing(sqlite3.connect(home / "memory.db")) as db:
        db.executescript(
            "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = sql || ' NEWER' WHERE name = 'hosts'"
        )
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    before = sorted((home / "backups").iterdir())
    with Engine() as engine, pytest.raises(StoreError, match="newer and complete SQLite"):
        engine.repair()
    assert sorted((home / "backups").iterdir()) == before


def test_a_page_that_the_disk_did_not_deliver_is_no_damage(memory, monkeypatch):
    with memory.read() as op, monkeypatch.context() as patch:
        patch.setattr(op.db.connection, "value", lambda sql: "Page 7: unable to get the page. error code=266")
        with pytest.raises(StoreError, match="check the disk"):
            op.db.damage()


def test_a_backup_that_a_purge_cannot_clean_is_kept_and_holds_nothing_else_up(memory, home, clock, project):
    doomed = memory.remember("Never mention Zanzibar").memory
    stubborn = memory.back_up()
    clock.advance(seconds=1)
    memory.back_up()
    with closing(sqlite3.connect(stubborn)) as db:
        db.execute("CREATE TRIGGER odd BEFORE DELETE ON memory_units BEGIN SELECT lacking(); END")
    with pytest.raises(StoreError, match="no such function"):
        memory.forget(doomed.id, purge=True)
    assert files_holding(home, "zanzibar") == [stubborn]
    assert any("purge is not finished" in found.message for found in memory.examine(project))
    memory.remember("Never use var")
    memory.close()
    assert files_holding(home / "backups", "Never use var")
    with closing(sqlite3.connect(stubborn)) as db:
        db.execute("DROP TRIGGER odd")
    assert all(found.status == "ok" for found in memory.examine(project))
    assert (stubborn.exists(), files_holding(home, "zanzibar")) == (True, [])


def test_a_purge_in_a_damaged_store_deletes_no_sound_backup(memory, home):
    doomed = memory.remember("Never mention Zanzibar").memory
    memory.remember("Never use var")
    backup = memory.back_up()
    with memory.write() as op:
        destroy(op, op.db.records.get(doomed.id))
    sql(home, "DROP TABLE operations")
    with memory.read() as op, pytest.raises(StoreCorruptError):
        finish_purge(op, 1)
    assert backup in files_holding(home, "Never use var")


def test_every_connection_asks_macos_to_empty_the_drives_cache(tmp_path):
    (tmp_path / "any.db").touch()
    with closing(Connection(tmp_path / "any.db", timeout=0)) as db:
        assert (db.value("PRAGMA fullfsync"), db.value("PRAGMA checkpoint_fullfsync")) == (1, 1)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a b\memory.db", "file:////server/share/a%20b/memory.db"),
        (r"C:\50%\#é\memory.db", "file:///C:/50%25/%23%C3%A9/memory.db"),
    ],
)
def test_a_windows_path_has_no_host_in_its_address(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri
    sqlite3.connect(f"{uri}?mode=memory", uri=True).close()


def test_a_home_may_have_the_marks_of_an_address_in_its_name(tmp_path):
    home = tmp_path / ("a #b %41 é" if PureWindowsPath(tmp_path).drive else "a?mode=ro #b %41 é")
    with TrueMem(home) as memory:
        memory.remember("Never use var")
    (home / "memory.db").unlink()
    with Engine(home) as engine:
        engine.restore_lost()
        assert texts(engine.memories()) == ["Never use var"]
    assert {path.name for path in tmp_path.iterdir()} == {"home", home.name}


def test_waiting_files_that_cannot_be_read_are_kept_and_block_no_other(memory, home, project):
    memory.open()
    with write_locked(home):
        memory.conversation("s", project=project).prompt("Never use var")
    [good] = (home / "waiting").iterdir()
    sound = json.loads(good.read_bytes().replace(b"var", b"eval"))
    [statement] = sound["statements"]
    changes = [
        {"version": 2},
        {"statements": [statement | {"kind": "newer"}]},
        {"statements": [statement | {"only_on": "fridays"}]},
        {"statements": [statement | {"confidence": float("nan")}]},
        {"statements": [statement | {"text": "Never use \ud800"}]},
        {"at": "2026-06-01T09:00:00"},
        {"folder": "a\0b"},
    ]
    bad = [json.dumps(sound | change).encode() for change in changes]
    bad += [good.read_bytes()[:n] for n in range(60)]
    for number, content in enumerate(bad):
        (home / "waiting" / f"0-{number:02}.json").write_bytes(content)
    (home / "waiting" / "0-folder.json").mkdir()
    assert texts(memory.memories(project=project)) == ["Never use var"]
    memory.sync()
    assert [path.read_bytes() for path in sorted((home / "waiting").glob("0-??.json"))] == bad
    assert not good.exists()
    [told] = [found.message for found in memory.examine(project) if found.status != "ok"]
    assert f"{len(bad) + 1} waiting files cannot be read" in told
    assert sql(home, "SELECT count(*) FROM memory_units") == [(1,)]
