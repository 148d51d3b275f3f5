"""The detail pane: everything about one memory, with its feature bars and forgetting curve, or a note's body."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from truemem.cli.browse.backend import NoteDetail
from truemem.cli.browse.theme import ACCENT, BAD, FAINT, KIND_COLOURS, MUTED, WARNING, project_name
from truemem.cli.display import event_source, scope_reason
from truemem.memories.history import MemoryDetails
from truemem.memories.strength import WEIGHTS, Curve, Features
from truemem.models import Author, Scope, Status, Store
from truemem.team import TEAM_FILE
from truemem.text.display import count, flags, one_line, safe, when

_MOST_CHARS = 20_000
_MOST_LINES = 500
_MOST_EVENTS = 50
_STORES = {Store.STM: "short-term", Store.LTM: "long-term"}
_WIDEST = 64
_NAME_CELLS = 13
_AXIS_CELLS = 5
_CURVE_ROWS = 4
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def describe(detail: MemoryDetails | NoteDetail) -> RenderableType:
    return Group(*(_note(detail) if isinstance(detail, NoteDetail) else _memory(detail)))


def _note(detail: NoteDetail) -> Iterator[RenderableType]:
    note = detail.note
    yield Text(one_line(note.name), "bold")
    traits = [note.file, (note.date or "")[:10], *flags(pinned=note.pinned)]
    if note.scope is Scope.PROJECT:
        traits.append("this project only")
    if note.stale:
        traits.append("may be stale")
    yield Text(one_line(" · ".join(filter(None, traits))), MUTED)
    yield Text(one_line(note.summary) + "\n", "italic")
    yield _clipped(detail.body, "`truemem notes show` has the rest.")


def _memory(details: MemoryDetails) -> Iterator[RenderableType]:
    record = details.record
    yield _clipped(record.text, "`truemem why` has the rest.", "bold")
    traits = [project_name(record.project), _STORES[record.store], record.status, *flags(pinned=record.pinned)]
    yield Text.assemble((record.kind, KIND_COLOURS[record.kind]), (f" · {' · '.join(traits)}\n", MUTED))
    yield _columns(_facts(details))
    if record.author is Author.TEAM:
        return
    yield _heading("Strength", f"{record.strength:.2f}")
    yield FeatureBars(details.features)
    if details.curve:
        yield _heading("Forgetting curve", _outlook(details.curve, record.status))
        yield CurveChart(details.curve)
    if details.events:
        hidden = len(details.events) - _MOST_EVENTS
        yield _heading("History", f"the last {_MOST_EVENTS} of {len(details.events):,}" if hidden > 0 else "")
        yield _columns(_history(details))


def _facts(details: MemoryDetails) -> Iterator[tuple[Text, str]]:
    record, origin = details.record, details.origin
    yield from ((Text("file gone", WARNING), path) for path in details.missing_files)
    yield from ((Text("may conflict", WARNING), rival.text) for rival in details.rivals)
    if record.proposed and record.status is Status.CANDIDATE:
        yield Text("proposed", WARNING), "by an agent, not by you"
    facts = [("quote", f"“{origin.quote}”")] if origin and origin.quote else []
    facts += [("replaced", old.text) for old in details.replaced]
    if details.replaced_by:
        facts.append(("replaced by", details.replaced_by.text))
    facts += [("sets aside", rule.text) for rule in details.overrides]
    if record.project:
        facts.append(("project", record.project))
    if record.reach:
        facts.append(("scope", scope_reason(record)))
    facts += [("paths", glob) for glob in record.paths]
    facts += [("commands", pattern) for pattern in record.commands]
    if record.until:
        facts.append(("until", str(record.until)))
    if record.author is Author.TEAM:
        facts.append(("team", f"to change it, edit {TEAM_FILE} or run: truemem unshare {record.short_id}"))
    else:
        facts.append(
            ("use", f"said {count(record.times_said, 'time')}, recalled {count(record.times_recalled, 'time')}")
        )
        if origin is None:
            facts.append(("said", when(record.created_at)))
    yield from ((Text(label, MUTED), fact) for label, fact in facts)


def _history(details: MemoryDetails) -> Iterator[tuple[Text, str]]:
    """The history's rows, newest first. A wording is given where it was not today's."""
    for event in details.events[: -_MOST_EVENTS - 1 : -1]:
        wording = f" as “{event.text}”" if event.text != details.record.text else ""
        yield Text(when(event.at), MUTED), f"{event.action}{wording} ({event_source(event)})"


def _outlook(curve: Curve, status: Status) -> str:
    left = curve.life_days - curve.idle_days
    if status is Status.DECAYED or left <= 0:
        return "faded"
    return "fades within a day" if left < 1 else f"fades in {count(round(left), 'day')}"


def _columns(rows: Iterator[tuple[Text, str]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, words in rows:
        table.add_row(label, Text(one_line(words[:_MOST_CHARS])))
    return table


def _heading(title: str, remark: str) -> Text:
    return Text.assemble("\n", (title, f"bold {ACCENT}"), "  ", remark)


def _clipped(text: str, advice: str, style: str = "") -> Text:
    whole = text.strip()
    shown = "\n".join(whole[:_MOST_CHARS].split("\n")[:_MOST_LINES])
    return Text.assemble((safe(shown), style), ("" if shown == whole else f"\n… {advice}", MUTED))


@dataclass(frozen=True, slots=True)
class FeatureBars:
    features: Features

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for name, value, weight in zip(Features._fields, self.features, WEIGHTS, strict=True):
            figures = Text.assemble(f" {value:.2f}", (f" ×{weight: .2f}", MUTED))
            cells = max(1, min(options.max_width, _WIDEST) - _NAME_CELLS - figures.cell_len)
            full = round(value * cells)
            bar = Text.assemble(("━" * full, ACCENT if weight > 0 else BAD), ("·" * (cells - full), FAINT))
            yield Text.assemble((name.ljust(_NAME_CELLS), MUTED), bar, figures)


@dataclass(frozen=True, slots=True)
class CurveChart:
    curve: Curve

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        curve, cells = self.curve, max(1, min(options.max_width, _WIDEST) - _AXIS_CELLS)
        top = max(*curve.strengths, 0.01)
        samples = (curve.strengths[cell * len(curve.strengths) // cells] for cell in range(cells))
        heights = [round(8 * _CURVE_ROWS * value / top) for value in samples]
        today = int(cells * curve.idle_days / max(1, curve.life_days))
        for level in reversed(range(_CURVE_ROWS)):
            axis = {0: "0", _CURVE_ROWS - 1: f"{top:.2f}"}.get(level, "")
            blocks = "".join(_EIGHTHS[max(0, min(8, height - 8 * level))] for height in heights)
            past, future = blocks[: today + 1], blocks[today + 1 :]
            yield Text.assemble((f"{axis:>4} ", MUTED), (past, WARNING), (future, FAINT))
        yield Text(" " * _AXIS_CELLS + _time_axis(cells, today, f"day {curve.life_days:,}"), MUTED)


def _time_axis(cells: int, today: int, end: str) -> str:
    """The line below the curve. A label at either end gives way to today's mark."""
    if today >= cells:
        return "day 0".ljust(cells - len(end)) + end
    mark = "▲ today" if today + len("▲ today") <= cells else "today ▲"
    before = today - mark.index("▲")
    line = ("day 0" if before > len("day 0") else "").ljust(before) + mark
    return line + end.rjust(cells - len(line)) if cells - len(line) > len(end) else line
