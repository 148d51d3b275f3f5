"""`truemem review`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option
from truemem.cli.display import dim, memory_json, memory_row, short, tell, where
from truemem.errors import InputError
from truemem.models import Record, Status
from truemem.text.display import one_line, when

if TYPE_CHECKING:
    from truemem.engine import Engine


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


def _candidate(engine: "Engine", memory_id: str) -> Record:
    record = engine.find(memory_id)
    if record.status is not Status.CANDIDATE:
        raise InputError(f"{record.short_id} is not a candidate: it is {record.status}. Nothing was changed")
    return record


def _ask_about_each(engine: "Engine", waiting: list[Record]) -> None:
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
