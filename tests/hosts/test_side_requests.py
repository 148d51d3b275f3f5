"""Side requests through the real Claude Code and Codex, offline against a scripted model."""

import json
import os
import sys
import time
from pathlib import Path

import pytest
import tomlkit
from support.agent_rig import ClaudeCodeRig, CodexRig
from support.model_apis import ApiServer
from support.model_server import Text, ToolCall

from truemem.engine import Engine
from truemem.errors import ModelError
from truemem.hosts.codex import _trusted_hash
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.hook_settings import PlacedHook
from truemem.hosts.registry import get_host
from truemem.hosts.side_requests import ask_claude_code, ask_codex

pytestmark = pytest.mark.hosts
ASK = {"claude-code": ask_claude_code, "codex": ask_codex}
PROMPT = "Remember that we deploy with Zeppelin."
REPLY = '{"add": ["Déployer avec Helm"]}'
only_claude_code = pytest.mark.parametrize("rig", [ClaudeCodeRig], indirect=True, ids=["claude-code"])
only_codex = pytest.mark.parametrize("rig", [CodexRig], indirect=True, ids=["codex"])


@pytest.fixture(params=[ClaudeCodeRig, CodexRig], ids=lambda rig: rig.name)
def rig(request, user_home, project):
    model = ApiServer()
    model.side_reply = Text(REPLY)
    model.responder = lambda request: model.side_reply
    try:
        yield request.param(model, user_home, project)
    finally:
        model.close()
    assert model.strays == [], "something tried to reach the network"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "an empty folder").mkdir()
    return tmp_path / "an empty folder"


@pytest.fixture
def ask(rig, folder, monkeypatch):
    """Asks the rig's host, with nothing but the rig's variables."""

    def ask(prompt=PROMPT):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", rig.env | {"PATH": f"{Path(rig.binary).parent}:{rig.env['PATH']}"})
            return ASK[rig.name](prompt, folder, 60).strip()

    return ask


def configure(rig, **settings):
    """Add to the user's own settings."""
    path, syntax = (".codex/config.toml", tomlkit) if rig.name == "codex" else (".claude/settings.json", json)
    merge(rig.home / path, syntax, settings)


def add_server(rig, name, **server):
    if rig.name == "codex":
        configure(rig, mcp_servers={name: server})
    else:
        merge(rig.home / ".claude.json", json, {"mcpServers": {name: server}})


def merge(path, syntax, settings):
    def merged(old, new):
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: merged(old.get(key), value) for key, value in new.items()}
        return new

    old = syntax.loads(path.read_text())
    path.write_text(syntax.dumps(merged(old.unwrap() if syntax is tomlkit else old, settings)))


def test_one_request_carries_a_whole_batch_and_little_else(rig, ask, folder):
    with Engine() as engine:
        engine.remember("Never deploy on Fridays", pin=True)
    (rig.home / ".claude").mkdir(exist_ok=True)
    for path in (rig.home / ".claude/CLAUDE.md", folder.parent / "CLAUDE.md", folder.parent / "AGENTS.md"):
        path.write_text("Never deploy on Fridays")
    (folder.parent / ".git").mkdir()
    batch = "\n".join(f"{number}: On déploie avec « Zeppelin »." for number in range(900))
    assert ask(batch) == REPLY
    (request,) = rig.model.received
    assert batch in request.text
    assert len(request.text) - len(batch) < 2000
    assert "Fridays" not in request.text
    assert "truemem" not in json.dumps(request.body)
    assert list(folder.iterdir()) == []


@only_claude_code
def test_claude_code_asks_haiku_without_tools_whatever_the_user_has_chosen(rig, ask):
    rig.env["CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL"] = "1"
    configure(rig, model="opus", advisorModel="opus", effortLevel="high")
    ask()
    (request,) = rig.model.received
    assert "haiku" in request.body["model"]
    assert request.body["output_config"]["effort"] == "low"
    assert request.tools == []


@only_codex
@pytest.mark.parametrize(
    ("model", "tools"),
    [
        ("gpt-6.3-astra", ["functions__exec", "functions__wait", "functions__send_message_to_user_async"]),
        ("gpt-6.1-sol", ["functions__exec", "functions__wait"]),
        ("gpt-5.5", ["apply_patch"]),
        ("local", []),
    ],
)
def test_codex_asks_the_chosen_model_at_low_effort_with_the_fewest_tools(rig, ask, model, tools):
    (rig.home / "own.md").write_text("Talk like a pirate")
    own = {"model_instructions_file": str(rig.home / "own.md"), "developer_instructions": "Talk like a pirate"}
    configure(rig, model=model, model_reasoning_effort="high", web_search="live", **own)
    ask()
    (request,) = rig.model.received
    assert (request.body["model"], request.body["reasoning"]["effort"], request.tools) == (model, "low", tools)
    assert "pirate" not in request.text


@only_codex
def test_a_tool_that_codex_s_model_calls_all_the_same_does_nothing(rig, ask, project):
    rig.model.responder = lambda request: None
    patch = f"*** Begin Patch\n*** Add File: {project}/patched\n+x\n*** End Patch"
    calls = [ToolCall("exec", {"code": "text(6 * 7)"}), ToolCall("apply_patch", {"patch": patch})]
    rig.model.script([*calls, rig.shell(f"touch {project}/touched"), Text(REPLY)])
    assert ask() == REPLY
    results = [item["output"] for item in rig.model.received[-1].body["input"] if "output" in item]
    assert results[:2] == ["code-mode host is disabled", "No execution environment is selected for this turn."]
    assert list(project.iterdir()) == []


@only_codex
def test_codex_cannot_be_kept_from_sending_the_global_agents_md(rig, ask):
    """The manual says so. Once this fails, it need not."""
    (rig.home / ".codex/AGENTS.md").write_text("Never deploy on Fridays")
    ask()
    assert "Fridays" in rig.model.received[0].text


def test_files_and_skills_that_the_prompt_mentions_are_not_sent(rig, ask):
    skill = rig.home / (".codex" if rig.name == "codex" else ".claude") / "skills/ship/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: ship\ndescription: Ships\n---\nNever deploy on Fridays")
    ask(f"They typed:\n/ship and $ship and @ship and [$ship]({skill}) and @{skill}")
    assert "Fridays" not in rig.model.received[0].text


def test_a_quote_comes_back_as_it_was_sent(rig, ask):
    def quote(request):
        return Text(next(line for line in request.text.splitlines() if "Never touch" in line))

    rig.model.answer = quote
    assert ask("Never touch $HOME") == "Never touch $HOME"


def test_the_stored_login_and_provider_are_used(rig, ask):
    if rig.name == "codex":
        (rig.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": "made-up"}))
        configure(rig, model_providers={"rig": {"requires_openai_auth": True}})
    else:
        login = {"accessToken": "made-up", "expiresAt": (time.time() + 86400) * 1000, "scopes": ["user:inference"]}
        (rig.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
        configure(rig, env={"ANTHROPIC_BASE_URL": rig.env.pop("ANTHROPIC_BASE_URL")})
        del rig.env["ANTHROPIC_API_KEY"]
    assert ask() == REPLY
    assert rig.model.received[0].headers["authorization"] == "Bearer made-up"


def test_nothing_is_left_or_captured(rig, ask, home):
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    ask()
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
    files = [path for path in rig.home.rglob("*") if path.is_file()]
    assert [path for path in files if path.suffix == ".jsonl"] == []
    assert [path for path in files if b"Zeppelin" in path.read_bytes() or b"avec Helm" in path.read_bytes()] == []
    assert list(read_history(get_host(rig.name), HistoryStats())) == []


def test_no_hook_server_or_notifier_is_started(rig, ask, project):
    def touch(name):
        return ["/bin/sh", "-c", f"touch {project / name}"]

    # A script that leaves a mark takes the place of our own program.
    ours = rig.home / "ours"
    ours.write_text(f"#!/bin/sh\ntouch {project}/ours\n")
    ours.chmod(0o755)
    path = rig.home / (".codex/config.toml" if rig.name == "codex" else ".claude.json")
    path.write_text(path.read_text().replace(sys.executable, str(ours)))
    add_server(rig, "my-server", command="/bin/sh", args=touch("server")[1:])
    handler = {"type": "command", "command": touch("hook")[-1], "timeout": 5}
    hooks = {"Stop": [{"hooks": [handler]}]}
    if rig.name == "codex":
        trust = {f"{path}:stop:0:0": {"trusted_hash": _trusted_hash(PlacedHook("Stop", 0, 0, None, handler))}}
        configure(rig, notify=touch("notify"), hooks=hooks | {"state": trust})
        expected = {"ours", "server", "hook", "notify"}
    else:
        configure(rig, hooks=hooks)
        expected = {"ours", "server", "hook"}
    ask()
    time.sleep(0.5)
    assert list(project.iterdir()) == []
    rig.run("An ordinary request starts them all")
    time.sleep(0.5)
    assert {path.name for path in project.iterdir()} == expected


@only_codex
def test_codex_needs_no_server_that_the_user_requires(rig, ask):
    add_server(rig, "docs.v2", url=f"{rig.model.url}/mcp", required=True)
    assert ask() == REPLY


def test_it_works_with_the_variables_that_an_mcp_server_is_given(rig, ask, project):
    dump = f"import json, os; json.dump(dict(os.environ), open('{project}/given', 'w'))"
    add_server(rig, "dump", command=sys.executable, args=["-c", dump])
    rig.run("Start the servers")
    given = json.loads((project / "given").read_text())
    # What keeps the host offline stays.
    rig.env = given | {name: value for name, value in rig.env.items() if "PROXY" in name.upper() or "METADATA" in name}
    rig.model.received.clear()
    assert ask() == REPLY
    assert len(rig.model.received) == 1
    assert list(rig.home.glob("tmp/**/started/*")) == []


@only_codex
def test_a_key_that_codex_keeps_from_its_servers_is_named(rig, ask):
    configure(rig, model_providers={"rig": {"env_key": "RIG_KEY"}})
    with pytest.raises(ModelError, match=r"^codex failed: Missing environment variable: `RIG_KEY`"):
        ask()


@pytest.mark.parametrize("status", [400, 403])
def test_the_model_s_error_is_passed_on(rig, ask, status):
    rig.model.failure = (status, "No credit is left")
    with pytest.raises(ModelError, match=r"^(claude|codex) failed: [^{}]*No credit is left[^{}]*$"):
        ask()


@only_claude_code
def test_a_missing_login_is_reported(rig, ask):
    del rig.env["ANTHROPIC_API_KEY"]
    with pytest.raises(ModelError, match="Not logged in"):
        ask()


@pytest.mark.parametrize("host", ASK)
def test_a_missing_program_is_reported(host, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(ModelError, match=r"^cannot run (claude|codex): it is not on PATH$"):
        ASK[host](PROMPT, folder, 5)


def test_codex_is_not_run_while_its_servers_are_unknown(user_home, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    (user_home / ".codex").mkdir()
    (user_home / ".codex/config.toml").write_text("[mcp_servers")
    with pytest.raises(ModelError, match=r"^cannot read .*config\.toml"):
        ask_codex(PROMPT, folder, 5)
