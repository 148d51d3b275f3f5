"""Every command, started without standard input, without standard output, or in a folder that has been deleted."""

import json
import os
import subprocess
import sys

import pytest

from truemem import TrueMem
from truemem.cli.main import COMMANDS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, and a folder that can be deleted in use")

#: Forks for each command line, as a new Python would take ten times as long. Prints each status and standard error.
_RUN_EACH = """
import json, os, sys, tempfile, traceback
from truemem.__main__ import main
from truemem.cli.main import COMMANDS, cli

for name in COMMANDS:
    cli.get_command(None, name)
for words in json.loads(sys.argv[1]):
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        status, sys.argv = 0, ["truemem", *words]
        os.dup2(writing, 2)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        FAULT
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
        except BaseException:
            traceback.print_exc()
        os._exit(status)
    os.close(writing)
    with open(reading) as errors:
        told = errors.read()
    print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), told]), flush=True)
"""
#: How to bring each about, and what a command that is stopped by it says.
_FAULTS = {
    "input": ("os.close(0); sys.stdin = None", "standard input is closed"),
    "output": ("os.close(1); sys.stdout = None", "standard output is closed"),
    "folder": ("os.chdir(tempfile.mkdtemp(dir='.')); os.rmdir(os.getcwd())", "current folder has been deleted"),
}
_MUST_FAIL = {"input": {"notes", "mcp", "bridge"}, "output": {"list", "export", "mcp"}, "folder": {"list", "remember"}}
#: These have nothing to work on here, and say that first.
_REFUSED_ANYWAY = {"reflect", "browse", "show", "share", "unshare", "sync", "restore", "unpin"}


@pytest.mark.parametrize("fault", _FAULTS)
def test_every_command_works_or_says_why_not(project, tmp_path, fault):
    with TrueMem() as memory:
        memory_id = memory.remember("Never use var").memory.id
    (tmp_path / "rules.md").write_text("- Never use goto\n")
    arguments = {name: [memory_id] for name in ("why", "pin", "unpin", "forget", "restore", "share", "unshare", "show")}
    arguments |= {
        "install": ["cursor"],
        "uninstall": ["cursor"],
        # It would download a model.
        "embed": ["--help"],
        "search": ["var"],
        "remember": ["Never use eval"],
        "edit": [memory_id, "--kind", "preference"],
        "notes": ["write", "Deploy", "--summary", "How to deploy", *([] if fault == "input" else ["Run make ship."])],
        "opencode-tui": ["menu"],
        "import": [str(tmp_path / "rules.md")],
        "explain": ["Never use eval"],
        "hook": ["claude-code"],
    }
    lines = [[name, *arguments.get(name, [])] for name in COMMANDS]
    setup, message = _FAULTS[fault]
    command = [sys.executable, "-c", _RUN_EACH.replace("FAULT", setup), json.dumps(lines)]
    done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    for name, (status, told) in zip(COMMANDS, map(json.loads, done.stdout.splitlines()), strict=True):
        assert "Traceback" not in told, f"{name}: {told}"
        assert status or name not in _MUST_FAIL[fault], name
        if status:
            assert ("Error: " if name in _REFUSED_ANYWAY else message) in told, f"{name}: {told}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("notes write Deploy --summary How <&-", "standard input is closed"),
        ("list >&-", "standard output is closed"),
        ("--help >&-", "standard output is closed"),
        ("export >/dev/full", "No space left on device"),
    ],
)
def test_as_a_shell_closes_them(project, line, message):
    if "/dev/full" in line and not os.access("/dev/full", os.W_OK):
        pytest.skip("needs /dev/full")
    command = ["sh", "-c", f'"$0" -m truemem {line}', sys.executable]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, f"Error: {message}\n")


def test_a_command_does_its_work_without_standard_error(project):
    command = ["sh", "-c", '"$0" -m truemem remember "Never use var" 2>&-', sys.executable]
    assert "Remembered" in subprocess.run(command, cwd=project, capture_output=True, text=True, check=True).stdout
