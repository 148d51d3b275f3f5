"""`truemem why`, `history` and `undo`."""

from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, warn
from truemem.cli.conversations import show_turns_round
from truemem.cli.display import dim, event_rows, heading, memory_json, scope_reason, short, where
from truemem.errors import InputError, StoreError
from truemem.memories.history import MemoryDetails
from truemem.memories.strength import WEIGHTS, decays
from truemem.models import NOTE_ID, Author, EventAction
from truemem.team import TEAM_FILE
from truemem.text.display import count, flags, one_line, when
from truemem.turns import Excerpt

_BAR = 20
_UNDONE_SHOWN = 10
_BOOKKEEPING = {EventAction.CONTESTED, EventAction.SETTLED, EventAction.OVERRIDES}


@click.command()
@click.argument("memory_id", metavar="ID")
@json_option
def why(memory_id: str, as_json: bool) -> None:
    """Show what was said, when and where, what a memory replaced, and what makes up its strength.

    \b
    Example:
      truemem why 3f9a
    """
    with open_engine() as engine:
        details = engine.details(memory_id, project=Path())
        turns: list[Excerpt] = []
        number = 0
        try:
            turns, number = engine.turns_round(details, project=Path())
        except StoreError as error:
            warn(f"its conversation cannot be shown: {error}")
    if as_json:
        echo_json(_details_json(details) | {"turns": turns})
        return
    record = details.record
    click.echo(short(record))
    for label, fact in _facts(details):
        click.echo(f"  {dim(label.ljust(13))} {fact}")
    if record.author is Author.TEAM:
        click.echo(dim(f"`git log -p {TEAM_FILE}` shows who added it, and when."))
        return
    heading(f"\nStrength {record.strength:.2f}{', fading with time' if decays(record) else ''}")
    for name, value, weight in zip(WEIGHTS._fields, details.features, WEIGHTS, strict=True):
        bar = ("█" * round(value * _BAR)).ljust(_BAR, "·")
        click.echo(f"  {name:<13} {bar} {value:.2f} {dim(f'x {weight:+.2f}')}")
    if details.events:
        heading("\nHistory")
        event_rows(details.events, with_ids=False)
    if turns:
        show_turns_round(turns, number)


def _facts(details: MemoryDetails) -> list[tuple[str, str]]:
    record, origin = details.record, details.origin
    traits = [record.status, record.kind, record.store.upper(), *flags(pinned=record.pinned)]
    facts = [("is", ", ".join(traits)), ("applies to", where(record))]
    if record.author is Author.AGENT:
        facts.append(("author", "an agent, which found it by working; it is sent as information"))
    if record.reach:
        facts.append(("because", scope_reason(record)))
    if record.author is Author.TEAM:
        facts.append(("author", f"the team, in {TEAM_FILE}; it holds while it is in this checkout"))
    facts += [("paths", one_line(glob)) for glob in record.paths]
    facts += [("commands", one_line(pattern)) for pattern in record.commands]
    if record.until:
        facts.append(("until", f"{record.until}, to the end of that day"))
    if record.author is Author.TEAM:
        return facts
    if origin and origin.quote:
        facts.append(("quote", f'"{one_line(origin.quote)}"'))
    facts.append(("said", when(record.created_at) + (f", {one_line(origin.source)}" if origin else "")))
    if record.session:
        facts.append(("conversation", one_line(record.session)))
    if record.origin and record.origin != record.project:
        facts.append(("in", one_line(record.origin)))
    facts.append(("use", f"said {count(record.times_said, 'time')}, recalled {count(record.times_recalled, 'time')}"))
    relations = {
        "replaced": details.replaced,
        "replaced by": [details.replaced_by] if details.replaced_by else [],
        "sets aside": details.overrides,
        "may conflict": details.rivals,
    }
    facts += [(label, short(other)) for label, others in relations.items() for other in others]
    facts += [("reason", reason) for reason in details.reasons]
    return facts + [("check", f"{one_line(path)} no longer exists") for path in details.missing_files]


def _details_json(details: MemoryDetails) -> dict[str, object]:
    return {
        "memory": memory_json(details.record),
        "quote": details.origin.quote if details.origin else "",
        "session": details.record.session,
        "features": {name: round(value, 3) for name, value in details.features._asdict().items()},
        "replaced": [record.id for record in details.replaced],
        "replaced_by": details.record.superseded_by,
        "reasons": details.reasons,
        "overrides": details.record.overrides,
        "may_conflict_with": details.record.rivals,
        "missing_files": details.missing_files,
        "history": details.events,
    }


@click.command()
@click.argument("memory_id", metavar="[ID]", required=False)
@project_option
@all_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=30, show_default=True, help="At most this many.")
@json_option
def history(memory_id: str | None, project: Path, everywhere: bool, limit: int, as_json: bool) -> None:
    """List the latest changes, or those to one memory, oldest first. Lines with one #number are undone together.

    \b
    Examples:
      truemem history
      truemem history 3f9a
    """
    with open_engine() as engine:
        if memory_id:
            events = engine.history(memory_id)[-limit:]
        else:
            events = engine.events(project=project, everywhere=everywhere, limit=limit)[::-1]
    if as_json:
        echo_json(events)
    elif events:
        event_rows(events)
    else:
        click.echo("No changes yet. Each memory that is stored, replaced or forgotten will be listed here.")


@click.command()
@click.argument("memory_id", metavar="[ID]", required=False)
@click.option("--change", type=click.IntRange(1, 2**62), metavar="NUMBER", help="That change, as history numbers it.")
def undo(memory_id: str | None, change: int | None) -> None:
    """Take back the last change, or the last to one memory. A backfill or an import is one change.

    Run it again to go further back.

    \b
    Examples:
      truemem undo
      truemem undo 3f9a
      truemem undo --change 12
    """
    if memory_id and change:
        raise InputError("give an id or --change, not both")
    with open_engine() as engine:
        events = engine.undo(memory_id, change)
        redo = engine.own_change
    shown = [event for event in events if event.action not in _BOOKKEEPING] or events
    click.echo(f"Undid change {events[0].change}:")
    event_rows(shown[:_UNDONE_SHOWN])
    if len(shown) > _UNDONE_SHOWN:
        click.echo(f"and {len(shown) - _UNDONE_SHOWN:,} more")
    if any(event.memory_id == NOTE_ID for event in events):
        click.echo("The note's whole body is as it was before, without anything that was added since.")
    if redo:
        click.echo(dim(f"`truemem undo --change {redo}` does it again."))
