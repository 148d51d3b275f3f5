"""The commands that change memories: `remember`, `edit`, `forget`, `restore`, `pin`, `unpin` and `review`."""

import sys
from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option
from truemem.cli.display import dim, memory_json, memory_row, short, tell, where
from truemem.engine import Engine
from truemem.errors import InputError
from truemem.models import Kind, Record, Scope, Status
from truemem.text.display import one_line, when

_kind_option = click.option(
    "--kind", type=click.Choice([kind.value for kind in Kind], case_sensitive=False), help="What sort of memory it is."
)
_scope_option = click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    help="All projects, or only this one.",
)
_id_argument = click.argument("memory_id", metavar="ID")


@click.command()
@click.argument("text", nargs=-1, required=True)
@_kind_option
@_scope_option
@project_option
@click.option("--pin", is_flag=True, help="Send it first, and never let it fade.")
@click.option("--replaces", metavar="ID", help="The memory that it corrects.")
def remember(
    text: tuple[str, ...], kind: str | None, scope: str | None, project: Path, pin: bool, replaces: str | None
) -> None:
    """Store TEXT as a memory. Its kind is inferred, and its scope follows the kind.

    \b
    Examples:
      truemem remember "Never push to main"
      truemem remember --scope project --pin "Use pnpm, not npm"
    """
    with open_engine() as engine:
        outcome = engine.remember(" ".join(text), kind=kind, scope=scope, project=project, pin=pin, replaces=replaces)
        tell(outcome)
        details = engine.details(outcome.memory.id, project=project)
    for rule in details.overrides:
        click.echo(f"  in this project only, it sets aside {short(rule)}")
    for rival in details.rivals:
        click.echo(f"  may conflict with {short(rival)}; forget the one that no longer holds")


@click.command()
@click.argument("target", nargs=-1, required=True)
@project_option
@click.option("--purge", is_flag=True, help="Destroy its text, in history and backups too. This cannot be undone.")
def forget(target: tuple[str, ...], project: Path, purge: bool) -> None:
    """Take a memory out of use. TARGET is its id, or words that only it contains.

    \b
    Examples:
      truemem forget 3f9a
      truemem forget using bun
      truemem forget --purge 3f9a1c07
    """
    with open_engine() as engine:
        found = engine.find_by_name(" ".join(target), project=project, any_status=purge)
        memory = engine.forget(found.id, purge=purge)
    if purge:
        click.echo(
            f"Purged: {short(memory)}\n{dim('Your agent keeps its own transcripts, which truemem cannot reach.')}"
        )
    else:
        click.echo(f"Forgot: {short(memory)}\n{dim('`truemem undo` brings it back.')}")


@click.command()
@_id_argument
def restore(memory_id: str) -> None:
    """Make a forgotten, superseded or decayed memory active again.

    \b
    Example:
      truemem list --status forgotten
      truemem restore 3f9a
    """
    with open_engine() as engine:
        successor = engine.details(memory_id).replaced_by
        click.echo(f"Restored: {short(engine.restore(memory_id))}")
    if successor and successor.status is Status.ACTIVE:
        click.echo(f"  What replaced it is active too: {short(successor)}")


@click.command()
@_id_argument
@click.argument("text", nargs=-1)
@_kind_option
@_scope_option
@project_option
def edit(memory_id: str, text: tuple[str, ...], kind: str | None, scope: str | None, project: Path) -> None:
    """Give a memory new TEXT, or another kind or scope.

    \b
    Examples:
      truemem edit 3f9a "Use pnpm 10, not npm"
      truemem edit 3f9a --scope global --kind constraint
    """
    if not (text or kind or scope):
        raise InputError("give the new text, --kind or --scope")
    with open_engine() as engine:
        memory_row(
            engine.edit(memory_id, text=" ".join(text) if text else None, kind=kind, scope=scope, project=project)
        )


@click.command()
@_id_argument
def pin(memory_id: str) -> None:
    """Pin a memory: it is sent first, never fades, and yields only to an explicit request.

    \b
    Example:
      truemem pin 3f9a
    """
    with open_engine() as engine:
        click.echo(f"Pinned: {short(engine.pin(memory_id))}")


@click.command()
@_id_argument
def unpin(memory_id: str) -> None:
    """Take a memory's pin off.

    \b
    Example:
      truemem unpin 3f9a
    """
    with open_engine() as engine:
        click.echo(f"Unpinned: {short(engine.pin(memory_id, False))}")


@click.command()
@click.option("--accept", multiple=True, metavar="ID", help="Accept that candidate. May be repeated.")
@click.option("--reject", multiple=True, metavar="ID", help="Reject that candidate. May be repeated.")
@project_option
@all_option
@json_option
def review(accept: tuple[str, ...], reject: tuple[str, ...], project: Path, everywhere: bool, as_json: bool) -> None:
    """Go through the candidates: statements that may be worth keeping, and are not sent until confirmed.

    On a terminal it asks about each; otherwise it lists them. Unconfirmed ones are erased after 30 days.

    \b
    Examples:
      truemem review
      truemem review --accept 3f9a --reject 81c2
    """
    with open_engine() as engine:
        if accept or reject:
            accepted, rejected = ([_candidate(engine, id_) for id_ in ids] for ids in (accept, reject))
            for record in accepted:
                tell(engine.accept(record.id))
            for record in rejected:
                click.echo(f"Rejected: {short(engine.forget(record.id))}")
            return
        waiting = engine.records(project=project, everywhere=everywhere, statuses=[Status.CANDIDATE])
        if as_json:
            echo_json([memory_json(record) for record in waiting])
        elif not waiting:
            click.echo("No candidates to review. `truemem list` shows what is remembered.")
        elif sys.stdin.isatty() and sys.stdout.isatty():
            _ask_about_each(engine, waiting)
        else:
            for record in waiting:
                memory_row(record)


def _candidate(engine: Engine, memory_id: str) -> Record:
    record = engine.find(memory_id)
    if record.status is not Status.CANDIDATE:
        raise InputError(f"{record.short_id} is not a candidate: it is {record.status}. Nothing was changed")
    return record


def _ask_about_each(engine: Engine, waiting: list[Record]) -> None:
    for number, record in enumerate(waiting, 1):
        # Accepting one settles the others that say the same.
        if not engine.get_many([record.id]):
            continue
        origin = engine.details(record.id).origin
        click.echo(f"\n{dim(f'{number} of {len(waiting)}')} {click.style(one_line(record.text), bold=True)}")
        who = "proposed by an agent, not said by you" if record.proposed else "said"
        click.echo(dim(f"  {record.kind} for {where(record)}; {who}, {when(record.said_at)}"))
        if origin and origin.quote not in {"", record.text}:
            click.echo(dim(f'  from "{one_line(origin.quote)}"'))
        choices = click.Choice(list("aersq"), case_sensitive=False)
        answer = click.prompt(
            "[a]ccept, [e]dit and accept, [r]eject, [s]kip, [q]uit", "s", type=choices, show_choices=False
        )
        if answer == "q":
            return
        if answer == "e":
            engine.edit(record.id, text=click.prompt("New text"))
        if answer in {"a", "e"}:
            tell(engine.accept(record.id))
        elif answer == "r":
            engine.forget(record.id)
