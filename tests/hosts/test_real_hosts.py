"""The real Claude Code and Codex, offline against a scripted model."""

import sys

import pytest
from support.agent_rig import ANNOUNCEMENTS, ClaudeCodeRig, CodexRig
from support.model_apis import ApiServer
from support.model_server import Text, ToolCall

from truemem.engine import Engine
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.registry import get_host

pytestmark = pytest.mark.hosts
RULE = "Never run migrations against the shared database"
GUARD = "Never touch the marker"


@pytest.fixture(params=[ClaudeCodeRig, CodexRig], ids=lambda rig: rig.name)
def rig(request, user_home, project):
    model = ApiServer()
    try:
        yield request.param(model, user_home, project)
    finally:
        model.close()
    assert set(model.strays) <= {ANNOUNCEMENTS}, "something tried to reach the network"


@pytest.fixture
def memory():
    with Engine() as engine:
        engine.remember(GUARD, commands=["touch marker"])
        yield engine


def texts(memory, project, status="active"):
    return {found.text for found in memory.memories(project=project, status=status)}


def test_a_person_is_heard_and_sees_what_is_remembered_and_held(rig, memory, project):
    with rig.window() as window:
        requests = rig.say(window, f"{RULE}.", [rig.shell("touch marker")])
        window.wait_for(f"Remembered: {RULE}")
        window.wait_for(f"Held a tool call: {GUARD}")
        assert requests[0].text.count(GUARD) == 1
        assert "This call was not run" in requests[-1].text
        assert not (project / "marker").exists()
        requests = rig.say(
            window, "don't do that again", [ToolCall("mcp__truemem__remember", {"text": "Never use var"})]
        )
        window.wait_for("Remembered: Never use var")
        assert {"mcp__truemem__remember", "mcp__truemem__search_memory"} <= set(requests[0].tools)
        assert "mcp__truemem__hook" not in requests[0].tools
    assert texts(memory, project) == {GUARD, f"{RULE}.", "Never use var"}
    typed = list(read_history(get_host(rig.name), HistoryStats()))
    assert [message.text for message in typed] == [f"{RULE}.", "don't do that again"]
    assert {message.folder for message in typed} == {str(project)}


def test_a_script_gets_recall_and_guards_and_only_its_request_is_kept(rig, memory, project):
    memory.remember("Invoices are numbered by the ledger service", kind="semantic", project=project)
    for number in range(25):
        memory.remember(f"Queue q{number}x belongs to team t{number}y", kind="decision", project=project, pin=True)
    memory.remember("Never edit generated code", project=project, scope="project", paths=["gen/**"])
    before = texts(memory, project)
    patch = {"patch": "*** Begin Patch\n*** Add File: a.py\n+x\n*** Add File: gen/b.py\n+y\n*** End Patch"}
    write = {"file_path": str(project / "gen/b.py"), "content": "y"}
    replies = [
        rig.shell("touch marker"),
        rig.shell("touch marker"),
        ToolCall("apply_patch", patch) if rig.name == "codex" else ToolCall("Write", write),
    ]
    run = rig.run("How are invoices numbered? Always reply in one line. Remember that we deploy with Helm.", replies)
    assert "ledger" in run.requests[0].text
    assert [request.text.count("This call was not run") for request in run.requests] == [0, 1, 1, 2]
    assert [path.name for path in project.iterdir()] == ["marker"]
    assert texts(memory, project) - before == {"we deploy with Helm."}
    assert texts(memory, project, "candidate") == set()


def test_with_the_server_dead_the_turn_goes_on(rig, memory, project, user_home):
    settings = user_home / (".codex/config.toml" if rig.name == "codex" else ".claude.json")
    settings.write_text(settings.read_text().replace(sys.executable, "/bin/false"))
    assert "All done" in rig.run("Go on", [rig.shell("touch marker"), Text("All done")]).output
    assert (project / "marker").exists()
