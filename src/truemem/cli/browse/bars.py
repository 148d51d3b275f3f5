"""The one-line widgets round the list: tabs, filters and messages."""

from rich.text import Text
from textual.timer import Timer
from textual.widgets import Static

from truemem.cli.browse.theme import ACCENT, MUTED
from truemem.cli.browse.view import FILTERS, Tab, View
from truemem.text.display import one_line

_MESSAGE_SECONDS = 8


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
