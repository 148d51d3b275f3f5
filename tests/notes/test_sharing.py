"""Several processes on one folder: the lock protocol, and writers that are killed."""

import os
import re
import subprocess
import sys
import time
from itertools import count

import pytest

from truemem.errors import StoreBusyError
from truemem.notes.lock import locked

OPEN_NOTES = """
import os, sys
from datetime import UTC, datetime
from truemem.notes import Notes
from truemem.notes.notebook import Notebook

notes = Notes(Notebook(None, clock=lambda: datetime.now(UTC)))
"""
WRITER = (
    OPEN_NOTES
    + """
for number in range(int(sys.argv[2])):
    name = f"{sys.argv[1]}x{number}"
    notes.write(name, f"body of {name}", "summary")
    notes.write("Log", f"<{name}>", "summary")
    print(name, flush=True)
"""
)
DYING = (
    OPEN_NOTES
    + """
steps_left = int(sys.argv[2])

def die_on_time(event, arguments):
    global steps_left
    if event in ("os.link", "os.rename", "os.remove") or (event == "open" and arguments[1] == "x"):
        steps_left -= 1
        if not steps_left:
            os._exit(9)

sys.addaudithook(die_on_time)
notes.write("A", "new", "s") if sys.argv[1] == "append" else notes.remove("A")
"""
)
HOLDER = """
import sys
from pathlib import Path
from truemem.notes.lock import locked

with locked(Path(sys.argv[1]), timeout=1):
    print("held", flush=True)
    sys.stdin.read()
"""


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def assert_all_kept(notes, acknowledged):
    log = notes.read("Log")
    for name in acknowledged:
        assert notes.read(name).endswith(f"body of {name}")
        assert log.count(f"<{name}>") == 1


def test_eight_writers_lose_nothing(notes):
    writers = [start(WRITER, f"w{number}", 15) for number in range(8)]
    acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
    assert len(acknowledged) == 8 * 15
    assert len(notes.list()) == 8 * 15 + 1
    assert_all_kept(notes, acknowledged)


def test_eight_writers_killed_in_mid_write_lose_no_acknowledged_entry(notes):
    survivors = [start(WRITER, f"s{number}", 30) for number in range(2)]
    victims = [start(WRITER, f"k{number}", 10_000) for number in range(6)]
    acknowledged = []
    for number, victim in enumerate(victims):
        with victim:
            acknowledged.append(victim.stdout.readline().strip())
            time.sleep(number * 0.0013)
            victim.kill()
            acknowledged += victim.stdout.read().split()
    for survivor in survivors:
        acknowledged += survivor.communicate()[0].split()
        assert survivor.returncode == 0
    notes.write("After", "text", "s")
    assert_all_kept(notes, acknowledged)


@pytest.mark.parametrize("change", ["append", "remove"])
def test_a_death_at_any_step_leaves_the_old_state_or_the_new(notes, open_notes, folder, change):
    """A random kill seldom lands between two file operations, so this one is placed before each in turn."""
    for step in count(1):
        notes.write("A", "old", "s", mode="replace")
        with start(DYING, change, step) as writer:
            if writer.wait() == 0:
                break
        assert writer.returncode == 9
        survivor = open_notes()
        survivor.write("B", f"<{step}>", "s")
        if change == "append":
            assert re.fullmatch(r"(?s).*\n\nold(\n\n## \S+\n\nnew)?", survivor.read("A"))
        else:
            assert (folder / "a.md").read_text().endswith("\nold\n")
        assert survivor.repair().startswith("Nothing to repair")
    assert step > 6
    assert re.findall(r"<(\d+)>", notes.read("B")) == [str(number) for number in range(1, step)]


def test_a_tool_that_knows_only_the_lock_file_can_write_beside_us(notes, configure, shared_folder):
    configure(shared_dir=True)
    notes.write("First", "text", "s")
    writers = [start(WRITER, f"w{number}", 15) for number in range(2)]
    lock, index, theirs = shared_folder / ".lock", shared_folder / "MEMORY.md", []
    while any(writer.poll() is None for writer in writers):
        time.sleep(0.005)
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            continue
        theirs.append(file := f"theirs-{len(theirs)}.md")
        before = index.read_bytes()
        (shared_folder / file).write_text("text")
        time.sleep(0.001)
        index.write_bytes(before + f"- [{file}]({file})\n".encode())
        lock.unlink()
    acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
    assert len(acknowledged) == 30
    assert_all_kept(notes, acknowledged)
    assert [note.file for note in notes.list() if note.file.startswith("theirs")] == theirs


def test_a_killed_holder_frees_the_lock_at_once_and_a_live_one_does_not(folder):
    with start(HOLDER, folder) as holder:
        holder.stdout.readline()
        assert re.fullmatch(r"\d+\t\d{13}\t\w+", (folder / ".lock").read_text())
        with pytest.raises(StoreBusyError), locked(folder, timeout=0, queue_timeout=0):
            pass
        holder.kill()
    assert (folder / ".lock").exists()
    with locked(folder, timeout=0):
        assert (folder / ".lock").read_text().startswith(f"{os.getpid()}\t")
    assert not (folder / ".lock").exists()


@pytest.mark.parametrize(
    ("token", "age", "broken"),
    [
        ("{dead}\t1\tabc", 0, False),
        ("{dead}\t1\tabc", 12, True),
        ("{dead}\t1", 12, True),
        ("{dead}", 12, True),
        ("{live}\t1\tabc", 3600, False),
        ("", 30, False),
        ("", 62, True),
        ("99999999999999999999", 62, True),
    ],
)
def test_another_tools_lock_is_broken_only_as_the_protocol_allows(notes, folder, token, age, broken):
    with start("") as finished:
        finished.wait()
    lock = folder / ".lock"
    lock.write_text(token.format(dead=finished.pid, live=os.getpid()))
    os.utime(lock, (time.time() - age,) * 2)
    if broken:
        notes.write("A", "text", "s")
    else:
        with pytest.raises(StoreBusyError, match="busy"):
            notes.write("A", "text", "s")
    assert (lock.exists(), (folder / "a.md").exists()) == (not broken, broken)


def test_a_lock_that_another_tool_has_taken_over_is_not_deleted(folder):
    with locked(folder, timeout=0):
        (folder / ".lock").write_text("1\t2\ttheirs")
    assert (folder / ".lock").read_text() == "1\t2\ttheirs"


def test_a_topic_whose_index_line_was_never_written_is_taken_up_again(notes, index):
    notes.write("A", "first", "s")
    index.unlink()
    notes.write("A", "second", "s")
    assert [note.file for note in notes.list()] == ["a.md"]
    assert "first" in notes.read("A")
