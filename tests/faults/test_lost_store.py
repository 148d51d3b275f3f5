"""A store that is deleted, emptied or replaced, and backups that fail or carry a wrong date."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support import histories
from support.command_line import truemem
from support.stores import files_holding, sql, texts

from truemem import TrueMem
from truemem.engine import Engine

RULES = ["I prefer npm over pnpm", "Never use var"]


def run(*words, status=0):
    return " ".join(truemem(*words, status=status).output.split())


def kept():
    with TrueMem() as memory:
        return texts(memory.memories())


def backups(home):
    return sorted((home / "backups").glob("*.db"))


def complaints(engine, project, parts=("store", "backup")):
    return " ".join(found.message for found in engine.examine(project) if found.status != "ok" and found.part in parts)


def live_for(days, engine, clock, first=0):
    for day in range(first, first + days):
        clock.advance(days=1)
        engine.remember(f"Service svc{day} listens on port {7000 + day}")
        engine.sync()


@pytest.fixture
def database(home, clock):
    with Engine(clock=clock) as engine:
        for rule in RULES:
            engine.remember(rule)
    return home / "memory.db"


@pytest.mark.parametrize("fate", ["deleted", "emptied", "replaced"])
def test_a_lost_store_is_told_once_and_repair_keeps_what_was_said_since(database, project, tmp_path, fate):
    def prompt(text):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project), "prompt": text}
        command = [sys.executable, "-m", "truemem", "hook", "claude-code"]
        return subprocess.run(command, input=json.dumps(event), capture_output=True, text=True, check=True).stdout

    database.unlink()
    if fate == "emptied":
        database.touch()
    elif fate == "replaced":
        TrueMem(tmp_path / "other").close()
        shutil.copy(tmp_path / "other" / "memory.db", database)
    first = prompt("I prefer pnpm over npm")
    assert "doctor --repair" in json.loads(first)["systemMessage"]
    assert "decision" not in json.loads(first)
    assert "doctor --repair" not in prompt("Never use var. Never use eval.")
    told = run("doctor", status=1)
    assert "doctor --repair" in told
    assert "start afresh" in told
    run("doctor", "--repair")
    assert [text.rstrip(".") for text in kept()] == ["I prefer pnpm over npm", "Never use eval", "Never use var"]
    assert "afresh" not in run("doctor") + run("list")
    assert "sound" in run("doctor", "--repair")


def test_repair_brings_back_pins_and_history_and_undo_takes_the_latest_change(home, clock):
    with Engine(clock=clock) as engine:
        pinned = engine.remember("Never use var", pin=True).memory
        for rule in ("Never use goto", "Never use with"):
            engine.remember(rule)
    (home / "memory.db").unlink()
    with Engine(clock=clock) as engine:
        engine.remember("Never use eval")
        assert [restored.memories for restored in engine.restore_lost()] == [3]
        assert engine.find(pinned.id).pinned
        assert [event.action for event in engine.history(pinned.id)] == ["stored"]
        assert texts(engine.search("goto")) == ["Never use goto"]
        assert [event.text for event in engine.undo()] == ["Never use eval"]
        assert [event.text for event in engine.undo()] == ["Never use with"]


def test_the_backup_of_a_lost_store_outlasts_any_number_of_days_and_a_second_loss(database, home, clock):
    [precious] = backups(home)
    for first in (0, 20):
        database.unlink()
        with Engine(clock=clock) as engine:
            live_for(9, engine, clock, first)
    assert precious.exists()
    assert "doctor --repair" in run("list")
    run("doctor", "--repair")
    assert len(kept()) == 20
    with Engine(clock=clock) as engine:
        live_for(2, engine, clock, 40)
    assert len(backups(home)) == 7


def test_a_damaged_backup_that_may_be_of_a_lost_store_is_reported_and_kept(database, home, clock, project):
    [backup] = backups(home)
    backup.write_bytes(backup.read_bytes()[:9000])
    database.unlink()
    with Engine(clock=clock) as engine:
        live_for(8, engine, clock)
        assert f"{backup} is damaged" in complaints(engine, project)


def test_importing_the_backup_also_ends_the_alarm(database, home):
    database.unlink()
    run("import", *backups(home))
    assert kept() == RULES
    assert "afresh" not in run("doctor")


def test_the_last_backup_with_memories_stays_when_every_row_is_deleted(database, home, clock):
    with Engine(clock=clock) as engine:
        for day in range(9):
            clock.advance(days=1)
            engine.remember(f"Service svc{day} listens on port {7000 + day}")
            sql(home, "DELETE FROM memory_units")
            engine.sync()
    assert len(backups(home)) == 8
    assert files_holding(home / "backups", "Never use var")


def test_a_process_that_has_the_deleted_store_open_does_not_harm_the_new_one(database, child):
    code = """
        with Engine() as memory:
            for n in range(5):
                memory.remember(f"Service svc{n} listens on port {7000 + n}")
            print("open")
            sys.stdin.readline()
            memory.remember("Never use goto")
    """
    agent = child(code)
    assert agent.stdout.readline() == "open\n"
    database.unlink()
    run("remember", "Never use eval")
    agent.communicate("\n")
    run("doctor", "--repair")
    assert set(kept()) >= {*RULES, "Never use eval", "Never use goto"}


def test_pauses_and_purges_hold_in_the_new_store(home, project, tmp_path):
    said = "We decided to use Zanzibar."
    histories.claude_code(tmp_path, "old", histories.ago(3, said))
    run("pause", "--project", project)
    with Engine() as engine:
        secret = engine.remember(said, project=tmp_path).memory
        engine.remember("Never use var")
        engine.back_up()
        engine.forget(secret.id, purge=True)
    (home / "memory.db").unlink()
    with Engine() as engine:
        assert engine.paused(project)
    run("backfill", "--yes")
    run("doctor", "--repair")
    assert kept() == ["Never use var"]
    assert files_holding(home, "zanzibar") == []


@pytest.mark.parametrize("purge", [False, True])
def test_what_was_said_again_and_removed_since_the_loss_is_not_brought_back(database, home, purge):
    database.unlink()
    with Engine() as engine:
        engine.forget(engine.remember("Never use var").memory.id, purge=purge)
    assert not (purge and files_holding(home, "never use var"))
    run("doctor", "--repair")
    assert kept() == ["I prefer npm over pnpm"]


def test_a_stale_copy_from_the_other_location_does_not_hide_a_loss(database, user_home, clock, project):
    run("config", "set", "storageLocation", "opencode")
    with Engine(clock=clock) as engine:
        live_for(1, engine, clock)
    assert "afresh" not in run("doctor")
    (user_home / ".config" / "opencode" / "true-mem" / "memory.db").unlink()
    assert "afresh" in run("doctor", status=1)
    run("doctor", "--repair")
    assert len(kept()) == 3


@pytest.mark.parametrize("act", ["forget", "purge", "purge and delete", "delete rows", "go back", "start afresh"])
def test_what_is_done_on_purpose_raises_no_alarm(database, home, clock, project, act):
    with Engine(clock=clock) as engine:
        live_for(1, engine, clock)
        for memory in engine.memories() if act.startswith(("forget", "purge")) else ():
            engine.forget(memory.id, purge=act != "forget")
    if act == "delete rows":
        sql(home, "DELETE FROM memory_units")
    elif act == "go back":
        sql(home, "DROP TABLE history")
        run("doctor", "--repair")
        shutil.copy(backups(home)[0], database)
    elif act in ("purge and delete", "start afresh"):
        database.unlink()
    if act == "start afresh":
        assert f"delete {home / 'backups'}" in run("list")
        shutil.rmtree(home / "backups")
    with Engine() as engine:
        assert engine.conversation("s", project=project).prompt("hi").notices == []
        assert complaints(engine, project) == ""


@pytest.mark.parametrize("remedy", ["sync", "maintain", "back_up"])
def test_a_failed_backup_is_reported_until_one_succeeds(database, home, clock, project, tmp_path, remedy):
    (home / "backups").rename(tmp_path / "backups")
    (home / "backups").touch()
    with Engine(clock=clock) as engine:
        live_for(1, engine, clock)
    with Engine(clock=clock) as engine:
        assert "backup failed" in complaints(engine, project)
        (home / "backups").unlink()
        (tmp_path / "backups").rename(home / "backups")
        getattr(engine, remedy)()
        engine.close()
        assert complaints(engine, project) == ""
    assert files_holding(home / "backups", "svc0")


def test_a_backup_that_was_cut_off_is_reported_and_made_again(database, home, clock, project, child):
    code = """
        import truemem.maintenance
        truemem.maintenance.back_up = lambda *arguments, **options: os._exit(0)
        from datetime import datetime
        with Engine(clock=lambda: datetime.fromisoformat(sys.argv[1])) as memory:
            memory.remember("Never use eval")
    """
    clock.advance(days=1)
    child(code, clock().isoformat()).communicate()
    clock.advance(hours=1)
    with Engine(clock=clock) as engine:
        assert "cut off" in complaints(engine, project)
    assert files_holding(home / "backups", "Never use eval")


@pytest.mark.parametrize("days_after", [0, 1, 8])
def test_backups_from_a_clock_that_was_ahead_neither_push_out_nor_pass_for_the_newest(
    database, home, clock, days_after
):
    with Engine(clock=clock) as engine:
        clock.advance(days=365)
        live_for(8, engine, clock)
        clock.now = datetime(2026, 6, 2, tzinfo=UTC)
        live_for(days_after, engine, clock, 10)
        everything = texts(engine.memories())
    database.write_bytes(b"junk" * 2000)
    with Engine(clock=clock) as engine:
        engine.repair()
        assert texts(engine.memories()) == everything
    assert sum(path.name < "2027" and "daily" in path.name for path in backups(home)) >= min(days_after, 7)
