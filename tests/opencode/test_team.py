"""The team's file, in real OpenCode."""

import pytest
from support.model_server import ToolCall

pytestmark = pytest.mark.opencode


def test_the_agent_is_sent_the_file_as_it_is_in_the_checkout(host, repo, store):
    rule = store.remember("Never make folders by hand", commands=["mkdir"], scope="project", project=repo).memory
    file = store.share(rule.id, project=repo).file
    call = ToolCall("bash" if host.major == 1 else "shell", {"command": "mkdir one", "description": "Work"})
    requests = host.run("Go on", repo, replies=[call]).main
    assert rule.text in requests[0].text.partition("The team's memories")[2]
    [result] = requests[-1].texts("tool")
    assert rule.text in result
    assert (repo / "one").exists()

    file.unlink()
    assert rule.text not in host.run("Go on", repo).main[0].text
