"""`truemem doctor`."""

from contextlib import suppress
from pathlib import Path

import click

from truemem.cli.common import echo_json, json_option, one_line, project_option
from truemem.cli.display import count, dim, row, when
from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.flows.checkup import Finding
from truemem.hosts.setup import all_checks
from truemem.models import CheckStatus
from truemem.store.facts import HostActivity

_TIMEOUT = 3
_COLOURS = {CheckStatus.OK: "green", CheckStatus.WARNING: "yellow", CheckStatus.FAILED: "red"}
#: These are not agents.
_OWN_SOURCES = {"api", "cli", "doctor"}


@click.command()
@project_option
@click.option("--repair", is_flag=True, help="Set a damaged database aside, and recover from it and the last backup.")
@json_option
def doctor(project: Path, repair: bool, as_json: bool) -> None:
    """Check the settings, the store and each agent's plugin, and name the next step for each fault.

    The exit status is 1 if something failed.

    \b
    Examples:
      truemem doctor
      truemem doctor --repair
    """
    activity: list[HostActivity] = []
    with Engine(source="doctor", timeout=_TIMEOUT) as engine:
        findings = [*([_repaired(engine)] if repair else []), *engine.examine(project)]
        with suppress(StoreError):
            activity = [host for host in engine.activity() if host.host not in _OWN_SOURCES]
    for check in all_checks():
        message = ". ".join(filter(None, (check.message.rstrip("."), check.next_step)))
        findings.append(Finding(check.host, check.status, message))
    failed = any(finding.status is CheckStatus.FAILED for finding in findings)
    if as_json:
        echo_json({"ok": not failed, "checks": findings, "hosts": activity})
    else:
        _show(findings, activity)
    if failed:
        raise click.exceptions.Exit(1)


def _repaired(engine: Engine) -> Finding:
    recovery = engine.repair()
    if recovery is None:
        return Finding("repair", CheckStatus.OK, "the database is sound, and was left as it is")
    told = f"recovered {count(recovery.from_damaged, 'memory', 'memories')} from the damaged file"
    if recovery.backup:
        told += f" and {recovery.from_backup:,} more from {recovery.backup.name}"
    told += f". The damaged file is now {recovery.set_aside}"
    if recovery.whole:
        return Finding("repair", CheckStatus.OK, told)
    lost = "since that backup" if recovery.backup else "as there was no backup"
    return Finding(
        "repair", CheckStatus.WARNING, f"{told}. Some may be missing, {lost}; `truemem backfill` may find them"
    )


def _show(findings: list[Finding], activity: list[HostActivity]) -> None:
    width = max(len(name) for name in (*(finding.part for finding in findings), *(host.host for host in activity)))
    for finding in findings:
        status = click.style(finding.status.ljust(7), fg=_COLOURS[finding.status])
        row(f"{status} {finding.part:<{width}}  ", one_line(finding.message))
    for host in activity:
        times = {
            "last heard a message": host.heard_at,
            "captured": host.captured_at,
            "received memory": host.delivered_at,
        }
        told = ", ".join(f"{what} {when(at) if at else 'never'}" for what, at in times.items())
        row(f"{dim('info'.ljust(7))} {one_line(host.host):<{width}}  ", told)
    if not activity:
        click.echo(f"{dim('info'.ljust(7))} No agent has captured or received memory yet.")
