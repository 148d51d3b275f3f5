"""The tab of past conversations."""

import re
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest
from support.histories import NOW, Said, ago, claude_code, claude_folder, claude_record, codex, write_lines

from truemem.cli.browse import conversations
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts
from truemem.text.display import when

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def archive_on(user_home, monkeypatch, clock):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    clock.now = NOW


@pytest.fixture
def archive(memory):
    return lambda: catch_up(memory, all_hosts(), wait=5)


@pytest.fixture
def blog(tmp_path):
    folder = tmp_path / "blog"
    folder.mkdir()
    return folder


def dialogue(folder, session, messages, **fields):
    """The user and the assistant speak in turn."""
    records = [claude_record(said, folder, session, **fields) for said in messages]
    for record, said in list(zip(records, messages, strict=True))[1::2]:
        record.update(type="assistant", message={"role": "assistant", "content": [{"type": "text", "text": said.text}]})
    write_lines(claude_folder(folder) / f"{session}.jsonl", records)


def underlined(window):
    strips = window.app.screen._compositor.render_strips()[3:]
    return [part.text for strip in strips for part in strip if part.style and part.style.underline]


def sessions(memory):
    return {answer.excerpt.session for answer in memory.search_conversations("").found}


async def test_the_latest_come_first_and_a_search_ranks_and_highlights(browse, archive, project):
    old = ago(9, "Why is the login test flaky?", "The cookie expires early", "Thanks")
    dialogue(project, "old-chat", old, gitBranch="fix-auth")
    codex(project, "new-chat", ago(1, "Rename the login page"))
    archive()
    async with browse(size=(80, 24)) as window:
        await window.press("shift+tab")
        screen = await window.shows("4 Conversations", "1 of 2", "new-chat", without=["Kind", "Status"])
        assert re.search(rf"codex +Rename the login page.*\n.*{when(old[2].at)[:10]} claude-code Thanks", screen)
        await window.press(*"/flaky login", "enter")
        await window.shows(
            "old-chat", f"claude-code · {when(old[0].at)} · fix-auth · shop", "user #1", "◀", "assistant #2", "cookie"
        )
        assert underlined(window) == ["login", "flaky", "login", "login", "flaky"]
        await window.press("?")
        await window.shows("1 2 3 4", "notes, conversations")


async def test_time_words_narrow_the_list_or_it_says_that_they_did_not(browse, archive, project):
    claude_code(project, "old-chat", ago(40, "Tune the cache for invoices"))
    claude_code(project, "new-chat", ago(1, "Drop the cache"))
    archive()
    day = when(NOW - timedelta(days=1))[:10]
    async with browse() as window:
        await window.press("4", *f"/cache on {day}", "enter")
        await window.shows(f"On {day}", "Drop the cache", without=["invoices"])
        await window.press("escape", *f"/invoices on {day}", "enter")
        await window.shows(f"No match on {day}; at other times:", "Tune the cache")


async def test_it_says_when_there_are_more_than_it_lists(browse, archive, project, monkeypatch):
    monkeypatch.setattr(conversations, "MOST_CONVERSATIONS", 2)
    for days, topic in enumerate(["apples", "pears", "plums"], 1):
        claude_code(project, f"chat-{days}", ago(days, f"Count the {topic}"))
    archive()
    async with browse() as window:
        await window.press("4")
        await window.shows("1 of 2 · there are more", without=["plums"])
        await window.press(*"/plums", "enter")
        await window.shows("Count the plums", without=["there are more"])


async def test_all_projects_leaves_out_other_isolated_ones(browse, archive, memory, project, blog, tmp_path):
    vault = tmp_path / "vault"
    vault.mkdir()
    for folder in (project, blog, vault):
        claude_code(folder, f"chat-{folder.name}", ago(1, f"Deploy the {folder.name}"))
    archive()
    memory.isolate(vault)
    memory.isolate(project)
    async with browse() as window:
        await window.press("4")
        await window.shows("Deploy the shop", "1 of 1")
        await window.press("P")
        await window.shows("all projects", "  blog", without=["global memories", "vault"])
        await window.press("down", "enter")
        await window.shows("Project blog", "chat-blog", without=["Deploy the shop"])
        await window.press("P", "down", "enter")
        await window.shows("Project all", "Deploy the shop", "Deploy the blog", without=["vault"])
        memory.isolate(blog)
        await window.shows("chat-shop", without=["blog"])


async def test_global_memories_only_stands_for_this_project(browse, archive, project, blog):
    claude_code(project, "chat-shop", ago(1, "Deploy the shop"))
    claude_code(blog, "chat-blog", ago(1, "Deploy the blog"))
    archive()
    async with browse(everywhere=True) as window:
        await window.press("P", "down", "enter", "4")
        await window.shows("Project shop", "Deploy the shop", without=["blog"])
        await window.press("P")
        await window.shows("▌ shop", "all projects")
        await window.press("escape", "1")
        await window.shows("Project global")


async def test_a_long_conversation_opens_at_its_match_and_scrolls_to_both_ends(browse, archive, project):
    start = NOW - timedelta(days=1)
    said = [Said(f"Step {number} of the work", start + timedelta(seconds=number)) for number in range(1, 10_001)]
    said[4999] = said[4999]._replace(text="Some padding\n" * 300 + "The zebra is here\n" + "More padding\n" * 300)
    dialogue(project, "long-chat", said)
    archive()
    async with browse(size=(80, 24)) as window:
        began = time.monotonic()
        await window.press("4", *"/zebra", "enter")
        await window.shows("│   The zebra is here", "5,000 of 10,000 turns")
        await window.press("enter")
        await window.shows("│   The zebra is here", without=["1 of 1 "])
        await window.press("end")
        await window.shows("Step 9999 of", "Step 10000 of")
        await window.press("up")
        await window.shows("#10000", without=["Step 10000 of"])
        await window.press("home")
        await window.shows("user #1 ", "Step 1 of")
        assert time.monotonic() - began < 15
        page = window.main.conversation.page - 1
        await window.press(*["pagedown"] * 40)
        await window.shows(f"─ {20 * page + 1} to ", f"Step {20 * page + 1} of")
        dialogue(project, "long-chat", [Said("One more thing", NOW)])
        archive()
        await window.shows("of 10,001 turns", f"─ {20 * page + 1} to ")


async def test_removal_asks_first_and_u_then_undoes_nothing_else(browse, archive, memory, project):
    rule = memory.remember("Never use var").memory
    claude_code(project, "new-chat", ago(1, "Rename the page"))
    claude_code(project, "old-chat", ago(2, "Tune the cache"))
    archive()
    async with browse() as window:
        await window.press("p", "4", *"eplsar", "f")
        await window.shows("Remove the whole conversation", "undone", "▌ Keep it")
        await window.press("enter")
        await window.shows("1 of 2", without=["Keep it"])
        assert sessions(memory) == {"new-chat", "old-chat"}
        await window.press("f", "up", "enter")
        await window.shows("Removed the conversation “Rename the page”", "old-chat", "1 of 1")
        await window.press("u")
        await window.shows("Error: a conversation's removal cannot be undone")
    assert sessions(memory) == {"old-chat"}
    assert memory.find(rule.id).pinned


async def test_each_empty_list_says_what_to_do_and_follows_changes(browse, archive, memory, project, blog, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "0")
    async with browse() as window:
        await window.press("4")
        await window.shows("The archive is off", "truemem config set archive 1")
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    async with browse() as window:
        await window.press("4")
        await window.shows("The archive is empty", "truemem backfill")
        claude_code(blog, "chat-blog", ago(1, "Deploy the blog"))
        archive()
        await window.shows("no conversations from this project", "P shows other projects")
        claude_code(project, "chat-shop", ago(1, "Deploy the shop"))
        archive()
        await window.shows("Deploy the shop")
        await window.press(*"/zebra", "enter")
        await window.shows("Nothing matches “zebra”", "Esc clears", without=["chat-shop"])
        memory.pause(project)
        await window.shows("hidden during a pause")
        await window.press("escape", "P", "up", "enter")
        await window.shows("chat-blog", without=["Deploy the shop"])


@pytest.mark.parametrize("fault", ["damaged", "newer truemem"])
async def test_a_faulty_archive_is_an_error_in_its_own_tab_only(browse, archive, memory, project, home, fault):
    memory.remember("Never use var")
    claude_code(project, "chat", ago(1, "Deploy the shop"))
    archive()
    file = home / "archive.db"
    sound = file.read_bytes()
    if fault == "damaged":
        file.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA user_version = 99")
    async with browse(size=(240, 30)) as window:
        await window.press("4", "P", "enter", "f")
        await window.main.check_store()
        await window.shows("Error:", fault, without=["Warning"])
        await window.press("1", "p")
        await window.shows("Pinned “Never use var”", without=["Error", "Warning"])
        await window.press("4")
        await window.shows("Error:")
        file.write_bytes(sound)
        await window.shows("Deploy the shop", without=["Error"])


async def test_markup_and_escapes_are_shown_and_never_obeyed(browse, archive, project, home):
    claude_code(project, "chat", ago(1, "Deploy the shop"))
    archive()
    odd, shown = "[/][b]x\x1b[31m\u202e", r"[/][b]x\x1b[31m\u202e"
    with closing(sqlite3.connect(home / "archive.db")) as db, db:
        db.execute("UPDATE turns SET text = 'said ' || ?", (odd,))
        db.execute("UPDATE conversations SET session = 'id' || ?1, host = 'host' || ?1, branch = 'on' || ?1", (odd,))
    steps = [
        (["4"], [f"host{shown} said {shown}", f"│   said {shown}", f"id{shown}", f"on{shown}"]),
        (["f"], [f"{shown}” (host{shown},"]),
        (["up", "enter"], [f"Removed the conversation “said {shown}”"]),
    ]
    async with browse(size=(99, 30)) as window:
        for keys, texts in steps:
            await window.press(*keys)
            assert not re.search("[\x1b\u202e]", await window.shows(*texts))


async def test_one_id_in_two_projects_never_shows_the_other_ones_turns(browse, archive, project, blog):
    claude_code(project, "chat", ago(2, "Deploy the shop"))
    claude_code(blog, "chat", ago(1, "Deploy the blog"))
    archive()
    async with browse() as window:
        await window.press("4")
        await window.shows("│   Deploy the shop", without=["Deploy the blog"])


async def test_a_tiny_window_does_not_crash(browse, archive, project):
    claude_code(project, "chat", ago(1, "日本語のテキスト\tDeploy the shop"))
    archive()
    async with browse(size=(12, 5)) as window:
        await window.press("4", "enter", "end", "pageup", "down", "escape")
        await window.pilot.resize_terminal(120, 36)
        await window.shows("user #1", "1 of 1 turn")
