"""`truemem review`: going through the candidates, or the global memories that may belong to one project."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, scope_option
from truemem.cli.display import dim, memory_json, memory_row, short, tell, where
from truemem.engine import Engine
from truemem.errors import InputError
from truemem.models import Record, Scope, Status
from truemem.text.display import limits, one_line, when

Ids = tuple[str, ...]


@click.command()
@click.option("--accept", multiple=True, metavar="ID", help="Accept that candidate. May be repeated.")
@click.option("--reject", multiple=True, metavar="ID", help="Reject that candidate. May be repeated.")
@click.option("--text", metavar="TEXT", help="With --accept: its new wording.")
@scope_option
@click.option("--global", "of_globals", is_flag=True, help="Go through global memories that may be one project's.")
@click.option("--keep", multiple=True, metavar="ID", help="With --global: keep that one global. May be repeated.")
@click.option("--move", multiple=True, metavar="ID", help="With --global: move that one to where it was said.")
@project_option
@all_option
@json_option
def review(
    accept: Ids,
    reject: Ids,
    text: str | None,
    scope: str | None,
    of_globals: bool,
    keep: Ids,
    move: Ids,
    project: Path,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Go through the candidates: statements that may be worth keeping, and are not sent until confirmed.

    On a terminal it asks about each; otherwise it lists them. Unconfirmed ones are erased after 30 days.

    \b
    Examples:
      truemem review
      truemem review --accept 3f9a --reject 81c2
      truemem review --accept 3f9a --scope global --text "Always use named exports"
      truemem review --global
    """
    if (scope and not accept) or (text is not None and len(accept) != 1):
        raise InputError("--scope needs --accept, and --text needs exactly one")
    if (accept or reject) if of_globals else (keep or move):
        raise InputError("--accept and --reject are for candidates; --keep and --move go with --global")
    with open_engine() as engine:
        if accept or reject:
            _settle_candidates(engine, accept, reject, text, scope, project)
        elif keep or move:
            _settle_globals(engine, keep, move, project)
        elif of_globals:
            nothing = "No global memory looks like one project's."
            _go_through(engine, engine.doubtful_globals(), project, _ask_about_global, nothing, as_json=as_json)
        else:
            waiting = engine.records(project=project, everywhere=everywhere, statuses=[Status.CANDIDATE])
            nothing = "No candidates to review. `truemem list` shows what is remembered."
            _go_through(engine, waiting, project, _ask_about_candidate, nothing, as_json=as_json)


def _go_through(
    engine: Engine,
    records: list[Record],
    project: Path,
    ask: Callable[[Engine, Record, Path], bool],
    nothing: str,
    *,
    as_json: bool,
) -> None:
    if as_json:
        echo_json(
            [memory_json(record) | {"said_in": record.origin, "quote": _quote(engine, record)} for record in records]
        )
    elif not records:
        click.echo(nothing)
    elif not (sys.stdin.isatty() and sys.stdout.isatty()):
        for record in records:
            memory_row(record, _source(engine, record))
    else:
        for number, record in enumerate(records, 1):
            # Accepting one settles the others that say the same.
            if engine.get_many([record.id]):
                click.echo(f"\n{dim(f'{number} of {len(records)}')} {click.style(one_line(record.text), bold=True)}")
                who = "proposed by an agent, not said by you" if record.proposed else "said"
                holds = ", ".join([f"{record.kind} for {where(record)}", *limits(record)])
                for line in (f"{holds}; {who}, {when(record.said_at)}", *_source(engine, record)):
                    click.echo(dim(f"  {one_line(line)}"))
                if not ask(engine, record, project):
                    return


def _quote(engine: Engine, record: Record) -> str:
    origin = engine.details(record.id).origin
    return origin.quote if origin else ""


def _source(engine: Engine, record: Record) -> list[str]:
    place, quote = record.origin or record.project, _quote(engine, record)
    return [*([f"in {place}"] if place else []), *([f'from "{quote}"'] if quote not in {"", record.text} else [])]


def _ask(question: str, letters: str) -> str:
    choices = click.Choice(list(letters), case_sensitive=False)
    return str(click.prompt(question, "s", type=choices, show_choices=False))


def _ask_about_candidate(engine: Engine, record: Record, project: Path) -> bool:
    """Ask what to do, and do it. False if the user quits."""
    other = "accept for this [p]roject only" if record.project is None else "accept [g]lobally"
    letters = "aersqp" if record.project is None else "aersqg"
    while True:
        answer = _ask(f"[a]ccept, {other}, [e]dit and accept, [r]eject, [s]kip, [q]uit", letters)
        try:
            if answer == "r":
                engine.forget(record.id)
            elif answer not in "sq":
                text = click.prompt("New text") if answer == "e" else None
                _accept(engine, record, text, {"p": Scope.PROJECT, "g": Scope.GLOBAL}.get(answer), project)
        except InputError as error:
            click.echo(f"Error: {one_line(str(error))}", err=True)
        else:
            return answer != "q"


def _ask_about_global(engine: Engine, record: Record, project: Path) -> bool:
    target = one_line(record.origin or engine.project_key(project) or "")
    answer = _ask(f"[m]ove to {target}, [k]eep global, [f]orget, [s]kip, [q]uit", "mkfsq")
    if answer == "f":
        engine.forget(record.id)
    elif answer in "mk":
        _rescope(engine, record, Scope.PROJECT if answer == "m" else Scope.GLOBAL, project)
    return answer != "q"


def _settle_candidates(
    engine: Engine, accept: Ids, reject: Ids, text: str | None, scope: str | None, project: Path
) -> None:
    accepted, rejected = ([engine.find(id_) for id_ in ids] for ids in (accept, reject))
    for record in (*accepted, *rejected):
        if record.status is not Status.CANDIDATE:
            raise InputError(f"{record.short_id} is not a candidate: it is {record.status}. Nothing was changed")
    for record in accepted:
        _accept(engine, record, text, scope, project)
    for record in rejected:
        click.echo(f"Rejected: {short(engine.forget(record.id))}")


def _settle_globals(engine: Engine, keep: Ids, move: Ids, project: Path) -> None:
    chosen = [(engine.find(id_), scope) for ids, scope in ((keep, Scope.GLOBAL), (move, Scope.PROJECT)) for id_ in ids]
    for record, _ in chosen:
        if record.project:
            raise InputError(f"{record.short_id} is not global. Nothing was changed")
    for record, scope in chosen:
        _rescope(engine, record, scope, project)


def _accept(engine: Engine, record: Record, text: str | None, scope: str | None, project: Path) -> None:
    tell(engine.accept(record.id, text=text, scope=scope, project=None if record.origin else project))


def _rescope(engine: Engine, record: Record, scope: Scope, project: Path) -> None:
    # With no project, it goes to the one in which it was said.
    memory = engine.edit(record.id, scope=scope, project=None if record.origin else project)
    click.echo(f"For {where(memory)}: {short(memory)}")
