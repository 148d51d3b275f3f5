"""A list of any length that draws only the rows in view, and reads them when they come into it."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from truemem.cli.browse.backend import PAGE, Item, Listing
from truemem.cli.browse.conversations import ConversationRow
from truemem.cli.browse.theme import (
    ACCENT,
    DOUBT,
    KIND_COLOURS,
    MUTED,
    PIN,
    SELECTED,
    WARNING,
    highlighted,
    project_name,
)
from truemem.models import Status
from truemem.notes import Note
from truemem.text.display import one_line, when
from truemem.text.highlights import passage

_MOST_KEPT = 50 * PAGE
_KIND_CELLS = 11
_LABEL_CELLS = 10
_HOST_CELLS = 11
#: In a list narrower than this, the text needs the room of the last column.
_NARROW = 48
_MOST_CHARS = 1000


class ItemList(ScrollView, can_focus=True):
    class Moved(Message):
        """Another row is selected, or the selected one has been read."""

    def __init__(self, read: Callable[[Sequence[str]], Awaitable[Mapping[str, Item]]]) -> None:
        super().__init__()
        self._read = read
        self.keys: Sequence[str] = []
        self.cursor = 0
        #: None stands for a row that was asked for and could not be had.
        self._items: dict[str, Item | None] = {}
        self._sought: Sequence[str] = ()

    @property
    def key(self) -> str | None:
        return self.keys[self.cursor] if self.keys else None

    @property
    def item(self) -> Item | None:
        return self._items.get(self.key or "")

    def show(self, listing: Listing, sought: Sequence[str] = ()) -> None:
        """Show a listing. If the user has scrolled away from a row that is still selected, the view stays there."""
        was, in_view = self.key, 0 <= self.cursor - self.scroll_offset.y < max(1, self.size.height)
        self.keys, self.cursor, self._items, self._sought = listing.keys, listing.selected, dict(listing.items), sought
        self.virtual_size = Size(0, len(self.keys))
        # How far the list can scroll is known only once it has been laid out at its new length.
        self.call_after_refresh(self._reveal_cursor if in_view or self.key != was else self._read_soon)
        self.refresh()
        self.post_message(self.Moved())

    def select(self, index: int) -> None:
        self.refresh_line(self.cursor)
        self.cursor = max(0, min(index, len(self.keys) - 1))
        self._reveal_cursor()
        self.refresh_line(self.cursor)
        self.post_message(self.Moved())

    async def read_rows(self) -> None:
        """Read the rows in view and the selected one, with a page to spare either way, unless they are at hand."""
        top, height = self.scroll_offset.y, self.size.height
        if all(
            key in self._items for key in [*self.keys[top : top + height], *self.keys[self.cursor : self.cursor + 1]]
        ):
            return
        keys = self.keys
        wanted = [*keys[max(0, top - PAGE) : top + height + PAGE], *keys[self.cursor : self.cursor + 1]]
        found = await self._read(wanted)
        if keys is self.keys:
            if len(self._items) > _MOST_KEPT:
                self._items.clear()
            self._items |= {key: found.get(key) for key in wanted}
            self.refresh()
            self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        index, width, style = self.scroll_offset.y + y, self.scrollable_content_region.width, self.rich_style
        if index >= len(self.keys):
            return Strip.blank(width, style)
        item, selected = self._items.get(self.keys[index]), index == self.cursor
        words = row(item, width - 1, self._sought) if item else Text("  …", MUTED)
        line = Text.assemble(("▌" if selected else " ", ACCENT), words)
        if selected:
            style += Style(reverse=True) if self.app.no_color else Style(bgcolor=SELECTED)
        return Strip(line.render(self.app.console)).adjust_cell_length(width).apply_style(style)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._read_soon()

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place and self.scroll_offset.y + place.y < len(self.keys):
            self.select(self.scroll_offset.y + place.y)

    def _reveal_cursor(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, force=True, immediate=True, x_axis=False)
        self._read_soon()

    def _read_soon(self) -> None:
        self.run_worker(self.read_rows, group="rows", exclusive=True)  # type: ignore[arg-type]


def row(item: Item, width: int, sought: Sequence[str]) -> Text:
    """One line of the list, with the parts of words in `sought` underlined."""
    if isinstance(item, ConversationRow):
        return _conversation_row(item, width)
    if isinstance(item, Note):
        doubtful, lead = item.stale, Text()
        words = Text.assemble((_line(item.name), "bold"), "  ", (_line(item.summary), MUTED))
        label = _line(item.date or "")[:_LABEL_CELLS]
    else:
        doubtful, lead = bool(item.rivals), Text.assemble((item.kind.ljust(_KIND_CELLS), KIND_COLOURS[item.kind]))
        in_use = item.status is Status.ACTIVE
        words = Text.assemble(("" if in_use else f"{item.status}: ", MUTED), _line(item.text))
        label = project_name(item.project)
    for part in sought:
        words.highlight_regex(re.compile(re.escape(part), re.IGNORECASE), "bold underline")
    mark = PIN if item.pinned else " "
    if doubtful:
        mark = DOUBT
    line = Text.assemble((mark, WARNING), " ", lead, words)
    last = Text(label if width >= _NARROW else "", MUTED)
    last.truncate(_LABEL_CELLS, overflow="ellipsis")
    line.truncate(max(1, width - last.cell_len - 2), overflow="ellipsis", pad=True)
    return Text.assemble(line, " ", last, " ")


def _conversation_row(item: ConversationRow, width: int) -> Text:
    """The day, the host, and as much of the excerpt as fits round its matches."""
    excerpt = item.excerpt
    day = when(excerpt.at).partition(" ")[0]
    line = Text.assemble(" ", (day, MUTED), " ", (_line(excerpt.host).ljust(_HOST_CELLS), ACCENT), " ")
    words = _line(excerpt.text)
    # Wide characters take two cells each. Three are kept for the margin and the marks at either end.
    room = (width - line.cell_len - 3) * len(words) // max(1, cell_len(words))
    line.append_text(highlighted(passage(words, item.terms, max(1, room)), item.terms))
    line.truncate(max(1, width - 1), overflow="ellipsis")
    line.pad_right(max(0, width - line.cell_len))
    return line


def _line(text: str) -> str:
    return one_line(text[:_MOST_CHARS])
