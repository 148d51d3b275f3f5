"""The hosts' tools, as the command hook maps them. The server uses the same function."""

from dataclasses import replace

import pytest

RULE = "Never edit generated code"
PATCH = "*** Begin Patch\r\n*** Update File: a.py\r\n@@\r\n+x\r\n*** Add File: gen/b.py\r\n+y\r\n*** End Patch"


@pytest.fixture(autouse=True)
def rule(memory, project):
    memory.remember(RULE, project=project, scope="project", paths=["gen/**"], commands=["make gen"])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "make gen"}),
        ("Edit", {"file_path": "gen/a.py"}),
        ("NotebookEdit", {"notebook_path": "gen/a.ipynb"}),
        ("apply_patch", {"command": PATCH}),
        ("Bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}),
    ],
)
def test_a_write_is_held(codex, tool, arguments):
    answer = codex.before_tool(tool, arguments)
    assert answer["permissionDecision"] == "deny"
    assert RULE in answer["permissionDecisionReason"]


def test_a_pinned_guard_is_put_to_a_person_and_refused_to_a_script(claude, memory, monkeypatch):
    memory.remember("Never force-push", commands=["git push --force*"], pin=True)
    asked = claude.before_tool("Bash", {"command": "git push --force"})
    assert asked["permissionDecision"] == "ask"
    assert "not run" not in asked["additionalContext"]
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    assert claude.before_tool("Bash", {"command": "git push --force"})["permissionDecision"] == "deny"


def test_a_read_is_only_advised_and_a_path_is_taken_from_where_the_agent_is(claude, project):
    claude.start()
    (project / "gen").mkdir()
    answer = replace(claude, folder=project / "gen").before_tool("Read", {"file_path": "a.py"})
    assert RULE in answer["additionalContext"]
    assert "permissionDecision" not in answer
