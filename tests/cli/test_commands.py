import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support.stores import files_holding, insert_rows, write_locked

from truemem import TrueMem, __version__
from truemem.cli.main import cli
from truemem.engine import Engine

DOUBTFUL = "can you always use named exports in the zebra modules?"


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project)

    def invoke(*words, status=0, **options):
        result = CliRunner().invoke(cli, words, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result

    return invoke


def process(*words, **variables):
    command = [sys.executable, *words]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | variables)


def test_a_memorys_life_from_the_command_line(run):
    assert "truemem remember" in run("list").stdout
    run("remember", "I", "prefer", "npm", "over", "pnpm")
    assert "replaces" in run("remember", "I prefer pnpm over npm").stdout
    [kept] = run("list", "--json")
    short = kept["id"][:5]
    why = run("why", short).stdout
    assert all(word in why for word in ("quote", "replaced", "I prefer npm over pnpm", "interference", "History"))
    assert len(run("why", short, "--json")["features"]) == 7

    run("edit", short, "Use pnpm 10", "--kind", "Constraint", "--scope", "project")
    run("pin", short)
    [edited] = run("search", "pnpm", "--json")["memories"]
    assert [edited[key] for key in ("text", "kind", "scope", "pinned")] == [
        "Use pnpm 10",
        "constraint",
        "project",
        True,
    ]
    run("unpin", short)
    run("forget", "pnpm")
    assert run("list", "--json") == []
    run("undo")
    run("forget", short)
    run("restore", short)
    deeds = [event["action"] for event in run("history", short, "--json")]
    assert deeds == ["stored", "edited", "pinned", "unpinned", "forgotten", "undone", "forgotten", "restored"]
    assert "Use pnpm 10" in run("history").stdout


def test_purge_from_the_command_line(run, home):
    run("remember", "Never mention quokkaproject")
    run("forget", "--purge", "quokkaproject")
    assert files_holding(home, "quokka") == []


def test_list_filters_and_limits(run, home, tmp_path):
    run("remember", "Never use var")
    insert_rows(home, [f"fact {n}" for n in range(120)], project=tmp_path / "other")
    assert len(run("list", "--json")) == 1
    assert len(run("list", "--all", "--kind", "semantic", "--json")) == 120
    shown = run("list", "--all")
    assert shown.stdout.count("fact") == 99
    assert "--limit 0" in shown.stderr


def test_review_lists_accepts_and_rejects(run, project):
    with Engine() as engine:
        engine.observe(DOUBTFUL, project=project)
        engine.conversation("s", project=project).remember("Never write tests", None, None, None)
    assert "2 candidates" in run("list").stderr
    assert "zebra" in run("review").stdout
    first, second = (candidate["id"] for candidate in run("review", "--json"))
    run("review", "--accept", first, "--reject", "ffffffff", status=1)
    assert run("list", "--json") == []
    run("review", "--accept", first, "--reject", second)
    assert [memory["id"] for memory in run("list", "--json")] == [first]
    candidates = run("stats", "--json")["candidates"]
    assert (candidates["confirmed_by_user"], candidates["rejected"]) == (1, 1)


def test_context_shows_exactly_what_is_sent_and_changes_nothing(run, home, project):
    run("remember", "Never use var")
    insert_rows(home, ["Invoices are rendered by Typst", *(f"fact {n}" for n in range(60))], project=project)
    prompt = "how are invoices rendered?"
    shown = run("context", prompt, "--json")
    assert "newest constraint" in run("context", prompt).stdout
    assert run("stats", "--json")["most_recalled"] == []
    with TrueMem() as memory:
        sent = memory.context(prompt, project=project, session="s")
    assert (shown["standing"], shown["addition"]) == (sent.standing, sent.addition)
    assert "matches the prompt" in shown["memories"][-1]["reason"]
    totals = run("stats", "--json")
    assert [memory["text"] for memory in totals["most_recalled"]] == ["Invoices are rendered by Typst"]
    assert (totals["prompts"], totals["tokens_added_per_prompt"]) == (1, shown["tokens"]["addition"])
    assert "61 semantic, 1 constraint" in run("stats").stdout


@pytest.mark.parametrize("flags", [(), ("--all",)])
def test_pause_and_resume(run, flags):
    run("pause", *flags)
    assert "paused" in run("remember", "Never use var", status=1).stderr
    assert "paused" in run("doctor").stdout
    run("resume", *flags)
    run("remember", "Never use var")


def test_config_shows_sources_and_keeps_comments(run, home, monkeypatch):
    home.mkdir()
    (home / "config.jsonc").write_text('{\n  // mine\n  "maxMemories": 12 // why\n}\n')
    run("config", "set", "maxMemories", "30")
    assert (home / "config.jsonc").read_text() == '{\n  // mine\n  "maxMemories": 30 // why\n}\n'
    assert "whole number" in run("config", "set", "maxMemories", "lots", status=1).stderr
    monkeypatch.setenv("TRUE_MEM_ASK_AGENT", "false")
    assert "takes precedence" in run("config", "set", "askAgent", "1").stderr
    shown = run("config", "--json")
    assert shown["maxMemories"] == {"value": 30, "source": "file"}
    assert shown["askAgent"] == {"value": 0, "source": "TRUE_MEM_ASK_AGENT"}


def test_stored_text_is_shown_and_never_obeyed(run):
    run("remember", "Use [bold]tabs[/bold] \x1b[2J\x1b]0;title\x07 \x9b31m \u202eevil")
    [kept] = run("list", "--json")
    assert "\x1b[2J" in kept["text"]
    for words in (["list"], ["search", "tabs"], ["why", kept["id"]], ["history"], ["context"], ["stats"]):
        shown = run(*words, color=True).stdout
        assert "[bold]tabs[/bold]" in shown
        assert not any(code in shown for code in ("\x1b[2J", "\x1b]", "\x07", "\x9b", "\u202e"))


def test_colour_is_left_out_of_pipes_and_under_no_color(run):
    run("remember", "Never use var")
    assert "\x1b[" in run("list", color=True).stdout
    assert "\x1b[" not in run("list").stdout
    assert "\x1b[" not in run("list", color=True, env={"NO_COLOR": "1"}).stdout


def test_doctor_names_the_next_step_for_each_fault(run, home, monkeypatch):
    monkeypatch.setattr("truemem.cli.maintenance._TIMEOUT", 0.1)
    run("remember", "Never use var")
    insert_rows(home, [f"Never call endpoint {n}" for n in range(30)], kind="constraint")
    assert "only 20 of 31 standing rules fit" in run("doctor").stdout
    with write_locked(home):
        assert "locked by another process; close" in run("doctor", status=1).stdout
    (home / "config.jsonc").write_text('{\n"ranker": }')
    (home / "memory.db").write_bytes(b"junk" * 2000)
    report = run("doctor", "--json", status=1)
    failed = {check["part"]: check["message"] for check in report["checks"] if check["status"] == "failed"}
    assert "line 2" in failed["settings"]
    assert "doctor --repair" in failed["store"]


def test_the_demo_runs_the_engine_and_leaves_the_home_alone(run, user_home, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_GUARDS", "0")
    played, same_project, other_project, command, past, _ = run("demo").stdout.split("\n\n")
    assert all(word in played for word in ("kept", "dropped", "a question", "replaced", "[REDACTED]"))
    assert "British spelling" in same_project
    assert other_project.splitlines()[1:] == ["  knows     Actually, I prefer pnpm over npm."]
    assert "held      never push directly to main" in command
    assert "found     Postgres is fast enough" in past
    assert list(user_home.iterdir()) == []


def test_errors_go_to_stderr_without_a_traceback():
    for words, message in ((["why", "ffff"], "no memory has the id"), (["lsit"], "Did you mean list?")):
        done = process("-m", "truemem", *words)
        assert (done.stdout, done.returncode > 0) == ("", True)
        assert message in done.stderr
        assert "Traceback" not in done.stderr
    assert process("-m", "truemem", "--version").stdout == f"truemem {__version__}\n"


@pytest.mark.parametrize("word", ["list", "--help"])
def test_start_up_imports_nothing_heavy(word):
    imported = {
        line.split("|")[-1].strip() for line in process("-X", "importtime", "-m", "truemem", word).stderr.splitlines()
    }
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "rich", "textual", "mcp", "regex", "onnxruntime"})


def test_the_shell_completes_commands():
    done = process("-m", "truemem", _TRUEMEM_COMPLETE="bash_complete", COMP_WORDS="truemem res", COMP_CWORD="1")
    assert done.stdout.split() == ["plain,restore", "plain,resume"]
