"""The ways by which purged text could come back."""

import shutil

import pytest
from support import histories
from support.command_line import truemem
from support.stores import files_holding, sql, texts, write_locked

from truemem.engine import Engine

SAID = "We decided to use Zanzibar, and I prefer short answers."


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def say(text, project, session="live"):
    with Engine() as engine:
        engine.observe(text, project=project, session=session)


def purge():
    truemem("forget", "--purge", "Zanzibar")


def assert_gone(home, project):
    assert files_holding(home, "zanzibar") == []
    with Engine() as engine:
        assert any("short answers" in text for text in texts(engine.memories(project=project)))


@pytest.mark.parametrize("again", [SAID, "I prefer short answers, and we decided to use  zanzibar!"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_backfill(home, project, tmp_path, again, elsewhere):
    truemem("config", "set", "archive", "1")
    say(SAID, project)
    (tmp_path / "blog").mkdir()
    histories.claude_code(tmp_path / "blog" if elsewhere else project, "old", histories.ago(3, again))
    purge()
    truemem("backfill", "--yes")
    assert_gone(home, project)


def test_another_memorys_quote_in_other_letters(home, project):
    say("I prefer short answers, and we decided to use  ZANZIBAR!", project)
    sql(home, "DELETE FROM history WHERE text LIKE '%zanzibar%'")
    sql(home, "DELETE FROM memory_units WHERE summary LIKE '%zanzibar%'")
    truemem("remember", "We decided to use Zanzibar")
    truemem("backup")
    purge()
    assert_gone(home, project)


@pytest.mark.parametrize("name", ["older.jsonl", "older.db", "older.md"])
@pytest.mark.parametrize("origin", ["here", "another machine"])
def test_import_of_an_older_copy(home, project, tmp_path, monkeypatch, name, origin):
    with monkeypatch.context() as patch:
        if origin != "here":
            patch.setenv("TRUE_MEM_HOME", str(tmp_path / "other"))
        say("We decided to use Helm.", project, "first")
        say(SAID, project, "second")
        truemem("backup" if name.endswith(".db") else "export", tmp_path / name)
    say(SAID, project)
    purge()
    truemem("import", tmp_path / name)
    assert_gone(home, project)


@pytest.mark.parametrize("state", ["late", "cut short", "newer", "half written"])
def test_a_waiting_file(home, project, tmp_path, state):
    say(SAID, project)
    with Engine() as engine, write_locked(home):
        engine.conversation("other", project=project).prompt(SAID)
        [waiting] = (home / "waiting").iterdir()
        content = waiting.read_bytes()
        waiting.unlink()
    if state == "late":
        purge()
        waiting.write_bytes(content)
        truemem("list")
    else:
        waiting = waiting.with_suffix(".json.tmp-1") if state == "half written" else waiting
        cut = content[: content.rindex(b"Zanzibar") + 12]
        waiting.write_bytes(content.replace(b"{", b'{"version":2,', 1) if state == "newer" else cut)
        purge()
        assert waiting.exists()
    assert_gone(home, project)


def test_what_is_said_after_the_purge_is_kept_although_it_had_to_wait(memory, clock, home, project):
    memory.forget(memory.remember("Never mention Zanzibar").memory.id, purge=True)
    clock.advance(minutes=1)
    with write_locked(home):
        memory.conversation("s", project=project).prompt("Never mention Zanzibar")
    assert texts(memory.memories(project=project)) == ["Never mention Zanzibar"]


@pytest.mark.parametrize("fate", ["damaged", "ruined", "deleted"])
def test_repair_and_then_backfill(home, project, tmp_path, fate):
    say(SAID, project)
    histories.claude_code(project, "old", histories.ago(3, SAID))
    truemem("backup", tmp_path / "outside.db")
    purge()
    if fate == "damaged":
        shutil.rmtree(home / "backups")
        (home / "backups").mkdir()
        shutil.copy(tmp_path / "outside.db", home / "backups")
        sql(home, "DROP TABLE hosts")
    elif fate == "ruined":
        (home / "memory.db").write_bytes(b"junk" * 2000)
    else:
        (home / "memory.db").unlink()
    truemem("doctor", "--repair")
    truemem("backfill", "--yes")
    assert_gone(home, project)
