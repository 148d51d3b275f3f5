"""The archive between real hosts, offline against a scripted model. Nothing here runs backfill."""

from itertools import pairwise

import pytest
from support.agent_rig import ClaudeCodeRig, CodexRig
from support.gemini_rig import GeminiCli, GeminiModel
from support.hostrig import Host
from support.model_apis import ApiServer
from support.model_server import ModelServer, Text, ToolCall
from support.plugin import PATIENT, edit_manifest, eventually

from truemem.config import require_option
from truemem.hosts.opencode.host import OpenCode
from truemem.hosts.registry import get_host

pytestmark = pytest.mark.hosts
CHECK = "python3 -c 'import widgets'"
FIX = "touch widgets.py"
ROLES = ["user", "command", "command", "command", "assistant"]


@pytest.fixture(autouse=True)
def _archive_on(past):
    past.engine.config.set(require_option("archive"), "1")


@pytest.fixture
def api():
    server = ApiServer()
    yield server
    server.close()
    assert not server.strays


def fixing(shell):
    return [shell(CHECK), shell(FIX), shell(CHECK), Text("The import works again.")]


def archived(past, project):
    """Waits for the first conversation's end, and breaks the project again."""
    eventually(lambda: past.sessions("works again", project=project), "the conversation to be archived", 30)
    (session,) = past.sessions(project=project)
    assert [turn.role for turn in past.turns(session)] == ROLES
    (project / "widgets.py").unlink()


@pytest.mark.opencode
@pytest.mark.parametrize("major", [1, 2])
def test_stop_in_codex_and_opencode_knows(past, api, user_home, major):
    with ModelServer() as model:
        opencode = Host(major, model, user_home)
        repo = opencode.project("shop")
        OpenCode().install()
        edit_manifest(deadlines=PATIENT)
        codex = CodexRig(api, user_home, repo)
        codex.run("Fix the widgets import", fixing(codex.shell))
        archived(past, repo)
        failing = ToolCall("bash" if major == 1 else "shell", {"command": CHECK, "description": "Check"})
        replies = [failing, ToolCall("search_memory", {"query": "widgets import"}), Text("Seen it all.")]
        requests = opencode.run("Go on", repo, replies=replies).main
    assert 'Began: "Fix the widgets import"\nEnded: "The import works again."' in requests[0].text
    assert all(later.extends(earlier) for earlier, later in pairwise(requests))
    failed, found = requests[-1].texts("tool")
    assert f'It passed after:\n- running "{FIX}"' in failed
    assert "(codex, " in found
    eventually(lambda: past.sessions("seen", project=repo), "OpenCode's conversation to be archived", 30)
    own = past.turns(past.sessions("seen", project=repo)[0])
    assert [turn.text for turn in own] == [
        "Go on",
        f"{CHECK}\n(exit status 1)\nModuleNotFoundError: No module named 'widgets'",
        "Seen it all.",
    ]


@pytest.mark.parametrize("rig", [ClaudeCodeRig, CodexRig], ids=lambda rig: rig.name)
def test_a_host_is_told_where_it_left_off_and_the_known_fix(past, api, user_home, project, rig):
    host = rig(api, user_home, project)
    host.run("Fix the widgets import", fixing(host.shell))
    archived(past, project)
    requests = host.run("Go on", [host.shell(CHECK)]).requests
    assert 'Ended: "The import works again."' in requests[0].text
    assert f'- running "{FIX}"' in requests[-1].text


def test_gemini_is_told_where_it_left_off_and_the_known_fix(past, user_home, project):
    def shell(line):
        return ToolCall("run_shell_command", {"command": line})

    with GeminiModel() as model:
        gemini = GeminiCli(model, user_home)
        get_host("gemini").install()
        gemini.run("Fix the widgets import", project, *fixing(shell), args=["--yolo"])
        archived(past, project)
        run = gemini.run("Go on", project, shell(CHECK), args=["--yolo"])
    assert not model.strays
    assert "The import works again." in run.prompt
    assert FIX in run.results[0]
