"""Sound JSON from outside, with one odd or missing field. It is used or refused, and memory works afterwards."""

import json
from contextlib import suppress
from itertools import count

import pytest
from support import transcripts
from support.command_line import stored, truemem
from support.machines import Machine
from support.mutations import mutations

from truemem.errors import InputError, SettingsError
from truemem.hosts.foreign_events import ForeignResponder
from truemem.hosts.health import hook_health
from truemem.hosts.history import HistoryStats, read_file
from truemem.hosts.hook_events import respond
from truemem.hosts.hook_formats import FORMATS, foreign_output, parse_foreign
from truemem.hosts.hook_protocol import parse_event
from truemem.hosts.registry import get_host

RULE = "Never run `git push --force`."
STEPS = (
    "Never use var.",
    transcripts.assistant("Done."),
    transcripts.ran("make", 2, "Error: no"),
    transcripts.wrote("a"),
)
HOST_OF = {
    transcripts.claude_code: "claude-code",
    transcripts.codex: "codex",
    transcripts.gemini: "gemini",
    transcripts.cursor: "cursor",
}
PUSH = {"command": "git push --force"}
EVENTS = [
    ("claude-code", "SessionStart", {"source": "startup", "transcript_path": "a.jsonl", "agent_id": "a"}),
    ("claude-code", "PreToolUse", {"tool_name": "Write", "tool_input": {"file_path": "gen/a"}}),
    ("claude-code", "PreToolUse", {"tool_name": "Task", "tool_use_id": "a", "tool_input": {"prompt": "git push"}}),
    ("claude-code", "PostToolUseFailure", {"tool_name": "Bash", "tool_input": PUSH, "error": "Error: no"}),
    ("codex", "UserPromptSubmit", {"prompt": "Never use var.", "transcript_path": "a.jsonl"}),
    ("codex", "PreToolUse", {"tool_name": "Bash", "tool_input": PUSH}),
    ("gemini", "BeforeAgent", {"prompt": "Never use var."}),
    (
        "gemini",
        "AfterTool",
        {"tool_name": "run_shell_command", "tool_input": PUSH, "tool_response": {"llmContent": ""}},
    ),
    ("cursor", "preToolUse", {"tool_name": "Write", "tool_input": {"file_path": "gen/a"}, "workspace_roots": ["."]}),
    ("cursor", "postToolUse", {"tool_name": "Shell", "tool_input": PUSH, "tool_output": '{"exitCode": 1}'}),
]


def as_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def one_line_mutated(path):
    """The file's lines, in each way that one of them can be odd. That line is also given apart, to be shown."""
    lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    return lines, [(at, odd) for at, line in enumerate(lines) for odd in mutations(line)]


@pytest.mark.parametrize("write", HOST_OF)
def test_a_transcript_is_read_past_an_odd_line(write, project, try_some):
    path, reader = write(project, "s", *STEPS, RULE), get_host(HOST_OF[write]).history
    lines, cases = one_line_mutated(path)

    def read(case):
        at, odd = case
        path.write_text(as_lines([*lines[:at], odd, *lines[at:]]))
        stats = HistoryStats()
        texts = [getattr(item, "text", "") for item in read_file(reader, path, None, stats)]
        # An odd header may mark the whole file as a script's or a sub-agent's.
        assert RULE in texts or at == 0

    try_some(read, cases, 150)


@pytest.mark.parametrize("write", HOST_OF)
def test_backfill_learns_from_a_sound_transcript_beside_odd_ones(write, project, try_some):
    path = write(project, "odd", *STEPS, days=2)
    lines, cases = one_line_mutated(path)
    numbers = count()

    def add_file(case):
        at, odd = case
        name = f"odd{next(numbers)}"
        text = as_lines([*lines[:at], odd, *lines[at + 1 :]]).replace('"odd"', f'"{name}"')
        path.with_name(path.name.replace("odd", name)).write_text(text)

    try_some(add_file, cases, 25)
    write(project, "sound", RULE)
    truemem("config", "set", "archive", "1")
    truemem("backfill", HOST_OF[write], "--yes")
    assert RULE in stored()


@pytest.mark.parametrize(("host", "name", "fields"), EVENTS)
def test_a_hook_event_is_answered_or_refused(host, name, fields, memory, project, monkeypatch, try_some):
    monkeypatch.chdir(project)
    truemem("remember", RULE)
    truemem("remember", "Never edit `gen/`.")
    dialect, health = get_host(host).hooks, hook_health(memory.config, host)

    def answer(event):
        data = json.dumps(event).encode()
        with suppress(InputError):
            if host in FORMATS:
                reply = ForeignResponder(memory, host, dialect, health).respond(
                    parse_foreign(host, data), detached=False
                )
                foreign_output(host, name, reply, [])
            else:
                respond(memory, dialect, parse_event(data), health).output(name, [])

    try_some(answer, mutations({"hook_event_name": name, "session_id": "s", "cwd": str(project)} | fields), 15)
    assert RULE in stored()


def test_an_export_is_refused_or_leaves_a_store_that_can_be_exported_again(tmp_path, project, monkeypatch, try_some):
    monkeypatch.chdir(project)
    file, numbers = tmp_path / "export.jsonl", count()
    truemem("remember", "Never edit `gen/` in this repo.")
    truemem("notes", "write", "VPN", "WireGuard.", "--summary", "How to connect")
    truemem("export", file)
    lines, cases = one_line_mutated(file)

    def take_in(case):
        at, odd = case
        file.write_text(as_lines([*lines[:at], odd, *lines[at + 1 :]]))
        with Machine(tmp_path / str(next(numbers))) as machine:
            try:
                machine.import_store(file, is_database=False, source="import")
            except InputError:
                return
            machine.all(), machine.note_texts()
            machine.conversation("s", project=project).prompt("edit gen for the VPN")
            machine.export(None, None, markdown=True)
            machine.send_export(machine)

    try_some(take_in, cases, 40)


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini", "cursor"])
def test_our_entries_go_into_and_out_of_odd_settings_or_are_refused(host, try_some):
    entries = [entry for entry in get_host(host).entries if entry.path.suffix == ".json"]

    def edit(case):
        number, text = case[0], json.dumps(case[1])
        entry = entries[number]
        with suppress(SettingsError):
            entry.program(text)
            entry.remove(text).encode()
            added = entry.add(text)
            assert entry.program(added) is not None
            assert entry.add(added) == added
            added.encode()
            assert entry.program(entry.remove(added)) is None

    installed = [json.loads(entry.add("")) for entry in entries]
    for settings in installed:
        if "hooks" in settings:
            settings["hooks"] = dict([*settings["hooks"].items()][-1:])
    try_some(edit, [(number, odd) for number, each in enumerate(installed) for odd in mutations(each)], 40)
