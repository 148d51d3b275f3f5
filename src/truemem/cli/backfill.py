"""`truemem backfill`."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from truemem.cli.common import open_engine, warn
from truemem.cli.display import dim, heading, row
from truemem.errors import InputError
from truemem.hosts.base import Host
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.registry import all_hosts, hosts_with_history
from truemem.memories.backfill import Backfill, BackfillResult, NewStatement
from truemem.models import Scope, Status
from truemem.text.display import count, one_line, when

_HOSTS = [host.name for host in all_hosts() if host.history]
_SHOWN = 15
_FAULTS_SHOWN = 5
_INTERRUPTED = 130
#: Without a terminal, progress is a line for this many messages.
_LINE_EVERY = 5000


@click.command(epilog=f"Hosts: {', '.join(_HOSTS)}.")
@click.argument("hosts", nargs=-1, type=click.Choice(_HOSTS), metavar="[HOST]...")
@click.option("--yes", "-y", is_flag=True, help="Write without a preview.")
@click.option("--dry-run", is_flag=True, help="List everything that was found, and write nothing.")
def backfill(hosts: Sequence[str], yes: bool, dry_run: bool) -> None:
    """Learn from what you typed in earlier conversations.

    With no HOST it reads every history on this machine, and changes none. It is safe to interrupt and to repeat.

    \b
    Examples:
      truemem backfill
      truemem backfill claude-code --dry-run
    """
    with open_engine() as engine, closing(engine.backfill()) as job:
        present = {host.name: host for host in hosts_with_history()}
        for name in dict.fromkeys(hosts or ([] if present else _HOSTS)):
            if name not in present:
                click.echo(f"{name}: no history found")
        all_stats = [_gather(job, host) for name, host in present.items() if name in (hosts or _HOSTS)]
        shown = 0 if yes else _SHOWN
        if not _preview(job, listed=None if dry_run else shown):
            click.echo("Nothing new to remember.")
        elif dry_run or not (yes or _agreed()):
            click.echo("Nothing was written.")
        else:
            _report(_write(job))
    if any(stats.unreadable for stats in all_stats):
        raise click.exceptions.Exit(1)


@contextmanager
def _progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    console, done = Console(stderr=True), 0
    columns = (TextColumn(label), BarColumn(), TextColumn("{task.completed:,.0f} messages"), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)

        def advance(messages: int) -> None:
            nonlocal done
            before, done = done, done + messages
            bar.update(task, completed=done)
            if bar.disable and done // _LINE_EVERY > before // _LINE_EVERY:
                click.echo(f"{label}: {done:,} messages", err=True)

        yield advance


def _gather(job: Backfill, host: Host) -> HistoryStats:
    stats = HistoryStats()
    with _progress(f"Reading {host.name}") as advance:
        for typed in read_history(host, stats):
            job.gather(typed, host.name)
            advance(1)
    broken = f"; skipped {count(stats.broken, 'broken line')}" if stats.broken else ""
    click.echo(
        f"{host.name}: {count(stats.messages, 'message')} in {count(len(stats.conversations), 'conversation')}{broken}"
    )
    for fault in stats.unreadable[:_FAULTS_SHOWN]:
        warn(fault)
    if len(stats.unreadable) > _FAULTS_SHOWN:
        warn(f"{count(len(stats.unreadable) - _FAULTS_SHOWN, 'more file')} could not be read")
    if stats.without_turns:
        others = f" and {count(len(stats.without_turns) - 1, 'other file')}" if stats.without_turns[1:] else ""
        warn(
            f"found no turns in {stats.without_turns[0]}{others}, though there is content;"
            f" if you typed there, {host.name} may have changed its format"
        )
    return stats


def _preview(job: Backfill, *, listed: int | None) -> bool:
    """Show the latest `listed` statements, or all, and their number by project. False if there is none."""
    latest: deque[NewStatement] = deque(maxlen=listed or 0)
    places: Counter[str] = Counter()
    doubtful = lapsed = 0
    for found in job.preview():
        if found.lapsed:
            lapsed += 1
            continue
        if not found.statement.sure:
            doubtful += 1
        places[found.project.key if found.statement.scope is Scope.PROJECT else "all projects"] += 1
        latest.append(found)
        if listed is None:
            _show(found)
    if not (places or lapsed):
        return False
    if latest:
        heading(f"The latest {len(latest)}; --dry-run lists all:" if places.total() > len(latest) else "Found:")
    for found in latest:
        _show(found)
    heading(count(places.total(), "new statement") + (f", {doubtful:,} of them doubtful" if doubtful else ""))
    for place, number in places.most_common():
        click.echo(f"{number:>7,}  {one_line(place)}")
    if lapsed:
        click.echo(f"Also {count(lapsed, 'doubtful statement')} over 30 days old, kept only if said again in time.")
    return True


def _show(found: NewStatement) -> None:
    statement = found.statement
    place = found.project.root.name if statement.scope is Scope.PROJECT else "global"
    remarks = dim(f" ({one_line(place)}{'' if statement.sure else ', doubtful'})")
    row(dim(f"{when(found.at)} {statement.kind:<10} "), one_line(statement.text) + remarks)


def _agreed() -> bool:
    try:
        return click.confirm("Remember these?")
    except click.Abort:
        click.echo()
        raise InputError("nothing was written; answer y, or pass --yes") from None


def _write(job: Backfill) -> BackfillResult:
    try:
        with _progress("Remembering", job.gathered) as advance:
            return job.write(advance)
    except KeyboardInterrupt:
        undo = f", or `truemem undo --change {job.result.change}` to take it back" if job.result.change else ""
        click.echo(f"Interrupted. Run `truemem backfill` again to go on{undo}.", err=True)
        raise click.exceptions.Exit(_INTERRUPTED) from None


def _report(result: BackfillResult) -> None:
    click.echo(f"Stored {count(result.made[Status.ACTIVE], 'memory', 'memories')}.")
    details = {
        "waiting for `truemem review`": result.made[Status.CANDIDATE],
        "reversed later or faded, and kept as history": result.made[Status.SUPERSEDED] + result.made[Status.DECAYED],
        "already known, and updated": result.updated,
        "known before, and now replaced": result.replaced,
    }
    for label, number in details.items():
        if number:
            click.echo(f"{number:>7,}  {label}")
    if result.made or result.updated or result.replaced:
        click.echo(dim(f"`truemem undo --change {result.change}` takes it all back."))
