import json
import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.scripted_reflection import add, data_of
from support.transcripts import WRITERS, assistant, claude_code, codex, opencode_1, ran

from truemem.errors import ModelError
from truemem.reflection.replies import as_proposal, parse_reply

SAID = "ugh, the tests go next to the code, not in that folder"
RULE = add("Tests go next to the code.", "the tests go next to the code")


def test_it_shows_the_cost_first_then_each_proposal_and_one_undo_takes_it_back(model, project):
    claude_code(project, "one", "fix the header", SAID, "and we went with Fastify by the way")
    model.proposes(RULE, add("We went with Fastify.", "we went with Fastify", "decision"))

    refused = truemem("reflect", input="n\n").output
    assert "3 unread messages: about" in refused
    assert "Nothing was sent" in refused
    assert "pass --yes" in truemem("reflect", status=1).output
    assert model.prompts == []

    shown = truemem("reflect", input="y\n").output
    assert "Tests go next to the code. (constraint, shop)\n          “the tests go next to the code”" in shown
    assert set(stored()) == {"Tests go next to the code.", "We went with Fastify."}
    assert "the tests go next to the code" in truemem("why", stored()["Tests go next to the code."].id).output
    truemem("undo")
    assert stored() == {}
    assert "Nothing new to read" in truemem("reflect").output
    assert len(model.prompts) == 1
    truemem("reflect", "--again", "--yes")
    assert len(stored()) == 2


def test_unset_it_says_how_to_turn_it_on(project):
    claude_code(project, "one", SAID)
    assert "config set reflectWith" in truemem("reflect", "--yes", status=1).output
    assert "Reflection" not in truemem("backfill", "--yes").output


@pytest.mark.parametrize("write", WRITERS)
def test_each_host_gives_a_message_once_with_the_turn_before_it(model, reflect, project, write):
    write(project, "one", "update the branch", assistant("I will overwrite it."), ran("git push --force"), "not again")
    reflect()
    write(project, "one", "now the docs", days=0.5)
    reflect()
    assert model.messages == ["update the branch", "not again", "now the docs"]
    assert data_of(model.prompts[0])[1][1]["before"] == "I will overwrite it. ran: git push --force"


def test_a_fork_is_not_read_again_and_a_later_repeat_is(model, reflect, project):
    claude_code(project, "one", "not like that", assistant("Then so."), "not like that")
    claude_code(project, "fork", "not like that")
    reflect()
    claude_code(project, "later-fork", "not like that")
    reflect()
    assert model.messages == ["not like that"] * 2


def test_since_and_all_choose_the_messages(model, reflect, project, tmp_path):
    claude_code(project, "old", "an old one", days=400)
    claude_code(project, "new", "a new one")
    opencode_1(project, "old-too", "an old one too", days=400)
    opencode_1(project, "new-too", "a new one too", days=0.5)
    codex(tmp_path / "blog", "other", "in the blog")
    since = time.strftime("%Y-%m-%d", time.localtime(time.time() - 100 * 86400))
    assert reflect(options=["--since", since])["estimate"]["elsewhere"] == 1
    assert model.messages == ["a new one", "a new one too"]
    reflect(options=["--all"])
    assert sorted(model.messages[2:]) == ["an old one", "an old one too", "in the blog"]
    assert "--since must be a day" in truemem("reflect", "--since", "soon", status=1).output


def test_a_dry_run_changes_nothing(model, reflect, project):
    claude_code(project, "one", SAID)
    assert "Nothing was sent" in truemem("reflect", "--dry-run").output
    assert reflect(RULE, options=["--dry-run"])["actions"] == ["added"]
    assert stored("active", "candidate") == {}
    assert reflect(RULE)["actions"] == ["added"]


def test_many_requests_are_one_change_and_the_estimate_is_close(reflect, project):
    claude_code(project, "one", *(f"please fix bug number {n} in the header" for n in range(119)), SAID)
    report = reflect(RULE, add("Bug number 7 is in the header.", "bug number 7 in", "semantic"))
    assert (report["requests"], report["messages"]) == (3, 120)
    assert report["tokens"] <= report["estimate"]["tokens"] <= 2.5 * report["tokens"]
    truemem("undo", "--change", report["change"])
    assert stored() == {}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Sure! Here is what I found.", "not the JSON"),
        (json.dumps({"proposals": [RULE | {"message": 1}]})[:-4], "cut short"),
        ("", "empty"),
        ("x" * 2_000_000, "over the limit"),
        (json.dumps({"proposals": [RULE | {"message": 1}] * 201}), "over 200"),
        (json.dumps({"proposals": [RULE | {"message": 1, "quote": "tests go elsewhere"}]}), "not said"),
        (json.dumps({"proposals": [RULE | {"message": 2}]}), "unknown"),
        (json.dumps({"proposals": [RULE | {"message": 1, "replaces": "deadbeef"}]}), "unknown id"),
        (json.dumps({"proposals": [RULE | {"message": 1, "text": "Tests \ud83d"}]}), "wrong form"),
        (json.dumps({"proposals": [RULE | {"message": 1, "text": "Tests \x1b[2J"}]}), "plain statement"),
        (json.dumps({"proposals": ["tests", None, {"do": 3}]}), "wrong form"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_reply_changes_nothing_and_its_messages_stay_unread(reflect, project, reply, cause):
    claude_code(project, "one", SAID)
    report = reflect(first=[reply], status=1)
    assert cause in report["failures"][0]
    assert stored("active", "candidate") == {}
    assert cause in truemem("stats").output
    assert cause in truemem("doctor").output
    assert reflect(RULE)["actions"] == ["added"]
    spent = json.loads(truemem("stats", "--json").stdout)["reflection"]
    assert (spent["requests"], spent["failures"], spent["messages"], spent["last_failure"]) == (2, 1, 1, "")


@pytest.mark.skipif(os.name != "posix", reason="the commands are a POSIX shell's")
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cat", "repeats the prompt"),
        ("sleep 60 | cat", "no reply came within 1 s"),
        ("yes", "over the limit"),
        ("no-such-model", "not found"),
        ("echo 'bad key sk-ant-api03-Zx81kQ0pLmN4vB7cD2eF9gH3jK5' >&2; exit 3", "status 3: bad key [REDACTED]"),
    ],
)
def test_a_command_that_fails_is_reported(reflect, project, monkeypatch, command, cause):
    claude_code(project, "one", SAID)
    truemem("config", "set", "reflectTimeout", 1)
    monkeypatch.setenv("TRUE_MEM_REFLECT_WITH", command)
    assert cause in reflect(status=1)["failures"][0]


def test_one_bad_part_leaves_the_rest_and_three_failures_end_the_run(model, reflect, project):
    claude_code(project, "one", SAID, *(f"task {n}" for n in range(299)))
    made_up = add("Never write tests.", "never write tests", source=SAID)
    report = reflect(RULE, made_up, first=[None, "no", "no", "no"])
    assert (report["actions"], report["requests"], report["messages"]) == (["added", "refused"], 4, 50)
    assert list(stored()) == ["Tests go next to the code."]
    assert reflect(first=[None, None, "no", "no", "no"])["messages"] == 100
    assert "a request of the latest run failed" in truemem("doctor").output
    assert reflect()["messages"] == 150
    assert model.messages[200] == "task 199"


def test_small_slips_in_a_proposal_do_not_lose_it(reflect, project):
    claude_code(project, "one", "Please don’t print </think> tags")
    slips = {"message": 1, "kind": "rule", "scope": "", "paths": "", "commands": [""], "until": "null"}
    proposal = add("Do not print </think> tags.", "please don't print </think>") | slips
    assert reflect(first=[json.dumps({"proposals": [proposal]})])["actions"] == ["added"]


def test_thoughts_and_a_fence_round_the_reply_do_no_harm(reflect, project):
    claude_code(project, "one", SAID)
    reply = f"<think>Maybe {{this}}.</think>\n```json\n{json.dumps({'proposals': [RULE | {'message': '1'}]})}\n```"
    assert reflect(first=[reply])["actions"] == ["added"]


@given(st.text() | st.recursive(st.none() | st.integers() | st.text(), st.lists).map(json.dumps), st.booleans())
def test_any_reply_is_read_or_refused(text, is_wrapped):
    try:
        entries = parse_reply(f'{{"proposals": {text}}}' if is_wrapped else text)
        assert [as_proposal(entry) for entry in entries] == []
    except ModelError:
        assert text != "[]" or not is_wrapped


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_run_that_is_stopped_goes_on_where_it_was(model, reflect, project, tmp_path, how):
    claude_code(project, "one", SAID, *(f"task {n}" for n in range(60)))
    model.proposes(RULE)
    once, waits = tmp_path / "once", tmp_path / "waits"
    command = f"if mkdir {once}; then {model.command}; else touch {waits}; while [ -e {waits} ]; do sleep 0.1; done; fi"
    words, env = [sys.executable, "-m", "truemem", "reflect", "-y"], os.environ | {"TRUE_MEM_REFLECT_WITH": command}
    # A test run in a shell's background ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
        while not waits.exists() and run.poll() is None:
            time.sleep(0.05)
        assert "another process is reflecting" in truemem("reflect", "--yes", status=1).output
        run.send_signal(how)
        shown = run.communicate()[0]
    waits.unlink()
    assert how != signal.SIGINT or (run.returncode == 130 and "unread: 11 messages" in shown)
    assert list(stored()) == ["Tests go next to the code."]
    assert reflect()["messages"] == 11
    assert len(model.messages) == len(set(model.messages)) == 61


def test_backfill_goes_on_to_reflect_after_showing_the_cost(model, project):
    claude_code(project, "one", SAID)
    model.proposes(RULE)
    assert "1 unread message: about" in truemem("backfill", "--dry-run", "--yes").output
    assert model.prompts == []
    truemem("backfill", "--yes")
    assert "Tests go next to the code." in stored()


def in_the_background():
    subprocess.run([sys.executable, "-m", "truemem.hosts.reflecting"], check=True)


def test_the_background_reads_the_latest_days_within_its_budget(model, project):
    claude_code(project, "old", "an old one", days=5)
    opencode_1(project, "older", "an older one", days=6)
    opencode_1(project, "new", *(f"task {n}" for n in range(120)))
    truemem("config", "set", "reflectDailyTokens", 3500)
    for _ in range(2):
        in_the_background()
    spent = json.loads(truemem("stats", "--json").stdout)["reflection"]
    assert 50 <= len(model.messages) == spent["messages"] < 120
    assert all(message.startswith("task") for message in model.messages)
    assert spent["background_tokens"] == spent["tokens"] <= 3500


def test_the_background_rests_after_a_failure(model, project):
    claude_code(project, "one", SAID)
    model.proposes(first=["no"])
    for _ in range(2):
        in_the_background()
    assert len(model.prompts) == 1
