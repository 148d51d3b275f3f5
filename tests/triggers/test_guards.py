"""What a tool call meets: a hold, a reminder or nothing."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import truemem
from support.stores import files_holding, repository, sql

from truemem import TrueMem
from truemem.errors import InputError
from truemem.hosts.tools import call_tool
from truemem.store.quick import may_apply
from truemem.triggers.shell import SimpleCommand, simple_commands

PUSH = "git push origin main --force"


@pytest.fixture
def api(clock):
    with TrueMem(clock=clock) as api:
        yield api


@pytest.fixture
def call(api, project):
    return lambda session="s", **tool: api.before_tool(project=project, session=session, **tool)


@pytest.fixture
def rule(api):
    return api.remember("Never rewrite shared history", kind="constraint", commands=["git push --force*"]).memory


@pytest.mark.parametrize(
    "line",
    [
        f"cd x && {PUSH}",
        "git push --force-with-lease | tee log",
        f"(cd x; {PUSH})",
        f"echo $({PUSH})",
        f"sudo -u deploy env A=1 timeout 5 /usr/bin/{PUSH}",
        f"A=1 {PUSH}",
        f"bash -lc 'cd x && {PUSH}'",
        "git -C x push 2>/dev/null '--force'",
        f"if true; then\n  {PUSH}\nfi",
        "git push \\\n  --force",
    ],
)
def test_a_command_is_found_however_it_is_run(rule, call, line):
    assert call(command=line).hold


@pytest.mark.parametrize(
    "line",
    [
        f"echo '{PUSH}'",
        f'git commit -m "{PUSH}"',
        f"ls # {PUSH}",
        f"cat <<EOF\n{PUSH}\nEOF",
        "git push && npm install --force",
        f"{PUSH} 'unclosed",
        f"{PUSH} {'x' * 1_000_000}",
    ],
    ids=lambda line: line[:30],
)
def test_text_that_is_no_such_command_or_cannot_be_read_goes_through(rule, call, line):
    advice = call(command=line)
    assert (advice.text, advice.hold, advice.memories) == ("", False, [])


def test_a_constraint_holds_once_in_each_conversation_with_its_date(rule, call, api, project):
    api.context("hello", project=project, session="s")
    first = call(command=PUSH)
    assert (first.hold, [found.id for found in first.memories]) == (True, [rule.id])
    assert "2026-06-01: Never rewrite shared history" in first.text
    assert (call(command=PUSH).hold, call("other", command=PUSH).hold) == (False, True)
    assert json.loads(truemem("stats", "--json").stdout)["holds"] == 2


def test_a_pinned_one_holds_every_time_unless_guards_are_off(rule, call, api, monkeypatch):
    api.pin(rule.id)
    assert [(advice.hold, advice.asks) for advice in (call(command=PUSH), call(command=PUSH))] == [(True, True)] * 2
    monkeypatch.setenv("TRUE_MEM_GUARDS", "0")
    advice = call("other", command=PUSH)
    assert (advice.hold, rule.text in advice.text) == (False, True)


def test_other_kinds_and_findings_only_add_text_once(api, call, memory, project):
    api.remember("Run the tests first", kind="procedural", commands=["git commit"], pin=True)
    finding = {"text": "The linter is slow", "kind": "semantic", "commands": ["git commit"]}
    call_tool(memory, memory.conversation("t", project=project), "remember", finding)
    advice = call(command="git commit")
    assert (advice.hold, len(advice.memories), call(command="git commit").text) == (False, 2, "")


@pytest.mark.parametrize("change", ["forget", "other project", "no commands", "expire", "pause", "shell"])
def test_a_rule_that_no_longer_applies_holds_nothing(rule, call, api, clock, home, project, tmp_path, change):
    assert call("before", command=PUSH).hold
    match change:
        case "forget":
            api.forget(rule.id)
        case "other project":
            api.edit(rule.id, scope="project", project=tmp_path)
        case "no commands":
            api.edit(rule.id, commands=[])
        case "expire":
            api.edit(rule.id, until="today")
            clock.advance(days=2)
        case "pause":
            truemem("pause", "--project", project)
        case "shell":
            sql(home, """UPDATE memory_units SET commands = '["npm publish"]'""")
    assert call(command=PUSH).text == ""


def test_a_locked_or_damaged_store_holds_no_call(rule, call, api, home):
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        advice = call(command=PUSH)
    assert (advice.hold, rule.text in advice.text) == (False, True)
    api.close()
    (home / "memory.db").write_bytes(b"damaged" * 1000)
    assert not call(command=PUSH).hold


def test_a_path_rule_waits_for_its_files_and_holds_a_write_only_if_unsent(api, call, project):
    (repository(project) / "legacy").mkdir()
    api.remember("Never use type hints", scope="project", project=project, paths=["legacy/**/*.py"])
    assert api.context("hello", project=project, session="s").memories == []
    assert call(path="legacy/notes.md").text == call(path="../legacy/a.py").text == ""
    read = call(path=project / "legacy" / "a.py")
    assert (read.hold, "type hints" in read.text, call(path="legacy/a.py", writes=True).text) == (False, True, "")
    assert [call("t", path="legacy/a.py", writes=True).hold for _ in range(2)] == [True, False]
    assert "type hints" in call("u", command="cat ./legacy/a.py").text
    assert call("v", command="echo x > legacy/a.py").hold
    assert len(api.context("hello", project=project / "legacy", session="inside").memories) == 1


@pytest.mark.parametrize(
    ("text", "banned", "allowed"),
    [
        ("Never force-push", "git push -f", "git push"),
        ("Never push directly to main", "git push origin main", "git push origin feature"),
        ("Never run `npm install`, use `pnpm add`", "npm install left-pad", "pnpm add left-pad"),
        ("Always use `uv pip` instead of `pip install`", "pip install x", "uv pip list"),
        ("Never run `./deploy.sh` without `make test`", "./deploy.sh prod", "make test"),
        ("Never run git reset --hard", "git reset --hard HEAD~1", "git reset HEAD~1"),
        ("Never use npm", "npm ci", "pnpm install"),
        ("Never edit src/gen/ by hand", "sed -i s/a/b/ src/gen/api.ts", "cat src/gen/api.ts"),
        ("Verwende niemals `git stash`", "git stash pop", "git status"),
    ],
)
def test_a_trigger_is_read_from_a_bans_words_and_holds_once_even_if_pinned(api, call, project, text, banned, allowed):
    api.remember(text, kind="constraint", project=project, pin=True)
    assert len(api.context("hello", project=project, session="s").memories) == 1
    assert not call("other", command=allowed).hold
    assert [call(command=banned).hold for _ in range(2)] == [True, False]


def test_the_agent_gives_a_users_rule_its_trigger_unless_it_has_fetched(api, call, memory, project):
    api.remember("Never publish by hand", kind="constraint")
    arguments = {"text": "Never publish by hand", "commands": ["npm publish"]}
    for session, fetched in (("a", True), ("b", False)):
        conversation = memory.conversation(session, project=project)
        conversation.prompt("carry on")
        if fetched:
            conversation.note_fetch()
        call_tool(memory, conversation, "remember", arguments)
        assert call(session, command="npm publish").hold is not fetched


@pytest.mark.parametrize("commands", [[""], ["git 'push"], ["a && b"], ["--force"], ["a\nb"], [5], 5, ["x" * 999]])
def test_a_malformed_pattern_changes_nothing(api, commands):
    with pytest.raises(InputError, match="command"):
        api.remember("Never use var", commands=commands)
    assert api.memories() == []


def test_the_commands_show_what_would_happen_and_an_export_keeps_triggers(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    truemem("remember", "--command", "npm publish", "Never release by hand")
    assert "held once" in truemem("context", "--command", "npm publish").stdout
    assert "No memory" in truemem("context", "--file", "a.py").stdout
    truemem("export", tmp_path / "all.jsonl")
    monkeypatch.setenv("TRUE_MEM_HOME", str(tmp_path / "laptop"))
    truemem("import", tmp_path / "all.jsonl")
    assert json.loads(truemem("context", "--command", "npm publish", "--json").stdout)["hold"]


def test_the_quick_check_never_misses_and_a_purge_leaves_no_trigger(api, home):
    kept = api.remember("Never run `zanzibar wipe`").memory
    assert may_apply(home / "memory.db", command="ls")
    api.sync()
    assert [may_apply(home / "memory.db", command=line) for line in ("ls", "zanzi'bar' wipe")] == [False, True]
    api.forget(kept.id, purge=True)
    api.close()
    assert files_holding(home, "zanzibar") == []


@given(st.lists(st.text("ab $;&|'\"#*()<>", min_size=1, max_size=6), max_size=5))
def test_quoted_arguments_are_read_back(arguments):
    assert simple_commands(shlex.join(["run", *arguments])) == [SimpleCommand("run", tuple(arguments))]


@given(st.text(max_size=60))
def test_any_text_is_read_without_an_error(line):
    assert isinstance(simple_commands(line), list)
