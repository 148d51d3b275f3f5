"""Inputs that once ended in a traceback or a wait, where the few cases of a quick run may not meet them again."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from support import transcripts
from support.hook_host import HookHost
from support.text_parsers import PARSERS

from truemem.errors import InputError, SettingsError
from truemem.hosts.codex import TomlServerEntry
from truemem.hosts.health import hook_health
from truemem.hosts.history import HistoryStats, read_file
from truemem.hosts.hook_events import respond
from truemem.hosts.hook_formats import parse_foreign
from truemem.hosts.hook_protocol import parse_event
from truemem.hosts.opencode.typed_text import command_templates
from truemem.hosts.registry import get_host
from truemem.jsonc import parse_jsonc, set_value
from truemem.team import document


def test_an_endless_exit_status_does_not_end_the_reading_of_a_codex_transcript(project):
    path = transcripts.codex(project, "s", transcripts.ran("make", float("inf")), "Never use var.")
    items = read_file(get_host("codex").history, path, None, HistoryStats())
    assert "Never use var." in [getattr(item, "text", "") for item in items]


def test_a_conversation_whose_id_has_half_a_surrogate_pair_is_served(memory, project):
    event = parse_event(HookHost("codex", project, "a\ud800").payload("UserPromptSubmit", prompt="Never use var."))
    reply = respond(memory, get_host("codex").hooks, event, hook_health(memory.config, "codex"))
    assert "Remembered: Never use var." in reply.shown


@pytest.mark.parametrize(
    ("command", "printed"),
    [("echo \ud83d", '{"exitCode": 0}'), ("make", '{"exitCode": 1, "a":' + "[" * 5000)],
    ids=["half", "deep"],
)
def test_an_odd_command_or_result_in_cursor_is_understood(command, printed):
    event = {"hook_event_name": "postToolUse", "session_id": "s", "cwd": "/srv/shop", "tool_name": "Shell"}
    data = json.dumps(event | {"tool_input": {"command": command}, "tool_output": printed}).encode()
    read = parse_foreign("cursor", data)
    assert (read.call.command, read.passed) == (command.replace("\ud83d", "?"), command != "make")


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("name", "start", "repeated", "times", "end"),
    [
        ("memory folder", "", "_", 300_000, "a"),
        ("git config", "a", " ", 300_000, '"a'),
        ("git config", "ssh://", "@", 300_000, ""),
        ("ssh config", "", "Include *\n", 1000, ""),
    ],
)
def test_a_long_run_of_one_mark_does_not_hang(name, start, repeated, times, end):
    with suppress(InputError):
        PARSERS[name][0](start + repeated * times + end)


@pytest.mark.parametrize("name", ["~nobody-here/a.md", "a\0", "\ud800"])
def test_an_opencode_command_that_names_an_impossible_file_offers_no_template(project, name):
    (project / "opencode.json").write_text(json.dumps({"command": {"a": {"template": f"{{file:{name}}}"}}}))
    assert command_templates(project) == []


@pytest.mark.parametrize("text", ['{\n  /* my\n     servers */ "mcp": {}\n}', '{\r"mcp": {\r// none yet\r}\r}'])
def test_a_setting_is_added_beside_a_comment(text):
    assert parse_jsonc(set_value(text, ["mcp", "on"], 1), Path("settings.json")) == {"mcp": {"on": 1}}


def test_codex_settings_whose_tables_clash_are_refused():
    with pytest.raises(SettingsError, match="cannot be edited safely"):
        TomlServerEntry(Path("config.toml"), []).add("[[mcp_servers.truemem]]\n[a]\n[mcp_servers.a]\n")


def test_a_team_item_is_not_removed_if_that_would_change_another():
    read = document.parse("Only in Go\n- Use tabs\n- \n- Never use var\n")
    with pytest.raises(InputError, match="remove it by hand"):
        document.without_item(read, next(iter(read.items)))
