"""Reflection with `host`, in the background of real hosts, offline against a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.agent_rig import ANNOUNCEMENTS, ClaudeCodeRig, CodexRig
from support.command_line import stored, truemem
from support.hostrig import Host
from support.model_apis import ApiServer
from support.model_server import ModelServer, Text
from support.plugin import PATIENT, edit_manifest, eventually
from support.scripted_reflection import add
from support.stores import files_holding

from truemem.engine import Engine
from truemem.hosts.opencode.host import OpenCode
from truemem.turns import REFLECTION_MARK

pytestmark = pytest.mark.hosts
SAID = "ugh, the tests go next to the code"
RULE = "Tests go next to the code."
REPLY = Text(json.dumps({"proposals": [add(RULE, "the tests go next to the code", message=1)]}))


@pytest.fixture(autouse=True)
def _reflect_with_host():
    truemem("config", "set", "reflectWith", "host")


def answer(request):
    return REPLY if REFLECTION_MARK in request.text else None


def on_path(host):
    host.env["PATH"] = f"{Path(host.binary).parent}:{host.env['PATH']}"


def wait_for_the_rule():
    with Engine() as engine:
        eventually(lambda: engine.reflection_usage().messages or engine.reflection_usage().failures, "reflection", 120)
        assert engine.reflection_usage().last_failure == ""
    assert list(stored()) == [RULE]


def assert_asked_once_and_left_no_trace(requests, host, user_home):
    subprocess.run([sys.executable, "-m", "truemem.hosts.reflecting"], env=host.env, check=True)
    [asked] = filter(answer, requests)
    assert SAID in asked.text
    assert files_holding(user_home, REFLECTION_MARK) == []


@pytest.mark.opencode
@pytest.mark.parametrize("major", [1, 2])
def test_opencode_reflects_once_it_is_idle_or_gone(user_home, major):
    with ModelServer(answer) as model:
        host = Host(major, model, user_home)
        repo = host.project("shop")
        OpenCode().install()
        edit_manifest(deadlines=PATIENT)
        if major == 1:
            host.run(SAID, repo)
            wait_for_the_rule()
        else:
            with host.serve(repo) as server:
                server.prompt(server.new_session(), SAID)
                wait_for_the_rule()
        on_path(host)
        assert_asked_once_and_left_no_trace(model.requests, host, user_home)
        truemem("config", "set", "reflectWith", "")
        assert RULE in host.run("add a test", repo).main[0].text


@pytest.mark.parametrize("rig", [ClaudeCodeRig, CodexRig], ids=lambda rig: rig.name)
def test_a_host_reflects_when_it_has_ended(user_home, project, rig):
    model = ApiServer()
    model.side_reply, model.responder = REPLY, answer
    try:
        host = rig(model, user_home, project)
        on_path(host)
        with host.window() as window:
            host.say(window, SAID)
            eventually(lambda: any(path.suffix == ".jsonl" for path in files_holding(user_home, SAID)), "a transcript")
        wait_for_the_rule()
        assert_asked_once_and_left_no_trace(model.received, host, user_home)
    finally:
        model.close()
    assert set(model.strays) <= {ANNOUNCEMENTS}
