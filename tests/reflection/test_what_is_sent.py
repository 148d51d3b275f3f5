import pytest
from support.command_line import stored, truemem
from support.scripted_reflection import add
from support.stores import files_holding, insert_rows
from support.transcripts import CONTENTS, assistant, claude_code, gemini, ran, wrote

from truemem.engine import Engine
from truemem.paths import reflection_folder

SECRET = "ghp_R8kQ2mXv7Lp4Zt9Wn3Bc6Yd1Fh5Js0Ga8Ue2"


def test_no_secret_private_text_output_or_file_is_sent(model, reflect, project, home):
    truemem("list")
    insert_rows(home, [f"The deploy token is {SECRET}"], project=project)
    claude_code(
        project,
        "one",
        f"the deploy token is {SECRET} <private>my-salary</private>",
        *(assistant(f"Using {SECRET}"), ran("make", 1, "error: printed-by-make"), wrote("a.py")),
        "Don't remember this: I am job-hunting.",
        assistant("Good luck job-hunting."),
        "go on " + "and on " * 5000,
    )
    reflect()
    [prompt] = model.prompts
    assert prompt.count("[REDACTED]") == 2
    assert [text for text in (SECRET, "my-salary", "printed-by-make", CONTENTS, "job-hunting") if text in prompt] == []
    assert len(model.messages[-1]) < 1520


def test_paused_isolated_and_switched_off_conversations_stay_out(model, reflect, project, tmp_path, monkeypatch):
    for name in ("paused", "isolated"):
        (tmp_path / name).mkdir()
        claude_code(tmp_path / name, name, f"said where it is {name}")
    truemem("pause", "--project", tmp_path / "paused")
    truemem("isolate", "--project", tmp_path / "isolated")
    for session in ("off", "disabled", "open"):
        claude_code(project, session, f"said while it was {session}")
    claude_code(project, "script", "said by a script", entrypoint="sdk-cli")
    with Engine() as engine:
        engine.conversation("off", project=project).switch(on=False)
        with monkeypatch.context() as patched:
            patched.setenv("TRUE_MEM_DISABLED", "1")
            engine.config.note_disabled("disabled")
    reflect(options=["--all"])
    assert model.messages == ["said while it was open"]

    claude_code(tmp_path / "isolated", "more", "I prefer small functions.")
    rule = add("I prefer small functions.", "I prefer small functions", "preference", "global")
    reflect(rule, options=["--project", tmp_path / "isolated"])
    assert stored()["I prefer small functions."].scope == "project"


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_its_own_requests_are_never_captured_archived_or_reflected_on(model, reflect, project, home, is_elsewhere):
    truemem("config", "set", "archive", 1)
    claude_code(project, "one", "fix the header")
    reflect()
    folder = project if is_elsewhere else reflection_folder(home)
    claude_code(folder, "ours", model.prompts[0], assistant("what-the-model-replied"))
    with Engine() as engine:
        engine.conversation("ours", project=folder).prompt(model.prompts[0])
    assert "Nothing new to read" in truemem("backfill", "--yes").output
    assert stored("active", "candidate") == {}
    assert files_holding(home, "what-the-model-replied") == files_holding(home, "long-term memory of") == []


def test_with_host_a_message_goes_to_no_other_agent(project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_REFLECT_WITH", "host")
    gemini(project, "one", "fix the header")
    shown = truemem("reflect", "--all", "--yes").output
    assert "what you typed in gemini is left out" in shown
    assert "Nothing new to read" in shown
