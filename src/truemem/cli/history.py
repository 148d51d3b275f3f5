"""`truemem why`, `history` and `undo`."""

from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, one_line, open_engine, project_option
from truemem.cli.display import count, dim, event_rows, heading, memory_json, short, when, where
from truemem.errors import InputError
from truemem.flows.reports import Story
from truemem.memories.strength import WEIGHTS, decays
from truemem.models import EventAction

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
        story = engine.story(memory_id, project=Path())
    if as_json:
        echo_json(_story_json(story))
        return
    record = story.record
    click.echo(short(record))
    for label, fact in _facts(story):
        click.echo(f"  {dim(label.ljust(13))} {fact}")
    heading(f"\nStrength {record.strength:.2f}" + ", fading with time" * decays(record))
    for name, value, weight in zip(WEIGHTS._fields, story.features, WEIGHTS, strict=True):
        bar = ("█" * round(value * _BAR)).ljust(_BAR, "·")
        click.echo(f"  {name:<13} {bar} {value:.2f} {dim(f'x {weight:+.2f}')}")
    if story.events:
        heading("\nHistory")
        event_rows(story.events, with_ids=False)


def _facts(story: Story) -> list[tuple[str, str]]:
    record, origin = story.record, story.origin
    traits = [record.status, record.kind, record.store.upper(), *["pinned"] * record.pinned]
    facts = [("is", ", ".join(traits)), ("applies to", where(record))]
    if origin and origin.quote:
        facts.append(("quote", f'"{one_line(origin.quote)}"'))
    facts.append(("said", when(record.created_at) + (f", {one_line(origin.source)}" if origin else "")))
    facts += [("conversation", one_line(record.session))] if record.session else []
    facts += [("in", one_line(record.origin))] if record.origin and record.origin != record.project else []
    facts.append(("use", f"said {count(record.times_said, 'time')}, recalled {count(record.times_recalled, 'time')}"))
    relations = {
        "replaced": story.replaced,
        "replaced by": [story.replaced_by] if story.replaced_by else [],
        "sets aside": story.overrides,
        "may conflict": story.rivals,
    }
    facts += [(label, short(other)) for label, others in relations.items() for other in others]
    return facts + [("check", f"{one_line(path)} no longer exists") for path in story.missing_files]


def _story_json(story: Story) -> dict[str, object]:
    return {
        "memory": memory_json(story.record),
        "quote": story.origin.quote if story.origin else "",
        "session": story.record.session,
        "features": {name: round(value, 3) for name, value in story.features._asdict().items()},
        "replaced": [record.id for record in story.replaced],
        "replaced_by": story.record.superseded_by,
        "overrides": story.record.overrides,
        "may_conflict_with": story.record.rivals,
        "missing_files": story.missing_files,
        "history": story.events,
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
        redo = engine.last_change()
    shown = [event for event in events if event.action not in _BOOKKEEPING] or events
    click.echo(f"Undid change {events[0].change}:")
    event_rows(shown[:_UNDONE_SHOWN])
    if len(shown) > _UNDONE_SHOWN:
        click.echo(f"and {len(shown) - _UNDONE_SHOWN:,} more")
    if redo > events[0].change:
        click.echo(dim(f"`truemem undo --change {redo}` does it again."))
