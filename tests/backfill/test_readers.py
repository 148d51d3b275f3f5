import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import histories, opencode_database
from support.command_line import stored, truemem
from support.histories import NOW, WRITERS, Said, ago, claude_record, codex_line, snapshot, write_lines

from truemem.hosts import history
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.registry import get_host

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RULE, DECOY = "Never push to main.", "Always use var."


def typed(host):
    return [turn.text for turn in read_history(get_host(host), HistoryStats())]


def empty_home():
    shutil.rmtree(Path.home())
    Path.home().mkdir()


@pytest.mark.parametrize("write", WRITERS)
@given(texts=st.lists(st.text(st.characters(exclude_characters="<\r[")), min_size=1, max_size=4))
def test_any_text_comes_back_with_its_place_and_date(write, texts):
    empty_home()
    messages = ago(3, *(f"so {text} then" for text in texts))
    write("/srv/数据", "s1", messages)
    turns = sorted(read_history(get_host(WRITERS[write]), HistoryStats()), key=lambda turn: turn.at)
    assert [turn[:4] for turn in turns] == [(text, "/srv/数据", "s1", at) for text, at in messages]


KEYS = "type message content text payload item attachment prompt origin kind cwd timestamp id source git forkedFrom"
WORDS = "user text event_msg user_message item_completed UserMessage session_meta turn_context queued_command"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS.split()) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=6,
)


def slots(value):
    """Each place in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("write", [histories.claude_code, histories.codex, histories.codex_items])
@given(data=st.data(), junk=st.binary(max_size=20))
def test_no_field_of_any_type_stops_the_rest(write, data, junk):
    empty_home()
    damaged = write("/srv/shop", "a", ago(4, DECOY))
    lines = [json.loads(line) for line in damaged.read_bytes().splitlines()]
    holder, key = data.draw(st.sampled_from(list(slots(lines))))
    holder[key] = data.draw(VALUES)
    damaged.unlink()
    write_lines(damaged, [*lines, junk])
    write("/srv/shop", "b", ago(3, RULE))
    assert typed(WRITERS[write])[-1] == RULE


def test_claude_code_records_that_only_look_typed_are_left_out(project):
    (said,), (decoy,) = ago(2, RULE), ago(2, DECOY)
    signs = [{"isMeta": True}, {"isSidechain": True}, {"teamName": "t"}, {"isCompactSummary": True}]
    signs += [{"origin": {"kind": "task-notification"}}, {"type": "assistant"}]
    signs += [{"message": {"content": [{"type": "tool_result", "content": DECOY}, {"type": "text", "text": DECOY}]}}]
    signs += [{"message": {"content": f"<command-name>/x</command-name> {DECOY}"}}]
    queued = {"type": "queued_command", "prompt": DECOY, "commandMode": "task-notification"}
    signs += [{"type": "attachment", "attachment": queued}]
    blocks = [{"type": "text", "text": f"<system-reminder>{DECOY}</system-reminder>"}, {"type": "text", "text": RULE}]
    real = [{"message": {"content": blocks}, "origin": {"kind": "human"}}]
    real += [{"type": "attachment", "attachment": queued | {"prompt": "Use tabs.", "commandMode": "prompt"}}]
    folder = histories.claude_folder(project)
    write_lines(folder / "s.jsonl", [claude_record(decoy, project, "s", **sign) for sign in signs])
    write_lines(folder / "s.jsonl", [claude_record(said, project, "s", **sign) for sign in real])
    write_lines(folder / "s" / "subagents" / "agent-1.jsonl", [claude_record(decoy, project, "s")])
    assert typed("claude-code") == [RULE, "Use tabs."]


@pytest.mark.parametrize(
    "header", [{"source": {"subagent": "review"}}, {"source": "mcp"}, {"parent_thread_id": "parent"}], ids=str
)
def test_a_codex_conversation_that_an_agent_drives_is_left_out_without_a_warning(project, header):
    histories.codex(project, "s", ago(2, DECOY), **header)
    result = truemem("backfill", "--yes")
    assert (stored(), result.stderr) == ({}, "")


def test_a_codex_fork_does_not_say_its_parents_messages_again(project):
    (copy,), (own,) = ago(2, DECOY), ago(1, RULE)
    write_lines(histories.codex_file("fork"), [codex_line("session_meta", copy.at, id="fork", cwd=str(project))])
    histories.codex(project, "fork", [copy, own], id="parent")
    assert [(turn.text, turn.session) for turn in read_history(get_host("codex"), HistoryStats())] == [(RULE, "fork")]


def test_codex_files_are_read_once_when_packed_or_archived_and_a_damaged_one_is_named(project):
    paths = [histories.codex(project, name, ago(9, f"Message {name}")) for name in "abcd"]
    for path in paths[:3]:
        Path(f"{path}.zst").write_bytes(zstd.compress(path.read_bytes())[: -5 if path == paths[2] else None])
    paths[0].unlink()
    paths[2].unlink()
    (archive := Path.home() / ".codex" / "archived_sessions").mkdir()
    paths[3].rename(archive / paths[3].name)
    assert typed("codex") == ["Message a", "Message b", "Message d"]
    assert f"cannot read {paths[2]}.zst" in truemem("backfill", "--yes", status=1).stderr


def test_opencode_text_that_only_looks_typed_is_left_out(project):
    (commands := project / ".opencode" / "commands").mkdir(parents=True)
    (commands / "audit.md").write_text("Always answer in bullet points. Audit $ARGUMENTS")
    histories.opencode_1(project, "child", ago(5, DECOY), parent="s")
    histories.opencode_2(project, "child2", ago(5, DECOY), parent="s")
    for days, marks in enumerate([{"synthetic": True}, {"ignored": True}, {"metadata": {"truemem": "template"}}], 2):
        histories.opencode_1(project, "s", ago(days, DECOY), **marks)
    others = ("Always answer in bullet points. Audit the cart", f"/memory forget {DECOY}", f'"{RULE}"')
    histories.opencode_2(project, "t", ago(1, *others))
    assert typed("opencode") == [RULE]


def test_what_opencode_2_copied_from_1_is_read_once(project):
    histories.opencode_1(project, "s", ago(5, RULE))
    histories.opencode_2(project, "s", ago(5, RULE, "Use tabs."))
    assert typed("opencode") == [RULE, "Use tabs."]


@pytest.mark.parametrize("state", ["shut", "in use", "crashed", "copied without its index"])
def test_opencodes_folder_is_left_as_it_is_and_its_log_is_read(project, state):
    path = histories.opencode_2(project, "s", ago(5, "Use tabs."))
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.execute('UPDATE session_message SET data = ?', sys.argv[2:]); db.commit(); print(); input(); db.close()"
    )
    command = [sys.executable, "-u", "-c", script, path, json.dumps({"text": RULE})]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        if state == "shut":
            host.communicate(b"\n")
        elif state != "in use":
            host.kill()
            host.wait()
        if state == "copied without its index":
            Path(f"{path}-shm").unlink()
        before = snapshot(path.parent)
        assert typed("opencode") == [RULE]
        assert snapshot(path.parent) == before
        host.kill()


def test_broken_lines_are_counted_and_the_rest_is_taken(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_LINE_BYTES", 5000)
    good = claude_record(Said(f"{RULE} \ud83d", NOW), project, "s")
    future = (NOW + timedelta(days=400)).isoformat()
    broken = [b"{", b"\xff\xfe", b"[]", b"[" * 4000, b"x" * 12_000, good | {"cwd": None}, good | {"timestamp": future}]
    lines = [b"\xef\xbb\xbf" + json.dumps(good).encode() + b"\r", b"", *broken]
    write_lines(histories.claude_folder(project) / "s.jsonl", lines)
    with closing(sqlite3.connect(histories.opencode_2(project, "t", ago(1, "x", "Thanks")))) as db, db:
        db.execute("UPDATE session_message SET data = '{' WHERE rowid = 1")
    output = truemem("backfill", "--yes").stdout
    assert "claude-code: 1 message in 1 conversation; skipped 7 broken lines" in output
    assert "opencode: 1 message in 1 conversation; skipped 1 broken line" in output
    assert list(stored()) == [RULE]


@pytest.mark.parametrize("odd", [None, False, 0, "text", [], [None], {"repository_url": 7}])
def test_a_field_of_an_unexpected_type_costs_no_message(project, odd):
    record = claude_record(Said(RULE, NOW), project, "s")
    content = [odd, {"type": None}, {"type": "text", "text": RULE}]
    record |= {"message": {"content": content}, "attachment": odd, "origin": odd, "forkedFrom": odd}
    write_lines(histories.claude_folder(project) / "s.jsonl", [record])
    header = codex_line("session_meta", NOW, id="s", cwd=str(project), git=odd, item=odd)
    write_lines(histories.codex_file("s"), [header, codex_line("event_msg", NOW, type="user_message", message=RULE)])
    assert typed("claude-code") == typed("codex") == [RULE]


def test_a_history_in_an_unknown_form_is_reported_but_an_unused_one_is_not(project):
    write_lines(histories.claude_folder(project) / "unused.jsonl", [{"type": "file-history-snapshot"}])
    histories.opencode_1(project, "s", [])
    assert truemem("backfill", "--yes").stderr == ""
    histories.opencode_file().unlink()
    histories.open_opencode("chats (text)").close()
    paths = [histories.opencode_file()]
    paths += [write_lines(histories.claude_folder(project) / "s.jsonl", [{"type": "human", "text": RULE}])]
    paths += [write_lines(histories.codex_file("s"), [codex_line("event_msg", NOW, type="said", text=RULE)])]
    warnings = truemem("backfill", "--yes").stderr
    assert [path for path in paths if f"found no turns in {path}" not in warnings] == []


def test_a_damaged_database_is_named_and_the_other_hosts_are_read(project):
    histories.opencode_2(project, "s", []).write_bytes(b"not a database" * 100)
    histories.codex(project, "s", ago(1, RULE))
    warnings = truemem("backfill", "--yes", status=1).stderr
    assert "cannot read" in warnings and "doctor" not in warnings
    assert list(stored()) == [RULE]


@pytest.mark.parametrize("name", ["v1-opencode.db", "v2-opencode.db", "v1-then-v2-opencode.db"])
def test_histories_written_by_opencode_itself(shared, user_home, name):
    histories.opencode_file().parent.mkdir(parents=True)
    shutil.copyfile(shared / "samples" / "opencode-history" / name, histories.opencode_file())
    (commands := user_home / ".config" / "opencode" / "commands").mkdir(parents=True)
    (commands / "audit.md").write_text("Always answer in bullet points. Audit $ARGUMENTS")
    truemem("backfill", "--yes")
    expected = {"TypeScript": None, "SQLite": "shop", "running tests": "shop", "inglese": None, "REST": "blog"}
    check_only_these_are_stored(expected | ({"var keyword": None} if "then" in name else {}))


@pytest.mark.parametrize("versions", [(1,), (2,), (1, 2)], ids=["v1", "v2", "v1-then-v2"])
def test_histories_in_opencodes_format(user_home, versions):
    opencode_database.write(versions)
    (commands := user_home / ".config" / "opencode" / "commands").mkdir(parents=True)
    (commands / "review.md").write_text(f"{opencode_database.TEMPLATE} $ARGUMENTS")
    truemem("backfill", "--yes")
    expected = {"rebasing": None, "RabbitMQ": "shop", "vendor folder": "shop", "español": None, "Hugo": "blog"}
    check_only_these_are_stored(expected | ({"wildcard imports": None} if len(versions) == 2 else {}))


def check_only_these_are_stored(expected):
    """`expected` has a word of each memory, and the name of its project."""
    found = stored("active", "candidate")
    assert len(found) == len(expected)
    places = {word: record.project for word in expected for text, record in found.items() if word in text}
    assert {word: place and Path(place).name for word, place in places.items()} == expected
