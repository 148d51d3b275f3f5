"""Whatever becomes of the bridge or the store, real OpenCode's turn completes and nothing is left running."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.hostrig import Host
from support.model_server import ToolCall, main_requests
from support.plugin import PATIENT, bridge_pids, edit_manifest, eventually, is_running

from truemem import TrueMem
from truemem.hosts.base import own_command
from truemem.hosts.health import Mark
from truemem.hosts.opencode.host import OpenCode
from truemem.hosts.opencode.presence import health
from truemem.models import CheckStatus

pytestmark = pytest.mark.opencode

RULE = "Run the linter before every commit"


def is_saved(phrase, project):
    with TrueMem() as memory:
        return any(phrase in kept.text for kept in memory.memories(project=project))


@pytest.fixture
def rule():
    with TrueMem() as memory:
        memory.remember(RULE, kind="procedural")


@pytest.mark.parametrize("command", [["/nowhere/python"], [*own_command(), "--unknown"]], ids=["missing", "flag"])
def test_a_bridge_that_cannot_start(host, repo, command):
    edit_manifest(command=command)
    result = host.run("Hello", repo, replies=[ToolCall("search_memory", {"query": "linter"})])
    assert result.answer == "OK."
    assert "truemem doctor" in result.main[-1].texts("tool")[-1]
    assert "The memory process stopped" in health().detail(Mark.FAULT)
    failures = [check for check in OpenCode().checks() if check.status is CheckStatus.FAILED]
    assert any("bridge" in check.message and "truemem install" in check.message for check in failures)


def test_a_hung_bridge_costs_no_turn_and_no_message(host, repo, rule):
    edit_manifest(deadlines=PATIENT | {"hook": 300})
    with host.serve(repo) as server:
        session = server.new_session()
        first = server.say(session, "Hello")
        assert RULE in first.system
        (pid,) = bridge_pids()

        os.kill(pid, signal.SIGSTOP)
        try:
            assert server.say(session, "Remember this: the shop sells tea.").extends(first)
        finally:
            os.kill(pid, signal.SIGCONT)
        assert "did not answer in time" in health().detail(Mark.FAULT)
        eventually(lambda: is_saved("sells tea", repo), "the late message")

        os.kill(pid, signal.SIGSTOP)
        try:
            assert server.say(session, "Remember this: the launch is on 3 May.").extends(first)
        finally:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: "stopped" in health().detail(Mark.FAULT), "the plugin to notice")
        assert server.say(session, "Go on").extends(first)
        assert is_saved("3 May", repo)


def test_a_locked_then_corrupt_store(host, repo, rule, home):
    database = home / "memory.db"
    with host.serve(repo) as server:
        session = server.new_session()
        first = server.say(session, "Hello")
        assert RULE in first.system

        with closing(sqlite3.connect(database, timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert server.say(session, "Remember this: the shop sells tea.").extends(first)
            assert RULE in server.say(server.new_session(), "Hello").system
        eventually(lambda: is_saved("sells tea", repo), "the message that met the lock")

        damage = b"not a database" * 1000
        (home / "damaged").write_bytes(damage)
        (home / "damaged").replace(database)
        for name in ("memory.db-wal", "memory.db-shm"):
            (home / name).unlink(missing_ok=True)
        requests = main_requests(server.prompt(session, "Go on", [ToolCall("search_memory", {"query": "linter"})]))
        assert [request.extends(first) for request in requests] == [True, True]
        assert "damaged" in health().detail(Mark.FAULT)
    assert database.read_bytes() == damage
    assert any(
        "doctor --repair" in check.message for check in OpenCode().checks() if check.status is CheckStatus.FAILED
    )


def listening_ports(pid):
    held = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            held.add(str(descriptor.readlink()))
    tables = [table for name in ("tcp", "tcp6") if (table := Path(f"/proc/{pid}/net/{name}")).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_one_bridge_serves_a_host_and_ends_with_it(host, repo, home, ending):
    with host.serve(repo) as server:
        for number in range(15):
            folder = host.project(f"shop/part{number}", git=False)
            server.say(server.new_session(folder), "Never use var in JavaScript.")
        (pid,) = bridge_pids()
        assert is_running(pid)
        if Path("/proc/self/fd").exists():
            assert listening_ports(server.process.pid)
            assert not listening_ports(pid)
        assert [path for path in [home, *home.rglob("*")] if path.stat().st_mode & 0o077] == []
        server.process.send_signal(ending)
        eventually(lambda: not is_running(pid), "the bridge to end")
    assert bridge_pids() == []
    assert subprocess.run(["git", "status", "--porcelain", "--ignored"], cwd=repo, capture_output=True).stdout == b""


def test_doctor_notices_that_the_background_service_has_other_variables(model, user_home, plugin):
    host = Host(2, model, user_home)
    host.env["TRUE_MEM_MAX_MEMORIES"] = "30"
    with host.serve(host.project("shop"), service=True) as server:
        assert "## Memory Rules" in server.say(server.new_session(), "Hello").system
        (warning,) = [check for check in OpenCode().checks() if "TRUE_MEM_MAX_MEMORIES" in check.message]
    assert "opencode service restart" in warning.message


def test_doctor_notices_a_host_whose_events_have_other_names(bare_host, repo):
    OpenCode().install()
    shim = bare_host.config_dir / "plugins" / "truemem.js"
    original = shim.read_text()
    shim.write_text(original.replace('"chat.message"', '"chat.said"').replace('hook("prompt"', 'hook("said"'))
    assert bare_host.run("Never use var in JavaScript.", repo).answer == "OK."
    shim.write_text(original)
    eventually(lambda: health().time_of(Mark.LOADED), "the bridge")
    (failure,) = [check for check in OpenCode().checks() if check.status is CheckStatus.FAILED]
    assert "the plugin loaded, but 1 conversation began and no message reached truemem" in failure.message
    assert "Upgrade truemem" in failure.message
