"""Hosts hold no logic of their own: one conversation leaves the same memories, whichever way it arrives."""

import json
import subprocess
from datetime import UTC, datetime

import pytest
from support.command_line import stored, truemem
from support.histories import WRITERS, Said

from truemem.hosts.base import own_command
from truemem.hosts.opencode.settings import PROTOCOL
from truemem.models import Status

MESSAGES = [
    ("first", "I prefer npm over pnpm. Now fix the login page."),
    ("first", "We decided to use SQLite instead of Postgres for this project. What is in this folder?"),
    ("first", "can you always use named exports in the zebra modules?"),
    ("first", "Remember this: the staging password is hunter2hunter2 for now."),
    ("first", "Never push to main."),
    ("second", "Never push to main.\n\n```\nAlways use var.\n```"),
    ("second", "Ricorda che preferisco sempre i commenti in inglese."),
    ("second", "I prefer pnpm over npm."),
]


def through_the_bridge(project):
    requests = [{"op": "hello", "protocol": PROTOCOL, "host": "opencode-2"}]
    requests += [{"op": "prompt", "session": s, "directory": str(project), "text": text} for s, text in MESSAGES]
    lines = "".join(json.dumps({"id": number, **request}) + "\n" for number, request in enumerate(requests))
    subprocess.run([*own_command(), "bridge"], input=lines.encode(), capture_output=True, check=True)


def through_a_hook(project, host):
    for session, text in MESSAGES:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": str(project), "prompt": text}
        subprocess.run(
            [*own_command(), "hook", host], input=json.dumps(event).encode(), capture_output=True, check=True
        )


def write_history(project, write, start):
    for session in ("first", "second"):
        times = (datetime.fromtimestamp(start + number / 100, UTC) for number in range(len(MESSAGES)))
        write(project, session, [Said(text, at) for (s, text), at in zip(MESSAGES, times, strict=True) if s == session])


def memories():
    fields = ("kind", "project", "status", "store", "session", "times_said", "importance", "confidence")
    return {text: [getattr(record, field) for field in fields] for text, record in stored(*Status).items()}


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_bridge_a_hook_and_backfill_leave_the_same_memories(project, tmp_path, monkeypatch, host):
    def use_home(name):
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, str(tmp_path / name))

    start = int(datetime.now(UTC).timestamp()) - 1
    through_the_bridge(project)
    expected = memories()
    assert sorted(fields[2] for fields in expected.values()) == [*["active"] * 5, "candidate", "superseded"]
    use_home("hook")
    through_a_hook(project, host)
    assert memories() == expected
    writers = [write for write in WRITERS if WRITERS[write] in (host, "opencode")]
    write_history(project, writers[-1], start)
    assert "Nothing new" in truemem("backfill", "--yes").stdout
    for write in writers:
        use_home(write.__name__)
        write_history(project, write, start)
        truemem("backfill", "--yes")
        assert memories() == expected, write.__name__
