"""Lists, search, filters and details."""

import json

import pytest
from support.stores import insert_rows, sql

from truemem.memories.strength import Features

pytestmark = pytest.mark.anyio


async def test_each_empty_list_says_what_to_do(browse):
    async with browse() as window:
        await window.shows("Nothing is remembered here yet", "truemem remember")
        await window.press(*"fpesarjG", "enter", "u")
        await window.shows("nothing to undo")
        await window.press("2")
        await window.shows("No candidates are waiting")
        await window.press("3")
        await window.shows("truemem notes write")
        await window.press(*"/zebra")
        await window.shows("Nothing matches “zebra”", "Esc clears")


async def test_the_list_narrows_with_each_letter_and_letters_are_not_commands(browse, memory, home):
    memory.memories()
    insert_rows(home, ["Postgres holds the queue", "Posters go in the hall", "Redis holds the cache"])
    async with browse() as window:
        await window.press(*"/post")
        await window.shows("Postgres", "Posters", without=["Redis"])
        await window.press(*"gres que")
        await window.shows("Postgres", "1 of 1", without=["Posters"])
        await window.press("escape")
        await window.shows("Redis", "1 of 3")
    assert memory.last_change() == 0


async def test_search_works_within_a_project_a_kind_and_a_status(browse, memory, home, project):
    memory.memories()
    insert_rows(home, ["Cache here"], project=project)
    insert_rows(home, ["Cache elsewhere", "Cache dropped", "Queue dropped"], project="/code/blog", kind="decision")
    sql(home, "UPDATE memory_units SET status = 'forgotten' WHERE summary LIKE '%dropped'")
    async with browse() as window:
        await window.press(*"/cach", "enter")
        await window.shows("Cache here", "1 of 1")
        await window.press("P")
        await window.shows("blog (/code/blog)", "▌ shop")
        await window.press("up", "up", "enter")
        await window.shows("Project all", "Cache elsewhere", "1 of 2")
        await window.press("K", "up", "up", "up", "enter")
        await window.shows("Kind decision", "Cache elsewhere", "1 of 1")
        await window.press("S", "up", "up", "up", "enter")
        await window.shows("Status forgotten", "Cache dropped", without=["Queue", "elsewhere"])


async def test_details_tell_a_memorys_story(browse, memory, home, project):
    (project / "feed.py").touch()
    rival = memory.remember("Orders come by email", project=project).memory
    old = memory.remember("The importer is a shell script", project=project).memory
    new = memory.remember("The importer is in feed.py", project=project, replaces=old.id).memory
    sql(home, "UPDATE memory_units SET rivals = ? WHERE id = ?", json.dumps([rival.id]), new.id)
    (project / "feed.py").unlink()
    async with browse() as window:
        await window.press("enter")
        await window.shows(
            "file gone    feed.py",
            "may conflict Orders come by email",
            "replaced     The importer is a shell script",
            "quote        “The importer is in feed.py”",
            "stored (api)",
            *Features._fields,
            without=["Forgetting curve"],
        )


async def test_an_episode_has_a_curve_and_a_small_window_scrolls_to_it(browse, memory, project, clock):
    memory.remember("Yesterday we refactored auth", kind="episodic", project=project)
    clock.advance(days=3)
    async with browse(size=(80, 24)) as window:
        await window.shows("1 of 1", "quote", "f forget", "q quit", without=["Forgetting curve"])
        await window.press("enter")
        await window.shows("interference")
        await window.press("end")
        await window.shows("fades in 4 days", "▲ today", "day 7", "History")
        await window.press("escape", "?")
        await window.shows("Move.", "May conflict with another")


async def test_rows_are_read_as_they_come_into_view(browse, memory, home):
    memory.memories()
    insert_rows(home, [f"Fact number {number}." for number in range(3000)])
    async with browse() as window:
        await window.shows("Fact number 2999.", "1 of 3,000")
        await window.pilot.pause()
        window.main.rows.scroll_to(y=1500, animate=False)
        await window.shows("Fact number 1490.")
        insert_rows(home, ["An outside change leaves the view where it is."])
        await window.main.check_store()
        await window.shows("Fact number 1490.", "2 of 3,001")
        await window.press("end", "f")
        await window.shows("Forgot “Fact number 0.”", "3,000 of 3,000", "Fact number 20.")


async def test_an_outside_change_appears_and_the_selection_stays(browse, memory):
    memory.remember("Never use var")
    async with browse() as window:
        await window.shows("1 of 1")
        memory.remember("We deploy on Fridays")
        await window.shows("We deploy on Fridays", "2 of 2")


async def test_notes_are_shown_and_searched_by_name_and_body(browse, memory):
    memory.notes.write("Postgres backups", "A dump runs nightly.", "Where the dumps go")
    memory.notes.write("Releases", "Tag, then push.", "How we ship")
    async with browse() as window:
        await window.press("3")
        await window.shows("Releases", "A dump runs nightly.")
        await window.press(*"/relea")
        await window.shows("Tag, then push.", without=["Postgres"])
        await window.press("escape", *"/nightly postg")
        await window.shows("A dump runs nightly.", without=["Releases"])


async def test_the_mouse_picks_rows_tabs_and_filters(browse, memory, home):
    memory.memories()
    insert_rows(home, ["one", "two", "three"])
    async with browse() as window:
        await window.shows("1 of 3")
        await window.pilot.click("ItemList", offset=(5, 2))
        await window.shows("3 of 3")
        await window.pilot.click("FilterLabel", offset=(4, 0))
        await window.shows("all projects")
        await window.pilot.click("OptionList", offset=(2, 0))
        await window.shows("Project all", without=["all projects"])
        await window.pilot.click(offset=(30, 0))
        await window.shows("No candidates")
