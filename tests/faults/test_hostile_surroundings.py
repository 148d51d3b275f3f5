"""A full disk, a read-only home, a held lock, a clock that jumps, and input past the limits."""

import json
import os
import shutil
import sys

import pytest
from support.stores import sql, texts

from truemem import TrueMem
from truemem.engine import Engine
from truemem.errors import StoreBusyError

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits and permissions")


@pytest.fixture
def stocked(project):
    with TrueMem() as memory:
        memory.remember("Never use var")
        memory.context("hi", project=project, session="earlier")


@posix_only
def test_a_full_disk_is_reported_and_loses_nothing_acknowledged(child, stocked, home, project):
    code = """
        import json, resource
        size = os.path.getsize(sys.argv[1]) + 40_000
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        saved, errors = [], []
        with Engine() as memory:
            for n in range(40):
                try:
                    saved.append(memory.remember(f"Service svc{n} listens on port {7000 + n}").memory.text)
                except TrueMemError as error:
                    errors.append(str(error))
            turn = memory.conversation("s", project=sys.argv[2]).prompt("Never use eval")
        print(json.dumps([saved, errors, turn.standing, turn.notices]))
    """
    output, complaint = child(code, home / "memory.db", project).communicate()
    assert output, complaint
    saved, errors, standing, notices = json.loads(output)
    assert saved
    assert "free space" in errors[0]
    assert "Never use var" in standing
    assert notices
    with TrueMem() as memory:
        assert texts(memory.memories()) == sorted([*saved, "Never use eval", "Never use var"])
    assert sql(home, "PRAGMA integrity_check") == [("ok",)]


@posix_only
def test_a_read_only_home_is_still_read_and_says_that_it_cannot_save(child, stocked, home, project):
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is not here")
    before = (home / "memory.db").read_bytes()
    paths = [*home.rglob("*"), home]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    code = """
        import json
        with Engine() as memory:
            turn = memory.conversation("s", project=sys.argv[1]).prompt("Never use eval")
            failed = [found.message for found in memory.examine(sys.argv[1]) if found.status == "failed"]
        print(json.dumps([turn.standing, turn.notices, failed]))
    """
    output, complaint = child(code, project, before=unprivileged).communicate()
    for path in paths:
        path.chmod(0o700)
    assert output, complaint
    standing, notices, failed = json.loads(output)
    assert "Never use var" in standing
    assert "cannot save" in notices[0]
    assert "permissions" in failed[0]
    assert (home / "memory.db").read_bytes() == before


@pytest.mark.parametrize("mode", ["NORMAL", "EXCLUSIVE"])
def test_a_lock_held_by_another_process_delays_a_message_and_drops_none(child, stocked, home, project, mode):
    code = f"""
        import sqlite3
        db = sqlite3.connect(sys.argv[1], isolation_level=None)
        db.execute("PRAGMA locking_mode = {mode}")
        db.execute("BEGIN EXCLUSIVE")
        print("locked")
        sys.stdin.read()
    """
    holder = child(code, home / "memory.db")
    assert holder.stdout.readline() == "locked\n"
    with Engine(timeout=0.1) as engine:
        conversation = engine.conversation("s", project=project)
        conversation.prompt("I prefer npm over pnpm")
        turn = conversation.prompt("I prefer pnpm over npm")
        assert "Never use var" in turn.standing if mode == "NORMAL" else "locked" in turn.notices[0]
        with pytest.raises(StoreBusyError, match="locked by another process"):
            engine.remember("Never use eval")
    holder.kill()
    holder.wait()
    with TrueMem() as memory:
        assert texts(memory.memories()) == ["I prefer pnpm over npm", "Never use var"]


@pytest.mark.parametrize("days", [3650, -3650])
def test_a_clock_that_jumps_and_comes_back_loses_nothing(memory, clock, home, project, days):
    memory.remember("Never use var")
    episode = memory.remember("Yesterday we refactored auth", project=project).memory
    clock.advance(days=days)
    memory.observe("I prefer npm over pnpm", project=project, session="a")
    memory.sync()
    clock.advance(days=-days)
    memory.observe("I prefer pnpm over npm", project=project, session="b")
    memory.restore(episode.id)
    while memory.maintain():
        pass
    kept = memory.context("hi", project=project, session="c").memories
    assert texts(kept) == ["I prefer pnpm over npm", "Never use var", "Yesterday we refactored auth"]
    assert all(0 <= memory.strength <= 1 for memory in kept)
    memory.close()
    assert len(list((home / "backups").iterdir())) == 2


@posix_only
def test_input_past_each_limit_is_dealt_with_under_a_cap_on_memory_and_time(child, stocked, home, project):
    code = """
        import resource
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        for limit, most in ((resource.RLIMIT_AS, 700 * 2**20), (resource.RLIMIT_CPU, 30)):
            if limit != resource.RLIMIT_AS or sys.platform == "linux":
                resource.setrlimit(limit, (most, most))
        from truemem.hosts.tools import call_tool
        with Engine() as memory:
            conversation = memory.conversation("s", project=sys.argv[1])
            for unit in ("never ", "(", "a", "line 12: ERROR\\n", "永远不要", "<private>"):
                huge = unit * (10_000_000 // len(unit.encode()))
                assert conversation.prompt(huge).notices == []
                memory.search(huge)
                assert "2,000" in call_tool(memory, conversation, "remember", {"text": huge}).text
                assert "Error" in call_tool(memory, conversation, "forget_memory", {"target": huge}).text
                note = {"topic": "Big", "summary": "big", "content": huge}
                assert "1 MB" in call_tool(memory, conversation, "write_memory", note).text
            conversation.prompt("Never use eval.\\n" + "Here is the log line.\\n" * 400_000 + "Never use goto.")
            memory.config.file.write_text(" " * 10_000_000)
            assert "1 MB" in conversation.prompt("hi").notices[0]
    """
    process = child(code, project)
    complaint = process.communicate()[1]
    assert process.returncode == 0, complaint
    with TrueMem() as memory:
        assert {"Never use eval.", "Never use goto."} <= set(texts(memory.memories(project=project)))
