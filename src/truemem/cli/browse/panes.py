"""The main window and its bars. It keeps the list and the details in step with the view and the store."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, VerticalScroll
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Footer, Input, Static

from truemem.cli.browse.backend import Backend, Item, Listing, StoreState, verbs_for
from truemem.cli.browse.conversations import ConversationRow
from truemem.cli.browse.detail import describe
from truemem.cli.browse.item_list import ItemList
from truemem.cli.browse.theme import ACCENT, BAD, MUTED
from truemem.cli.browse.transcript import ConversationPane
from truemem.cli.browse.view import FILTERS, Tab, View
from truemem.errors import TrueMemError
from truemem.models import Filters, Record
from truemem.text.display import one_line, safe
from truemem.text.terms import fragments
from truemem.turns import Excerpt

_MESSAGE_SECONDS = 8
_POLL_SECONDS = 2
#: What is typed or pasted is drawn as it is, so it may hold no control character.
_QUERY = r"[^\x00-\x1f\x7f-\x9f]{0,500}"


class TabLabel(Static):
    def __init__(self, tab: Tab) -> None:
        super().__init__()
        self._tab, self._number = tab, list(Tab).index(tab)

    def show(self, view: View, waiting: int) -> None:
        name = f"{self._tab} ({waiting:,})" if waiting and self._tab is Tab.CANDIDATES else self._tab
        self.set_class(view.tab is self._tab, "current")
        self.update(Text(f"{self._number + 1} {name}"))

    async def on_click(self) -> None:
        await self.run_action(f"screen.tab({self._number})")


class FilterLabel(Static):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._filter = name

    def show(self, view: View) -> None:
        self.display = self._filter in FILTERS[view.tab]
        value = Text(view.label(self._filter))
        value.truncate(16, overflow="ellipsis")
        key, rest = self._filter[0].upper(), self._filter[1:]
        self.update(Text.assemble((key, f"bold underline {ACCENT}"), (f"{rest} ", MUTED), value))

    async def on_click(self) -> None:
        await self.run_action(f"screen.filter('{self._filter}')")


class MessageLine(Static):
    """What the last key did. A standing warning, such as a pause, returns when that has been read."""

    _warning = ""
    _expiry: Timer | None = None

    def tell(self, message: str, mood: str = "success") -> None:
        if self._expiry:
            self._expiry.stop()
        self._expiry = self.set_timer(_MESSAGE_SECONDS, self._expire)
        self._show(message, mood)

    def fail(self, problem: str) -> None:
        self.tell(f"Error: {problem}", "error")

    def warn(self, warning: str) -> None:
        self._warning = f"Warning: {warning}" if warning else ""
        if not self._expiry:
            self._show(self._warning, "warning")

    def _expire(self) -> None:
        self._expiry = None
        self._show(self._warning, "warning")

    def _show(self, message: str, mood: str) -> None:
        self.set_classes(mood)
        self.update(Text(one_line(message)))


class Panes(Screen[None]):
    AUTO_FOCUS = "ItemList"
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (100, "-side-by-side")]  # noqa: RUF012 - Textual's own declaration

    def __init__(self, backend: Backend, *, everywhere: bool) -> None:
        super().__init__()
        self.backend = backend
        self.view = View(Tab.MEMORIES, Filters(everywhere=everywhere))
        self.rows = ItemList(self._read_page)
        self.search = Input(placeholder="/ to search", restrict=_QUERY, compact=True, select_on_focus=False)
        self.message = MessageLine()
        self.details = VerticalScroll(id="details", can_focus=False)
        self.conversation = ConversationPane(self._read_turns)
        self._description, self._empty = Static(id="description"), Static(id="empty")
        self._list_frame = Container(self.rows, self._empty, id="list")
        self._project_unknown = not everywhere
        self._state: StoreState | None = None
        self._waiting = 0
        self._has_more = False
        self._verbs: set[str] = set()
        #: The view whose rows are in the list.
        self._listed: View | None = None
        self._listing = asyncio.Lock()
        self._described: Item | None = None
        self._described_key: str | None = None

    def compose(self) -> ComposeResult:
        yield Horizontal(Static("truemem", id="name"), *map(TabLabel, Tab), id="tabs")
        yield Horizontal(self.search, *map(FilterLabel, FILTERS[Tab.MEMORIES]), id="filters")
        with Container(id="panes"):
            yield self._list_frame
            with self.details:
                yield self._description
            yield self.conversation
        yield self.message
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self._show_bars()
        self.run_worker(self._follow_store())

    def change_view(self, view: View) -> None:
        self._project_unknown &= not view.chosen.everywhere
        self.view = view
        self._show_bars()
        self.run_worker(self.catch_up())

    async def catch_up(self) -> None:
        """List the view, if it is not listed yet. Views that came and went during an earlier listing never are."""
        async with self._listing:
            if self._listed != self.view:
                await self._list(None)

    async def reload(self, key: str | None = None) -> None:
        """List the view again, with `key` selected if it is there."""
        async with self._listing:
            await self._list(key)

    async def _list(self, key: str | None) -> None:
        backend, problem = self.backend, ""
        try:
            needs_here = self._project_unknown or (self.view.tab is Tab.CONVERSATIONS and self.view.here is None)
            here = await backend.call(backend.here) if needs_here else None
            if here:
                self.view = replace(self.view, here=here)
            if here and self._project_unknown:
                self._project_unknown = False
                self.view = replace(self.view, chosen=replace(self.view.chosen, project=here))
            view, listing = await self._read_listing(key)
            self._waiting = await backend.call(partial(backend.waiting, view.chosen))
        except TrueMemError as error:
            view, listing, problem = self.view, Listing([], {}), f"Error: {error}"
            self._state = None  # So that it is tried again.
        self._listed, self._described, self._has_more = view, None, listing.has_more
        self.rows.show(listing, fragments(view.chosen.query))
        self.set_class(not listing.keys, "-empty")
        self.set_class(view.tab is Tab.CONVERSATIONS, "-conversations")
        self._list_frame.border_title = Text(listing.title) if listing.title else None
        self._empty.update(Text(safe(problem), BAD) if problem else Text(safe(listing.obstacle or view.why_empty())))
        self._show_bars()

    async def _read_listing(self, key: str | None) -> tuple[View, Listing]:
        view, backend, before = self.view, self.backend, self.rows.key
        wanted, row = (key or before, self.rows.cursor) if view == self._listed else (None, 0)
        if view.tab is Tab.NOTES:
            listing = await backend.call(partial(backend.notes, view.chosen.query, wanted, row))
        elif view.tab is Tab.CONVERSATIONS:
            listing = await backend.call(partial(backend.conversations, view.filters, wanted, row))
        else:
            listing = await backend.call(partial(backend.memories, view.filters, wanted, row))
        now = self.rows.key
        if view == self._listed and now != before and now in listing.keys:
            # The user moved on while the list was being read.
            listing = replace(listing, selected=listing.keys.index(now))
        return view, listing

    async def _read_page(self, ids: Sequence[str]) -> Mapping[str, Item]:
        try:
            return await self.backend.call(partial(self.backend.records, ids))
        except TrueMemError as error:
            self.message.fail(str(error))
            self._state = None
            return {}

    async def _read_turns(self, row: ConversationRow, around: int) -> list[Excerpt]:
        return await self.backend.call(partial(self.backend.archive.turns, row, around))

    async def _follow_store(self) -> None:
        while True:
            await self.check_store()
            await asyncio.sleep(_POLL_SECONDS)

    async def check_store(self) -> None:
        """Show what agents and other commands have changed, and recover when a fault has been put right."""
        tab = self.view.tab
        read = partial(self.backend.state, with_notes=tab is Tab.NOTES, with_archive=tab is Tab.CONVERSATIONS)
        try:
            state = await self.backend.call(read)
        except TrueMemError as error:
            state = StoreState(-1, [], [str(error)])
        if state != self._state:
            self._state = state
            self.message.warn(" · ".join(state.warnings))
            await self.reload()

    def on_input_changed(self) -> None:
        self.take_query()

    def take_query(self) -> None:
        if self.search.value != self.view.chosen.query:
            self.change_view(replace(self.view, chosen=replace(self.view.chosen, query=self.search.value)))

    def on_item_list_moved(self) -> None:
        rows = self.rows
        more = " · there are more; narrow the search" if self._has_more else ""
        self._list_frame.border_subtitle = f"{rows.cursor + 1:,} of {len(rows.keys):,}{more}" if rows.keys else ""
        # Rebuilding the footer is the slowest part of a move, and is seldom needed.
        verbs = verbs_for(rows.item)
        if verbs != self._verbs:
            self._verbs = verbs
            self.refresh_bindings()
        if rows.item is None or rows.item != self._described:
            self.run_worker(self._describe, group="details", exclusive=True)  # type: ignore[arg-type]

    async def _describe(self) -> None:
        item, key = self.rows.item, self.rows.key
        if isinstance(item, ConversationRow):
            await self.conversation.show(item)
            self._described, self._described_key = item, key
            return
        try:
            detail = await self.backend.call(partial(self.backend.detail, item)) if item else None
            self._description.update(describe(detail) if detail else "")
        except TrueMemError as error:
            self._description.update(Text(safe(str(error)), BAD))
        title = Text(one_line(item.short_id) if isinstance(item, Record) else "")
        if key != self._described_key:
            self.details.scroll_home(animate=False)
        self.details.border_title, self._described, self._described_key = title, item, key

    def _show_bars(self) -> None:
        for tab in self.query(TabLabel):
            tab.show(self.view, self._waiting)
        for label in self.query(FilterLabel):
            label.show(self.view)
