"""The toasts and the picker: what they are given, and how both real TUIs show it."""

import json

import pytest
from click.testing import CliRunner
from support.plugin import eventually
from support.terminal import terminal

from truemem import __version__
from truemem.cli.main import cli
from truemem.config import find_option
from truemem.hosts.opencode import panel

CTRL_ALT_M = "\x1b[109;7u"


def toasts(store, project, since=None, session="s"):
    news = panel.news(store, project, host="opencode-1", since=since, session=session)
    return [toast["message"] for toast in news["toasts"]]


def test_toasts_tell_of_this_conversation_unless_silenced(store, project):
    store.observe("I prefer npm over pnpm.", project=project, session="s")
    since = store.last_change()
    store.observe("I prefer pnpm over npm.", project=project, session="s")
    (toast,) = toasts(store, project, since)
    remembered, replaced = toast.splitlines()
    assert remembered.startswith("Remembered:") and "prefer pnpm" in remembered
    assert replaced.startswith("Replaced:") and "prefer npm" in replaced
    assert toasts(store, project, since, session="another") == []
    assert toasts(store, project, store.last_change()) == []
    store.config.set(find_option("toasts"), "0")
    assert toasts(store, project, since) == []


def test_the_greeting_never_calls_memory_active_when_it_is_not(store, project, home):
    home.mkdir(exist_ok=True)
    (home / "memory.db").write_bytes(b"not a database" * 1000)
    (greeting,) = toasts(store, project)
    assert "doctor --repair" in greeting
    store.config.pause(True)
    (greeting,) = toasts(store, project)
    assert "paused" in greeting
    assert panel.menu(store, project)["items"] == []


def test_escapes_in_stored_text_are_shown_and_not_obeyed(store, project):
    store.notes.write("Colours", "Red is \x1b[31m", "codes")
    result = CliRunner().invoke(cli, ["opencode-tui", f"--project={project}", "act", "view", "note", "colours.md"])
    assert json.loads(result.stdout)["text"] == r"Red is \x1b[31m"


@pytest.mark.opencode
def test_the_real_tui_shows_toasts_and_the_picker(host, repo, store):
    store.notes.write("Staging box", "Reach it through the bastion.", "how to reach staging")

    with terminal([host.binary, *host.standalone], cwd=repo, env=host.env) as window:

        def send(text):
            window.type(text)
            window.wait_for(text)
            window.press("Enter")

        def pick(item, action):
            window.wait_for("Memories and notes")
            for words, then in ((item, "View"), (action, None)):
                window.type(words)
                eventually(lambda: "Search" not in window.screen(), "the list to be filtered")
                window.press("Enter")
                if then:
                    window.wait_for(then)

        window.wait_for(f"v{__version__}: memory is active")
        send("I prefer npm over pnpm.")
        window.wait_for("Remembered: ")
        window.wait_for("OK.")
        send("I prefer pnpm over npm.")
        assert "truemem-update" not in window.wait_for("Replaced: ")
        eventually(lambda: window.screen().count("OK.") == 2, "the second answer")
        requests = len(host.model.requests)

        window.type("/truemem")
        window.wait_for("Browse memories and notes" if host.major == 2 else "/truemem  ")
        window.press("Enter")
        pick("pnpm", "Pin")
        window.wait_for("pinned, ")
        assert [memory.pinned for memory in store.memories(project=repo)] == [True]
        pick("Staging", "View")
        window.wait_for("through the bastion")
        window.press("Enter")
        window.wait_for("Memories and notes")
        window.press("Escape")
        eventually(lambda: "Memories and notes" not in window.screen(), "the picker to close")

        window.type(CTRL_ALT_M)
        pick("pnpm", "Forget")
        eventually(lambda: store.memories(project=repo) == [], "the memory to go")
        pick("Staging", "Forget")
        window.wait_for("Nothing is remembered yet")
        assert store.notes.list() == []
        assert len(host.model.requests) == requests
