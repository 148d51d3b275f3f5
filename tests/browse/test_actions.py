"""The keys that change things, checked in the store."""

import pytest
from support.stores import insert_rows, sql, texts

pytestmark = pytest.mark.anyio


async def test_candidates_are_accepted_and_rejected_in_a_run_of_keys(browse, memory, home, project):
    memory.memories()
    insert_rows(home, ["Logs go to stdout", "The mascot is a fox", "We deploy on Fridays"], project=project)
    sql(home, "UPDATE memory_units SET status = 'candidate'")
    async with browse(size=(80, 24)) as window:
        await window.press("2")
        await window.shows("Candidates (3)", "a accept", "r reject", "q quit")
        await window.press(*"ara")
        await window.shows("No candidates are waiting", without=["Candidates ("])
        assert texts(memory.memories(project=project)) == ["Logs go to stdout", "We deploy on Fridays"]
        assert texts(memory.memories(project=project, status="forgotten")) == ["The mascot is a fox"]
        await window.press(*"uuu")
        await window.shows("Candidates (3)")
    assert memory.memories(project=project) == []


async def test_pin_and_scope_switch_both_ways(browse, memory, project):
    rule = memory.remember("Never use var").memory
    memory.remember("We deploy on Fridays", project=project)
    async with browse() as window:
        await window.press("down", "p", "s")
        await window.shows("now applies to shop only", "p unpin", "1 of 2")
        assert (memory.find(rule.id).pinned, memory.find(rule.id).scope) == (True, "project")
        await window.press("s", "p")
        await window.shows("Unpinned", "2 of 2")
    assert (memory.find(rule.id).pinned, memory.find(rule.id).scope) == (False, "global")
    assert memory.history(rule.id)[-1].source == "browse"


async def test_forget_and_restore(browse, memory):
    rule = memory.remember("Never use var").memory
    async with browse() as window:
        await window.press("f")
        await window.shows("Forgot “Never use var”")
        assert memory.find(rule.id).status == "forgotten"
        await window.press("S", "up", "enter")
        await window.shows("forgotten: Never use var", "r restore")
        await window.press("r")
        await window.shows("Restored")
    assert memory.find(rule.id).status == "active"


async def test_a_key_after_a_search_acts_on_what_was_found(browse, memory, home):
    memory.memories()
    insert_rows(home, ["Redis holds the cache", "Postgres holds the queue"])
    async with browse() as window:
        await window.press(*"/redi", "enter", "f")
        await window.shows("Forgot")
    assert texts(memory.memories()) == ["Postgres holds the queue"]


async def test_edit_saves_text_and_kind_and_escape_saves_nothing(browse, memory):
    rule = memory.remember("Use pnpm", kind="preference").memory
    async with browse() as window:
        await window.press("e", *" never", "escape")
        await window.shows("Use pnpm", without=["Enter saves", "never"])
        await window.press("e", *" 10", "enter")
        await window.shows("Saved “Use pnpm 10”", without=["Enter saves"])
        await window.press("e", "shift+tab", "enter")
        await window.shows("constraint Use pnpm 10", without=["Enter saves"])
    assert (memory.find(rule.id).text, memory.find(rule.id).kind) == ("Use pnpm 10", "constraint")


async def test_a_refused_edit_keeps_what_was_typed(browse, memory):
    rule = memory.remember("ab " * 666 + "ab").memory
    async with browse() as window:
        await window.press("e", *"xyz", "enter")
        await window.shows("at most 2,000 characters", "abxyz")
    assert memory.find(rule.id).text == rule.text


async def test_undo_takes_back_our_change_and_not_an_agents_later_one(browse, memory):
    memory.remember("Never use var")
    async with browse() as window:
        await window.press("f")
        await window.shows("Forgot")
        memory.remember("We deploy on Fridays")
        await window.press("u")
        await window.shows("Undid: forgotten “Never use var”", "2 of 2")
    assert texts(memory.memories()) == ["Never use var", "We deploy on Fridays"]


async def test_undoing_a_change_made_elsewhere_asks_first(browse, memory):
    old = memory.remember("We deploy on Mondays").memory
    memory.remember("We deploy on Fridays", replaces=old.id)
    async with browse() as window:
        await window.press("u", "down", "enter", "u")
        await window.shows("Undo it")
        assert texts(memory.memories()) == ["We deploy on Fridays"]
        await window.press("enter")
        await window.shows("Undid")
    assert texts(memory.memories()) == ["We deploy on Mondays"]


async def test_a_note_is_pinned_and_is_removed_only_when_unpinned_and_confirmed(browse, memory):
    memory.notes.write("Releases", "Tag, then push.", "How we ship")
    async with browse() as window:
        await window.press("3", "p", "f")
        await window.shows("unpin it with p first")
        assert memory.notes.list()[0].pinned
        await window.press("u", "f")
        await window.shows("Remove it")
        assert not memory.notes.list()[0].pinned
        await window.press("enter")
        await window.shows("stays on disk", "no notes yet")
        await window.press("u")
        await window.shows("cannot be undone")
    assert memory.notes.list() == []


async def test_limits_are_edited_and_a_bad_one_keeps_the_window_open(browse, memory, project):
    rule = memory.remember("Never use var", project=project).memory
    async with browse() as window:
        await window.shows("Never use var", "1 of 1")
        await window.press("l")
        await window.shows("Last day")
        await window.press(*"src; lib", "tab", *"soon", "enter")
        await window.shows("Error: until must be a day")
        await window.press(*["backspace"] * 4)
        await window.shows("Last day", without=["soon "])
        await window.press(*"friday", "enter")
        await window.shows("for src and lib, until 2026-06-05", without=["Last day"])
    assert memory.find(rule.id).paths == ("src", "lib")
