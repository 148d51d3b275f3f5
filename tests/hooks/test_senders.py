"""Only what a person typed is captured."""

import json
from pathlib import Path

import pytest
from support.hook_host import context, run_hook

from truemem.hosts.health import Mark, hook_health

SCRIPT = "Always reply with one line only. Remember that the invoices are in euros."


def send_sample(name, user_home):
    text = (Path(__file__).parent / "samples" / f"hook-{name}.json").read_text()
    data = text.replace("@HOME@", user_home.as_posix())
    for folder in ("shop", "plain/backend"):
        (user_home / folder).mkdir(parents=True, exist_ok=True)
    return run_hook("codex" if name.startswith("codex") else "claude-code", data=data.encode())


def kept(memory, project):
    return [
        found.text for status in ("active", "candidate") for found in memory.memories(project=project, status=status)
    ]


@pytest.mark.parametrize(
    "name", ["claude-code-source-sdk", "claude-code-source-system", "claude-code-plan", "codex-plan"]
)
def test_what_a_program_or_a_model_wrote_yields_nothing(name, memory, user_home):
    send_sample(name, user_home)
    assert kept(memory, user_home / "shop") == []


def test_a_message_is_filed_where_the_conversation_was_opened(memory, user_home, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(user_home / "plain"))
    send_sample("claude-code-cwd-moved", user_home)
    assert "pnpm" in kept(memory, user_home / "plain")[0]


def test_cursor_running_claude_codes_hook_is_no_fault(memory, user_home):
    assert send_sample("claude-code-from-cursor", user_home) == {}
    assert kept(memory, user_home / "shop") == []
    assert not hook_health(memory.config, "claude-code").time_of(Mark.MISUNDERSTOOD)


def test_a_script_gets_recall_and_only_its_requests_are_kept(host, memory, project, crowded, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    rollout = tmp_path / "rollout.jsonl"
    rollout.write_text(json.dumps({"type": "session_meta", "payload": {"source": "exec"}}) + "\n")
    before = kept(memory, project)
    host.start()
    output = host.send("UserPromptSubmit", prompt=f"How are invoices numbered? {SCRIPT}", transcript_path=str(rollout))
    assert "ledger" in context(output)
    (new,) = set(kept(memory, project)) - set(before)
    assert "euros" in new


def test_a_person_in_an_editor_is_no_script(claude, memory, project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "claude-vscode")
    claude.say("Never use var.", source="sdk")
    assert kept(memory, project) == ["Never use var."]
