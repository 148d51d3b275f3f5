"""`truemem doctor`, `backup` and `embed`."""

from contextlib import suppress
from pathlib import Path

import click

from truemem.cli.common import echo_json, json_option, open_engine, project_option
from truemem.cli.display import dim, row
from truemem.engine import Engine
from truemem.errors import InputError, PausedError, StoreError
from truemem.hosts.registry import check_hosts
from truemem.models import CheckStatus, Finding, HostActivity
from truemem.text.display import count, one_line, when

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
        findings = _repairs(engine) if repair else []
        if repair and (told := engine.repair_archive()):
            findings.append(Finding("repair", CheckStatus.WARNING, told))
        findings += engine.examine(project)
        with suppress(StoreError):
            activity = [host for host in engine.activity() if host.host not in _OWN_SOURCES]
    findings += check_hosts()
    failed = any(finding.status is CheckStatus.FAILED for finding in findings)
    if as_json:
        echo_json({"ok": not failed, "checks": findings, "hosts": activity})
    else:
        _show(findings, activity)
    if failed:
        raise click.exceptions.Exit(1)


def _repairs(engine: Engine) -> list[Finding]:
    findings = _repaired(engine)
    for restored in engine.restore_lost():
        told = (
            f"brought back {count(restored.memories, 'memory', 'memories')} from {restored.backup.name}, and kept"
            " the new ones. `truemem backfill` may find what was said between that backup and the loss"
        )
        findings.append(Finding("repair", CheckStatus.OK, told))
    sound = Finding("repair", CheckStatus.OK, "memory.db is sound, and was left as it is")
    return findings or [sound]


def _repaired(engine: Engine) -> list[Finding]:
    recovery = engine.repair()
    if recovery is None:
        return []
    told = f"recovered {count(recovery.from_damaged, 'memory', 'memories')} from the damaged file"
    if recovery.backup:
        told += f" and {recovery.from_backup:,} more from {recovery.backup.name}"
    told += f". The damaged file is now {recovery.set_aside}"
    if recovery.whole:
        return [Finding("repair", CheckStatus.OK, told)]
    lost = "since that backup" if recovery.backup else "as there was no backup"
    told += f". Some may be missing, {lost}; `truemem backfill` may find them"
    return [Finding("repair", CheckStatus.WARNING, told)]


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


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path | None) -> None:
    """Copy the database, safely while agents are running, to FILE or else beside the daily backups.

    With no FILE, the archive is copied too. Notes are plain files, and are not part of it.

    \b
    Examples:
      truemem backup
      truemem backup ~/memory-copy.db
    """
    with open_engine() as engine:
        click.echo(f"Saved {one_line(str(engine.back_up(file)))}")
        if file is None and (archive := engine.back_up_archive()):
            click.echo(f"Saved {one_line(str(archive))}")


@click.command()
def embed() -> None:
    """Download the embedding model and embed every memory now.

    With embeddingsEnabled on, this otherwise happens in the background while an agent runs.

    \b
    Example:
      truemem config set embeddingsEnabled 1 && truemem embed
    """
    with open_engine() as engine:
        if not engine.settings.embeddings_enabled:
            raise InputError("embeddings are off; run `truemem config set embeddingsEnabled 1` first")
        if reason := engine.paused():
            raise PausedError(reason)
        if problems := engine.load_embeddings():
            raise InputError(" ".join(problems))
        engine.embed_archive()
    click.echo("Every memory is embedded.")
