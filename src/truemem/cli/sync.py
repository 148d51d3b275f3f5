"""`truemem sync`."""

import os
import sys
from collections import Counter

import click

from truemem.cli.common import echo_json, json_option, open_engine, warn
from truemem.cli.display import dim
from truemem.config import require_option
from truemem.engine import Engine
from truemem.errors import InputError
from truemem.sync.exchange import SOURCE, SyncResult
from truemem.sync.merge import ImportStatus
from truemem.text.addresses import PASSWORD_ADVICE, without_password
from truemem.text.display import count, one_line

_WAIT_SECONDS = 120
_REPLACED_SHOWN = 10


@click.command()
@click.argument("remote", required=False)
@json_option
def sync(remote: str | None, as_json: bool) -> None:
    """Exchange memories and notes with your other machines, through REMOTE.

    REMOTE is a private git repository that you can push to, or a postgresql:// address. It is remembered, and from then
    on truemem also syncs by itself while an agent runs.

    \b
    Examples:
      truemem sync git@example.com:me/memory.git
      truemem sync
    """
    option = require_option("remote")
    with open_engine(SOURCE) as engine:
        address = option.parse(_absolute(remote)) if remote else engine.settings.remote
        if not address:
            raise InputError("no remote is set; name an empty private git repository: truemem sync ADDRESS")
        result = engine.sync_with(address, may_prompt=sys.stdin.isatty(), wait=_WAIT_SECONDS)
        if remote and (address != engine.settings.remote or engine.config.sources["remote"] != "file"):
            _remember(engine, address)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        echo_json(_figures(result))
    else:
        _show(result, without_password(address))


def _absolute(remote: str) -> str:
    """A folder is remembered by its full path."""
    return os.path.abspath(remote) if os.path.isdir(remote) else remote  # noqa: PTH100, PTH112 - these never raise


def _remember(engine: Engine, address: str) -> None:
    plain = without_password(address)
    engine.config.set(require_option("remote"), plain)
    if plain != address:
        warn(f"the address is remembered without its password. {PASSWORD_ADVICE}")
    if without_password(engine.settings.remote) != plain:
        warn("it is remembered, but TRUE_MEM_REMOTE is set and takes precedence")


def _figures(result: SyncResult) -> dict[str, dict[str, int]]:
    counts = sum((summary.counts for summary in result.received), Counter[ImportStatus]())
    received = {
        "new": counts[ImportStatus.NEW],
        "changed": counts[ImportStatus.UPDATED],
        "purged": counts[ImportStatus.PURGED],
        "notes": sum(summary.notes for summary in result.received),
    }
    return {
        "received": received,
        "sent": {"memories": result.sent_memories, "notes": result.sent_notes, "purges": result.erased},
    }


def _show(result: SyncResult, address: str) -> None:
    figures = _figures(result)
    received, sent = figures["received"], figures["sent"]
    came = [
        (received["new"], "new memory", "new memories"),
        (received["changed"], "changed memory", "changed memories"),
        (received["purged"], "purge", "purges"),
        (received["notes"], "change to a note", "changes to notes"),
    ]
    went = [
        (sent["memories"], "memory", "memories"),
        (sent["notes"], "change to a note", "changes to notes"),
        (sent["purges"], "purge", "purges"),
    ]
    click.echo(f"Synced with {one_line(address)}")
    for title, parts in (("Received", came), ("Sent", went)):
        click.echo(f"  {dim(title.ljust(9))}{', '.join(count(*part) for part in parts if part[0]) or 'nothing'}")
    for summary in result.received:
        for text in summary.replaced[:_REPLACED_SHOWN]:
            click.echo(f"Replaced by what you said later: {one_line(text)}")
        for path in summary.conflicts:
            click.echo(f"A note was changed on two machines. The other version is {one_line(path)}")
