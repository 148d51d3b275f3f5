"""A damaged, locked or newer archive never affects memories, and can be mended."""

import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from support.command_line import stored, truemem
from support.transcripts import assistant, claude_code

from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts.base import own_command
from truemem.hosts.tools import call_tool

RULE = "Never push to main."


def garble(path):
    path.write_bytes(b"garbage " * 2000)


def garble_the_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def make_newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.fixture
def archive(past, project, home):
    claude_code(project, "s1", "The walrus")
    past.catch_up()
    past.engine.close()
    return home / "archive.db"


@pytest.mark.parametrize("harm", [garble, garble_the_middle, make_newer])
def test_memories_go_on_and_the_fault_is_named(past, project, archive, harm):
    harm(archive)
    before = archive.read_bytes()
    claude_code(project, "s2", RULE)
    assert str(archive) in truemem("backfill", "--yes", status=1).stderr
    conversation = past.conversation()
    turn = conversation.prompt("What did we say about the walrus last time?")
    assert (RULE in turn.standing, turn.notices) == (True, [])
    assert conversation.known_fix("make", "TypeError: cart is not a function") == ""
    assert RULE in call_tool(past.engine, conversation, "search_memory", {"query": "push main"}).text
    assert RULE in truemem("why", stored()[RULE].id).stdout
    assert str(archive) in truemem("search", "-c", "walrus", status=1).stderr
    assert "Memories are not affected" in truemem("doctor", status=1).stdout
    assert "the memory is gone, but" in truemem("forget", "--purge", stored()[RULE].id, status=1).stderr
    assert archive.read_bytes() == before


@pytest.mark.parametrize(
    "harm", [garble, garble_the_middle, lambda path: path.unlink(), lambda path: path.write_text("")]
)
def test_repair_restores_the_backup_and_applies_what_was_purged_since(past, project, archive, harm):
    (transcript,) = (project.parent / "home" / ".claude").rglob("*.jsonl")
    transcript.unlink()
    memory = past.engine.remember("The walrus", project=project).memory
    harm(archive)
    assert str(archive) in truemem("backfill", "--archive-only", status=1).stderr
    with suppress(StoreError):
        past.engine.forget(memory.id, purge=True)
    assert "restored from" in truemem("doctor", "--repair").stdout
    assert past.texts("s1") == ["[purged]"]
    assert past.files_holding("walrus") == []


def test_repair_keeps_the_damaged_file_until_something_is_forgotten(past, archive, home):
    garble_the_middle(archive)
    before = archive.read_bytes()
    report = truemem("doctor", "--repair").stdout
    past.catch_up()
    (aside,) = home.rglob("*.damaged")
    assert (str(aside) in report, aside.read_bytes()) == (True, before)
    truemem("forget", "--conversation", "s1")
    assert not aside.exists()


def test_a_newer_archive_is_not_repaired(archive):
    make_newer(archive)
    before = archive.read_bytes()
    assert "newer truemem" in truemem("doctor", "--repair", status=1).output
    assert archive.read_bytes() == before


def test_a_prompt_and_a_search_do_not_wait_for_a_writer(past, archive):
    with closing(sqlite3.connect(archive)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "walrus" in past.conversation().prompt("Hello").standing
        assert past.sessions("walrus") == ["s1"]


def test_nothing_is_shown_until_a_purge_that_met_a_lock_is_finished(past, project, archive):
    memory = past.engine.remember("The walrus", project=project).memory
    with closing(sqlite3.connect(archive)) as other, Engine(timeout=0.05) as impatient:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="may remain in the archive"):
            impatient.forget(memory.id, purge=True)
    assert "walrus" not in past.conversation().prompt("Hello").standing
    past.catch_up()
    assert past.texts("s1") == ["[purged]"]


def test_two_backups_are_kept(archive, home):
    for _ in range(3):
        assert "backups/archive" in truemem("backup").stdout.replace("\\", "/")
    assert len(list((home / "backups" / "archive").iterdir())) == 2


def test_a_killed_run_and_two_at_once_lose_and_double_nothing(past, project):
    for number in range(6):
        claude_code(project, f"s{number}", *(assistant(f"Turn {turn} of the walrus") for turn in range(2000)))
    command = [*own_command(), "backfill", "--archive-only"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as victim:
        while victim.poll() is None and not past.sessions():
            time.sleep(0.01)
        victim.kill()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        past.catch_up()
    assert [len(past.turns(session)) for session in past.sessions("walrus")] == [2000] * 6
