"""Where memories hold, as real OpenCode sends them."""

import pytest
from support.model_server import ToolCall

pytestmark = pytest.mark.opencode


def test_a_rule_is_sent_once_whether_or_not_opencode_reads_the_file_that_holds_it(host, repo, store, user_home):
    files = {
        "Never use var": repo / "CLAUDE.md",
        "Never use eval": user_home / ".claude" / "CLAUDE.md",
    }
    for rule, path in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"- {rule}.\n")
        store.remember(rule)

    def counts():
        (request,) = host.run("Hello", repo).main
        return [request.text.count(rule) for rule in files]

    assert counts() == [1, 1]
    del host.env["OPENCODE_DISABLE_CLAUDE_CODE"]
    assert counts() == [1, 1]
    (repo / "CLAUDE.md").rename(repo / "AGENTS.md")
    (user_home / ".claude" / "CLAUDE.md").rename(host.config_dir / "AGENTS.md")
    assert counts() == [1, 1]
    host.env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    assert counts() == [1, 1]


def test_a_clients_rule_and_note_stay_with_the_client(host, repo):
    note = {"topic": "Deploy", "summary": "through the zebra gateway", "content": "Ask first.", "scope": "project"}
    host.run("For this client, always use British spelling.", repo, replies=[ToolCall("write_memory", note)])
    host.run("Always use the mock server today.", repo)
    (here,) = host.run("Hello", repo).main
    (elsewhere,) = host.run("Which spelling, mock server and zebra gateway?", host.project("blog")).main
    for words in ("British spelling", "through the zebra gateway", "use the mock server"):
        assert words in here.system
        assert words not in elsewhere.text
