"""The Textual application, and what each key does in its main window."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from truemem.cli.browse.backend import Actions, Backend, quoted, verbs_for
from truemem.cli.browse.conversations import ConversationRow
from truemem.cli.browse.dialogs import ChoiceDialog, Editor, Help, LimitsEditor
from truemem.cli.browse.keys import BINDINGS, typed_into
from truemem.cli.browse.panes import Panes
from truemem.cli.browse.theme import THEME
from truemem.cli.browse.view import FILTERS, Tab
from truemem.engine import Engine
from truemem.errors import TrueMemError
from truemem.models import Kind, Record
from truemem.notes import Note
from truemem.text.display import when

_ZOOMED = "-zoomed"
_SLOW_SECONDS = 0.3


class Controls(Panes):
    """The main window with its keys. A change is awaited, so that the next key acts on the list as it left it."""

    BINDINGS: ClassVar[list[BindingType]] = BINDINGS

    def __init__(self, backend: Backend, *, everywhere: bool) -> None:
        super().__init__(backend, everywhere=everywhere)
        self._actions = Actions(backend.engine, backend.folder)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "act":
            return parameters[0] in verbs_for(self.rows.item)
        if action == "filter":
            return parameters[0] in FILTERS[self.view.tab]
        typing = self.focused is self.search
        if action == "zoom":
            return not typing and bool(self.rows.keys) and parameters[0] != self.has_class(_ZOOMED)
        if action in {"search", "leave_search"}:
            return typing == (action == "leave_search")
        return not (typing and action == "move" and parameters[1] == "all")

    async def action_move(self, direction: int, unit: str) -> None:
        zoomed = self.has_class(_ZOOMED)
        in_turns = zoomed and self.view.tab is Tab.CONVERSATIONS
        pane = self.details if zoomed else self.rows
        height = self.conversation.page if in_turns else pane.size.height
        rows = direction * {"row": 1, "page": max(1, height - 1), "all": 10**9}[unit]
        if in_turns:
            await self.conversation.move(rows)
        elif zoomed:
            self.details.scroll_relative(y=rows, animate=False)
        else:
            self.rows.select(self.rows.cursor + rows)
            await self.rows.read_rows()

    async def action_tab(self, number: int) -> None:
        self.action_zoom(False)
        self.change_view(replace(self.view, tab=list(Tab)[number]))
        await self.catch_up()

    async def action_next_tab(self, step: int) -> None:
        await self.action_tab((list(Tab).index(self.view.tab) + step) % len(Tab))

    def action_search(self) -> None:
        self.action_zoom(False)
        self.set_focus(self.search)

    def action_zoom(self, zoomed: bool) -> None:
        self.set_class(zoomed, _ZOOMED)
        self.refresh_bindings()

    async def action_clear(self) -> None:
        await self.action_leave_search(clear=True)

    async def action_leave_search(self, clear: bool) -> None:
        await typed_into(self.search)
        if clear:
            self.search.clear()
        self.take_query()
        self.set_focus(self.rows)
        await self.catch_up()

    def action_help(self) -> None:
        self.app.push_screen(Help())

    async def action_filter(self, name: str) -> None:
        projects: list[str] = []
        with suppress(TrueMemError):  # The list shows the same fault.
            projects = await self.backend.call(self.backend.projects) if name == "project" else []
            if self.view.tab is Tab.CONVERSATIONS:
                projects += await self.backend.call(self.backend.archive.projects)
        labels, options = zip(*self.view.options(name, projects), strict=True)

        async def choose(number: int) -> None:
            self.change_view(replace(self.view, chosen=options[number]))
            await self.catch_up()

        current = options.index(self.view.shown) if self.view.shown in options else 0
        await self.app.push_screen(ChoiceDialog(name.title(), labels, choose, current))

    async def action_act(self, verb: str) -> None:
        item, actions = self.rows.item, self._actions
        if isinstance(item, ConversationRow):
            await self._remove_conversation(item)
        elif item and verb in {"pin", "unpin"}:
            await self._change(partial(actions.switch_pin, item))
        elif isinstance(item, Note):
            await self._remove(item)
        elif item and verb == "edit":
            await self.app.push_screen(Editor(item, partial(self._save, item)))
        elif item and verb == "limits":
            await self.app.push_screen(LimitsEditor(item, partial(self._limit, item)))
        elif item and verb == "scope":
            await self._change(partial(actions.switch_scope, item, self._project_folder()))
        elif item:
            change = {"accept": actions.accept, "restore": actions.restore}.get(verb, actions.forget)
            await self._change(partial(change, item))

    async def action_undo(self) -> None:
        item = self.rows.item
        if self._actions.has_changes:
            await self._change(self._actions.undo)
            return
        try:
            event = await self.backend.call(partial(self._actions.last_change, item))
        except TrueMemError as error:
            self.message.fail(str(error))
            return
        question = (
            f"{quoted(event.text)} was last changed on {when(event.at)}: {event.action} ({event.source})."
            " Undo that, with whatever else changed with it? A backfill or an import is undone whole."
        )
        await self._confirm(question, "Undo it", partial(self._actions.undo_change, event.change))

    async def _remove(self, note: Note) -> None:
        if note.pinned:
            self.message.fail(f"{quoted(note.name)} is pinned; unpin it with p first")
        else:
            question = f"Remove {quoted(note.name)} from the index? Its file stays, but u cannot undo this."
            await self._confirm(question, "Remove it", partial(self._actions.remove, note))

    async def _remove_conversation(self, row: ConversationRow) -> None:
        excerpt = row.excerpt
        question = (
            f"Remove the whole conversation with {quoted(excerpt.text)} ({excerpt.host}, {when(excerpt.at)})"
            " from the archive for good? This cannot be undone."
        )
        await self._confirm(question, "Remove it", partial(self._actions.remove_conversation, row), start_on_no=True)

    async def _confirm(self, question: str, yes: str, change: Callable[[], str], *, start_on_no: bool = False) -> None:
        async def answered(number: int) -> None:
            if number == 0:
                await self._change(change)

        await self.app.push_screen(ChoiceDialog(question, [yes, "Keep it"], answered, int(start_on_no)))

    async def _limit(
        self, record: Record, paths: list[str] | None, until: str | None, commands: list[str] | None
    ) -> None:
        if (paths, until, commands) != (None, None, None):
            self.message.tell(await self.backend.call(partial(self._actions.limit, record, paths, until, commands)))
            await self.reload()

    async def _save(self, record: Record, text: str | None, kind: Kind | None) -> None:
        if text is not None or kind is not None:
            self.message.tell(await self.backend.call(partial(self._actions.edit, record, text, kind)))
            await self.reload()

    async def _change(self, change: Callable[[], str]) -> None:
        slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self.message.tell, "Working…", "warning")
        try:
            self.message.tell(await self.backend.call(change))
        except TrueMemError as error:
            self.message.fail(str(error))
        slow.cancel()
        await self.reload(self._actions.take_undone())

    def _project_folder(self) -> Path:
        """Where a global memory goes: to the project that is shown, or else to the one that we are in."""
        shown = self.view.chosen.project
        return Path(shown) if shown else self.backend.folder


class Browser(App[None]):
    TITLE = "truemem browse"
    CSS_PATH = "browser.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, engine: Engine, folder: Path, *, everywhere: bool = False) -> None:
        # Textual takes even an empty NO_COLOR as set, and turns colours to greys unless they are the terminal's own.
        plain = bool(os.environ.get("NO_COLOR"))
        if not plain:
            os.environ.pop("NO_COLOR", None)
        super().__init__(ansi_color=plain)
        self.register_theme(THEME)
        self.theme = THEME.name
        self._backend = Backend(engine, folder)
        self._everywhere = everywhere

    def get_default_screen(self) -> Controls:
        return Controls(self._backend, everywhere=self._everywhere)

    def on_unmount(self) -> None:
        self._backend.close()
