"""Showing how far a long command has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from truemem.text.display import count

#: The exit status after Ctrl-C.
INTERRUPTED = 130
_DRAWN_EVERY = 10


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "messages", line_every: int = 5000
) -> Iterator[Callable[[int], None]]:
    """A bar or, without a terminal, a line for every so many units."""
    console, done = Console(stderr=True), 0
    drawn_every = min(line_every, _DRAWN_EVERY)
    columns = (TextColumn(label), BarColumn(), TextColumn(f"{{task.completed:,.0f}} {unit}"), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)

        def advance(messages: int) -> None:
            nonlocal done
            before, done = done, done + messages
            if done // drawn_every > before // drawn_every:
                bar.update(task, completed=done)
            if bar.disable and done // line_every > before // line_every:
                click.echo(f"{label}: {count(done, unit.removesuffix('s'))}", err=True)

        yield advance
