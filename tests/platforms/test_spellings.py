"""One folder under several spellings, on a stand-in for the disks of macOS and with Windows' rules for paths."""

import io
import ntpath
import os
import shutil
import sys
import unicodedata
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from support.stores import insert_rows, repository, sql, texts, write_locked

from truemem import paths
from truemem.notes import Notes
from truemem.notes.names import file_names
from truemem.notes.notebook import Notebook
from truemem.projects.remotes import normalise_remote
from truemem.sync.rule_files import read_rule_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are built on POSIX paths")

FACT = "The queue runs on port 7001"
DECOMPOSED = unicodedata.normalize("NFD", "Café")


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A folder in which looking a name up ignores its case and normal form, and a listing keeps both."""
    top, listdir = tmp_path / "disk", os.listdir
    top.mkdir()

    def plain(name):
        return unicodedata.normalize("NFD", name).lower()

    def on_disk(path):
        if not isinstance(path, str | Path) or not Path(path).is_relative_to(top):
            return path
        found = top
        for part in Path(path).relative_to(top).parts:
            try:
                found /= next((name for name in listdir(found) if plain(name) == plain(part)), part)
            except OSError:
                found /= part
        return found

    for module, name in ((os, "stat"), (os, "lstat"), (os, "access"), (os, "listdir"), (io, "open")):
        call = getattr(module, name)
        monkeypatch.setattr(module, name, lambda path, *rest, call=call, **named: call(on_disk(path), *rest, **named))
    return top


@pytest.fixture(params=["plain", "git", "cloned"])
def cafe(disk, request):
    folder = disk / "Work" / DECOMPOSED
    (folder / "Menus").mkdir(parents=True)
    if request.param != "plain":
        repository(folder, "https://example.invalid/team/cafe" if request.param == "cloned" else None)
    return folder


@pytest.mark.parametrize("spelling", ["work/café", "WORK/CAFÉ/", "Work/Café"])
def test_every_spelling_is_one_project(memory, disk, cafe, spelling):
    memory.remember(FACT, scope="project", project=disk / spelling)
    assert texts(memory.memories(project=cafe)) == [FACT]
    assert [(found.path, found.clones) for found in memory.projects()] == [(str(cafe), [])]


def test_a_pause_and_an_isolation_hold_under_every_spelling(memory, disk, cafe):
    memory.pause(disk / "WORK")
    memory.isolate(disk / "work" / "café")
    assert memory.paused(cafe / "menus")
    assert memory.isolated(disk / "WORK" / "CAFÉ" / "MENUS")
    memory.resume(disk / "work")
    assert not memory.paused(cafe)


def test_a_rule_for_a_path_holds_under_every_spelling(memory, disk, cafe):
    memory.remember("Never edit the menus", scope="project", project=cafe, paths=["Menus/**"])
    spelt = disk / "work" / "café"
    advice = memory.conversation("s", project=spelt).before_tool(path=str(spelt / "Menus" / "new.md"), writes=True)
    assert "Never edit the menus" in advice.text


def test_an_import_follows_includes_under_every_spelling(disk, cafe):
    (cafe / "AGENTS.md").write_text("- Never print in colour\n")
    (cafe / "CLAUDE.md").write_text("@AGENTS.md\n")
    spelt = disk / "work" / "café"
    assert [rule.text for rule in read_rule_files(spelt / "CLAUDE.md", spelt).rules] == ["Never print in colour"]


def test_folders_that_the_disk_tells_apart_stay_apart(memory, tmp_path):
    (tmp_path / "Café").mkdir()
    if (tmp_path / "café").exists():
        pytest.skip("this disk ignores case")
    memory.remember(FACT, scope="project", project=tmp_path / "Café")
    memory.pause(tmp_path / "Café")
    (tmp_path / "café").mkdir()
    for other in (tmp_path / "café", tmp_path / "CAFÉ"):
        assert not memory.paused(other)
        assert memory.memories(project=other) == []


def test_what_was_stored_under_other_spellings_is_found(memory, home, disk, cafe):
    memory.open()
    insert_rows(home, [FACT], project=disk / "work" / "café")
    insert_rows(home, ["Menus are printed weekly"], project=disk / "WORK" / "Café")
    with write_locked(home):
        assert memory.memories(project=cafe)
    assert sorted(texts(memory.memories(project=cafe))) == ["Menus are printed weekly", FACT]
    assert len(memory.projects()) == 1


def test_two_spellings_that_the_last_release_knew_as_two_projects_become_one(memory, home, disk, cafe):
    memory.open()
    for folder, text in ((cafe, FACT), (disk / "work" / "café", "Menus are printed weekly")):
        sql(home, "INSERT INTO checkouts (path, project) VALUES (?1, ?1)", str(folder))
        insert_rows(home, [text], project=folder)
    assert sorted(texts(memory.memories(project=cafe))) == ["Menus are printed weekly", FACT]
    assert len(memory.projects()) == 1


@pytest.mark.parametrize("marked", ["work", "work/café"])
def test_marks_stored_under_another_spelling_hold_and_can_be_lifted(memory, home, disk, cafe, marked):
    memory.open()
    sql(home, "INSERT INTO pauses VALUES (?, '2026-05-01T09:00:00.000Z', NULL)", str(disk / marked))
    sql(home, "INSERT INTO isolated VALUES (?)", str(disk / marked))
    with write_locked(home):
        assert memory.paused(cafe) and memory.isolated(cafe)
    assert memory.paused(cafe) and memory.isolated(cafe)
    memory.resume(disk / marked)
    memory.isolate(disk / marked, on=False)
    assert not (memory.paused(cafe) or memory.isolated(cafe))


def test_a_folder_that_is_renamed_in_case_keeps_its_memories_and_notes(memory, disk, cafe):
    memory.remember(FACT, scope="project", project=cafe)
    memory.notes.write("Ovens", "Two of them", "The ovens", scope="project", project=cafe)
    renamed = cafe.rename(cafe.with_name("CAFÉ"))
    assert texts(memory.memories(project=renamed)) == [FACT]
    assert "Two of them" in memory.notes.read("Ovens", project=renamed)
    assert [found.clones for found in memory.projects()] == [[]]


def test_another_repository_under_a_like_name_gets_nothing(memory, disk):
    memory.remember(FACT, scope="project", project=repository(disk / "Tool", "https://example.invalid/one/first"))
    shutil.rmtree(disk / "Tool")
    assert memory.memories(project=repository(disk / "tool", "https://example.invalid/two/second")) == []


def test_repair_lists_no_topic_twice_whose_file_the_index_spells_otherwise(disk, clock):
    notes = Notes(Notebook(disk, clock=clock))
    notes.write("Ovens", "Two of them", "The ovens")
    (disk / "memory" / "ovens.md").rename(disk / "memory" / "Ovens.md")
    notes.repair()
    assert len(notes.list()) == 1


@pytest.fixture
def windows(monkeypatch):
    """`paths` as it runs on Windows, whose realpath gives the disk's case and keeps a prefix."""

    def realpath(path):
        return ntpath.normpath(path).lower().replace("c:", "C:").replace("\\unc\\", "\\UNC\\")

    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=SimpleNamespace(realpath=realpath, split=ntpath.split)))
    monkeypatch.setattr(paths, "Path", PureWindowsPath)


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        (r"C:\work\cafe", [r"c:\Work\CAFE", "C:/work/cafe/", r"\\?\C:\work\cafe", "//?/c:/work/cafe"]),
        (r"\\files\team\cafe", ["//FILES/team/cafe", r"\\?\UNC\files\team\Cafe"]),
    ],
)
def test_windows_spellings_have_one_key(windows, key, spellings):
    assert {paths.path_key(paths.real_path(spelling)) for spelling in spellings} == {key}
    assert paths.other_spellings([key], [key, *spellings, r"D:\work\cafe", f"{key}s"]) == spellings


def test_a_model_is_not_run_in_a_network_folder():
    folder = paths.reflection_folder(PureWindowsPath(r"\\files\homes\.true-mem"))
    assert paths.is_reflection_folder(folder)
    assert not folder.drive


def test_a_file_address_with_a_drive_is_the_remote_that_its_path_is(tmp_path):
    assert normalise_remote("file:///C:/git/cafe", tmp_path) == normalise_remote("C:/git/cafe", tmp_path)


@pytest.mark.parametrize("stem", ["con", "aux.project", "com1.project", "lpt²"])
def test_no_note_gets_the_name_of_a_device(stem):
    names, device = file_names(stem), stem.partition(".")[0]
    assert device not in {next(names).partition(".")[0] for _ in range(3)}
