"""The tools, the permission prompt, `/memory` and the skill, in real OpenCode."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model_server import ToolCall, main_requests
from support.plugin import eventually

from truemem.hosts.tools import TOOLS
from truemem.models import Status

pytestmark = pytest.mark.opencode

STAGING = {"topic": "Staging box", "content": "Reach it through the bastion.", "summary": "how to reach staging"}


def test_every_tool_and_the_skill(host, repo, store):
    store.remember("I prefer using bun for scripts", kind="preference")
    with host.serve(repo) as server:
        session = server.new_session()

        def call(tool, prompt="Go on", **arguments):
            return main_requests(server.prompt(session, prompt, [ToolCall(tool, arguments)]))[-1]

        def result(tool, **arguments):
            return call(tool, **arguments).texts("tool")[-1]

        offered = call("remember", text="The invoices live in Postgres", kind="semantic").tools
        for tool in TOOLS:
            assert offered[tool.name].get("properties", {}).keys() == tool.schema.get("properties", {}).keys()
            assert offered[tool.name].get("required", []) == tool.schema.get("required", [])
        assert "Postgres" in result("search_memory", query="invoices")

        forgotten = call("forget_memory", "delete the true-mem memory about using bun", target="using bun")
        assert "using bun" not in forgotten.system
        assert [memory.text for memory in store.memories(project=repo)] == ["The invoices live in Postgres"]

        assert "Memory created" in result("write_memory", **STAGING)
        assert "bastion" in result("read_memory", topic="Staging box")
        assert "Staging box" in result("search_memory", query="bastion")
        assert "[pin]" in result("pin_memory", topic="Staging box", pin=True)
        assert "pinned" in result("remove_memory", topic="Staging box")
        result("pin_memory", topic="Staging box", pin=False)
        assert "Index entry removed" in result("remove_memory", topic="Staging box")
        (host.config_dir / "memory" / "loose.md").write_text("# Loose end\n")
        assert "1 added" in result("repair_memory")
        assert "content" in result("write_memory", topic="No body", summary=7)
        assert [note.file for note in store.notes.list()] == ["loose.md"]

        skill = call("skill", **{"name" if host.major == 1 else "id": "memory"})
        assert "Leave pinned entries alone" in skill.texts("tool")[-1]

        if host.major == 1:  # OpenCode 2 refuses so long a reply itself.
            assert "16 MB" in result("write_memory", **STAGING | {"content": "\x01" * 3_000_000})


def test_a_secret_in_a_note_needs_the_hosts_permission(host, repo, store):
    secret = "postgres://admin:Tr0ub4dor-x91@db.example.invalid/shop"
    write = ToolCall("write_memory", {**STAGING, "content": f"Connect with {secret}"})
    if host.major == 1:
        host.configure({"permission": "allow", "agent": {"build": {"permission": {"*": "allow"}}}})
    with host.serve(repo) as server, ThreadPoolExecutor() as background:

        def attempt(*, allow):
            session = server.new_session()
            turn = background.submit(server.prompt, session, "Save the staging login", [write])
            ask = eventually(lambda: server.answer_permission(session, allow=allow) or turn.done(), "the prompt")
            turn.result()
            assert ask is not True, "the turn ended without asking"
            assert "memory_sensitive" in ask.values()

        attempt(allow=False)
        assert store.notes.list() == []
        attempt(allow=True)
        assert secret in store.notes.read("Staging box")
    assert secret not in (store.config.home / "plugin-debug.log").read_text()


def test_the_memory_command_and_other_commands(host, repo, store):
    (host.config_dir / "commands").mkdir()
    (host.config_dir / "commands" / "brief.md").write_text("Always answer in bullet points. Explain $ARGUMENTS")
    kept = store.remember("Run the linter before every commit", kind="procedural").memory
    store.notes.write(**STAGING)
    with host.serve(repo) as server:
        for _ in range(3):
            (request,) = main_requests(server.command(server.new_session(), "brief", "the linter"))
            assert "bullet points" in request.last_user
        assert [record.id for record in store.records(project=repo, statuses=tuple(Status))] == [kept.id]

        session = server.new_session()
        # OpenCode 1 cannot skip the model, which relays the result.
        assert len(main_requests(server.command(session, "memory", "list"))) == (host.major == 1)
        assert "| Staging box |" in server.say(session, "Go on").text
        server.command(session, "memory", "pin the linter")
        server.command(session, "memory", "remove Staging box")
        assert store.find(kept.id).pinned
        assert store.notes.list() == []
        (request,) = main_requests(server.command(session, "memory", "consolidate"))
        assert "OCL Last Session Recap" in request.last_user
        (request,) = main_requests(server.command(session, "memory", "Never use var in JavaScript."))
        assert "Already saved" in request.last_user
        assert len(store.memories(project=repo)) == 2

        private, normal = server.new_session(), server.new_session()
        server.command(private, "memory", "off")
        assert "the linter" not in server.say(private, "Remember this: the launch is on 3 May.").text
        assert "the linter" in server.say(normal, "Remember this: the shop sells tea.").system
        server.command(private, "memory", "on")
        request = server.say(private, "Go on")
        assert "sells tea" in request.text
        assert "3 May" not in request.system
        assert len(store.memories(project=repo)) == 3

        # This is how `opencode run "/memory list"` arrives.
        assert kept.id[:8] in server.say(normal, '"/memory list"').last_user
