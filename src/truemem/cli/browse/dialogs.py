"""The small windows: a list to choose from, the editors, and the help."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from truemem.cli.browse.keys import HELP, typed_into
from truemem.cli.browse.theme import ACCENT, BAD, KIND_COLOURS, MUTED
from truemem.errors import TrueMemError
from truemem.models import Kind, Record
from truemem.text.display import one_line, safe


class ChoiceDialog(ModalScreen[None]):
    """A list to choose from. It calls `chosen` with the number of the option that was picked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", priority=True),
        Binding("enter", "choose", priority=True),
        Binding("j,down", "step(1)", priority=True),
        Binding("k,up", "step(-1)", priority=True),
    ]

    def __init__(
        self, question: str, options: Sequence[str], chosen: Callable[[int], Awaitable[None]], current: int = 0
    ) -> None:
        super().__init__()
        self._question, self._chosen = question, chosen
        self._labels = [one_line(option) for option in options]
        self._options = OptionList(*(Text(f"  {label}") for label in self._labels), compact=True)
        self._marked = current

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_subtitle = "Enter chooses · Esc cancels"
            yield Static(Text(one_line(self._question), "bold"), classes="question")
            yield self._options

    def on_mount(self) -> None:
        self._options.highlighted = self._marked
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        """Move a mark with the highlight, which does not show without colour."""
        was, self._marked = self._marked, self._options.highlighted or 0
        for number, mark in ((was, " "), (self._marked, "▌")):
            self._options.replace_option_prompt_at_index(number, Text(f"{mark} {self._labels[number]}"))

    def action_step(self, by: int) -> None:
        self._options.highlighted = ((self._options.highlighted or 0) + by) % self._options.option_count

    async def action_choose(self) -> None:
        self.dismiss()
        await self._chosen(self._options.highlighted or 0)

    def on_option_list_option_selected(self) -> None:
        self.app.call_later(self.action_choose)


class Editor(ModalScreen[None]):
    """Edits a memory, and gives `save` what changed. If that fails the window stays, so nothing typed is lost."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "save", priority=True),
        Binding("tab", "next_kind(1)", priority=True),
        Binding("shift+tab", "next_kind(-1)", priority=True),
    ]

    def __init__(self, record: Record, save: Callable[[str | None, Kind | None], Awaitable[None]]) -> None:
        super().__init__()
        self._record, self._save = record, save
        self._text = TextArea(safe(record.text), compact=True, highlight_cursor_line=False)
        self._first_text = self._text.text
        self._kind = record.kind
        self._kind_label, self._problem = Static(), Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog wide") as dialog:
            dialog.border_title = "Edit"
            dialog.border_subtitle = "Enter saves · Tab changes the kind · Esc cancels"
            yield self._text
            yield self._kind_label
            yield self._problem

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)
        self.call_after_refresh(self._text.scroll_cursor_visible)
        self.action_next_kind(0)

    def action_next_kind(self, step: int) -> None:
        kinds = list(Kind)
        self._kind = kinds[(kinds.index(self._kind) + step) % len(kinds)]
        self._kind_label.update(Text.assemble(("Kind ", MUTED), (self._kind, KIND_COLOURS[self._kind])))

    async def action_save(self) -> None:
        await typed_into(self._text)
        text, kind = self._text.text, self._kind
        try:
            await self._save(None if text == self._first_text else text, None if kind is self._record.kind else kind)
        except TrueMemError as error:
            self._problem.update(Text(one_line(f"Error: {error}"), BAD))
        else:
            self.dismiss()


class LimitsEditor(ModalScreen[None]):
    """Edits a memory's paths, last day and commands, and gives `save` what changed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "save", priority=True),
        Binding("tab,shift+tab,up,down", "switch", priority=True),
    ]

    def __init__(
        self, record: Record, save: Callable[[list[str] | None, str | None, list[str] | None], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._save, self._first = (
            save,
            (safe("; ".join(record.paths)), str(record.until or ""), safe("; ".join(record.commands))),
        )
        self._paths = Input(self._first[0], "every file, or such as src/api/**; *.sql", compact=True)
        self._until = Input(self._first[1], "no end, or such as 2027-03-05, friday, in 2 weeks", compact=True)
        self._commands = Input(self._first[2], "none, or such as git push --force*; npm publish", compact=True)
        self._problem = Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog wide") as dialog:
            dialog.border_title = "Limits"
            dialog.border_subtitle = "Enter saves · Tab changes the field · Esc cancels"
            yield Static(Text("Paths, from the project's root", MUTED))
            yield self._paths
            yield Static(Text("Last day", MUTED))
            yield self._until
            yield Static(Text("Shell commands at which the agent is reminded", MUTED))
            yield self._commands
            yield self._problem

    async def action_switch(self) -> None:
        await typed_into(self.focused or self._paths)
        following = {self._paths: self._until, self._until: self._commands}
        self.set_focus(following.get(self.focused, self._paths) if isinstance(self.focused, Input) else self._paths)

    async def action_save(self) -> None:
        await typed_into(self.focused or self._paths)
        values = (self._paths.value, self._until.value, self._commands.value)
        paths, until, commands = (None if now == first else now for now, first in zip(values, self._first, strict=True))
        try:
            await self._save(_items(paths), until, _items(commands))
        except TrueMemError as error:
            self._problem.update(Text(one_line(f"Error: {error}"), BAD))
        else:
            self.dismiss()


def _items(typed: str | None) -> list[str] | None:
    return None if typed is None else [item for item in typed.split(";") if item.strip()]


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter", "dismiss", priority=True)]

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(style=f"bold {ACCENT}", no_wrap=True)
        for keys, meaning in HELP:
            table.add_row(Text(keys), Text(meaning))
        with VerticalScroll(classes="dialog wide") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "Esc closes"
            yield Static(table)
