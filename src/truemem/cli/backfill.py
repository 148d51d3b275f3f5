"""`truemem backfill`."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from truemem.cli.common import one_line, open_engine, warn
from truemem.cli.display import count, dim, heading, row, when
from truemem.errors import InputError
from truemem.flows.backfill import Backfill, Found, Result
from truemem.hosts.history import HOSTS, hosts_with_history, read_history
from truemem.hosts.history.reading import Tally
from truemem.models import Scope, Status

_SHOWN = 15
_FAULTS_SHOWN = 5
_INTERRUPTED = 130
#: Without a terminal, progress is a line for this many messages.
_LINE_EVERY = 5000


@click.command(epilog=f"Hosts: {', '.join(HOSTS)}.")
@click.argument("hosts", nargs=-1, type=click.Choice(HOSTS), metavar="[HOST]...")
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
    with open_engine() as engine, closing(Backfill(engine.services)) as job:
        present = hosts_with_history()
        for host in dict.fromkeys(hosts or ([] if present else HOSTS)):
            if host not in present:
                click.echo(f"{host}: no history found")
        tallies = [_gather(job, host) for host in present if host in (hosts or HOSTS)]
        if not _preview(job, listed=None if dry_run else 0 if yes else _SHOWN):
            click.echo("Nothing new to remember.")
        elif dry_run or not (yes or _agreed()):
            click.echo("Nothing was written.")
        else:
            _report(_write(job))
    if any(tally.unreadable for tally in tallies):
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


def _gather(job: Backfill, host: str) -> Tally:
    tally = Tally()
    with _progress(f"Reading {host}") as advance:
        for typed in read_history(host, tally):
            job.gather(typed, host)
            advance(1)
    broken = f"; skipped {count(tally.broken, 'broken line')}" if tally.broken else ""
    click.echo(
        f"{host}: {count(tally.messages, 'message')} in {count(len(tally.conversations), 'conversation')}{broken}"
    )
    for fault in tally.unreadable[:_FAULTS_SHOWN]:
        warn(fault)
    if len(tally.unreadable) > _FAULTS_SHOWN:
        warn(f"{count(len(tally.unreadable) - _FAULTS_SHOWN, 'more file')} could not be read")
    if tally.barren:
        others = f" and {count(len(tally.barren) - 1, 'other file')}" if tally.barren[1:] else ""
        warn(
            f"found no turns in {tally.barren[0]}{others}, though there is content;"
            f" if you typed there, {host} may have changed its format"
        )
    return tally


def _preview(job: Backfill, *, listed: int | None) -> bool:
    """Show the latest `listed` statements, or all, and their number by project. False if there is none."""
    latest: deque[Found] = deque(maxlen=listed or 0)
    places: Counter[str] = Counter()
    doubtful = lapsed = 0
    for found in job.preview():
        if found.lapsed:
            lapsed += 1
            continue
        doubtful += not found.statement.sure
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


def _show(found: Found) -> None:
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


def _write(job: Backfill) -> Result:
    try:
        with _progress("Remembering", job.gathered) as advance:
            return job.write(advance)
    except KeyboardInterrupt:
        undo = f", or `truemem undo --change {job.result.change}` to take it back" if job.result.change else ""
        click.echo(f"Interrupted. Run `truemem backfill` again to go on{undo}.", err=True)
        raise click.exceptions.Exit(_INTERRUPTED) from None


def _report(result: Result) -> None:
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
