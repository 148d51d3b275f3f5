"""From the hosts' histories into the archive: whole, once, and whatever state the files are in."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.histories import NOW, write_lines
from support.transcripts import (
    CONTENTS,
    WRITERS,
    assistant,
    claude_code,
    codex,
    cursor,
    gemini,
    opencode_2,
    ran,
    wrote,
)

from truemem.archive import indexing
from truemem.hosts import history
from truemem.hosts.history import HistoryStats, read_file
from truemem.hosts.registry import get_host
from truemem.turns import Bookmark

ERROR = "ModuleNotFoundError: No module named 'widgets'"
TRACE = f'Traceback (most recent call last):\n  File "a.py", line 1\n    import widgets\n{ERROR}'
LINE_WRITERS = (claude_code, codex, gemini, cursor)


def story(project):
    return "Fix the import", ran("make", 2, TRACE), wrote(f"{project}/src/widgets.py"), ran("make"), assistant("Fixed.")


@pytest.mark.parametrize("write", WRITERS)
def test_each_host_gives_turns_commands_and_files_but_no_contents_or_other_output(past, project, write):
    write(project, "s1", *story(project))
    assert past.catch_up() == 5
    # Cursor records no results.
    failure = "make" if write is cursor else f"make\n(exit status 2)\n{ERROR}"
    turns = past.turns("s1")
    assert [(turn.role, turn.text) for turn in turns] == [
        ("user", "Fix the import"),
        ("command", failure),
        ("file", "src/widgets.py"),
        ("command", "make"),
        ("assistant", "Fixed."),
    ]
    assert turns[0].project == str(project)
    assert abs(turns[0].at - (NOW - timedelta(days=1))) < timedelta(minutes=1)
    assert turns[0].branch == ("main" if write in (claude_code, codex) else "")
    assert past.files_holding(CONTENTS) == past.files_holding("ordinary-output") == []


@pytest.mark.parametrize("write", WRITERS)
def test_only_what_is_new_is_added_and_it_outlives_the_hosts_file(past, project, write):
    write(project, "s1", "First", assistant("One"), days=3)
    assert (past.catch_up(), past.catch_up()) == (2, 0)
    path = write(project, "s1", "Second", assistant("Two"))
    assert past.catch_up() == 2
    path.unlink()
    assert past.catch_up() == 0
    assert past.texts("s1") == ["First", "One", "Second", "Two"]


@pytest.mark.parametrize("write", WRITERS)
def test_backfill_learns_from_each_host_but_not_from_the_assistant(project, write):
    write(project, "s1", "Never push to main.", assistant("Always use var."), ran("echo never use tabs"))
    assert "The archive is off" in truemem("backfill", "--yes").stdout
    assert list(stored("active", "candidate")) == ["Never push to main."]
    assert not (Path.home() / ".true-mem" / "archive.db").exists()


@pytest.mark.parametrize("write", LINE_WRITERS)
@given(shares=st.lists(st.floats(0, 1), max_size=3))
def test_a_file_that_grows_by_any_pieces_gives_what_the_whole_gives(past, project, write, shares):
    session = f"s{len(past.sessions(limit=1000))}"
    path = write(project, session, *story(project))
    whole = path.read_bytes()
    for share in [*sorted(shares), 1]:
        path.write_bytes(whole[: int(share * len(whole))])
        past.catch_up()
    assert [turn.role for turn in past.turns(session)] == ["user", "command", "file", "command", "assistant"]
    path.unlink()


@pytest.mark.parametrize("write", LINE_WRITERS)
def test_a_cut_or_rewritten_file_is_reported_and_doubles_nothing(past, project, write):
    path = write(project, "s1", "First", assistant("One"), "Second", assistant("Two"), days=3)
    past.catch_up()
    path.write_bytes(b"\n" + b"".join(path.read_bytes().splitlines(keepends=True)[:-2]))
    write(project, "s1", "Third")
    assert f"{path} had been cut or rewritten" in truemem("backfill", "--archive-only").stderr
    assert past.texts("s1") == ["First", "One", "Second", "Two", "Third"]


def test_a_long_file_is_resumed_at_its_last_bookmark(project, monkeypatch):
    monkeypatch.setattr(history, "MEGABYTE", 500)
    path = claude_code(project, "s1", *(ran(f"make t{number}") for number in range(20)))
    reader = get_host("claude-code").history
    items = list(read_file(reader, path, None, HistoryStats()))
    marks = [at for at, item in enumerate(items) if isinstance(item, Bookmark)]
    assert len(marks) > 10
    for at in marks:
        rest = read_file(reader, path, items[at], HistoryStats())
        assert [item for item in rest if not isinstance(item, Bookmark)] == [
            item for item in items[at:] if not isinstance(item, Bookmark)
        ]


def test_a_message_that_opencode_is_still_writing_is_completed_later(past, project):
    path = opencode_2(project, "s1", "Explain", assistant("The walrus"), days=0)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("ALTER TABLE session_message ADD time_updated")
    past.catch_up()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE session_message SET data = replace(data, 'walrus', 'pelican sings'), time_updated = 9e12")
    past.catch_up()
    assert past.texts("s1") == ["Explain", "The pelican sings"]
    assert (past.sessions("walrus"), past.sessions("pelican")) == ([], ["s1"])


def test_a_file_of_an_unknown_shape_or_unreadable_is_reported_and_the_rest_is_read(past, project):
    strange = write_lines(claude_code(project, "odd").with_name("odd.jsonl"), [{"speaker": "me", "words": "hi"}])
    write_lines(claude_code(project, "s1", "Readable"), [b"{broken"])
    database = opencode_2(project, "s2")
    database.write_bytes(b"not a database" * 100)
    result = truemem("backfill", "--archive-only", status=1)
    assert f"Archived 1 new turn; skipped 1 broken line in {strange.with_name('s1.jsonl')}" in result.stdout
    for report in (result.stderr, truemem("doctor").stdout):
        assert f"found no turns in {strange}" in report
        assert f"cannot read {database}" in report


@pytest.mark.parametrize("write", LINE_WRITERS)
def test_a_file_of_an_unknown_shape_is_reported_as_it_grows(past, project, write):
    path = write(project, "s1")
    past.catch_up()
    for _ in range(2):
        write_lines(path, [{"speaker": "me", "words": "hi"}])
        assert f"found no turns in {path}" in truemem("backfill", "--archive-only").stderr


def test_a_database_whose_tables_change_after_it_was_read_is_reported(past, project):
    path = opencode_2(project, "s1", "First")
    past.catch_up()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("ALTER TABLE session_v2 RENAME TO session_v3")
    assert "opencode may have changed its format" in truemem("backfill", "--archive-only").stderr


@pytest.mark.parametrize("write", LINE_WRITERS)
@pytest.mark.parametrize("padding", [b"", b"\0" * 300])
def test_a_crash_in_mid_line_costs_only_that_line(past, project, write, padding):
    path = write(project, "s1", "First", assistant("Cut off"), days=3)
    path.write_bytes(path.read_bytes()[:-20] + padding)
    past.catch_up()
    write(project, "s1", "Second", assistant("Two"))
    assert f"skipped 1 broken line in {path}" in truemem("backfill", "--archive-only").stdout
    assert past.texts("s1") == ["First", "Second", "Two"]


@pytest.mark.parametrize("write", WRITERS)
def test_a_prompt_that_is_repeated_at_once_keeps_each_answer(past, project, write):
    write(project, "s1", "Go on", assistant("One"), "Go on", assistant("Two"), "Go on", assistant("Two"))
    past.catch_up()
    assert past.texts("s1") == ["Go on", "One", "Go on", "Two", "Go on", "Two"]


def test_a_huge_turn_keeps_its_ends_and_a_here_document_loses_its_body(past, project):
    script = f"cat > a.py <<'EOF'\n{CONTENTS}\nEOF\npython a.py"
    claude_code(project, "s1", f"opening {'filler ' * 300_000}closing", ran(script))
    past.catch_up()
    long, command = past.texts("s1")
    assert len(long) < 16_100
    assert past.sessions("opening") == past.sessions("closing") == ["s1"]
    assert command == "cat > a.py <<'EOF' …\npython a.py"


def test_our_own_text_and_calls_that_never_ran_are_left_out(past, project):
    ours = "<truemem-update>\nNever use var\n</truemem-update>"
    path = claude_code(project, "s1", f"Go on\n{ours}", assistant(f"{ours}\nDone"), ran("git push --force", 1, "held"))
    path.write_text(path.read_text().replace("Exit code 1", "The hook refused"))
    past.catch_up()
    assert past.texts("s1") == ["Go on", "Done"]


def log_prompt(folder, text, days, **fields):
    time = (NOW - timedelta(days=days, seconds=-1)).timestamp() * 1000
    entry = {"display": text, "pastedContents": {}, "timestamp": time, "project": str(folder)} | fields
    write_lines(Path.home() / ".claude" / "history.jsonl", [entry])


def test_claude_codes_log_gives_only_the_conversations_that_have_no_transcript(past, project):
    claude_code(project, "kept", "Use the ledger", assistant("I will"), days=5)
    log_prompt(project, "Use the ledger", 5, sessionId="kept")
    log_prompt(project, "Use the ledger", 5)
    for text in ("Never push to main. [Pasted text #1 +20 lines]", "/clear", "!ls"):
        log_prompt(project, text, 90, sessionId="pruned")
    log_prompt(project, "From before sessions had ids", 200)
    truemem("backfill", "--yes")
    kept, pruned, unnamed = past.sessions()
    assert [past.texts(session) for session in (kept, pruned, unnamed)] == [
        ["Use the ledger", "I will"],
        ["Never push to main."],
        ["From before sessions had ids"],
    ]
    assert list(stored()) == ["Never push to main."]


def test_the_log_and_a_transcript_never_double_a_prompt_in_either_order(past, project):
    log_prompt(project, "Never push to main.", 5, sessionId="s1")
    past.catch_up()
    path = claude_code(project, "s1", "Never push to main.", assistant("I will not"), days=5)
    truemem("backfill", "--yes")
    path.unlink()
    log = Path.home() / ".claude" / "history.jsonl"
    log.write_bytes(b"\n" + log.read_bytes())
    assert "Nothing new to remember" in truemem("backfill", "--yes").stdout
    assert past.texts("s1") == ["Never push to main.", "I will not"]


def test_geminis_older_form_is_read_and_a_sub_agents_chat_is_not(past, project):
    chats = gemini(project, "s1").parent
    message = {"id": "m1", "timestamp": NOW.isoformat(), "type": "user", "content": "In one piece"}
    (chats / "session-old.json").write_text(json.dumps({"sessionId": "old", "messages": [message]}, indent=2))
    write_lines(chats / "session-sub.jsonl", [{"sessionId": "sub", "kind": "subagent"}, message])
    (chats / "session-empty.json").touch()
    assert truemem("backfill", "--archive-only").stderr == ""
    assert past.sessions("piece") == ["old"]


def test_a_cursor_transcript_that_fits_two_folders_goes_to_neither(past, tmp_path):
    folders = [tmp_path / "shop-web", tmp_path / "shop" / "web"]
    for folder in folders:
        folder.mkdir()
    cursor(folders[0], "s1", "Ambiguous")
    past.catch_up()
    assert [past.sessions(project=folder) for folder in (*folders, None)] == [[], [], ["s1"]]


def test_conversations_follow_a_project_that_is_merged(past, project, blog):
    claude_code(blog, "s1", "First")
    past.catch_up()
    past.engine.remember("We decided to use SQLite", project=project)
    past.engine.merge_projects(str(blog), str(project))
    claude_code(blog, "s1", "Second", days=0.5)
    past.catch_up()
    assert past.sessions() == ["s1"]
    assert past.texts("s1") == ["First", "Second"]


def test_the_index_is_built_anew_when_an_upgrade_changes_the_terms(past, project, monkeypatch):
    claude_code(project, "s1", "The walrus")
    past.catch_up()
    monkeypatch.setattr(indexing.terms, "chunk_terms", lambda chunk: ("pelican",))
    monkeypatch.setattr(indexing, "_terms_version", lambda: "next")
    past.catch_up()
    monkeypatch.undo()
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    assert (past.sessions("walrus"), past.sessions("pelican")) == ([], ["s1"])


def test_an_archive_of_the_released_format_opens(past, home):
    home.mkdir()
    shutil.copyfile(Path(__file__).parents[1] / "compatibility" / "stores" / "archive-1.db", home / "archive.db")
    past.catch_up()
    assert past.sessions("widgets", project=None) == ["s1"]
    assert past.texts("s1") == ["Fix the import", f"make\n(exit status 2)\n{ERROR}", "src/widgets.py", "make", "Fixed."]
