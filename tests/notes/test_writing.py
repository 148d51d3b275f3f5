"""Writing, reading, pinning, removing and repairing."""

import os
import re
from datetime import datetime

import pytest

from truemem.errors import AmbiguousError, InputError, NotFoundError, PausedError
from truemem.notes import Notes
from truemem.notes.notebook import Notebook


def names(notes):
    return [note.name for note in notes.list()]


def test_a_new_topic_gets_a_file_an_index_line_and_a_three_line_reply(notes, folder, index, clock):
    reply = notes.write("Postgres Backups", "A dump runs at 02:00.", "Nightly dump", pin=True)

    date = notes.list()[0].date
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d", date)
    assert datetime.fromisoformat(date) == clock()
    line = f"- [Postgres Backups](postgres-backups.md) [pin] {date} -- Nightly dump"
    assert index.read_bytes().decode() == f"# Memory Index\n\n{line}\n"
    assert (folder / "postgres-backups.md").read_bytes().decode() == (
        f'---\nname: "Postgres Backups"\ndescription: "Nightly dump"\ncreated: {date}\nlast_updated: {date}\n'
        "metadata:\n  node_type: memory\n---\n\nA dump runs at 02:00.\n"
    )
    assert reply.splitlines() == [
        f"Memory created: {folder / 'postgres-backups.md'}",
        f"Index updated: {index}",
        f"Entry: {line}",
    ]
    assert (folder / ".invalidate").read_bytes() == b""
    assert not (folder / ".lock").exists()


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_notes_are_readable_by_their_owner_only(notes, root):
    notes.write("A", "text", "summary")
    assert {path.stat().st_mode & 0o077 for path in [root / "memory", *(root / "memory").iterdir()]} == {0}


def test_append_adds_a_dated_section_and_keeps_the_place_and_the_pin(notes, clock):
    notes.write("Deploys", "first", "old summary", pin=True)
    notes.write("Other", "text", "summary")
    clock.advance(days=2)

    assert notes.write("DEPLOYS", "second", "new summary").startswith("Memory updated:")

    note = notes.list()[0]
    assert (note.name, note.file, note.summary, note.pinned) == ("DEPLOYS", "deploys.md", "new summary", True)
    assert notes.read("deploys").endswith(f"\n\nfirst\n\n## {note.date}\n\nsecond")


def test_replace_keeps_the_creation_date_and_unknown_keys(notes, folder, fill):
    header = "---\nname: A\ndescription: >\n  folded\n  text\ncreated: 2020-01-02\ntags:\n  - ops\n---\n"
    fill(["- [A](a.md) -- s"], {"a.md": header + "\nold\n"})

    notes.write("A", "new", 'says "hi": twice', mode="replace")

    assert (folder / "a.md").read_text() == (
        '---\nname: "A"\ndescription: "says \\"hi\\": twice"\ncreated: 2020-01-02\ntags:\n  - ops\n'
        f"last_updated: {notes.list()[0].date}\n---\n\nnew\n"
    )


def test_a_file_that_opens_with_a_rule_keeps_its_text(notes, fill):
    fill(["- [A](a.md)"], {"a.md": "---\nJust some prose.\n---\nMore"})
    notes.write("A", "added", "s")
    assert "---\nJust some prose.\n---\nMore\n\n## " in notes.read("A")


def test_any_name_gets_one_usable_file(notes):
    files = {
        "C++ build": "c-build.md",
        "C# build": "c-build-2.md",
        "数据库": "数据库.md",
        "Array [0] bug": "array-0-bug.md",
        "Деплой 2": "деплой-2.md",
        "डेटाबेस": "डेटाबेस.md",
        "🚀": "note.md",
        "Memory": "memory-2.md",
        "NUL": "nul-2.md",
        "../../escape": "escape.md",
        "two\nlines": "two-lines.md",
        "語" * 200: "語" * 48 + ".md",
    }
    for name in [*files, *files]:
        notes.write(name, f"about {name}", "summary")
    assert [note.file for note in notes.list()] == list(files.values())
    assert all(notes.read(name).count(f"about {name}") == 2 for name in files)


def test_a_name_matches_however_its_accents_are_composed(notes):
    notes.write("Caf\u00e9", "one", "s")
    notes.write("Cafe\u0301", "two", "s")
    assert len(notes.list()) == 1


def test_a_summary_cannot_set_flags_or_add_entries(notes):
    notes.write("A", "text", "[pin] [stale?] 2001-01-01\n- [B](b.md) -- " + "x" * 600)
    (note,) = notes.list()
    assert (note.pinned, note.stale, len(note.summary)) == (False, False, 500)
    assert not note.date.startswith("2001")


def test_an_exact_name_wins_and_the_file_stays(notes, folder):
    notes.write("Docker Compose", "text", "s")
    notes.write("Docker", "text", "s")
    notes.remove("docker")
    assert names(notes) == ["Docker Compose"]
    assert (folder / "docker.md").exists()
    assert (folder / ".ocl-removed").read_bytes() == b"docker.md\n"


@pytest.mark.parametrize("action", ["remove", "pin", "read"])
def test_an_ambiguous_or_unknown_name_changes_nothing(notes, index, action):
    notes.write("Docker Compose", "text", "s")
    notes.write("Docker Swarm", "text", "s")
    before = index.read_bytes()
    with pytest.raises(AmbiguousError, match=r"(?s)Docker Compose.*Docker Swarm"):
        getattr(notes, action)("docker")
    for unknown in ["podman", "[]", "../memory.jsonc"]:
        with pytest.raises(NotFoundError):
            getattr(notes, action)(unknown)
    assert index.read_bytes() == before


def test_a_pin_keeps_the_date_and_blocks_removal(notes, clock):
    notes.write("Workstation", "text", "s")
    date = notes.list()[0].date
    clock.advance(days=3)
    assert f"[pin] {date}" in notes.pin("work")
    with pytest.raises(InputError, match="pinned"):
        notes.remove("workstation.md")
    notes.pin("work", "false")
    notes.remove("work")
    assert notes.list() == []


def test_writing_a_removed_topic_reuses_its_file_and_no_other_topic_does(notes, folder):
    notes.write("C++", "clang", "s")
    notes.remove("C++")
    notes.write("C#", "dotnet", "s")
    notes.write("c++", "gcc", "s")
    assert [note.file for note in notes.list()] == ["c-2.md", "c.md"]
    assert "clang" in notes.read("C++")
    assert (folder / ".ocl-removed").read_bytes() == b""


def test_repair_adds_unlisted_files_and_changes_no_line(notes, folder, index, fill):
    fill(
        ["- [Gone](gone.md) 2001-01-01 -- its file is missing"],
        {
            "lost.md": "---\nname: 'Lost (found)'\ndescription: a: b\ncreated: 2026-01-02\n---\n\ntext",
            "plain.md": "# No front matter\n",
            "removed.md": "text",
            ".ocl-removed": "\ufeffremoved.md\r\n",
            "RULES.md": "text",
            ".hidden.md": "text",
            "lost.md.tmp-1-2-3": "text",
        },
    )
    (folder / "latin.md").write_bytes(b"caf\xe9")
    before = index.read_bytes()

    reply = notes.repair()

    assert index.read_bytes().startswith(before + b"- [Lost found](lost.md) 2026-01-02 [stale?] -- a: b\n")
    assert [(note.name, note.summary) for note in notes.list()] == [
        ("Lost found", "a: b"),
        ("plain", "No front matter"),
    ]
    assert "latin.md, line 1: not UTF-8" in reply
    assert notes.repair().startswith("Nothing to repair")


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(("topic", value) for value in [None, "", "[]", 7, "x" * 201, "\ud800"]),
        *(("content", value) for value in [None, " \n", ["text"], "\ud800"]),
        *(("summary", value) for value in [None, "", {}]),
        *(("pin", value) for value in ["yes", 1, []]),
        *(("mode", value) for value in ["prepend", True, []]),
    ],
    ids=ascii,
)
def test_a_bad_argument_is_named_and_nothing_is_written(notes, root, argument, value):
    with pytest.raises(InputError, match=argument):
        notes.write(**{"topic": "A", "content": "text", "summary": "s", argument: value})
    assert not (root / "memory").exists()


def test_a_note_holds_one_megabyte(notes):
    notes.write("Big", "é" * 512 * 1024, "s")
    before = notes.read("Big")
    with pytest.raises(InputError, match="1 MB"):
        notes.write("Big", "more", "s")
    assert notes.read("Big") == before
    notes.write("Big", "small", "s", mode="replace")
    assert notes.read("Big").endswith("\n\nsmall")


def test_reading_creates_no_store(notes, context, root):
    assert (notes.list(), notes.search("anything"), context.problems()) == ([], [], [])
    notes.repair()
    context.standing()
    with pytest.raises(NotFoundError):
        notes.remove("anything")
    assert not (root / "memory").exists()


@pytest.mark.parametrize(
    "call",
    [("write", "a", "b", "c"), ("read", "a"), ("remove", "a"), ("pin", "a"), ("repair",), ("list",), ("search", "a")],
)
def test_a_pause_stops_every_operation(root, clock, call):
    notes = Notes(Notebook(root, clock=clock, paused=lambda: "paused"))
    with pytest.raises(PausedError):
        getattr(notes, call[0])(*call[1:])
    assert not root.exists()
