"""`run_hook` asserts the exit status 0 in each of these."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest
from support.hook_host import run_hook

from truemem.hosts.base import own_command

RULE = "Never push to main"
STALLED = (
    "import time, truemem.hosts.hook_events as events, truemem.hosts.hooks as hooks;"
    "events.respond = lambda *_: time.sleep(60); hooks.DEADLINE_SECONDS = 0.5; hooks.main(['claude-code'])"
)


@pytest.mark.parametrize("arguments", [[], ["--nonsense"], ["vim"]])
def test_an_unknown_host_or_flag_is_not_fatal(arguments):
    assert run_hook(*arguments, data=b"{}") == {}


def test_a_flag_from_another_version_is_ignored(claude, memory):
    memory.remember(RULE)
    assert RULE in json.dumps(run_hook("claude-code", "--later", data=claude.payload("SessionStart")))


@pytest.mark.parametrize("data", [b"", b"\xff{", b"[]", b"[" * 100_000, b'{"hook_event_name": 3}'], ids=len)
def test_bad_input_is_passed_over(data):
    assert run_hook("codex", data=data) == {}


def test_odd_text_is_still_captured(claude, memory):
    run_hook("claude-code", data=b"\xef\xbb\xbf" + claude.payload("UserPromptSubmit", prompt=f"\ud83d\0\n\n{RULE}."))
    assert [found.text for found in memory.memories()] == [f"{RULE}."]


def test_a_session_id_is_not_a_path(claude, home):
    replace(claude, session="../../../outside/" + "x" * 500).start()
    assert {path.parent for path in home.parent.parent.rglob("*outside*")} == {home / "hooks" / "claude-code"}


def test_an_oversized_event_is_refused(claude):
    assert "16 MB" in claude.send("UserPromptSubmit", prompt="x" * 17_000_000)["systemMessage"]


def test_a_locked_store_still_gives_memory_and_loses_nothing(claude, memory, home):
    memory.remember(RULE)
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert RULE in claude.start()
        assert RULE not in claude.say("Never use var.")
    assert "Never use var." in [found.text for found in memory.memories()]


def test_a_block_that_cannot_be_recorded_is_sent_at_once_and_not_with_every_prompt(claude, memory, home):
    memory.remember(RULE)
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        replies = [claude.say("hello"), claude.say("hello")]
    replies += [claude.say("hello"), claude.say("hello")]
    assert [reply.count(RULE) for reply in replies] == [1, 0, 1, 0]


def test_a_corrupt_store_is_shown_once_and_the_block_follows_its_repair(claude, home):
    home.mkdir()
    (home / "memory.db").write_bytes(b"not a database" * 500)
    assert "truemem doctor" in claude.send("SessionStart", source="startup")["systemMessage"]
    assert claude.send("UserPromptSubmit", prompt=f"{RULE}.") == {}
    (home / "memory.db").unlink()
    assert RULE in claude.say("hello")


def test_a_compaction_that_the_store_missed_is_made_good(claude, memory, home):
    memory.remember(RULE)
    memory.close()
    claude.start()
    sound = (home / "memory.db").read_bytes()
    (home / "memory.db").write_bytes(b"not a database" * 500)
    assert claude.start("compact") == ""
    (home / "memory.db").write_bytes(sound)
    assert [claude.say("hello").count(RULE) for _ in range(2)] == [1, 0]


def test_a_block_that_the_host_stopped_listening_for_is_sent_again(claude, memory):
    memory.remember(RULE)
    command = [*own_command(), "hook", "claude-code"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        hook.stdout.close()
        hook.stdin.write(claude.payload("SessionStart", source="startup"))
    assert hook.returncode == 0
    assert RULE in claude.say("hello")


def test_a_field_of_an_unexpected_type_counts_as_absent(claude, memory):
    claude.say(f"{RULE}.", agent_id=5, tool_name={}, **{"\ud83d": 1})
    assert [found.text for found in memory.memories()] == [f"{RULE}."]


def test_the_deadline_ends_a_hook_whose_input_never_does():
    with subprocess.Popen([*own_command(), "hook", "codex"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        assert hook.wait(30) == 0
        assert "took more than" in json.load(hook.stdout)["systemMessage"]


def test_a_message_that_misses_the_deadline_is_saved_afterwards(claude, memory):
    memory.memories()
    event = claude.payload("UserPromptSubmit", prompt=f"{RULE}.")
    done = subprocess.run([sys.executable, "-c", STALLED], input=event, capture_output=True, check=True)
    assert b"took more than" in done.stdout
    for _ in range(300):
        if found := memory.memories():
            break
        time.sleep(0.1)
    assert [each.text for each in found] == [f"{RULE}."]


def test_a_compaction_that_misses_the_deadline_is_made_good(claude, memory):
    memory.remember(RULE)
    claude.start()
    event = claude.payload("SessionStart", source="compact")
    subprocess.run([sys.executable, "-c", STALLED], input=event, capture_output=True, check=True)
    assert RULE in claude.say("hello")


def test_a_hook_imports_neither_the_command_line_nor_the_sdk(claude):
    command = [sys.executable, "-X", "importtime", "-m", "truemem", "hook", "claude-code"]
    done = subprocess.run(command, input=claude.payload("UserPromptSubmit", prompt=RULE), capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "truemem.engine" in imported
    assert imported.isdisjoint({"click", "rich", "mcp", "onnxruntime"})


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_its_files_are_private_and_hold_no_text(claude, home):
    claude.say(f"{RULE}.")
    paths = [home / "hooks", *(home / "hooks").rglob("*")]
    assert not any(path.stat().st_mode & 0o077 for path in paths)
    assert not any(b"push" in path.read_bytes() for path in paths if path.is_file())
