"""`truemem install` and `truemem uninstall`."""

from collections.abc import Callable, Sequence

import click

from truemem.cli.common import ARCHIVE_ADVICE
from truemem.config import Config
from truemem.errors import TrueMemError
from truemem.hosts.base import Host, InstallReport
from truemem.hosts.registry import DEFAULT_HOST, HOST_NAMES, all_hosts, get_host, hosts_with_history
from truemem.text.display import safe

_hosts_argument = click.argument("hosts", nargs=-1, type=click.Choice(HOST_NAMES), metavar="[HOST]...")
_HOST_LIST = f"Hosts: {', '.join(HOST_NAMES)}."


@click.command(epilog=_HOST_LIST)
@_hosts_argument
def install(hosts: Sequence[str]) -> None:
    """Set truemem up in your coding agents.

    With no HOST it takes those found on this machine, or OpenCode if there are none. Run it again after an upgrade.

    \b
    Examples:
      truemem install
      truemem install opencode
    """
    chosen = hosts or [host.name for host in all_hosts() if host.detected()] or [DEFAULT_HOST]
    _for_each(chosen, lambda host: host.install(), done="installed", unchanged="already installed")
    if found := [host.name for host in hosts_with_history()]:
        click.echo(f"Found earlier conversations ({', '.join(found)}). To learn from them, run: truemem backfill")
    if not Config().settings.archive:
        click.echo(ARCHIVE_ADVICE)


@click.command(epilog=_HOST_LIST)
@_hosts_argument
def uninstall(hosts: Sequence[str]) -> None:
    """Take truemem out of your coding agents, keeping memories and notes.

    With no HOST it takes all that have it.

    \b
    Examples:
      truemem uninstall
      truemem uninstall opencode
    """
    chosen = hosts or [host.name for host in all_hosts() if host.installed()] or [DEFAULT_HOST]
    _for_each(chosen, lambda host: host.uninstall(), done="uninstalled", unchanged="not installed")


def _for_each(hosts: Sequence[str], action: Callable[[Host], InstallReport], *, done: str, unchanged: str) -> None:
    """Install or uninstall in each host. One host's failure does not stop the others."""
    failed = False
    for host in dict.fromkeys(hosts):
        try:
            report = action(get_host(host))
        except TrueMemError as error:
            failed = True
            click.echo(safe(f"Error: {host}: {error}"), err=True)
            continue
        click.echo(f"{host}: {done if report.changes else unchanged}")
        for line in filter(None, [*report.changes, report.next_step]):
            click.echo(f"  {safe(line)}")
        for warning in report.warnings:
            click.echo(safe(f"Warning: {warning}"), err=True)
    if failed:
        raise click.exceptions.Exit(1)
