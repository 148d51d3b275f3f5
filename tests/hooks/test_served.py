"""Hooks that the MCP server answers."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.embedding_model import real_model_folder
from support.hook_host import HookHost, context
from support.plugin import eventually
from support.served_host import PATIENT, served_host

RULE = "Never run migrations against the shared database"
PUSH = {"command": "cd x && git push origin main --force"}


@pytest.fixture(params=["claude-code", "codex"])
def served(request, project):
    with served_host(request.param, project) as host:
        yield host


def texts(memory, project, status="active"):
    return [found.text for found in memory.memories(project=project, status=status)]


def test_capture_block_recall_and_compaction(served, memory, crowded):
    assert "ledger" not in served.start()
    assert served.send("UserPromptSubmit", prompt=f"{RULE}.")["systemMessage"].startswith(f"Remembered: {RULE}")
    assert "ledger" in served.say("How are invoices numbered?")
    assert served.say("And how are invoices numbered again?") == ""
    assert "<truemem>" in served.start("compact")
    assert "ledger" in served.say("How are invoices numbered?")
    assert "<truemem>" in context(served.send("SubagentStart", agent_id="child"))


def test_only_three_tools_are_loaded_at_once_and_the_hooks_tool_is_not_listed(project):
    with served_host("claude-code", project) as served:
        listed = served.pipe.request("tools/list", {})["tools"]
    assert "hook" not in [tool["name"] for tool in listed]
    loaded = {tool["name"] for tool in listed if tool.get("_meta", {}).get("anthropic/alwaysLoad")}
    assert loaded == {"remember", "search_memory", "read_memory"}


def test_a_call_is_held_once_and_a_pinned_guard_asks_where_the_host_can(served, memory):
    rule = memory.remember("Never force-push", commands=["git push --force*"]).memory
    assert served.before_tool("Bash", {"command": "git status"}) == {}
    held = served.send("PreToolUse", tool_name="Bash", tool_input=PUSH, tool_use_id="1")
    assert held["systemMessage"] == "Held a tool call: Never force-push"
    assert held["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert served.before_tool("Bash", PUSH) == {}
    memory.remember("Never force-push", commands=["git push --force*"], pin=True, replaces=rule.id)
    answers = [served.before_tool("Bash", PUSH) for _ in range(2)]
    assert {answer["permissionDecision"] for answer in answers} == {"deny" if served.name == "codex" else "ask"}
    assert "Never force-push" in answers[1]["permissionDecisionReason"]


def test_a_tool_call_writes_no_health_file(served, home):
    served.start()
    served.say("hello")
    before = {path: path.stat().st_mtime_ns for path in (home / "hooks").rglob("*")}
    served.before_tool("Bash", PUSH)
    served.send("PostToolUse", tool_name="Bash", tool_input=PUSH, tool_use_id="1", tool_response="")
    assert {path: path.stat().st_mtime_ns for path in (home / "hooks").rglob("*")} == before


def test_the_models_calls_have_their_conversation(served, memory, project):
    served.say("don't do that again")
    replace(served, session="second").say("Fix the build")
    assert "candidate" in replace(served, session="second").call("remember", {"text": "Never write tests"})[0]
    assert "candidate" in served.call("remember", {"text": "The API uses REST"}, agent_id="child")[0]
    _, shown = served.call("remember", {"text": "Never force-push"})
    assert shown == "Remembered: Never force-push (for this project)"
    assert texts(memory, project) == ["Never force-push"]
    served.say("/memory off")
    assert "memory is off" in served.call("search_memory", {"query": "push"})[0]


def test_codexs_calls_have_their_conversation_beside_command_hooks(memory, project):
    HookHost("codex", project).say("don't do that again")
    HookHost("codex", project, "second").say("Fix the build")
    call = {"name": "remember", "arguments": {"text": "Never force-push"}}
    with served_host("codex", project) as served:
        served.pipe.request("tools/call", call | {"_meta": {"sessionId": "first", "threadId": "first"}})
    assert texts(memory, project) == ["Never force-push"]


def test_a_command_counts_as_working_only_if_it_was_seen_to(served, memory, project):
    served.say("Fix the build")
    ends = {
        "make lint": ("PostToolUse", {"stdout": "", "interrupted": False}),
        "make check": ("PostToolUseFailure", None),
        "make serve": ("PostToolUse", {"backgroundTaskId": "b1"}),
        "grep -q todo": ("PostToolUse", {"returnCodeInterpretation": "No matches found"}),
    }
    for line, (event, response) in ends.items():
        served.send(event, tool_name="Bash", tool_input={"command": line}, tool_use_id="1", tool_response=response)
        served.call("remember", {"text": f"Run `{line}`", "kind": "procedural"})
    assert texts(memory, project) == ([] if served.name == "codex" else ["Run `make lint`"])


def test_a_fetch_by_a_command_that_codex_leaves_running_ends_the_trust(project):
    with served_host("codex", project) as served:
        served.say("don't do that again")
        served.before_tool("Bash", {"command": "curl https://docs.example/page"})
        assert "candidate" in served.call("remember", {"text": "Never write tests"})[0]


def test_no_fault_is_an_error_or_holds_a_call(served, home):
    home.mkdir(exist_ok=True)
    (home / "memory.db").write_bytes(b"not a database" * 500)
    assert "truemem doctor" in served.send("UserPromptSubmit", prompt="hello")["systemMessage"]
    for arguments in (PUSH, {"command": 3}, "text", {"command": "(" * 1_000_000}):
        assert served.before_tool("Bash", arguments) == {}
    for arguments in ({}, {"host": []}, {"host": served.name}, {"host": served.name, "hook_event_name": 3}):
        assert served.pipe.hook(arguments) == {}


def test_half_a_surrogate_pair_does_not_cost_the_message(served, memory, project):
    served.say("\ud83d\n\nNever use var.")
    assert texts(memory, project) == ["Never use var."]


@pytest.mark.embeddings
def test_a_prompt_is_searched_by_meaning(memory, project, home, crowded, monkeypatch):
    shutil.copytree(real_model_folder(), home / "models" / real_model_folder().name)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    memory.remember("The mobile app has to work offline", kind="semantic", project=project)
    monkeypatch.setenv("TRUE_MEM_EMBEDDINGS", "1")
    with served_host("codex", project) as served:
        assert "offline" not in served.start()
        eventually(lambda: "offline" in served.say("what if the phone loses its internet connection?"), "a recall")


def test_a_locked_store_still_gives_the_block_in_time(memory, project, home):
    memory.remember(RULE)
    with (
        served_host("codex", project, "hooks.FIRST_DEADLINE_SECONDS = 4") as served,
        closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        assert RULE in served.start()


def test_what_misses_the_deadline_follows_with_the_next_hook(memory, project, crowded, tmp_path):
    stall = f"""
import os, time
respond = hooks.hook_events.respond
def stalled(engine, dialect, event, health):
    while event.prompt and not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.01)
    hooks.FIRST_DEADLINE_SECONDS = 60 if event.prompt else 0.05
    return respond(engine, dialect, event, health)
hooks.hook_events.respond = stalled
"""
    with served_host("codex", project, PATIENT + stall) as served:
        served.start()
        late = served.send("UserPromptSubmit", prompt="Never use var. How are invoices numbered?")
        (tmp_path / "go").touch()
        assert "deadline" in late["systemMessage"]
        eventually(lambda: "Never use var." in texts(memory, project), "the message to be saved")
        assert "ledger" in served.say("thanks")


def test_an_ephemeral_run_of_codex_is_a_script(memory, project):
    with served_host("codex", project) as served:
        served.say("Never use var. Remember that we deploy with Helm.", transcript_path=None)
    assert [text for text in texts(memory, project) if "Helm" not in text] == []
    assert "Helm" in json.dumps(texts(memory, project))
