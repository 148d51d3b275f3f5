import json
import os
import subprocess

import pytest

from truemem.hosts.registry import get_host
from truemem.jsonc import read_jsonc


@pytest.fixture
def permissions(user_home):
    (user_home / ".cursor").mkdir()
    return user_home / ".cursor" / "permissions.json"


@pytest.mark.parametrize("text", [None, '{"terminalAllowlist": ["git"]}', "{"])
def test_cursors_list_in_the_app_is_never_replaced(text, permissions):
    if text:
        permissions.write_text(text)
    assert "truemem:remember" in get_host("cursor").install().next_step
    assert (permissions.read_text() if permissions.exists() else None) == text


def test_cursors_list_in_the_file_is_extended_and_given_back(permissions):
    text = '{\n  // mine\n  "mcpAllowlist": ["github:*"]\n}\n'
    permissions.write_text(text)
    assert "without a prompt" in get_host("cursor").install().changes[-1]
    ours = ["truemem:remember", "truemem:search_memory", "truemem:read_memory"]
    assert read_jsonc(permissions)["mcpAllowlist"] == ["github:*", *ours]
    assert not get_host("cursor").install().changes
    get_host("cursor").uninstall()
    assert permissions.read_text() == text


@pytest.mark.skipif(os.name == "nt", reason="runs the POSIX command line")
def test_cursors_line_takes_its_event_from_a_here_document(user_home, project, memory):
    memory.remember("Never use var", project=project)
    get_host("cursor").install()
    line = read_jsonc(user_home / ".cursor/hooks.json")["hooks"]["sessionStart"][0]["command"]
    event = json.dumps({"hook_event_name": "sessionStart", "conversation_id": "c", "workspace_roots": [str(project)]})
    done = subprocess.run(f"{line} <<'END'\n{event}\nEND", shell=True, capture_output=True, check=True)
    assert "Never use var" in json.loads(done.stdout)["additional_context"]


def test_install_says_what_gemini_may_call_without_a_prompt():
    assert "remember, search_memory, read_memory without a prompt" in get_host("gemini").install().changes[-1]


def test_geminis_switch_for_hooks_is_reported(user_home):
    (user_home / ".gemini").mkdir()
    (user_home / ".gemini/settings.json").write_text('{"hooksConfig": {"enabled": false}}')
    assert "hooksConfig.enabled" in get_host("gemini").install().warnings[0]
