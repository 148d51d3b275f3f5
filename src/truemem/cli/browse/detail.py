"""The detail pane's text: everything about one memory, or a note's body."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from truemem.cli.browse.backend import MemoryDetail, NoteDetail
from truemem.cli.browse.charts import CurveChart, FeatureBars
from truemem.cli.browse.look import ACCENT, KIND_COLOURS, MUTED, WARNING, project_name
from truemem.cli.common import one_line, safe
from truemem.cli.display import count, when
from truemem.flows.catalogue import Curve
from truemem.flows.reports import Story
from truemem.models import Status, Store

_MOST_CHARS = 20_000
_MOST_LINES = 500
_MOST_EVENTS = 50
_STORES = {Store.STM: "short-term", Store.LTM: "long-term"}


def describe(detail: MemoryDetail | NoteDetail) -> RenderableType:
    return Group(*(_note(detail) if isinstance(detail, NoteDetail) else _memory(detail)))


def _note(detail: NoteDetail) -> Iterator[RenderableType]:
    note = detail.note
    yield Text(one_line(note.name), "bold")
    traits = [note.file, (note.date or "")[:10], "pinned" * note.pinned, "may be stale" * note.stale]
    yield Text(one_line(" · ".join(filter(None, traits))), MUTED)
    yield Text(one_line(note.summary) + "\n", "italic")
    yield _clipped(detail.body, "`truemem notes show` has the rest.")


def _memory(detail: MemoryDetail) -> Iterator[RenderableType]:
    story, record = detail.story, detail.story.record
    yield _clipped(record.text, "`truemem why` has the rest.", "bold")
    traits = [project_name(record.project), _STORES[record.store], record.status, *["pinned"] * record.pinned]
    yield Text.assemble((record.kind, KIND_COLOURS[record.kind]), (f" · {' · '.join(traits)}\n", MUTED))
    yield _columns(_facts(story))
    yield _heading("Strength", f"{record.strength:.2f}")
    yield FeatureBars(story.features)
    if detail.curve:
        yield _heading("Forgetting curve", _outlook(detail.curve, record.status))
        yield CurveChart(detail.curve)
    if story.events:
        hidden = len(story.events) - _MOST_EVENTS
        yield _heading("History", f"the last {_MOST_EVENTS} of {len(story.events):,}" if hidden > 0 else "")
        yield _columns(_history(story))


def _facts(story: Story) -> Iterator[tuple[Text, str]]:
    record, origin = story.record, story.origin
    yield from ((Text("file gone", WARNING), path) for path in story.missing_files)
    yield from ((Text("may conflict", WARNING), rival.text) for rival in story.rivals)
    if record.proposed and record.status is Status.CANDIDATE:
        yield Text("proposed", WARNING), "by an agent, not by you"
    facts = [("quote", f"“{origin.quote}”")] if origin and origin.quote else []
    facts += [("replaced", old.text) for old in story.replaced]
    facts += [("replaced by", story.replaced_by.text)] if story.replaced_by else []
    facts += [("sets aside", rule.text) for rule in story.overrides]
    facts += [("project", record.project)] if record.project else []
    facts.append(("use", f"said {count(record.times_said, 'time')}, recalled {count(record.times_recalled, 'time')}"))
    facts += [] if origin else [("said", when(record.created_at))]
    yield from ((Text(label, MUTED), fact) for label, fact in facts)


def _history(story: Story) -> Iterator[tuple[Text, str]]:
    """Newest first. A wording is given where it was not today's."""
    for event in story.events[: -_MOST_EVENTS - 1 : -1]:
        wording = f" as “{event.text}”" * (event.text != story.record.text)
        yield Text(when(event.at), MUTED), f"{event.action}{wording} ({event.source}{', undone' * event.undone})"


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
    return Text.assemble((safe(shown), style), (f"\n… {advice}" * (shown != whole), MUTED))
