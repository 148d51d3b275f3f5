"""`truemem backfill`."""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing

import click

from truemem.cli.common import ARCHIVE_ADVICE, open_engine, warn
from truemem.cli.display import dim, heading, row
from truemem.cli.progress import INTERRUPTED, progress
from truemem.engine import Engine
from truemem.errors import InputError, StoreError
from truemem.hosts.archiving import catch_up
from truemem.hosts.base import Host
from truemem.hosts.history import HistoryStats, read_history
from truemem.hosts.registry import HOST_NAMES, hosts_with_history
from truemem.memories.backfill import Backfill, BackfillResult, NewStatement
from truemem.models import Scope, Status
from truemem.text.display import count, one_line, safe, when

_HOSTS = HOST_NAMES
_SHOWN = 15
_FAULTS_SHOWN = 5
_ARCHIVE_WAIT_SECONDS = 600


@click.command(epilog=f"Hosts: {', '.join(_HOSTS)}.")
@click.argument("hosts", nargs=-1, type=click.Choice(_HOSTS), metavar="[HOST]...")
@click.option("--yes", "-y", is_flag=True, help="Write without a preview.")
@click.option("--dry-run", is_flag=True, help="List everything that was found, and write nothing.")
@click.option("--archive-only", is_flag=True, help="Bring the archive up to date, and learn nothing.")
def backfill(hosts: Sequence[str], yes: bool, dry_run: bool, archive_only: bool) -> None:
    """Learn from what you typed in earlier conversations and, if the archive is on, add them to it.

    With no HOST it reads every history on this machine, and changes none. It is safe to interrupt and to repeat.
    If reflectWith is set, it ends as `truemem reflect --all` does.

    \b
    Examples:
      truemem backfill
      truemem backfill claude-code --dry-run
    """
    if archive_only and dry_run:
        raise click.UsageError("--archive-only has no --dry-run.")
    with open_engine() as engine:
        present = {host.name: host for host in hosts_with_history()}
        for name in dict.fromkeys(hosts or ([] if present else _HOSTS)):
            if name not in present:
                click.echo(f"{name}: no history found")
        chosen = [host for name, host in present.items() if name in (hosts or _HOSTS)]
        faults = _Faults()
        if archive_only or (engine.settings.archive and not dry_run):
            _archive(engine, chosen, faults)
        if not archive_only:
            _learn(engine, chosen, faults, yes=yes, dry_run=dry_run)
        status = 0
        if chosen and engine.settings.reflect_with and not archive_only:
            status = _reflect(engine, chosen, yes=yes, dry_run=dry_run)
        if chosen and not engine.settings.archive:
            click.echo(dim(ARCHIVE_ADVICE))
    if status or faults.is_failure:
        raise click.exceptions.Exit(status or 1)


class _Faults:
    """Warns of each fault once, although the files are read twice."""

    def __init__(self) -> None:
        self.is_failure = False
        self._told: set[str] = set()

    def tell(self, faults: Sequence[str], *, is_failure: bool) -> None:
        self.is_failure |= is_failure
        new = [fault for fault in faults if fault not in self._told]
        self._told.update(new)
        for fault in new[:_FAULTS_SHOWN]:
            warn(fault)
        if len(new) > _FAULTS_SHOWN:
            warn(f"{count(len(new) - _FAULTS_SHOWN, 'more file')} could not be read")


def _archive(engine: Engine, hosts: Sequence[Host], faults: _Faults) -> None:
    try:
        with progress("Archiving", unit="turns") as advance:
            added, met = catch_up(engine, hosts, wait=_ARCHIVE_WAIT_SECONDS, advance=advance)
    except StoreError as error:
        # Memories do not depend on the archive.
        faults.tell([f"nothing more was archived: {error}"], is_failure=True)
        return
    total = HistoryStats()
    for host, stats in met.items():
        faults.tell(stats.faults(host), is_failure=bool(stats.unreadable))
        total.add_faults(stats)
    click.echo(
        f"Archived {count(added, 'new turn')}{safe(total.skipped())}. To search: truemem search --conversations WORDS"
    )
    try:
        with progress("Embedding", unit="turns") as advance:
            engine.embed_archive(advance=advance)
    except (InputError, StoreError) as error:
        warn(str(error))


def _learn(engine: Engine, hosts: Sequence[Host], faults: _Faults, *, yes: bool, dry_run: bool) -> None:
    with closing(engine.backfill()) as job:
        for host in hosts:
            stats = _gather(job, host)
            faults.tell(stats.faults(host.name), is_failure=bool(stats.unreadable))
        shown = 0 if yes else _SHOWN
        if not _preview(job, listed=None if dry_run else shown):
            click.echo("Nothing new to remember.")
        elif dry_run or not (yes or _agreed()):
            click.echo("Nothing was written." if dry_run or not engine.settings.archive else "Nothing was remembered.")
        else:
            _report(_write(job))


def _reflect(engine: Engine, hosts: Sequence[Host], *, yes: bool, dry_run: bool) -> int:
    """A dry run only says what it would cost."""
    from truemem.cli.reflect import reflect_on
    from truemem.reflection.run import Options

    heading("\nReflection")
    return reflect_on(engine, hosts, None, Options(everywhere=True), send=False if dry_run else yes or None)


def _gather(job: Backfill, host: Host) -> HistoryStats:
    stats = HistoryStats()
    with progress(f"Reading {host.name}") as advance:
        job.gather(read_history(host, stats), host.name, advance)
    conversations = count(len(stats.conversations), "conversation")
    click.echo(f"{host.name}: {count(stats.messages, 'message')} in {conversations}{safe(stats.skipped())}")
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
        with progress("Remembering", job.gathered) as advance:
            return job.write(advance)
    except KeyboardInterrupt:
        undo = f", or `truemem undo --change {job.result.change}` to take it back" if job.result.change else ""
        click.echo(f"Interrupted. Run `truemem backfill` again to go on{undo}.", err=True)
        raise click.exceptions.Exit(INTERRUPTED) from None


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
