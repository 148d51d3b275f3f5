import hashlib
import json
import os
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.hook_host import HookHost

from truemem.cli.main import cli
from truemem.errors import SettingsError
from truemem.hosts.codex import TomlServerEntry
from truemem.hosts.registry import get_host
from truemem.jsonc import read_jsonc
from truemem.models import CheckStatus

HOOKS = """{
  // mine
  "hooks": {
    "SessionStart": [{"hooks": [{"type": "command", "command": "echo hello"}]}],
  },
}
"""
CURSOR_HOOKS = '{"version": 1, "hooks": {"sessionStart": [{"command": "echo mine"}]}}'
SERVERS = '{\n\t"mcpServers": {\n\t\t"other": {"command": "x"} /* mine */\n\t}\n}'
TOML = '# mine\nmodel = "m"  # too\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\nanimations = false'
FILES = {
    "claude-code": {".claude/settings.json": HOOKS, ".claude.json": SERVERS},
    "codex": {".codex/hooks.json": HOOKS, ".codex/config.toml": TOML},
    "cursor": {".cursor/mcp.json": SERVERS, ".cursor/hooks.json": CURSOR_HOOKS},
    "gemini": {".gemini/settings.json": SERVERS},
}
hosts = pytest.mark.parametrize("host", FILES)
posix_only = pytest.mark.skipif(os.name == "nt", reason="runs the POSIX command line")


def write(folder, files, save=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(save(text))


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def findings(host, status):
    return [f"{check.message}. " for check in get_host(host).checks() if check.status is status]


@hosts
@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), None])
def test_install_twice_and_uninstall_gives_the_bytes_back(host, save, user_home):
    if save:
        write(user_home, FILES[host], save)
    before, setup = snapshot(user_home), get_host(host)
    assert not setup.installed()
    assert setup.install().changes
    installed = snapshot(user_home)
    assert setup.installed()
    assert all(b"truemem" in installed[name] and (b"mine" in installed[name] or not save) for name in FILES[host])
    assert not setup.install().changes
    assert snapshot(user_home) == installed
    setup.uninstall()
    assert snapshot(user_home) == before


@hosts
def test_later_edits_survive_an_uninstall(host, user_home):
    write(user_home, FILES[host])
    get_host(host).install()
    for name in FILES[host]:
        (user_home / name).write_text((user_home / name).read_text().replace("mine", "changed"))
    get_host(host).uninstall()
    for name, text in FILES[host].items():
        assert (user_home / name).read_text().split() == text.replace("mine", "changed").split()


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{\n"hooks": ', "line 2"),
        ("claude-code", ".claude/settings.json", '{"hooks": []}', "to be an object"),
        ("codex", ".codex/config.toml", "a = 1\nmodel = ", "line 2"),
        ("codex", ".codex/config.toml", "mcp_servers = 3", "to be a table"),
        ("cursor", ".cursor/mcp.json", "[]", "expected an object"),
        ("gemini", ".gemini/settings.json", " " * 2_000_000, "1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_changes_nothing(host, name, text, cause, user_home):
    write(user_home, {name: text})
    with pytest.raises(SettingsError, match=f"left as it is.*{cause}"):
        get_host(host).install()
    assert snapshot(user_home) == {name: text.encode()}


def test_a_large_claude_state_file_costs_only_the_tools(user_home):
    write(user_home, {".claude.json": json.dumps({"history": "x" * 2_000_000})})
    (warning,) = get_host("claude-code").install().warnings
    assert "claude mcp add" in warning
    assert "mcp_tool" not in (user_home / ".claude/settings.json").read_text()
    write(user_home, {".claude.json": json.dumps({"history": "x" * 2_000_000, "mcpServers": {"truemem": {}}})})
    get_host("claude-code").install()
    assert "mcp_tool" in (user_home / ".claude/settings.json").read_text()


@pytest.mark.parametrize(
    ("host", "variable", "expected"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", {"settings.json", ".claude.json", "commands/truemem.md"}),
        ("codex", "CODEX_HOME", {"hooks.json", "config.toml"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json", ".gemini/policies/truemem.toml"}),
    ],
)
def test_the_hosts_own_variable_moves_its_folder(host, variable, expected, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    get_host(host).install()
    assert set(snapshot(tmp_path / "moved")) == expected


def test_bare_install_takes_the_hosts_that_it_finds(user_home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(user_home, FILES["cursor"] | FILES["codex"])
    output = CliRunner().invoke(cli, ["install"]).output
    assert [line for line in output.splitlines() if line.endswith("installed")] == [
        "codex: installed",
        "cursor: installed",
    ]


def test_a_new_python_replaces_the_old_and_keeps_the_users_keys(user_home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(user_home / "old python"))
        get_host("codex").install()
    config = user_home / ".codex/config.toml"
    config.write_text(config.read_text() + "tool_timeout_sec = 9\n")
    assert len([fault for fault in findings("codex", CheckStatus.FAILED) if "old python is gone" in fault]) == 1
    get_host("codex").install()
    server = tomllib.loads(config.read_text())["mcp_servers"]["truemem"]
    assert (server["command"], server["tool_timeout_sec"]) == (sys.executable, 9)
    assert len(read_jsonc(user_home / ".codex/hooks.json")["hooks"]["SessionStart"]) == 1
    assert findings("codex", CheckStatus.FAILED) == []


def test_the_users_handler_and_command_are_not_taken_for_ours(user_home):
    theirs = {"type": "command", "command": "truemem list"}
    group = {"hooks": [theirs, {"type": "command", "command": "truemem", "args": ["hook", "claude-code"]}]}
    files = {".claude/settings.json": json.dumps({"hooks": {"SessionStart": [group]}})}
    write(user_home, files | {".claude/commands/truemem.md": "Run truemem list."})
    assert "not ours" in get_host("claude-code").install().warnings[0]
    get_host("claude-code").uninstall()
    assert read_jsonc(user_home / ".claude/settings.json") == {"hooks": {"SessionStart": [{"hooks": [theirs]}]}}
    assert (user_home / ".claude/commands/truemem.md").read_text() == "Run truemem list."


@posix_only
@pytest.mark.parametrize("is_gone", [False, True])
def test_the_installed_line_runs_and_never_fails(is_gone, user_home, project, monkeypatch):
    if is_gone:
        monkeypatch.setattr(sys, "executable", str(user_home / "it's $(gone)" / "python"))
    get_host("claude-code").install()
    line = read_jsonc(user_home / ".claude/settings.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    event = HookHost("claude-code", project).payload("SessionStart")
    done = subprocess.run(line, shell=True, input=event, capture_output=True, check=True)
    assert (b"it's $(gone)" in done.stderr) if is_gone else (b"<truemem>" in done.stdout)


@posix_only
def test_a_settings_file_that_we_create_is_private(user_home):
    get_host("claude-code").install()
    assert (user_home / ".claude.json").stat().st_mode & 0o077 == 0


TOML_PARTS = [
    '[mcp_servers.other]\ncommand = "x"\n',
    "[mcp_servers.third.env]\nA = '1'\n",
    '# about tui\n[tui]\ntext = """\n[mcp_servers.truemem]\n"""\n',
    "[[skills]]\nname = 'a' # first\n\n",
    "# a last word\n",
]


@given(st.permutations(TOML_PARTS), st.integers(0, len(TOML_PARTS)))
def test_our_table_leaves_any_place_in_the_toml_without_a_trace(tmp_path, parts, place):
    entry, others = TomlServerEntry(tmp_path / "config.toml", ["A"]), "".join(parts)
    placed = "".join([*parts[:place], entry.add(""), *parts[place:]])
    for text in (placed, entry.add(others)):
        assert tomllib.loads(text)["mcp_servers"]["truemem"]["env_vars"] == ["A"]
        assert entry.remove(text).split() == others.split()


@pytest.mark.parametrize(
    "text", ['mcp_servers = {other = {command = "x"}}\n', 'mcp_servers.other.command = "x"\na = 1']
)
def test_other_ways_to_write_the_toml_table(text, tmp_path):
    entry = TomlServerEntry(tmp_path / "config.toml", [])
    assert set(tomllib.loads(entry.add(text))["mcp_servers"]) == {"other", "truemem"}
    assert tomllib.loads(entry.remove(entry.add(text))) == tomllib.loads(text)


@hosts
def test_doctor_passes_a_fresh_install(host):
    get_host(host).install()
    assert findings(host, CheckStatus.FAILED) == []
    assert "the MCP server starts and answers. " in findings(host, CheckStatus.OK)


def test_doctor_fails_on_events_that_we_do_not_know(project):
    get_host("claude-code").install()
    claude = HookHost("claude-code", project)
    claude.say("hello")
    claude.send("PromptEntered", prompt="Never use var.")
    (fault,) = findings("claude-code", CheckStatus.FAILED)
    assert all(part in fault for part in ("PromptEntered", "last worked at 2", "Upgrade truemem"))
    claude.say("hello")
    assert findings("claude-code", CheckStatus.FAILED) == []


def test_doctor_notices_conversations_that_no_hook_heard(user_home, project):
    get_host("claude-code").install()
    session = "0a1b2c3d-0000-4000-8000-000000000001"
    transcript = user_home / ".claude/projects/shop" / f"{session}.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.touch()
    os.utime(user_home / ".claude/settings.json", (0, 0))
    assert "did not reach us" in findings("claude-code", CheckStatus.WARNING)[0]
    HookHost("claude-code", project, session).start()
    assert findings("claude-code", CheckStatus.WARNING) == []


def test_doctor_asks_for_codexs_trust_in_each_hook_as_it_now_is(user_home):
    write(user_home, FILES["codex"])
    codex, config = get_host("codex"), user_home / ".codex/config.toml"
    codex.install()
    assert not codex.is_trusted()
    states = [f"\n[hooks.state.'{key}']\ntrusted_hash = '{digest}'\n" for key, digest in codex.trust().items()]
    config.write_text(config.read_text() + "".join(states))
    assert findings("codex", CheckStatus.WARNING) == []
    config.write_text(config.read_text().replace("sha256:", "sha256:0", 1))
    assert "/hooks" in findings("codex", CheckStatus.WARNING)[0]


@pytest.mark.parametrize(("host", "name"), [("codex", ".codex/hooks.json"), ("claude-code", ".claude/settings.json")])
def test_installing_over_the_last_release_moves_no_hook(host, name, user_home):
    old, theirs = ({"type": "command", "command": line} for line in (f"python -m truemem hook {host}", "echo"))
    hooks = {
        "UserPromptSubmit": [{"hooks": [old]}, {"hooks": [theirs]}],
        "SubagentStart": [{"hooks": [old, theirs]}],
        "PreToolUse": [{"matcher": "mcp__.*", "hooks": [old]}, {"hooks": [theirs]}],
    }
    write(user_home, {name: json.dumps({"hooks": hooks})})
    get_host(host).install()
    now = read_jsonc(user_home / name)["hooks"]
    kinds = {event: [[hook["type"] for hook in group["hooks"]] for group in now[event]] for event in hooks}
    assert kinds["UserPromptSubmit"] == kinds["PreToolUse"] == [["mcp_tool"], ["command"]]
    assert kinds["SubagentStart"] == [["mcp_tool", "command"]]
    assert "Bash" in now["PreToolUse"][0]["matcher"]
    assert not get_host(host).install().changes


@pytest.mark.parametrize("allowed", [[], ["Bash"], ["mcp__truemem__remember", "Bash"]])
@pytest.mark.parametrize("is_edited", [False, True])
def test_claude_code_allows_three_tools_and_keeps_the_users_rules(allowed, is_edited, user_home):
    write(user_home, {".claude/settings.json": json.dumps({"permissions": {"allow": allowed}})})
    settings = user_home / ".claude/settings.json"
    before = settings.read_bytes()
    assert any("without a prompt" in change for change in get_host("claude-code").install().changes)
    ours = [f"mcp__truemem__{tool}" for tool in ("remember", "search_memory", "read_memory")]
    assert read_jsonc(settings)["permissions"]["allow"] == allowed + ours
    if is_edited:
        settings.write_text(settings.read_text() + "\n")
    get_host("claude-code").uninstall()
    assert read_jsonc(settings).get("permissions", {}).get("allow", []) == allowed
    assert is_edited or settings.read_bytes() == before


@pytest.mark.parametrize(
    "theirs",
    ["", '[mcp_servers.truemem]\ncommand = "x"\n\n[mcp_servers.truemem.tools.remember]\napproval_mode = "prompt"\n'],
)
def test_codex_approves_three_tools_unless_the_user_has_chosen(theirs, user_home):
    write(user_home, {".codex/config.toml": theirs})
    assert any("without a prompt" in change for change in get_host("codex").install().changes)
    server = tomllib.loads((user_home / ".codex/config.toml").read_text())["mcp_servers"]["truemem"]
    assert {tool: table["approval_mode"] for tool, table in server["tools"].items()} == {
        "remember": "prompt" if theirs else "approve",
        "search_memory": "approve",
        "read_memory": "approve",
    }
    assert server["omit_tools_from"] == ["deferred", "code_mode"]


@pytest.mark.parametrize("has_old_receipt", [False, True])
def test_no_copy_of_a_token_is_kept(has_old_receipt, user_home):
    state, original = user_home / ".claude.json", '{"mcpServers": {}, "token": "hunter2hunter2"}'
    state.write_text(original)
    get_host("claude-code").install()
    if has_old_receipt:
        digest = hashlib.sha256(state.read_bytes()).hexdigest()
        (receipt,) = (path for path in user_home.rglob("originals/*") if digest in path.read_text())
        receipt.write_text(json.dumps({"original": original, "edited": digest}))
        get_host("claude-code").install()
    assert [name for name, data in snapshot(user_home).items() if b"hunter2" in data] == [".claude.json"]
    get_host("claude-code").uninstall()
    assert state.read_text() == original


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "hooks = false"),
        ("gemini", ".gemini/settings.json", '{"mcp": {"allowed": ["other"]}}', "mcp.allowed"),
    ],
)
def test_a_setting_that_switches_us_off_is_reported(host, name, text, cause, user_home):
    write(user_home, {name: text})
    assert cause in get_host(host).install().warnings[0]
    assert cause in findings(host, CheckStatus.FAILED)[0]
