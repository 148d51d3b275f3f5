"""Memories and events as the commands show them, for people and as JSON."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import click

from truemem.models import SHORT_ID_CHARS as _ID
from truemem.models import Action, Author, Event, Memory, Outcome, Reach, Record, Scope, Status
from truemem.text.display import flags, limits, one_line, when

_NARROWEST_TEXT = 30
_SCOPE_REASONS = {
    Reach.EVERYWHERE: "you said that it is for all projects",
    Reach.GENERAL: "it would make sense in any project, and nothing tied it to one",
    Reach.DOUBTFUL: "nothing showed that it is general; saying it in a second project would",
    Reach.PROJECT: "it is about this project",
    Reach.PACKAGE: "it is about the package in which it was said",
    Reach.SHARED: "you said it in two projects",
    Reach.GIVEN: "its scope was given",
    None: "that follows from its kind",
}


def dim(text: str) -> str:
    return click.style(text, dim=True)


def heading(text: str) -> None:
    click.secho(text, bold=True)


def short(memory: Memory | Record) -> str:
    return f"{click.style(one_line(memory.id[:_ID]), fg='cyan')} {one_line(memory.text)}"


def where(memory: Memory | Record) -> str:
    return "all projects" if memory.scope is Scope.GLOBAL else one_line(memory.project or "")


def scope_reason(record: Record) -> str:
    """Why a memory has its scope."""
    if record.project and record.reach in {Reach.GENERAL, Reach.EVERYWHERE}:
        return "it met a rule that it may not replace, or was said in an isolated project"
    return _SCOPE_REASONS[record.reach]


def row(columns: str, text: str) -> None:
    """Print columns and a text, as one line in a pipe. On a terminal, the text wraps under itself."""
    indent = len(click.unstyle(columns))
    width = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    lines = textwrap.wrap(text, width, break_on_hyphens=False) if width >= _NARROWEST_TEXT else [text]
    click.echo(columns + f"\n{' ' * indent}".join(lines))


def memory_row(memory: Memory | Record, remarks: Sequence[str] = ()) -> None:
    status = [] if memory.status is Status.ACTIVE else [memory.status.value]
    team = ["team"] if memory.author is Author.TEAM else []
    marks = "".join(f" [{mark}]" for mark in (*status, *team, *flags(pinned=memory.pinned), *limits(memory), *remarks))
    identity = click.style(one_line(memory.id[:_ID]).ljust(_ID), fg="cyan")
    details = dim(f"{memory.kind:<10} {memory.scope:<7} {memory.strength:.2f}")
    row(f"{identity} {details}  ", one_line(memory.text + marks))


def event_rows(events: Iterable[Event], *, with_ids: bool = True) -> None:
    for event in events:
        identity = f" {click.style(one_line(event.memory_id[:_ID]), fg='cyan')}" if with_ids else ""
        columns = f"{dim(f'#{event.change:<4} {when(event.at)}')} {one_line(event.action):<10}{identity} "
        row(columns, one_line(f"{event.text} ({event_source(event)})"))


def event_source(event: Event) -> str:
    return f"{event.source}, undone" if event.undone else event.source


def tell(outcome: Outcome) -> None:
    memory = outcome.memory
    verb = "Already remembered" if outcome.action is Action.REINFORCED else "Remembered"
    click.echo(f"{verb} ({one_line(', '.join([memory.kind, memory.scope, *limits(memory)]))}): {short(memory)}")
    if memory.status is Status.EXPIRED:
        click.echo("  that day has passed, so it is not sent")
    for old in outcome.replaced:
        click.echo(f"  replaces {short(old)}")
    if outcome.replaced and outcome.reason:
        click.echo(f"  why: {outcome.reason}")


def memory_json(memory: Memory | Record) -> dict[str, Any]:
    public = memory.public() if isinstance(memory, Record) else memory
    return asdict(public) | {"until": public.until and public.until.isoformat(), "strength": round(public.strength, 3)}
