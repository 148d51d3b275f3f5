"""Installing, uninstalling and doctor's checks."""

import json
import os
import shutil
import subprocess
from codecs import BOM_UTF8

import pytest
from click.testing import CliRunner
from support.plugin import PATIENT, edit_manifest
from support.terminal import terminal

from truemem import paths
from truemem.cli.install import install, uninstall
from truemem.hosts.base import own_command
from truemem.hosts.health import Mark
from truemem.hosts.opencode.host import OpenCode, shim_file
from truemem.hosts.opencode.panel import news
from truemem.hosts.opencode.presence import health
from truemem.hosts.opencode.settings import PROTOCOL, TUI_ENTRY
from truemem.models import CheckStatus

TUI_SETTINGS = '// mine\n{\n  "theme": "a//b", /* dark */\n  "plugin": [\n    "other", // keep\n  ],\n}\n'


def run(command):
    result = CliRunner().invoke(command, ["opencode"])
    assert result.exit_code == 0, result.output
    return result


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def faults(status):
    return [f"{check.message}" for check in OpenCode().checks() if check.status is status]


@pytest.fixture
def config():
    paths.opencode_config_folder().mkdir(parents=True)
    (paths.opencode_config_folder() / "opencode.jsonc").write_text('// mine\n{"plugin": ["other"]}')
    return paths.opencode_config_folder()


@pytest.mark.parametrize("name", ["tui.json", "tui.jsonc"])
@pytest.mark.parametrize(
    "content",
    [None, b"", b"{}", TUI_SETTINGS.encode(), BOM_UTF8 + TUI_SETTINGS.replace("\n", "\r\n").encode()],
    ids=["absent", "empty", "bare", "comments", "windows"],
)
def test_installing_twice_gives_one_entry_and_uninstalling_the_original_bytes(config, name, content):
    if content is not None:
        (config / name).write_bytes(content)
    before = snapshot(config)
    assert "opencode: installed" in run(install).stdout
    installed = snapshot(config)
    assert "already installed" in run(install).stdout
    assert snapshot(config) == installed
    assert sum(file.read_bytes().count(TUI_ENTRY.encode()) for file in config.glob("tui.*")) == 1
    run(uninstall)
    assert snapshot(config) == before
    assert "not installed" in run(uninstall).stdout


def test_uninstall_keeps_later_edits_and_the_memories(config, store):
    (config / "tui.json").write_text(TUI_SETTINGS)
    run(install)
    store.remember("Run the linter before every commit", kind="procedural")
    store.notes.write("Staging", "Use the bastion.", "staging")
    (config / "tui.json").write_text((config / "tui.json").read_text().replace("a//b", "light"))
    (config / "cli.json").write_text(json.dumps({"plugins": ["other", TUI_ENTRY]}))
    run(uninstall)
    assert (config / "tui.json").read_text() == TUI_SETTINGS.replace("a//b", "light")
    assert json.loads((config / "cli.json").read_text()) == {"plugins": ["other"]}
    assert (len(store.memories()), len(store.notes.list())) == (1, 1)


def test_broken_tui_settings_are_left_alone_with_a_warning(config):
    (config / "tui.json").write_text('{\n"plugin": [')
    assert "line 2" in run(install).stderr
    assert (config / "tui.json").read_text() == '{\n"plugin": ['
    assert shim_file().exists()


def test_the_plugins_that_we_replace_earn_a_warning(config):
    assert run(install).stderr == ""
    (config / "opencode.json").write_text('{"plugin": ["true-mem@1.4.1", ["openclaude-memory", {}], "true-memoir"]}')
    first, second = run(install).stderr.splitlines()
    assert "True-Mem is still enabled" in first
    assert "openclaude-memory is still enabled" in second
    assert len(faults(CheckStatus.WARNING)) == 2


def test_the_bridge_starts_with_no_path_and_beside_a_projects_own_modules(project, monkeypatch):
    OpenCode().install()
    (project / "json.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PYTHONPATH", str(project))
    assert {check.status for check in OpenCode().checks()} == {CheckStatus.OK}


def test_doctor_notices_an_old_or_missing_shim():
    OpenCode().install()
    shim_file().write_text("// an earlier shim")
    assert "truemem install opencode" in faults(CheckStatus.WARNING)[0]
    edit_manifest(protocol=0)
    assert "another version of truemem" in faults(CheckStatus.FAILED)[0]
    OpenCode().install()
    shim_file().unlink()
    assert "truemem.js" in faults(CheckStatus.FAILED)[0]
    OpenCode().install()
    assert faults(CheckStatus.WARNING) == faults(CheckStatus.FAILED) == []


def test_doctor_notices_unknown_events_and_says_when_capture_last_worked():
    OpenCode().install()
    health().mark(Mark.HEARD)
    os.utime(health().folder / Mark.HEARD, (0, 1_750_000_000))
    subprocess.run([*own_command(), "bridge"], input=b'{"id": 1, "op": "message.sent"}\n', capture_output=True)
    (fault,) = faults(CheckStatus.FAILED)
    assert "events that we do not know" in fault
    assert "the last one did at 2025-06-1" in fault
    assert "Upgrade truemem" in fault


def test_doctor_and_the_tui_notice_a_service_with_other_variables(store, project, monkeypatch):
    OpenCode().install()
    hello = {"id": 1, "op": "hello", "protocol": PROTOCOL, "host": "opencode-2", "service": True}
    with subprocess.Popen([*own_command(), "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bridge:
        bridge.stdin.write(json.dumps(hello).encode() + b"\n")
        bridge.stdin.flush()
        bridge.stdout.readline()
        assert faults(CheckStatus.WARNING) == []
        monkeypatch.setenv("TRUE_MEM_MAX_MEMORIES", "30")
        (fault,) = faults(CheckStatus.WARNING)
        assert "TRUE_MEM_MAX_MEMORIES" in fault
        assert "opencode service restart" in fault
        assert news(store, project, host="opencode-2", since=0, session="")["toasts"][0]["message"] == fault
        bridge.communicate()
    assert faults(CheckStatus.WARNING) == []


@pytest.fixture
def other_config(user_home, monkeypatch):
    folder = user_home / "work profile"
    folder.mkdir()
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(folder))
    return folder


@pytest.mark.opencode
def test_the_plugin_runs_once_with_another_config_folder(bare_host, repo, other_config, store, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(bare_host.home / "with space"))
    bare_host.env |= {name: os.environ[name] for name in ("OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME")}
    for folder in (other_config, paths.opencode_config_folder()):
        bare_host.seal(folder)
    (bare_host.config_dir / "opencode.json").rename(other_config / "opencode.json")
    run(install)
    edit_manifest(deadlines=PATIENT)
    store.remember("Run the linter before every commit", kind="constraint", scope="global")
    (request,) = bare_host.run("Never use var in JavaScript.", repo).main
    assert request.text.count("Run the linter before every commit") == 1
    assert "Never use var in JavaScript." in [record.text for record in store.records(project=repo)]
    with terminal([bare_host.binary, *bare_host.standalone], cwd=repo, env=bare_host.env) as window:
        window.wait_for("memory is active")


def test_uninstall_clears_another_config_folder_even_without_the_variable(config, other_config, store, monkeypatch):
    run(install)
    assert "already installed" in run(install).stdout
    store.notes.write("Staging", "Use the bastion.", "staging")
    assert [path.name for path in other_config.iterdir()] == ["plugins"]
    monkeypatch.delenv("OPENCODE_CONFIG_DIR")
    run(uninstall)
    assert snapshot(other_config) == {}
    assert len(store.notes.list()) == 1


def test_doctor_notices_a_config_folder_that_was_set_after_installing(user_home, monkeypatch):
    run(install)
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(user_home / "work"))
    (fault,) = faults(CheckStatus.FAILED)
    assert "OPENCODE_CONFIG_DIR" in fault
    run(install)
    assert faults(CheckStatus.WARNING) == faults(CheckStatus.FAILED) == []


@pytest.mark.parametrize("linked", [".", "plugins"])
def test_a_config_folder_that_leads_to_the_usual_one_leaves_the_plugin_whole(config, other_config, linked):
    run(install)
    before = snapshot(config)
    shutil.rmtree(other_config / linked)
    (other_config / linked).symlink_to(config / linked)
    assert "already installed" in run(install).stdout
    assert snapshot(config) == before
