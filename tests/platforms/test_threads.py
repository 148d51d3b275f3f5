"""One TrueMem, shared between threads."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.command_line import truemem
from support.histories import ago, claude_code

from truemem import TrueMem
from truemem.config import Config
from truemem.errors import InputError, NotFoundError
from truemem.notes import Notes


@pytest.fixture
def rounds(request):
    return 40 if request.config.getoption("--long") else 2


def together(*jobs):
    """Run each job in a thread of its own, switching between them as often as Python can."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            for future in [pool.submit(job) for job in jobs]:
                future.result()
    finally:
        sys.setswitchinterval(usual)


def test_three_threads_search_notes_while_one_writes(tmp_path, rounds):
    folders = [tmp_path / name for name in ("north", "south", "west")]
    written = threading.Event()

    def search(folder):
        while not written.is_set():
            found = memory.notes.search("boiler pressure", project=folder)
            assert [note.name for note in found] == [f"Boiler {folder.name}"]

    def write():
        try:
            for number in range(rounds * 8):
                memory.notes.write(f"Topic {number % 5}", f"Line {number} of the log. " * 40, "A log")
        finally:
            written.set()

    with TrueMem() as memory:
        for folder in folders:
            folder.mkdir()
            body = "The boiler pressure is read at dawn."
            memory.notes.write(f"Boiler {folder.name}", body, "Readings", scope="project", project=folder)
        together(write, *(lambda folder=folder: search(folder) for folder in folders))


def test_no_thread_gets_the_old_settings_once_the_file_has_changed(home, rounds):
    home.mkdir()
    config = Config()
    for number in range(1, rounds * 15):
        (home / "config.jsonc").write_text(f'{{"maxMemories": {number}}}' + " " * number)

        def check(number=number):
            assert config.refresh().max_memories == number

        together(check, check, check)


def test_every_public_method_from_several_threads(project, monkeypatch, rounds):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    claude_code(project, "old", ago(3, "Why does the boiler lose pressure at night?"))
    truemem("backfill", "--yes")
    called = set()

    def work(name):
        def call(owner, method, *values, **named):
            called.add((type(owner), method))
            return getattr(owner, method)(*values, **named)

        notes, here = memory.notes, {"project": project}
        own = memory.remember(f"The {name} valve opens at dawn", scope="project", **here).memory.id
        notes.write(name, "The first reading", "Readings", scope="project", **here)
        line = {"command": f"cd {name} && git push --force", "session": name, **here}
        steps = [
            (memory, "observe", [f"I prefer {name} pipes. Я предпочитаю короткие ответы."], {"session": name, **here}),
            (memory, "remember", ["Never run `git push --force`"], here),
            (memory, "context", ["which valve opens at dawn, and what are the readings?"], {"session": name, **here}),
            (memory, "before_tool", [], line),
            (memory, "search", ["opening valves"], here),
            (memory, "search_conversations", ["boiler pressure last week"], here),
            (memory, "memories", [], here),
            (memory, "edit", [own], {"paths": [f"{name}/**"]}),
            *((memory, method, [own], {}) for method in ("pin", "unpin", "accept", "forget", "restore", "history")),
            *((memory, method, [], {}) for method in ("undo", "sync", "close")),
            (notes, "write", [name, "A later reading", "Readings"], {"mode": "replace", **here}),
            (notes, "write", ["Rota", f"{name} was here", "Who was here"], {}),
            *((notes, method, [name], here) for method in ("read", "search", "remove")),
            (notes, "pin", [name, False], here),
            *((notes, method, [], here) for method in ("repair", "list")),
        ] * rounds
        random.Random(name).shuffle(steps)
        for owner, method, values, named in steps:
            # In this order, a memory or a note may well be in no state for the call.
            with suppress(InputError, NotFoundError):
                call(owner, method, *values, **named)

    names = ["amber", "birch", "cedar", "delta"]
    with TrueMem() as memory:
        together(*(lambda name=name: work(name) for name in names))
        rota = memory.notes.read("Rota")
    assert [rota.count(f"{name} was here") for name in names] == [rounds] * len(names)
    public = {(kind, name) for kind in (TrueMem, Notes) for name in vars(kind) if not name.startswith("_")}
    assert public - called == {(TrueMem, "notes")}
