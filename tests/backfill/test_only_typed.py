"""Backfill takes what a person typed, and nothing that a program, a template or the model wrote."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import histories
from support.command_line import stored, truemem
from support.histories import NOW, ago, claude_record, codex_line, write_lines

from truemem.hosts import claude_code_history, codex_history
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.registry import get_host

SAMPLES = Path(__file__).with_name("samples")
#: The active memories that each sample leaves.
RESULTS = {
    "claude-headless": [],
    "claude-not-typed": [],
    "claude-plan": [],
    "claude-rejection-feedback": ["We use pnpm in this repo, never npm."],
    "codex-custom-prompt": [],
    "codex-exec": [],
    "codex-imported-session": ["We use pnpm in this repo."],
    "codex-opened-and-left": [],
    "codex-plan": [],
}
RULE, REQUEST = "Never push to main.", "Remember this: the staging database listens on port 5433."
REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected"
    " (eg. if it was a file edit, the new_string was NOT written to the file). "
)
SAID = f"{REFUSED}To tell you how to proceed, the user said:\n"


def typed(host):
    return [turn.text for turn in read_history(get_host(host), HistoryStats())]


def write_claude(project, *fields, text=RULE):
    records = [claude_record(ago(1, text)[0], project, "s", **each) for each in fields]
    write_lines(histories.claude_folder(project) / "s.jsonl", records)


def backfilled():
    assert truemem("backfill", "--yes").stderr == ""
    return list(stored("active", "candidate"))


def test_every_sample_has_a_result():
    assert {path.stem for path in SAMPLES.glob("*.jsonl")} == set(RESULTS)


@pytest.mark.parametrize("name", RESULTS)
def test_sample(name, user_home):
    (user_home / "shop").mkdir()
    text = (SAMPLES / f"{name}.jsonl").read_text().replace("@HOME@", user_home.as_posix())
    # The samples stay as recent as when they were written, or a wrong candidate would lapse unseen.
    shift = NOW - timedelta(days=1) - datetime(2026, 12, 20, 9, tzinfo=UTC)
    text = re.sub(r"2026-[^\"]+Z", lambda time: (datetime.fromisoformat(time[0]) + shift).isoformat(), text)
    text = re.sub(r'(?<="started_at": )\d+', lambda time: str(int(time[0]) + int(shift.total_seconds())), text)
    path = histories.codex_file("t1") if name.startswith("codex") else histories.claude_folder("shop") / "s1.jsonl"
    write_lines(path, text.encode().splitlines())
    assert backfilled() == RESULTS[name]


@pytest.mark.parametrize(("host", "reader"), [("claude-code", claude_code_history), ("codex", codex_history)])
def test_a_hook_is_given_the_models_plan_as_a_prompt(host, reader):
    assert reader.typed_text(json.loads((SAMPLES / f"hook-{host}-plan.json").read_text())["prompt"]) == ""
    own = f"Implement the following plan: move the totals. {RULE}"
    assert reader.typed_text(own) == own


@pytest.mark.parametrize("entrypoint", ["sdk-cli", "sdk-ts", "sdk-py", "claude-code-github-action"])
def test_a_program_that_drives_claude_code_can_only_ask_to_remember(project, entrypoint):
    write_claude(project, {"entrypoint": entrypoint}, {})
    write_claude(project, {"entrypoint": entrypoint}, text=REQUEST)
    (memory,) = backfilled()
    assert "port 5433" in memory


@pytest.mark.parametrize("entrypoint", ["cli", "claude-vscode", "claude-desktop"])
def test_a_person_counts_in_an_editor_and_after_a_program(project, entrypoint):
    write_claude(project, {"entrypoint": "sdk-cli"}, text="Never use Markdown.")
    write_claude(project, {"entrypoint": entrypoint, "promptSource": "sdk"})
    assert backfilled() == [RULE]


@pytest.mark.parametrize(
    "mark",
    [{"textNotTyped": True}, {"planContent": "x"}, {"scheduledTaskId": "7"}, {"promptSource": "system"}],
    ids=str,
)
def test_what_claude_code_wrote_cannot_even_ask_to_remember(project, mark):
    queued = {"type": "queued_command", "prompt": REQUEST}
    write_claude(project, mark, {"type": "attachment", "attachment": queued | mark}, text=REQUEST)
    assert backfilled() == []


@pytest.mark.parametrize(
    ("content", "is_error", "expected"),
    [
        (SAID + RULE, True, [RULE]),
        ([{"type": "text", "text": SAID + RULE}], True, [RULE]),
        (f"{REFUSED}The user provided the following reason for the rejection:  {RULE}", True, [RULE]),
        (f"{SAID}{RULE}\n\nNote: The user's next message may contain a correction.", True, [RULE]),
        (f"{SAID}{RULE}\n<system-reminder>Always use var.</system-reminder>", True, [RULE]),
        (f"{REFUSED}STOP what you are doing and wait for the user to tell you how to proceed.", True, []),
        (f"{SAID}The user wants to clarify these questions.\n{RULE}", True, []),
        (SAID + RULE, False, []),
        (f"Exit code 1\n{SAID}{RULE}", True, []),
        ({"odd": 1}, True, []),
    ],
)
def test_only_the_reason_for_refusing_is_read_from_a_tools_result(project, content, is_error, expected):
    result = {"type": "tool_result", "is_error": is_error, "content": content}
    write_claude(project, {"message": {"content": [result, result]}})
    assert typed("claude-code") == expected


@pytest.mark.parametrize("header", [{"source": "exec"}, {"source": "vscode", "originator": "codex_sdk_ts"}], ids=str)
def test_a_program_that_drives_codex_can_only_ask_to_remember(project, header):
    histories.codex(project, "s", ago(1, RULE, REQUEST), **header)
    (memory,) = backfilled()
    assert "port 5433" in memory


def test_a_person_counts_in_codexs_editor_extension_but_its_plans_do_not(project):
    context = "\n# Files mentioned by the user:\n\n## cart.py\n\n## My request for Codex:\n"
    plans = [
        "PLEASE IMPLEMENT THIS PLAN:\nAlways use var.",
        "A previous agent produced the plan below. Always use var.",
    ]
    messages = ago(1, context + RULE, context + plans[0], *plans)
    histories.codex(project, "s", messages, source="vscode", originator="codex_vscode")
    assert backfilled() == [RULE]


def test_a_custom_prompt_of_codex_is_known_by_its_file(project, user_home):
    (prompts := user_home / ".codex" / "prompts").mkdir(parents=True)
    (prompts / "audit.md").write_text("---\ndescription: x\n---\nAudit $FILE for $1. Always answer in bullet points.\n")
    (prompts / "short.md").write_text("Never $ARGUMENTS")
    (prompts / "broken.md").mkdir()
    own = f"## Rules\n{RULE}"
    histories.codex(project, "s", ago(1, "Audit cart.py for leaks. Always answer in bullet points.", RULE, own))
    assert typed("codex") == [RULE, own]


def test_a_turn_after_an_import_has_its_own_date(project):
    then = NOW - timedelta(days=90)
    lines = [codex_line("session_meta", NOW, id="s", cwd=str(project))]
    for turn in ("external-import-turn-1", "0199"):
        lines.append(codex_line("event_msg", NOW, type="task_started", turn_id=turn, started_at=then.timestamp()))
        lines.append(codex_line("event_msg", NOW, type="user_message", message=RULE))
    write_lines(histories.codex_file("s"), lines)
    assert [turn.at for turn in read_history(get_host("codex"), HistoryStats())] == [then, NOW]


def test_a_prompt_that_no_event_repeats_still_earns_the_warning(project):
    prompt = codex_line("response_item", NOW, role="user", content=[{"type": "input_text", "text": RULE}])
    write_lines(histories.codex_file("s"), [codex_line("session_meta", NOW, id="s", cwd=str(project)), prompt])
    assert "may have changed its format" in truemem("backfill", "--yes").stderr
