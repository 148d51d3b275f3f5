"""The index as people and other tools leave it: round trips, upkeep, staleness, links and encodings."""

import json
import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from truemem.errors import NotFoundError, StoreError
from truemem.notes.index import NoteIndex, new_entry
from truemem.notes.names import file_names, is_topic_file, one_line, slug, summary_line
from truemem.notes.topic import Topic

PIECES = ["- [A](a.md)", "  -\t[B b](b.md)", "- [W](https://example.com)", " [pin]", " [stale?]", " -- ", " --", " "]
PIECES += [" 2020-01-02", " 2026-05-30T10:00:00+02:00", " 0001-01-01T00:00:00+09:00", " 2026-13-45", "\ufeff", "\u2028"]
pieces = st.one_of(st.sampled_from(PIECES), st.text(max_size=4))
lines = st.tuples(st.sampled_from([*PIECES[:3], ""]), st.lists(pieces, max_size=5).map("".join))
indexes = st.lists(st.tuples(lines.map("".join), st.sampled_from(["\n", "\r\n", "\r", ""])).map("".join)).map("".join)


@given(indexes, st.sampled_from(["utf-8", "utf-8-sig"]))
def test_parsing_then_writing_returns_the_same_bytes(text, encoding):
    data = text.encode(encoding)
    assert NoteIndex.parse(data).to_bytes() == data


@given(indexes)
def test_upkeep_keeps_other_lines_and_every_topic_and_settles_at_once(text):
    def maintained(data):
        index = NoteIndex.parse(data)
        index.maintain(exists=lambda file: True, now=datetime(2026, 6, 1, tzinfo=UTC), stale_after_days=180)
        return index

    before, after = NoteIndex.parse(text.encode()), maintained(text.encode())
    assert [line for line in after.lines if isinstance(line, str)] == [x for x in before.lines if isinstance(x, str)]
    assert [entry.file for entry in after.entries] == list(dict.fromkeys(entry.file for entry in before.entries))
    assert maintained(after.to_bytes()).to_bytes() == after.to_bytes()


@given(st.lists(pieces).map("".join), st.lists(pieces).map("".join), st.booleans())
def test_a_written_entry_reads_back(name, summary, pinned):
    name, summary = one_line(name), summary_line(summary)
    assume(name)
    file = next(file_names(slug(name)))
    assert is_topic_file(file)
    (entry,) = NoteIndex.parse(new_entry(name, file, "2026-01-02", summary, pinned=pinned).line.encode()).entries
    assert (entry.name, entry.file, entry.summary) == (name, file, summary)
    assert (entry.pinned, entry.stale, entry.date) == (pinned, False, "2026-01-02")


@given(st.text().map(one_line), st.lists(st.sampled_from(["---\n", "name: x\n", "é", "\n", " "])).map("".join))
def test_a_written_topic_reads_back(name, content):
    topic = Topic.parse(b"")
    topic.replace(f"a{content}z")
    topic.describe(name=name, summary=name, date="2026-01-02")
    read = Topic.parse(topic.to_bytes())
    assert (read.header.get("name"), read.header.get("description"), read.text) == (name, name, f"a{content}z")


def test_upkeep_drops_orphans_and_duplicates_and_keeps_what_people_wrote(notes, index, fill):
    kept = ["## Links", "- [Docs](https://example.com/docs) -- the manual", "- [Up](../up.md)", "", "Some prose."]
    fill(
        [
            "- [A](a.md) [pin] 2026-04-01 -- older",
            "- [Gone](gone.md) 2026-05-01 -- no file",
            *kept,
            "  - [B](b.md) — typed by hand",
            "- [A](a.md) 2026-05-01T10:00:00Z -- newer",
        ],
        {"a.md": "a", "b.md": "b"},
    )
    notes.pin("B")
    assert index.read_text("utf-8").splitlines()[2:] == [
        "- [A](a.md) [pin] 2026-05-01T10:00:00Z -- newer",
        *kept,
        "  - [B](b.md) [pin] — typed by hand",
    ]
    assert notes.list()[1].summary == "typed by hand"


@pytest.mark.parametrize("space", ["\t", "\u00a0", "  "])
def test_any_white_space_separates_the_parts_of_a_line(notes, fill, space):
    fill([space.join(["-", "[A](a.md)", "2026-05-01", "[stale?]", "--", "[pin]"])], {"a.md": "a"})
    (note,) = notes.list()
    assert (note.date, note.stale, note.pinned, note.summary) == ("2026-05-01", True, False, "[pin]")


def stale(notes):
    return [note.name for note in notes.list() if note.stale]


def test_staleness_is_stamped_by_a_change_after_whole_days_and_cleared_by_a_write(notes, context, clock, fill, index):
    fill(["- [Undated](undated.md) -- since 2001-01-01"], {"undated.md": "text"})
    notes.write("Old", "text", "s")
    notes.write("Pinned", "text", "s", pin=True)
    clock.advance(days=180, hours=23)
    notes.write("New", "text", "s")
    clock.advance(hours=1)
    context.standing()
    notes.read("Old")
    assert stale(notes) == []

    notes.write("New", "text", "s")
    assert stale(notes) == ["Old"]
    assert f"{notes.list()[1].date} [stale?] -- s" in index.read_text()

    notes.write("Old", "still true", "s")
    assert stale(notes) == []


def test_a_pin_or_a_setting_of_zero_clears_the_flag(notes, fill, configure):
    fill([f"- [{x}]({x}.md) 2020-01-01 [stale?] -- s" for x in "ab"], {"a.md": "a", "b.md": "b"})
    assert "[stale?]" not in notes.pin("a")
    assert stale(notes) == ["b"]
    configure(stale_after_days=0)
    notes.pin("a", False)
    assert stale(notes) == []


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_front_matter_and_line_endings_survive(notes, folder, index, bom, newline):
    def saved(text):
        return (bom + text.replace("\n", newline)).encode()

    index.write_bytes(saved("- [Café](cafe.md) 2026-05-01 -- menü\n\nprose"))
    (folder / "cafe.md").write_bytes(saved("---\nname: Café\nowner: ops\n---\n\none\ntwo\n"))
    assert notes.read("café") == 'Note "Café" (cafe.md, 2026-05-01)\n\none\ntwo'

    notes.write("Café", "three\nfour", "menü", mode="replace")
    notes.write("Tea", "text", "s")

    date = notes.list()[0].date
    assert index.read_bytes() == saved(f"- [Café](cafe.md) {date} -- menü\n\nprose\n- [Tea](tea.md) {date} -- s\n")
    assert (folder / "cafe.md").read_bytes() == saved(
        f'---\nname: "Café"\nowner: ops\ndescription: "menü"\nlast_updated: {date}\n---\n\nthree\nfour\n'
    )


def test_an_index_in_another_encoding_is_reported_and_left_alone(notes, context, index):
    index.write_bytes(b"# Memory Index\n\n- [Caf\xe9](cafe.md)\n")
    with pytest.raises(StoreError, match="line 3: not UTF-8"):
        notes.write("A", "text", "s")
    assert index.read_bytes().endswith(b"\xe9](cafe.md)\n")
    assert "not UTF-8" in context.problems()[0]
    assert "## Memory Rules" in context.standing()[0]


def test_no_line_leads_outside_the_folder(notes, context, root, folder, fill, link):
    outside = root / "outside.md"
    outside.write_text("zanzibar")
    link(folder / "linked.md", outside)
    link(folder / "dangling.md", root / "created.md")
    targets = {"Up": "../outside.md", "Back": "..\\outside.md", "Absolute": outside, "Linked": "linked.md"}
    fill([f"- [{name}]({target}) -- s" for name, target in targets.items()])

    assert (notes.list(), notes.search("zanzibar"), context.search("zanzibar", 5)) == ([], [], [])
    assert notes.repair().startswith("Nothing to repair")
    for name in targets:
        with pytest.raises(NotFoundError):
            notes.read(name)
    for name in [*targets, "Dangling"]:
        notes.write(name, "text", "s", mode="replace")
    assert len(notes.list()) == 5
    assert outside.read_text() == "zanzibar"
    assert not (root / "created.md").exists()


def test_a_linked_index_is_refused_but_a_linked_folder_works(notes, root, tmp_path, link):
    real = tmp_path / "dotfiles"
    real.mkdir()
    root.mkdir(parents=True)
    link(root / "memory", real)
    notes.write("A", "text", "s")
    (real / "MEMORY.md").rename(tmp_path / "index.md")
    link(real / "MEMORY.md", tmp_path / "index.md")
    with pytest.raises(StoreError, match="link the whole folder"):
        notes.write("B", "text", "s")
    assert (real / "MEMORY.md").is_symlink()


def test_the_nameless_file_of_an_old_store_stays_listed_and_writable(notes, fill):
    fill(["- [部署说明](.md) 2026-05-01 -- s"], {".md": "先运行测试"})
    notes.write("部署说明", "再发布", "s")
    assert [note.file for note in notes.list()] == [".md"]
    assert "先运行测试" in notes.read("部署")


def test_a_store_written_by_openclaude_memory(notes, shared, folder, index, clock):
    sample = shared / "samples" / "opencode-memory"
    for path in (sample / "memory").iterdir():
        shutil.copyfile(path, folder / path.name)
    expected = json.loads((sample / "expected.json").read_text("utf-8"))
    clock.now = datetime.fromisoformat(expected["as_of"])
    before = index.read_bytes()

    for note, topic in zip(notes.list(), expected["topics"], strict=True):
        for field in ["name", "file", "pinned", "date", "stale", "summary"]:
            assert getattr(note, field) == topic[field]
        assert notes.read(note.name).partition("\n\n")[2] == topic["body"]
        parsed = Topic.parse((folder / note.file).read_bytes())
        assert {key: parsed.header.get(key) for key in topic["frontmatter"]} == topic["frontmatter"]
    listed = notes.list()
    assert expected["counts"] == {
        "indexed": len(listed),
        "pinned": sum(note.pinned for note in listed),
        "stale": len(stale(notes)),
        "unindexed_files": len(
            {path.name for path in folder.iterdir()} - {note.file for note in listed} - {"MEMORY.md"}
        ),
    }
    assert notes.search("pg_restore")[0].name == "Postgres Backups"
    assert notes.search("运行测试")[0].file == ".md"

    notes.pin("C#")
    notes.pin("C#", False)
    assert index.read_bytes() == before

    notes.repair()
    (unindexed,), recovered = expected["unindexed_files"], notes.list()[-1]
    header = unindexed["frontmatter"]
    assert (recovered.file, recovered.name, recovered.stale) == (unindexed["file"], header["name"], True)
    assert (recovered.summary, recovered.date) == (header["description"], header["last_updated"])


LONG_AGO, LATELY = "2025-04-07T08:15:00+02:00", "2026-05-20T16:40:00+02:00"
#: Name, file, date, summary and body. The plugin leaves all but ASCII letters and digits out of a file's name.
THEIR_TOPICS = [
    ("Laptop", "laptop.md", LONG_AGO, "Fedora, 32 GB", "It runs Fedora."),
    ("Old Proxy", "old-proxy.md", LONG_AGO, "Squid at the office", "Squid listened on 3128."),
    ("Log Rotation", "log-rotation.md", LATELY, "Weekly", f"Every week.\n\n## {LATELY}\n\n- force with `log_turn -f`"),
    ("Crème Brûlée", "crme-brle.md", LATELY, "Coûte 6 €", "Servie à 4 °C."),
    ("备份步骤", ".md", LATELY, "先停止服务", "先停止服务再复制文件。"),
    ("F", "f.md", LATELY, "A letter", "The sixth."),
    ("F#", "f-2.md", LATELY, "Scripts", "Run them with fsi."),
    ("Rollback", "rollback.md", LATELY, "Steps: drain -- then revert (see wiki)", "Drain.\n\n---\n\nSee [[laptop]]."),
]


def test_a_store_in_openclaude_memorys_format(notes, folder, index):
    # Its values are unquoted even where that is not YAML, and the description stays the first summary.
    for name, file, date, summary, body in [*THEIR_TOPICS, ("Dropped", "dropped.md", LATELY, "An idea", "Try it.")]:
        description = "Daily" if name == "Log Rotation" else summary
        header = f"name: {name}\ndescription: {description}\ncreated: {LONG_AGO}\nlast_updated: {date}"
        (folder / file).write_bytes(f"---\n{header}\nmetadata:\n  node_type: memory\n---\n\n{body}\n\n".encode())
    pins, stales = {"Laptop": " [pin]", "Rollback": " [pin]"}, {"Old Proxy": " [stale?]"}
    entries = [
        f"- [{name}]({file}){pins.get(name, '')} {date}{stales.get(name, '')} -- {summary}"
        for name, file, date, summary, _ in THEIR_TOPICS
    ]
    index.write_bytes(before := "\n".join(["# Memory Index", "", "", *entries]).encode())

    listed = notes.list()
    bodies = {note.name: notes.read(note.name).partition("\n\n")[2] for note in listed}
    assert [(note.name, note.file, note.date, note.summary, bodies[note.name]) for note in listed] == THEIR_TOPICS
    assert [note.name for note in listed if note.pinned] == list(pins)
    assert [note.name for note in listed if note.stale] == list(stales)
    assert Topic.parse((folder / "rollback.md").read_bytes()).header.get("description") == listed[-1].summary
    assert notes.search("log_turn")[0].name == "Log Rotation"
    assert notes.search("复制文件")[0].file == ".md"

    notes.pin("F#")
    notes.pin("F#", False)
    assert index.read_bytes() == before

    notes.repair()
    [found] = notes.list()[len(listed) :]
    assert (found.name, found.file, found.summary, found.date) == ("Dropped", "dropped.md", "An idea", LATELY)
    assert found.stale
