"""A disk that is full before any process starts, so that no file can be made or grow."""

import json
import shutil
import subprocess
import sys

import pytest
from support.stores import texts

from truemem import TrueMem
from truemem.engine import Engine

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")

_NO_ROOM = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
"""
#: Fills a small file system of its own, with every block taken or also every file name.
_ON_A_FULL_DISK = """
set -e
mkdir disk; mount -t tmpfs -o size=3m,nr_inodes=64 none disk
cp -a "$HOME/." disk; export HOME="$PWD/disk"
cat /dev/zero > disk/filler 2>/dev/null || true
if [ "$1" = names ]; then for n in $(seq 64); do touch disk/$n 2>/dev/null || true; done; fi
"$2" -m truemem search var
"$2" -m truemem export out.jsonl
"$2" -m truemem backup copy/memory.db
"$2" -m truemem remember "Never use eval" || "$2" -m truemem doctor || true
"""


@pytest.fixture(params=["closed", "killed"])
def stocked(request, child):
    """After a kill, the memory is in the write-ahead log alone."""
    code = """
        with Engine() as memory:
            memory.remember("Never use var")
            memory.notes.write("Deploy", "Run make ship.", summary="How to deploy")
            if sys.argv[1] == "killed":
                os._exit(0)
    """
    process = child(code, request.param)
    complaint = process.communicate()[1]
    assert process.returncode == 0, complaint


def without_room(project, *words, stdin="", status=0):
    command = [sys.executable, "-c", f"{_NO_ROOM}from truemem.__main__ import main; main()", *words]
    done = subprocess.run(command, input=stdin, cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


def test_commands_hooks_and_the_bridge_read_memory(stocked, project):
    for words in (["list"], ["context", "var"], ["export"]):
        assert "Never use var" in without_room(project, *words)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project), "prompt": "Never use eval"}
    answer = json.loads(without_room(project, "hook", "claude-code", stdin=json.dumps(event)))
    assert "Never use var" in answer["hookSpecificOutput"]["additionalContext"]
    assert "cannot save" in answer["systemMessage"]
    request = {"id": 1, "op": "prompt", "session": "t", "directory": str(project), "text": "hi"}
    assert "Never use var" in without_room(project, "bridge", stdin=json.dumps(request) + "\n")


def test_reads_follow_other_writers_and_writes_go_on_once_there_is_room(stocked, child):
    code = f"""{_NO_ROOM}
with Engine() as memory:
    for _ in range(2):
        print(sorted(found.text for found in memory.search("never use")))
        sys.stdin.readline()
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    print(memory.remember("Never use goto").action)
"""
    reader = child(code)
    assert reader.stdout.readline() == "['Never use var']\n"
    with TrueMem() as memory:
        memory.remember("Never use eval")
        assert reader.communicate("\n\n")[0] == "['Never use eval', 'Never use var']\nstored\n"
        assert len(memory.memories()) == 3


def test_a_store_that_cannot_be_upgraded_is_read_and_not_written(home, project, request):
    home.mkdir()
    old = (request.config.rootpath / "tests" / "compatibility" / "stores" / "format-1.db").read_bytes()
    (home / "memory.db").write_bytes(old)
    assert json.loads(without_room(project, "list", "--all", "--json"))
    without_room(project, "remember", "Never use eval", status=1)
    assert (home / "memory.db").read_bytes() == old


def test_a_backup_that_was_copied_over_the_store_is_read(home, project):
    with Engine() as engine:
        engine.remember("Never use var")
        backup = engine.back_up()
    shutil.copy(backup, home / "memory.db")
    assert "Never use var" in without_room(project, "list")


@pytest.mark.parametrize(("stocked", "lacking"), [("closed", "names"), ("killed", "blocks")], indirect=["stocked"])
def test_memory_is_exported_and_backed_up_to_another_disk(stocked, project, lacking):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "none", project]).returncode:
        pytest.skip("a file system cannot be mounted here")
    command = [*private, "sh", "-c", _ON_A_FULL_DISK, "sh", lacking, sys.executable]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Never use var" in done.stdout
    assert "is full" in done.stderr
    assert "is full" in " ".join(done.stdout.split())
    assert all(text in (project / "out.jsonl").read_text() for text in ("Never use var", "make ship"))
    with TrueMem(project / "copy") as memory:
        assert texts(memory.memories()) == ["Never use var"]
