import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from support.stores import sql, texts, write_locked
from support.true_mem_store import write_used_true_mem_store

from truemem import TrueMem
from truemem.engine import Engine
from truemem.errors import StoreCorruptError, StoreTooNewError
from truemem.store.backups import list_backups


def test_a_real_true_mem_store_opens_whole_after_a_backup(shared, home):
    sample = shared / "samples" / "true-mem-home"
    home.mkdir()
    shutil.copyfile(sample / "memory.db", home / "memory.db")
    check_opens_whole_after_a_backup(home, json.loads((sample / "expected.json").read_bytes())["memories"])


def test_a_store_in_true_mems_format_opens_whole_after_a_backup(home):
    check_opens_whole_after_a_backup(home, write_used_true_mem_store(home))


def check_opens_whole_after_a_backup(home, expected):
    with TrueMem() as memory:
        [backup] = (home / "backups").iterdir()
        memory.sync()
        seen = {m.text for folder in ("/home/dev/shop", "/home/dev/blog") for m in memory.memories(project=folder)}
    rows = {(row["id"], row["summary"], row["project_scope"]) for row in expected}
    assert set(sql(home, "SELECT id, summary, project_scope FROM memory_units")) == rows
    lasting = (row for row in expected if row["classification"] != "episodic")
    assert seen >= {row["summary"] for row in lasting if row["status"] in ("active", "pinned")}
    with closing(sqlite3.connect(backup)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (0,)
        assert db.execute("SELECT count(*) FROM memory_units").fetchone() == (len(expected),)


def test_a_newer_store_is_refused_untouched(home):
    TrueMem().close()
    sql(home, "PRAGMA user_version = 999")
    before = (home / "memory.db").read_bytes()
    with pytest.raises(StoreTooNewError, match="upgrade truemem"):
        TrueMem()
    assert (home / "memory.db").read_bytes() == before


def test_a_corrupt_store_is_not_overwritten_and_the_turn_goes_on(home, project):
    home.mkdir()
    (home / "memory.db").write_bytes(junk := b"not a database" * 500)
    with pytest.raises(StoreCorruptError):
        TrueMem()
    with Engine() as engine:
        turn = engine.conversation("s", project=project).prompt("Never use var")
    assert turn.standing is None
    assert "doctor --repair" in turn.notices[0]
    assert (home / "memory.db").read_bytes() == junk


def test_edits_from_the_shell_are_seen_by_the_next_prompt(memory, home, project):
    kept = memory.remember("Never use var").memory
    assert "Never use var" in memory.context("hi", project=project, session="s").standing

    sql(home, "INSERT INTO memory_units (classification, summary) VALUES ('constraint', 'Never squash merges')")
    assert "Never squash merges" in memory.context("hi", project=project, session="s").addition

    sql(home, "UPDATE memory_units SET summary = 'Never use eval' WHERE id = ?", kept.id)
    assert "Never use eval" in memory.context("hi", project=project, session="s").standing
    assert texts(memory.search("eval")) == ["Never use eval"]
    assert memory.search("var") == []

    sql(home, "DELETE FROM memory_units WHERE id = ?", kept.id)
    context = memory.context("hi", project=project, session="s")
    assert "eval" not in context.standing
    assert f"[{kept.id[:8]}] was deleted" in context.addition


def test_one_odd_row_does_not_hide_the_others(memory, home, project):
    memory.remember("Never use var")
    sql(
        home,
        "INSERT INTO memory_units (id, summary, classification, store, created_at, last_accessed_at, strength,"
        " frequency, importance, rivals, files) VALUES (7, x'ff00fe', 'mystery', 3, 'soon', '9999-12-31', 'high', -2,"
        " 1e999, '{', '5')",
    )
    memory.sync()
    assert len(memory.memories()) == 2
    assert "Never use var" in memory.context("var", project=project, session="s").standing


def test_the_documented_query_lists_the_strongest(memory, home, clock):
    memory.remember("Never use var")
    clock.advance(days=30)
    memory.remember("I prefer small functions")
    memory.sync()
    query = "SELECT classification, summary, strength FROM memory_units WHERE status = 'active' ORDER BY strength DESC"
    assert sql(home, query) == [(m.kind, m.text, pytest.approx(m.strength, abs=0.003)) for m in memory.memories()]


def test_a_message_that_meets_a_locked_store_is_saved_afterwards(memory, home, project):
    memory.remember("I prefer npm over pnpm")
    with write_locked(home):
        conversation = memory.conversation("s", project=project)
        first = conversation.prompt("Never use var")
        assert "I prefer npm over pnpm" in first.standing
    with TrueMem() as other:
        assert "Never use var" in texts(other.memories())
    second = conversation.prompt("go on")
    assert second.standing == first.standing
    assert "Never use var" in second.addition
    assert list((home / "waiting").iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_files_are_readable_by_the_owner_only(memory, home, project):
    memory.conversation("s", project=project).prompt("Never use var")
    memory.sync()
    paths = [home, *home.rglob("*")]
    assert len(paths) > 6
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
@pytest.mark.parametrize(("others", "mode"), [([], 0o700), (["README.md"], 0o775)])
def test_a_home_with_other_uses_keeps_its_permissions(project, others, mode):
    project.chmod(0o775)
    for name in others:
        (project / name).touch()
    TrueMem(project).close()
    assert (project.stat().st_mode & 0o777, (project / "memory.db").stat().st_mode & 0o777) == (mode, 0o600)


def test_emptying_a_scope_or_an_id_in_the_shell_hides_nothing(memory, home, project):
    kept = memory.remember("I prefer npm over pnpm", scope="project", project=project).memory
    sql(home, "UPDATE memory_units SET project_scope = '', id = NULL")
    assert [each.id for each in memory.memories()] == [kept.id]
    assert memory.remember("I prefer pnpm over npm").action == "superseded"


def test_a_backup_that_the_user_named_is_neither_the_newest_nor_rotated(memory, home, clock):
    mine = [memory.back_up(home / "backups" / name) for name in ("0-daily.db", "mine.db")]
    for day in range(8):
        memory.remember(f"Service svc{day} listens on port {7000 + day}")
        memory.sync()
        clock.advance(days=1)
    backups = list_backups(home / "memory.db")
    assert (backups[:2], len(backups)) == (mine, 9)
