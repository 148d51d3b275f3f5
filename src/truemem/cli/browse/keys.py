"""The keys: what they are bound to, and how the help describes them."""

import asyncio

from textual.binding import Binding, BindingType
from textual.widget import Widget

from truemem.cli.browse.theme import DOUBT, PIN


def _key(keys: str, action: str, label: str = "") -> Binding:
    """Bind keys with priority, so that each is dealt with before the next is read, however fast they come."""
    return Binding(keys, action, label, show=bool(label), priority=True)


# Where two share a key, the selected row decides which applies.
BINDINGS: list[BindingType] = [
    _key("slash", "search", "search"),
    _key("a", "act('accept')", "accept"),
    _key("r", "act('reject')", "reject"),
    _key("r", "act('restore')", "restore"),
    _key("e", "act('edit')", "edit"),
    _key("l", "act('limits')"),
    _key("p", "act('pin')", "pin"),
    _key("p", "act('unpin')", "unpin"),
    _key("s", "act('scope')", "scope"),
    _key("f", "act('forget')", "forget"),
    _key("f", "act('remove')", "remove"),
    _key("u", "undo", "undo"),
    _key("enter", "zoom(True)", "more"),
    _key("enter,escape", "zoom(False)", "back"),
    _key("enter", "leave_search(False)", "keep the search"),
    _key("escape", "leave_search(True)", "clear it"),
    _key("escape", "clear"),
    _key("question_mark", "help", "help"),
    _key("q", "app.quit", "quit"),
    _key("1", "tab(0)"),
    _key("2", "tab(1)"),
    _key("3", "tab(2)"),
    _key("4", "tab(3)"),
    _key("tab", "next_tab(1)"),
    _key("shift+tab", "next_tab(-1)"),
    _key("P", "filter('project')"),
    _key("K", "filter('kind')"),
    _key("S", "filter('status')"),
    _key("down,j", "move(1, 'row')"),
    _key("up,k", "move(-1, 'row')"),
    _key("pagedown", "move(1, 'page')"),
    _key("pageup", "move(-1, 'page')"),
    _key("end,G", "move(1, 'all')"),
    _key("home,g", "move(-1, 'all')"),
]

HELP = [
    ("↑ ↓  j k", "Move. Also PgUp, PgDn, Home and End"),
    ("1 2 3 4  Tab", "Memories, candidates, notes, conversations"),
    ("/", "Search. Enter keeps the search, and Esc clears it"),
    ("P K S", "Filter by project, kind or status"),
    ("Enter", "Give the details the whole window, and back"),
    ("", ""),
    ("a  r", "Accept or reject a candidate"),
    ("e", "Edit the text or the kind"),
    ("l", "Give it paths, a last day or commands"),
    ("p", "Pin or unpin: sent first, and never fades"),
    ("s", "Switch scope between all projects and this one"),
    ("f", "Forget a memory, or remove a note or a conversation"),
    ("r", "Restore a forgotten, superseded, decayed or expired memory"),
    ("u", "Undo. Again goes further back"),
    ("q", "Quit"),
    ("", ""),
    (PIN, "Pinned"),
    (DOUBT, "May conflict with another memory; on a note, may be stale"),
]


async def typed_into(field: Widget) -> None:
    """Wait for the letters that came before the present key, which has overtaken them by its priority."""
    arrived = asyncio.Event()
    if field.call_later(arrived.set):
        await arrived.wait()
