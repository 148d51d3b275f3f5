"""The real hook process, given events of the shapes that Gemini CLI sends and that Cursor documents."""

import json
import os
import subprocess
import sys

import pytest
from support.hook_host import run_hook

from truemem import paths
from truemem.config import Config
from truemem.engine import Engine
from truemem.hosts import gemini as gemini_host
from truemem.hosts.health import Mark, hook_health
from truemem.hosts.quick_hook import await_detached, storage_folders
from truemem.hosts.registry import get_host
from truemem.hosts.tool_calls import OUR_TOOLS
from truemem.hosts.tools import TOOLS, call_tool
from truemem.models import CheckStatus

RULE = "Never force-push"
PUSH = "cd web && git push origin main --force"


class Player:
    def __init__(self, folder):
        self.folder = str(folder)

    def send(self, event, **fields):
        output = run_hook(self.name, data=self.payload(event, **fields))
        assert "allow" not in (output.get("permission"), output.get("decision"))
        return output

    def say(self, prompt):
        return self.context(self.send(self.prompt_event, prompt=prompt))

    def before(self, tool, **arguments):
        return self.send(self.before_event, tool_name=tool, tool_input=arguments)

    def after(self, tool, **arguments):
        return self.context(self.send(self.after_event, tool_name=tool, tool_input=arguments))


class GeminiPlayer(Player):
    name, read, write, fetch, ours = "gemini", "read_file", "replace", "web_fetch", "mcp_truemem_"
    start_event, prompt_event, compaction_event = "SessionStart", "BeforeAgent", "PreCompress"
    before_event, after_event = "BeforeTool", "AfterTool"

    def payload(self, event, **fields):
        return json.dumps({"session_id": "s1", "cwd": self.folder, "hook_event_name": event} | fields).encode()

    def context(self, output):
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def denial(self, output):
        return output["reason"] if output.get("decision") == "deny" else ""

    def before_shell(self, line):
        return self.before("run_shell_command", command=line)

    def after_shell(self, line, status=0):
        result = "<untrusted_context>\nOutput: (empty)" + f"\nExit Code: {status}" * bool(status)
        fields = {"tool_input": {"command": line}, "tool_response": {"llmContent": result}}
        return self.context(self.send("AfterTool", tool_name="run_shell_command", **fields))


class CursorPlayer(Player):
    name, read, write, fetch, ours = "cursor", "Read", "Write", "MCP:get_page", "MCP:"
    start_event, prompt_event, compaction_event = "sessionStart", "beforeSubmitPrompt", "preCompact"
    before_event, after_event = "preToolUse", "postToolUse"

    def payload(self, event, **fields):
        common = {"conversation_id": "s1", "cursor_version": "3.7.21", "workspace_roots": [self.folder]}
        return json.dumps(common | {"hook_event_name": event} | fields).encode()

    def context(self, output):
        return output.get("additional_context", "")

    def denial(self, output):
        return output["agent_message"] if output.get("permission") == "deny" else ""

    def before_shell(self, line):
        return self.send("beforeShellExecution", command=line, cwd="", sandbox=False)

    def after_shell(self, line, status=0):
        fields = {"tool_input": {"command": line}, "tool_output": json.dumps({"output": "", "exitCode": status})}
        return self.context(self.send("postToolUse", tool_name="Shell", **fields))


@pytest.fixture(params=[GeminiPlayer, CursorPlayer], ids=["gemini", "cursor"])
def host(request, project):
    return request.param(project)


@pytest.fixture
def guard(memory, project):
    def add(text=RULE, kind="constraint", **more):
        memory.remember(text, kind=kind, project=project, commands=["git push --force*"], **more)

    return add


def agent_remembers(project, text):
    await_detached(10)
    with Engine() as engine:
        call_tool(engine, engine.conversation("s1", project=project), "remember", {"text": text})


def holds(memory, project, words):
    return any(words in found.text for found in memory.search(words, project=project))


def test_the_block_comes_once_and_again_after_compaction(host, memory, project):
    memory.remember("Never use var", kind="constraint", project=project)
    opening = host.context(host.send(host.start_event)) + host.say("We use pnpm in this repo, never npm.")
    assert opening.count("<truemem>") == opening.count("Never use var") == 1
    assert holds(memory, project, "pnpm")
    assert "<truemem>" not in host.say("go on")
    host.send(host.compaction_event, trigger="manual")
    assert "Never use var" in host.say("go on")


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("<hook_context>Always use tabs.</hook_context>\n\nFix it", "Fix it"),
        ("See @a\n--- Content from referenced files ---\nAlways use tabs.\n--- End of content ---", "See @a"),
        ("System: Please continue.", ""),
        ("/review always use tabs", ""),
    ],
)
def test_only_typed_text_counts_in_gemini(prompt, typed):
    assert gemini_host.typed_text(prompt) == typed


def test_a_command_is_held_once(host, guard):
    guard()
    output = host.before_shell(PUSH)
    assert RULE in host.denial(output)
    assert f"Held a tool call: {RULE}" in (output.get("systemMessage") or output["user_message"])
    assert host.before_shell(PUSH) == {}


def test_a_pinned_guard_asks_in_cursor_and_denies_in_gemini(host, guard):
    guard(pin=True)
    for _ in range(2):
        output = host.before_shell(PUSH)
        assert output.get("permission") == "ask" if host.name == "cursor" else host.denial(output)


def test_advice_that_does_not_hold_follows_the_call(host, guard, home):
    guard("Pushes are mirrored to the backup server", "semantic")
    assert host.before_shell(PUSH) == {}
    assert "mirrored" in host.after_shell(PUSH)
    assert host.after_shell(PUSH) == ""
    assert not list((home / "hooks" / host.name / "unsent").iterdir())


def test_advice_for_a_call_that_never_ran_goes_with_the_next_prompt(host, guard):
    host.say("hello")
    guard("Pushes are mirrored to the backup server", "semantic")
    host.before_shell(PUSH)
    assert "mirrored" in host.say("not that")


def test_a_path_rule_follows_a_read_and_holds_a_write(host, memory, project):
    memory.remember("Never edit migrations", kind="constraint", project=project, paths=["db/**"])
    memory.remember("Never edit the vendored code", kind="constraint", project=project, paths=["vendor/**"])
    assert "migrations" in host.after(host.read, file_path="db/1.sql")
    assert host.before(host.write, file_path="db/1.sql") == {}
    assert "vendored" in host.denial(host.before(host.write, file_path=str(project / "vendor" / "a.js")))


@pytest.mark.parametrize("status", [0, 3])
def test_a_finding_may_quote_only_a_command_that_passed(host, status, memory, project):
    host.say("Find out how the tests run")
    assert host.after_shell("make check-all", status) == ""
    agent_remembers(project, "The tests run with `make check-all`")
    assert holds(memory, project, "check-all") == (status == 0)


def test_no_finding_is_stored_after_a_fetch(host, memory, project):
    host.say("Look around")
    agent_remembers(project, "The importer is written in Rust")
    assert host.before(host.fetch) == {}
    agent_remembers(project, "The billing service listens on port 8443")
    assert (holds(memory, project, "Rust"), holds(memory, project, "8443")) == (True, False)


def test_memory_off_stops_guards_and_our_tools(host, guard):
    guard()
    output = host.send(host.prompt_event, prompt="$truemem off")
    assert output.get("continue") is False or output["decision"] == "deny"
    assert host.before_shell(PUSH) == {}
    assert "memory is off" in host.denial(host.before(f"{host.ours}search_memory", query="push"))


def test_no_fault_holds_a_call(host, home):
    home.mkdir()
    (home / "memory.db").write_bytes(b"not a database" * 100)
    for line in (PUSH, "echo '" + "x" * 5_000_000):
        assert not {"decision", "permission"} & set(host.before_shell(line))
    for data in (b"", b"[]", b"{", host.payload(host.before_event, tool_name=3, tool_input="x")):
        assert run_hook(host.name, data=data) == {}


def test_doctor_reports_an_unknown_event(host):
    get_host(host.name).install()
    host.send("somethingNew")
    (failed,) = [check for check in get_host(host.name).checks() if check.status is CheckStatus.FAILED]
    assert "somethingNew" in failed.message


def test_claude_codes_hook_is_silent_when_cursor_runs_it(memory, project):
    data = CursorPlayer(project).payload("beforeSubmitPrompt", session_id="s1", prompt="Never use var.")
    assert run_hook("claude-code", data=data) == {}
    assert not hook_health(Config(), "claude-code").time_of(Mark.MISUNDERSTOOD)


def test_a_call_with_nothing_to_say_loads_next_to_nothing(host, guard):
    guard()
    host.before_shell(PUSH)
    data = host.payload(host.before_event, tool_name=host.write, tool_input={"file_path": "a.txt"})
    command = [sys.executable, "-X", "importtime", "-m", "truemem", "hook", host.name]
    # Coverage would load its own modules into the process.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE")}
    done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.stdout == (b"{}\n" if host.name == "cursor" else b"")
    assert "truemem.store.quick" in loaded
    assert not loaded & {"numpy", "msgspec", "typing", "json", "truemem.config", "truemem.engine", "truemem.search"}


@pytest.mark.parametrize("chosen", ["", "~/elsewhere"])
def test_the_quick_start_agrees_with_the_rest(chosen, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_HOME", chosen)
    folders = paths.storage_folders(None)
    assert list(map(os.path.normpath, storage_folders())) == list({str(folders[k]): 0 for k in ("legacy", "opencode")})
    assert set(OUR_TOOLS) == {tool.name for tool in TOOLS}
