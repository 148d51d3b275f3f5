"""The bridge as a real process, fed what a shim would send and what it should not."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.errors import InputError
from truemem.hosts.base import own_command
from truemem.hosts.opencode import requests
from truemem.hosts.opencode.bridge import MAX_REQUEST_BYTES
from truemem.hosts.opencode.settings import PROTOCOL

HELLO = {"id": 0, "op": "hello", "protocol": PROTOCOL, "host": "opencode-2"}


def encode(lines):
    return b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)


def exchange(*lines):
    done = subprocess.run([*own_command(), "bridge"], input=encode(lines), capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
    return [reply for reply in map(json.loads, done.stdout.splitlines()) if "goodbye" not in reply]


@pytest.fixture
def ask(project):
    return lambda op, **fields: {"id": op, "op": op, "session": "s", "directory": str(project), **fields}


def test_broken_and_oversized_lines_are_answered_and_the_next_one_works(ask):
    broken = [b"{\n", b"[]\n", b"\xff\xfe\n", b"[" * 100_000 + b"\n", b"x" * (MAX_REQUEST_BYTES + 9) + b"\n"]
    broken += [{"id": 5, "op": "dance"}, ask("prompt"), ask("prompt", text=7), ask("standing", id=[], session=None)]
    saying = ask("prompt", text="Remember this: the shop sells tea.")
    _, *faults, saved, block = exchange(HELLO, *broken, b"\r\n", saying, ask("standing", session="next"))
    assert [bool(reply.get("fault")) for reply in faults] == [True] * len(broken)
    assert "16 MB" in faults[4]["fault"]
    assert [reply["id"] for reply in faults[5:]] == [5, "prompt", "prompt", None]
    assert "fault" not in saved
    assert "sells tea" in block["standing"]


def test_lines_out_of_order_are_each_answered_under_their_own_id(ask):
    lines = [
        ask("compact", id=9),
        ask("tool", id=3, name="repair_memory"),
        ask("standing", id=3),
        HELLO,
        ask("prompt", id=1, text="Hello", colour="a field from a later shim"),
        HELLO,
    ]
    replies = exchange(*lines)
    assert [reply["id"] for reply in replies] == [9, 3, 3, 0, 1, 0]
    assert [reply for reply in replies if "fault" in reply] == []


def test_odd_text_raises_nothing(ask):
    odd = ["", "\0\x1b[2J", "Remember this: the mark is \ud83d here", "a\u2028b", "( " * 1_000_000]
    replies = exchange(b"\xef\xbb\xbf" + encode([HELLO]), *(ask("prompt", text=text) for text in odd))
    assert [reply.get("fault") for reply in replies] == [None] * (1 + len(odd))


def test_a_shim_of_another_protocol_is_told_to_reinstall(ask, store, project):
    replies = exchange({**HELLO, "protocol": 0}, ask("prompt", text="Remember this: the shop sells tea."))
    assert ["truemem install opencode" in reply["fault"] for reply in replies] == [True, True]
    assert store.memories(project=project) == []


def test_a_message_is_saved_though_the_host_is_gone_before_the_reply(ask, store, project):
    with subprocess.Popen([*own_command(), "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bridge:
        bridge.stdout.close()
        bridge.stdin.write(encode([HELLO, ask("prompt", text="Remember this: the shop sells tea.")]).rstrip())
    assert bridge.returncode == 0
    assert len(store.memories(project=project)) == 1


def test_a_store_that_is_locked_until_input_ends_still_gets_the_message(ask, store, project, home):
    store.remember("Run the linter before every commit", kind="procedural")
    hold = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN EXCLUSIVE'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", hold, home / "memory.db"], **pipes) as holder:
        holder.stdout.readline()
        _, reply = exchange(HELLO, ask("prompt", text="Remember this: the shop sells tea."))
        holder.communicate(b"\n")
    assert "the linter" in reply["standing"]
    assert "sells tea" in exchange(HELLO, ask("prompt", session="next", text="Hello"))[1]["standing"]


def test_while_disabled_no_home_is_made(ask, home, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_DISABLED", "1")
    note = {"topic": "Login", "content": "postgres://admin:Tr0ub4dor-x91@db.example.invalid/shop", "summary": "login"}
    _, turn, compact, tool = exchange(
        HELLO, ask("prompt", text="Never use var."), ask("compact"), ask("tool", name="write_memory", arguments=note)
    )
    assert (turn["standing"], turn["addition"], compact["standing"]) == ("", "", "")
    assert "TRUE_MEM_DISABLED" in tool["text"]
    assert not (home / "memory.db").exists()


_values = st.none() | st.booleans() | st.integers() | st.text() | st.lists(st.text(), max_size=2)
_fields = st.sampled_from(["session", "directory", "text", "name", "arguments", "protocol", "subagent"])


@given(st.sampled_from(["hello", "prompt", "standing", "tool", "", 3, None]), st.dictionaries(_fields, _values))
def test_any_object_is_a_request_or_a_clear_error(op, fields):
    try:
        request = requests.parse_request({"op": op, **fields})
    except InputError as error:
        assert "truemem install opencode" in str(error)
    else:
        assert type(request).__name__.lower() == op
