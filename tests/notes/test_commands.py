"""`truemem notes`, as a process, on a machine with no host."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from truemem.cli.main import cli


@pytest.fixture
def truemem(project):
    def run(*arguments, stdin=b"", status=0):
        command = [sys.executable, "-m", "truemem", *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, cwd=project, check=False)
        assert result.returncode == status, result.stderr
        assert b"Traceback" not in result.stderr
        return (result.stderr if status else result.stdout).decode().replace("\r\n", "\n")

    return run


def test_a_note_from_writing_to_removal(truemem, folder):
    assert json.loads(truemem("notes", "list", "--json")) == []
    assert truemem("notes", "write", "Office VPN", "OpenVPN", "--summary", "Tunnel", "--pin").startswith(
        "Memory created"
    )
    truemem(
        "notes", "write", "office vpn", "--summary", "Café", "--replace", stdin="\ufeffWireGuard\r\n\r\né\r\n".encode()
    )

    (listed,) = json.loads(truemem("notes", "list", "--json"))
    date = listed["date"]
    fields = {"name": "office vpn", "file": "office-vpn.md", "summary": "Café", "pinned": True, "stale": False}
    assert listed == {**fields, "date": date, "scope": "global"}
    assert json.loads(truemem("notes", "show", "vpn", "--json")) == {**listed, "body": "WireGuard\n\né"}
    assert truemem("notes", "list") == f"{date[:10]}  office vpn (office-vpn.md) [pin] -- Café\n"
    assert "office vpn" in truemem("search", "wireguard")

    assert "unpin it" in truemem("notes", "remove", "vpn", status=1)
    truemem("notes", "unpin", "vpn")
    truemem("notes", "remove", "vpn")
    (folder / "lost.md").write_text("text")
    assert "1 added" in truemem("notes", "repair")
    assert "(lost.md) [pin]" in truemem("notes", "pin", "lost")


@pytest.mark.parametrize(
    ("stdin", "message"), [(b"", "not empty"), (b"caf\xe9", "not UTF-8"), (b"x" * 2**21, "1 MB")], ids=range(3)
)
def test_unusable_input_is_explained_and_nothing_is_written(truemem, notes, stdin, message):
    assert message in truemem("notes", "write", "A", "--summary", "s", stdin=stdin, status=1)
    assert notes.list() == []


def test_an_ambiguous_name_lists_the_matches(truemem, notes):
    notes.write("Docker Compose", "text", "s")
    notes.write("Docker Swarm", "text", "s")
    message = truemem("notes", "remove", "docker", status=1)
    assert "\n- Docker Compose (docker-compose.md)\n- Docker Swarm (docker-swarm.md)" in message
    assert len(notes.list()) == 2


def test_list_warns_of_broken_settings_and_still_gives_json(notes, configure):
    notes.write("A", "text", "s")
    configure("{\nmax_lines: 60}")
    result = CliRunner().invoke(cli, ["notes", "list", "--json"])
    assert [note["name"] for note in json.loads(result.stdout)] == ["A"]
    assert "memory.jsonc, line 2" in result.stderr


def test_a_note_cannot_drive_the_terminal(truemem, fill):
    fill(["- [A\x1b]0;x](a.md)", "- [B](b.md) -- \x1b[2J"], {"b.md": "one\n\ttwo\x1b[2J"})
    shown = truemem("notes", "show", "B")
    assert shown.startswith("one\n\ttwo")
    assert "\x1b" not in shown + truemem("notes", "list")
