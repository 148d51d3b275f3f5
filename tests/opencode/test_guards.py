"""Rules at the moment of a tool call, in real OpenCode."""

import pytest
from support.model_server import ToolCall

pytestmark = pytest.mark.opencode


def test_a_call_is_held_once_a_pinned_one_never_runs_and_a_path_rule_comes_on_first_touch(host, repo, store):
    def shell(command):
        return ToolCall("bash" if host.major == 1 else "shell", {"command": command, "description": "Work"})

    def on_file(tool, name, **arguments):
        return ToolCall(tool, {"filePath" if host.major == 1 else "path": str(repo / name), **arguments})

    for name in ("legacy", "gen"):
        (repo / name).mkdir()
    (repo / "legacy" / "old.py").write_text("x = 1\n")
    store.remember("Never make folders by hand", commands=["mkdir"])
    store.remember("Never copy the data", commands=["cp *.py"], pin=True)
    store.remember("Never use type hints", paths=["legacy"], scope="project", project=repo)
    store.remember("Never write generated code", paths=["gen"], scope="project", project=repo)

    steps = [shell("echo 'mkdir no'"), shell("cd . && mkdir one"), shell("mkdir two"), on_file("read", "legacy/old.py")]
    requests = host.run("Go on", repo, replies=[*steps, on_file("write", "gen/a.py", content="y = 2\n")]).main
    quoted, held, repeated, read, written = requests[-1].texts("tool")
    assert "type hints" not in requests[0].text
    assert "truemem" not in quoted + repeated
    assert "Never make folders by hand" in held
    assert "Never use type hints" in read
    assert "x = 1" in read
    assert "Never write generated code" in written
    assert [(repo / name).exists() for name in ("one", "two", "gen/a.py")] == [False, True, False]

    host.run("Go on", repo, replies=[shell("cp legacy/old.py copy.py")] * 2, check=False)
    assert not (repo / "copy.py").exists()
    assert store.totals(project=repo).holds >= 3
