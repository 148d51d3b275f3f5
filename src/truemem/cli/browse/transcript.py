"""The details of a conversation. Only the turns in view are laid out, so its length costs nothing."""

import asyncio
from collections.abc import Awaitable, Callable

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from truemem.cli.browse.conversations import REACH, ConversationRow
from truemem.cli.browse.theme import BAD, MUTED, ROLE_COLOURS, WARNING, highlighted, project_name
from truemem.errors import TrueMemError
from truemem.text.display import count, one_line, safe, when
from truemem.turns import Excerpt

_INDENT = "  "
_WHEEL_LINES = 3
#: A turn's number, and a line of that turn.
_Place = tuple[int, int]


class TurnLines(Widget):
    """Draws lines that are already wrapped."""

    def __init__(self, resized: Callable[[], None]) -> None:
        super().__init__()
        self._resized = resized
        self._lines: list[Text] = []

    def show(self, lines: list[Text]) -> None:
        self._lines = lines
        self.refresh()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Text()
        return Strip(line.render(self.app.console)).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self._resized()


class ConversationPane(Vertical):
    def __init__(self, read: Callable[[ConversationRow, int], Awaitable[list[Excerpt]]]) -> None:
        super().__init__(id="conversation")
        self._read = read
        self._facts, self._body = Static(), TurnLines(self._resized)
        self._row: ConversationRow | None = None
        #: The turns at hand, and the one round which they were read.
        self._turns: dict[int, Excerpt] = {}
        self._middle = 0
        self._wrapped: dict[int, list[Text]] = {}
        #: Where the user has scrolled to. Until they do, the view follows the match.
        self._top: _Place | None = None
        # Or turns that were read for a scroll could replace those of the next conversation.
        self._reading = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._facts
        yield self._body

    @property
    def page(self) -> int:
        return self._body.size.height

    async def show(self, row: ConversationRow) -> None:
        """Show a conversation at its match. One that is only read again stays where it was scrolled to."""
        async with self._reading:
            is_same = self._row is not None and (self._row.key, self._row.terms) == (row.key, row.terms)
            top = self._top if is_same else None
            await self._load(row, top[0] if top else row.excerpt.turn)
            self._top = top
        self._draw()

    async def move(self, lines: int) -> None:
        """Scroll. Further than a page goes to the start or the end."""
        async with self._reading:
            row = self._row
            if row is None:
                return
            if abs(lines) > max(self.page, _WHEEL_LINES):
                top = (1, 0) if lines < 0 else (row.length + 1, 0)
            else:
                top = self._moved(self._first_in_view(row), lines)
            if abs(top[0] - self._middle) > REACH // 3:
                await self._load(row, top[0])
            self._top = top
            # The end is kept as a place, so that turns added later do not move the view.
            self._top = self._first_in_view(row)
        self._draw()

    async def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        await self.move(_WHEEL_LINES)

    async def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        await self.move(-_WHEEL_LINES)

    async def _load(self, row: ConversationRow, around: int) -> None:
        excerpt, around = row.excerpt, min(around, row.length)
        facts = [excerpt.host, when(excerpt.at), excerpt.branch, project_name(excerpt.project)]
        heading = Text(one_line(" · ".join(filter(None, facts))), "bold")
        try:
            turns = await self._read(row, around)
        except TrueMemError as error:
            turns = [excerpt]
            heading.append(f"\nOnly the excerpt is shown: {one_line(str(error))}", f"not bold {BAD}")
        self._row, self._middle, self._wrapped = row, around, {}
        self._turns = {turn.turn: turn for turn in turns}
        self._facts.update(heading)
        self.border_title = Text(one_line(excerpt.session))

    def _resized(self) -> None:
        self._wrapped = {}
        self._draw()

    def _draw(self) -> None:
        if self._row is None or not self.page:
            return
        first, skipped = self._first_in_view(self._row)
        lines, last = self._lines(first)[skipped:], first
        while len(lines) < self.page and last + 1 in self._turns:
            last += 1
            lines += self._lines(last)
        self._body.show(lines)
        in_view = f"{first:,}" if first == last else f"{first:,} to {last:,}"
        self.border_subtitle = f"{in_view} of {count(self._row.length, 'turn')}"

    def _first_in_view(self, row: ConversationRow) -> _Place:
        number, line = self._top or self._above_match(row.excerpt.turn)
        number = max(min(self._turns, default=1), number)
        # Going a page down and back again keeps the last page full.
        return self._moved(self._moved((number, line), self.page), -self.page)

    def _above_match(self, number: int) -> _Place:
        """Where to start, so that the line with most matches is in view, and what led to it if there is room."""
        lines = self._lines(number)
        matches = [len({line.plain[span.start : span.end].lower() for span in line.spans}) for line in lines[1:]]
        best = 1 + matches.index(max(matches)) if matches else 0
        if best >= self.page:
            return number, best - self.page // 3
        return self._moved((number, 0), -max(0, min(self.page // 3, self.page - len(lines))))

    def _moved(self, place: _Place, lines: int) -> _Place:
        """So many lines further on, but not beyond the turns at hand."""
        number, line = place[0], place[1] + lines
        if number not in self._turns:
            number = max(self._turns, default=1)
            line = len(self._lines(number)) + lines
        while line < 0 and number - 1 in self._turns:
            number -= 1
            line += len(self._lines(number))
        while line >= len(self._lines(number)) and number + 1 in self._turns:
            line -= len(self._lines(number))
            number += 1
        return number, max(0, min(line, len(self._lines(number))))

    def _lines(self, number: int) -> list[Text]:
        """A turn's label, and then its text."""
        turn, row = self._turns.get(number), self._row
        if turn is None or row is None:
            return []
        if number not in self._wrapped:
            role = (turn.role, f"bold {ROLE_COLOURS[turn.role]}")
            mark = (" ◀" if number == row.excerpt.turn else "", WARNING)
            label = Text.assemble(role, (f" #{number} {when(turn.at)}", MUTED), mark)
            width = max(2, self._body.size.width - len(_INDENT))
            text = highlighted(safe(turn.text).expandtabs(4), row.terms).wrap(self.app.console, width)
            self._wrapped[number] = [label, *(Text.assemble(_INDENT, line) for line in text)]
        return self._wrapped[number]
