"""Processes that must outlive their parent, those that must not, and how they are started on Windows."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.histories import ago, claude_code
from support.plugin import edit_manifest, eventually, is_running

from truemem.hosts import processes, settings_files
from truemem.hosts.opencode.host import shim_file
from truemem.hosts.registry import get_host

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals and runs shell scripts")

NO_WINDOW, OWN_GROUP, LOW_PRIORITY, OUT_OF_JOB = 0x8000000, 0x200, 0x4000, 0x1000000


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGKILL"])
def test_the_models_command_ends_with_reflect(project, tmp_path, name):
    claude_code(project, "one", ago(1, "Tests go next to the code in this repository"))
    noted = tmp_path / "pid"
    command = f"sleep 120 & echo $! > {noted}.new; sleep 0.3; mv {noted}.new {noted}; wait"
    words, env = [sys.executable, "-m", "truemem", "reflect", "-y"], os.environ | {"TRUE_MEM_REFLECT_WITH": command}
    # Under nohup, the children of a test run would ignore a hang-up.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(words, env=env, cwd=project, stdout=subprocess.DEVNULL, start_new_session=True) as run:
        signal.signal(signal.SIGHUP, before)
        eventually(noted.exists, "the command to start")
        os.killpg(run.pid, getattr(signal, name))
    eventually(lambda: not is_running(int(noted.read_text())), "the command to end", seconds=20)


@pytest.mark.parametrize("may_leave", [True, False])
def test_on_windows_a_detached_process_has_no_window_and_leaves_the_job_if_it_may(monkeypatch, may_leave):
    def start(command, *, creationflags, close_fds=True, **options):
        if creationflags & OUT_OF_JOB and not may_leave:
            raise PermissionError("Access is denied")
        assert close_fds and {options[name] for name in ("stdin", "stdout", "stderr")} == {subprocess.DEVNULL}
        return creationflags

    windows = SimpleNamespace(
        Popen=start,
        DEVNULL=subprocess.DEVNULL,
        CREATE_NO_WINDOW=NO_WINDOW,
        CREATE_NEW_PROCESS_GROUP=OWN_GROUP,
        BELOW_NORMAL_PRIORITY_CLASS=LOW_PRIORITY,
        CREATE_BREAKAWAY_FROM_JOB=OUT_OF_JOB,
    )
    monkeypatch.setattr(processes, "subprocess", windows)
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform="win32", executable="python.exe"))
    flags = processes.start_detached("truemem.hosts.archiving")
    assert flags == NO_WINDOW | OWN_GROUP | LOW_PRIORITY | (OUT_OF_JOB if may_leave else 0)


_AS_ON_WINDOWS = """
import processes from "node:child_process"
import { syncBuiltinESMExports } from "node:module"
Object.defineProperty(process, "platform", { value: "win32" })
processes.spawn = (program, _, { detached, windowsHide, env }) => {
  const names = Object.keys(env).filter((name) => /^path$/i.test(name))
  console.log(JSON.stringify({ program, detached, windowsHide, names }))
  process.exit()
}
syncBuiltinESMExports()
await (await import(process.argv[1])).default.server({})
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("program", ["pythonw.exe", "python.exe"])
def test_on_windows_the_bridge_is_detached_only_if_that_opens_no_window(tmp_path, program):
    (tmp_path / program).touch()
    get_host("opencode").install()
    edit_manifest(command=[str(tmp_path / "python.exe"), "-m", "truemem"])
    module = Path(shutil.copyfile(shim_file(), shim_file().with_suffix(".mjs")))
    command = [shutil.which("node"), "--input-type=module", "-e", _AS_ON_WINDOWS, module.as_uri()]
    env = {"HOME": os.environ["HOME"], "Path": "tools"}
    started = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    detached = program == "pythonw.exe"
    assert started == {"program": str(tmp_path / program), "detached": detached, "windowsHide": True, "names": ["Path"]}


@pytest.mark.parametrize(
    ("folder", "quote"),
    [(r"C:\Zoë", ""), (r"\\files\homes", ""), (r"C:\My Tools", '"'), (r"C:\R&D", '"'), (r"C:\it's(2)", '"')],
)
def test_the_windows_command_quotes_whatever_a_shell_would_read(monkeypatch, folder, quote):
    monkeypatch.setattr(settings_files, "sys", SimpleNamespace(platform="win32"))
    line = settings_files.shell_line([rf"{folder}\python.exe", "-m", "truemem", "hook", "claude-code"])
    assert line == rf"cmd /d /c call {quote}{folder}\python.exe{quote} -m truemem hook claude-code"
