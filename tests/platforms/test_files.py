"""Files that Windows holds on to, and syncing that reaches the disk, with the systems' answers injected."""

import errno
import os
import runpy
import stat
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from truemem import files
from truemem.config import Config, require_option
from truemem.errors import StoreError
from truemem.hosts import unsent
from truemem.hosts.registry import get_host


@pytest.fixture
def in_use(monkeypatch):
    """Has each replace and unlink refused so many times, as Windows does while another process has the file open."""
    monkeypatch.setattr(files, "_PAUSES_WHILE_IN_USE", (0,) * 4)

    def refuse(times, names=("replace", "rename", "unlink")):
        tries = Counter()

        def refusing(call):
            def attempt(path, *rest, **named):
                tries[call, str(path)] += 1
                if tries[call, str(path)] % (times + 1):
                    error = PermissionError(errno.EACCES, "The file is being used by another process", str(path))
                    error.winerror = 32
                    raise error
                return call(path, *rest, **named)

            return attempt

        for name in names:
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))

    return refuse


def test_notes_settings_and_pauses_wait_for_a_file_in_use(memory, user_home, in_use):
    in_use(3)
    memory.notes.write("Ovens", "Two of them", "The ovens")
    memory.notes.pin("Ovens")
    assert [note.pinned for note in memory.notes.list()] == [True]
    memory.config.set(require_option("maxMemories"), "7")
    assert Config().settings.max_memories == 7
    memory.config.pause(True)
    memory.config.pause(False)
    assert not memory.paused()
    assert [*user_home.rglob(".lock"), *user_home.rglob("*.tmp-*")] == []


@pytest.mark.parametrize("name", ["claude-code", "opencode"])
def test_installing_and_uninstalling_wait_for_a_file_in_use(name, user_home, in_use):
    in_use(2)
    host = get_host(name)
    assert host.install().changes
    assert host.uninstall().warnings == []
    assert [path for path in user_home.rglob("*") if path.is_file()] == []


def test_the_install_script_waits_for_an_environment_in_use(in_use, monkeypatch):
    monkeypatch.delenv("LOCALAPPDATA", raising=False)
    script = runpy.run_path(str(Path(__file__).parents[2] / "install.py"))["switch"].__globals__
    script.update(WINDOWS=True, time=SimpleNamespace(sleep=lambda seconds: None))
    layout = script["Layout"]()
    (layout.environment / "old").mkdir(parents=True)
    (layout.staged / "new").mkdir(parents=True)
    in_use(3, ["rename"])
    script["switch"](layout)
    assert [path.name for path in layout.environment.iterdir()] == ["new"]


@pytest.mark.parametrize(("times", "names"), [(2, ["replace", "unlink"]), (1000, ["unlink"])])
def test_advice_in_a_file_in_use_is_delivered_once(home, in_use, times, names):
    unsent.keep(str(home), "cursor", "s", "Mind the ovens")
    in_use(times, names)
    assert [unsent.take(str(home), "cursor", "s") for _ in range(2)] == ["Mind the ovens", ""]


def test_a_file_that_stays_in_use_is_reported_and_left_whole(memory, user_home, in_use):
    memory.notes.write("Ovens", "Two of them", "The ovens")
    in_use(1000, ["replace"])
    with pytest.raises(StoreError, match="used by another process"):
        memory.notes.write("Ovens", "Three of them", "The ovens")
    assert memory.notes.read("Ovens").endswith("Two of them")
    assert [*user_home.rglob(".lock"), *user_home.rglob("*.tmp-*")] == []


@pytest.mark.parametrize(("platform", "tries"), [("linux", 1), ("win32", 5)])
def test_a_plain_refusal_is_tried_again_on_windows_alone(in_use, monkeypatch, platform, tries):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    calls = []

    def refused():
        calls.append(1)
        raise PermissionError(errno.EACCES, "Permission denied")

    with pytest.raises(PermissionError):
        files.once_not_in_use(refused)
    assert len(calls) == tries


@pytest.mark.skipif(sys.platform == "win32", reason="a folder cannot be synced")
@pytest.mark.parametrize(
    ("platform", "has_full_sync", "way"),
    [("darwin", True, "full"), ("darwin", False, "fsync"), ("linux", True, "fsync")],
)
def test_a_write_syncs_its_file_and_then_its_new_name(tmp_path, monkeypatch, platform, has_full_sync, way):
    path, synced = tmp_path / "note.md", []

    def note(how, descriptor):
        status = os.fstat(descriptor)
        synced.append((how, "folder" if stat.S_ISDIR(status.st_mode) else status.st_size, path.exists()))

    def control(descriptor, command):
        if not has_full_sync:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        note(command, descriptor)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(F_FULLFSYNC="full", fcntl=control))
    monkeypatch.setattr(os, "fsync", lambda descriptor: note("fsync", descriptor))
    files.write_atomically(path, b"text")
    files.write_atomically(path, b"a cache", durable=False)
    assert synced == [(way, 4, False), (way, "folder", True)]
