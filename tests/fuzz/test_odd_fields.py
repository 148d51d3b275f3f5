"""Sound JSON from outside, with one odd or missing field. It is used or refused, and memory works afterwards."""

import json
import sqlite3
from contextlib import closing, suppress
from itertools import count

import numpy as np
import pytest
from support import transcripts
from support.command_line import stored, truemem
from support.machines import Machine
from support.mutations import mutations
from support.remotes import git_address
from support.scripted_reflection import ScriptedModel, add

from truemem.errors import InputError, RemoteError, SettingsError
from truemem.hosts.foreign_events import ForeignResponder
from truemem.hosts.health import hook_health
from truemem.hosts.history import HistoryStats, read_file
from truemem.hosts.hook_events import respond
from truemem.hosts.hook_formats import FORMATS, foreign_output, parse_foreign
from truemem.hosts.hook_protocol import parse_event
from truemem.hosts.registry import get_host
from truemem.search.snapshot import read_snapshot, write_snapshot
from truemem.sync.remotes.base import RemoteItem
from truemem.sync.remotes.git import GitRemote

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


@pytest.mark.parametrize("write", [transcripts.opencode_1, transcripts.opencode_2])
def test_opencodes_database_is_read_past_an_odd_row(write, project, try_some):
    path, reader = write(project, "s", *STEPS, RULE), get_host("opencode").history
    tables = ["message", "part"] if write is transcripts.opencode_1 else ["session_message"]
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        rows = [(table, *row) for table in tables for row in db.execute(f"SELECT rowid, data FROM {table} LIMIT 4")]

        def read(case):
            (table, row, sound), odd = case
            db.execute(f"UPDATE {table} SET data = ? WHERE rowid = ?", (json.dumps(odd), row))
            try:
                assert RULE in [getattr(item, "text", "") for item in read_file(reader, path, None, HistoryStats())]
            finally:
                db.execute(f"UPDATE {table} SET data = ? WHERE rowid = ?", (sound, row))

        try_some(read, [(row, odd) for row in rows for odd in mutations(json.loads(row[2]))], 40)


def test_a_sync_takes_or_refuses_an_odd_item(tmp_path, project, try_some):
    address, numbers = git_address(tmp_path / "sound.git"), count()
    with Machine(tmp_path / "first") as first:
        first.remember(RULE)
        first.notes.write("VPN", "WireGuard.", summary="How to connect")
        first.sync_with(address)
    items = GitRemote(address, "0" * 16, tmp_path / "reader", may_prompt=False).fetch("").items

    def receive(case):
        folder = tmp_path / str(next(numbers))
        address = git_address(folder / "remote.git")
        remote = GitRemote(address, "0" * 16, folder / "writer", may_prompt=False)
        remote.push(remote.fetch("").cursor, [RemoteItem(case[0], as_lines([case[1]]))], [])
        with Machine(folder) as machine:
            with suppress(RemoteError):
                machine.sync_with(address)
            machine.remember("Never use var.")
            machine.send_export(machine)

    try_some(receive, [(key, odd) for key, text in items for odd in mutations(json.loads(text))], 5)


def test_reflection_reports_an_odd_proposal(tmp_path, project, monkeypatch, try_some):
    model = ScriptedModel(tmp_path / "model")
    monkeypatch.setenv("TRUE_MEM_REFLECT_WITH", model.command)
    monkeypatch.chdir(project)
    transcripts.claude_code(project, "s", "ugh, the tests go next to the code in src until friday")
    sound = add("Tests go next to the code.", "the tests go next to the code", message=1, paths=["src/**"])
    odd = []
    try_some(odd.append, mutations(sound | {"commands": ["make"], "until": "friday", "replaces": "a"}), 40)
    for start in range(0, len(odd), 40):
        model.proposes(first=[json.dumps({"proposals": [sound, *odd[start : start + 40]]})])
        truemem("reflect", "--yes", "--again")
    assert sound["text"] in stored() | stored("candidate")


def test_a_snapshot_that_is_cut_or_has_a_wrong_byte_is_not_used(tmp_path, try_some):
    path = tmp_path / "snapshot"
    write_snapshot(path, "header", {"a": np.arange(6).reshape(2, 3)})
    sound = path.read_bytes()
    assert read_snapshot(path, str)[0] == "header"

    def read(data):
        path.write_bytes(data)
        found = read_snapshot(path, str)
        # The header's length is outside the checksum, and may only grow into the spaces after it.
        assert found is None or (found[0], found[1]["a"].tolist()) == ("header", [[0, 1, 2], [3, 4, 5]])

    changed = [
        sound[:at] + bytes([byte ^ 1 << bit]) + sound[at + 1 :] for at, byte in enumerate(sound) for bit in range(8)
    ]
    try_some(read, [*changed, *(sound[:at] for at in range(len(sound)))], 200)
