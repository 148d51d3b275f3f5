"""memory.jsonc, the move from RULES.jsonc, and the shared folder."""

import pytest

from truemem.context.notes import NotesContext
from truemem.jsonc import read_jsonc
from truemem.notes.settings import DEFAULTS, parse_settings


def test_the_first_run_creates_a_commented_file_of_the_defaults(context, root):
    context.standing()
    values = read_jsonc(root / "memory.jsonc")
    assert len(values) == 8
    assert parse_settings(values) == (DEFAULTS, [])
    assert (root / "memory.jsonc").read_text().count("//") > 8


def test_xdg_config_home_moves_the_notes(open_notes, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    open_notes().write("A", "text", "s")
    assert (tmp_path / "xdg" / "opencode" / "memory" / "a.md").exists()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_settings_load_however_they_were_saved(context, configure, newline):
    rules = '{ /* block */ "always_persist": ["https://café.example */ x",],'
    configure(newline.join(["\ufeff// rules", "", rules, '"consolidate_on_compact": true, }']))
    assert "- https://café.example */ x\n" in context.standing()[0]
    assert context.consolidate_on_compact
    assert context.problems() == []


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("max_lines", 1, 50),
        ("max_lines", 10**400, 1000),
        ("max_lines", 60.0, 60),
        ("max_lines", 60.5, 300),
        ("max_lines", "60", 300),
        ("max_lines", True, 300),
        ("stale_after_days", float("nan"), 180),
        ("stale_after_days", 0.5, 0.5),
        ("inject_every_n_turns", 0, 1),
        ("shared_dir", "true", False),
        ("consolidate_on_compact", 1, False),
        ("never_persist", "logs", DEFAULTS.never_persist),
        ("never_persist", ["two\nlines", 3, ""], ("two lines",)),
    ],
    ids=lambda value: str(value)[:24],
)
def test_values_are_clamped_or_give_way_to_the_default(key, value, expected):
    assert getattr(parse_settings({key: value})[0], key) == expected


def test_a_misspelt_key_is_reported_and_the_others_apply(context, configure):
    configure('{"$schema": "x", "Max_Lines": 60, "consolidate_on_compact": true}')
    (problem,) = context.problems()
    assert "'Max_Lines' is not a setting" in problem
    assert context.consolidate_on_compact


@pytest.mark.parametrize("rules", [[], ["Customer names"]])
def test_always_ask_can_be_extended_but_not_lifted(context, configure, rules):
    configure(always_ask=rules)
    asked = context.standing()[0].partition("### Always ask before persisting (non-overridable)\n")[2]
    assert asked.splitlines() == [f"- {rule}" for rule in [*DEFAULTS.always_ask, *rules]]


@pytest.mark.parametrize("typo", ['{"shared_dir": tru}', '{"shared_dir": "true"}', '{"shared_dri": true}', "[", ""])
def test_a_typo_never_switches_the_store(notes, open_notes, open_notebook, configure, shared_folder, typo):
    configure(shared_dir=True)
    notes.write("A", "text", "s")
    configure(typo)
    open_notes().write("B", "text", "s")
    notes.write("C", "text", "s")
    assert sorted(path.name for path in shared_folder.glob("?.md")) == ["a.md", "b.md", "c.md"]
    assert bool(NotesContext(open_notebook()).problems()) == bool(typo)

    configure(shared_dir=False)
    assert notes.list() == []


def test_a_broken_file_is_reported_with_its_line_and_the_last_good_rules_stay(context, open_notebook, configure):
    configure(never_persist=["Logs"])
    context.standing()
    configure('{\n"never_persist": ["Logs"]\n"max_lines": 60}')
    fresh = NotesContext(open_notebook())
    assert "### Never persist\n- Logs\n###" in fresh.standing()[0]
    assert "memory.jsonc, line 3" in fresh.problems()[0]


def test_a_file_broken_from_the_start_still_says_where_the_store_is(notes, configure, shared_folder):
    configure('{"shared_dir": true "max_lines": 60}')
    notes.write("A", "text", "s")
    assert (shared_folder / "a.md").exists()


@pytest.mark.parametrize("has_backup", [False, True])
def test_old_rules_move_unchanged(context, root, folder, has_backup):
    old = b'\xef\xbb\xbf// mine\r\n{"always_persist": ["Printer quirks"]}'
    (folder / "RULES.jsonc").write_bytes(old)
    if has_backup:
        (folder / "RULES.jsonc.bak").write_bytes(b"earlier")
    assert "- Printer quirks" in context.standing()[0]
    assert (root / "memory.jsonc").read_bytes() == old
    assert (folder / "RULES.jsonc.bak").read_bytes() == (b"earlier" if has_backup else old)
    assert (folder / "RULES.jsonc").exists() == has_backup


def test_old_rules_never_replace_existing_settings(context, configure, folder):
    configure(always_persist=["New"])
    (folder / "RULES.jsonc").write_text('{"always_persist": ["Old"]}')
    assert "- New" in context.standing()[0]
    assert (folder / "RULES.jsonc").exists()


def test_carry_over_merges_once(notes, configure, fill, folder, shared_folder):
    local = {"new.md": "n", "same.md": "s", "unlisted.md": "u", "clash.md": "mine", "removed.md": "r", ".md": "z"}
    fill([f"- [{file[:-3] or '部署'}]({file}) [pin] 2026-05-01 -- local" for file in local], {**local, "loose.md": "l"})
    shared_folder.mkdir(parents=True)
    theirs = {"same.md": "s", "unlisted.md": "u", "clash.md": "theirs", "clash-oclm.md": "other", "removed.md": "r"}
    their_index = "- [same](same.md) -- shared\n- [clash](clash.md) -- shared"
    for file, text in {**theirs, ".ocl-removed": "removed.md\n", "MEMORY.md": their_index}.items():
        (shared_folder / file).write_text(text)
    local_index = (folder / "MEMORY.md").read_bytes()
    configure(shared_dir=True)

    expected = ["same.md", "clash.md", "new.md", "unlisted.md", "clash-oclm-2.md", "部署.md"]
    assert [note.file for note in notes.list()] == expected
    assert [note.pinned for note in notes.list()] == [False, False, True, True, True, True]
    assert (shared_folder / "clash.md").read_text() == "theirs"
    assert (shared_folder / "clash-oclm-2.md").read_text() == "mine"
    assert (folder / "MEMORY.md").read_bytes() == local_index

    # A carry-over that was cut short before its marker adds nothing when it runs again.
    (folder / ".shared-dir-migrated").unlink()
    assert [note.file for note in notes.list()] == expected

    (folder / "new.md").write_text("edited later")
    assert [note.file for note in notes.list()] == expected


def test_a_busy_carry_over_does_not_hold_up_a_prompt_and_catches_up(notes, context, configure, shared_folder):
    notes.write("Printer", "text", "s")
    shared_folder.mkdir(parents=True)
    (shared_folder / ".lock").touch()
    configure(shared_dir=True)
    text, state = context.standing()
    assert "busy" in text
    (shared_folder / ".lock").unlink()
    assert "[Printer]" in context.addition("hello", state=state, prompt_number=6, recall=False)[0]


def test_the_shared_home_can_be_moved(open_notes, configure, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_SHARED_MEMORY_HOME", str(tmp_path / "team"))
    configure(shared_dir=True)
    open_notes().write("A", "text", "s")
    assert (tmp_path / "team" / ".agents" / "memory" / "a.md").exists()
