"""`truemem show`, and what `search --conversations` and `why` print of the archive."""

import re
import shlex
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from truemem.cli.common import echo_json, json_option, open_engine, project_option, warn
from truemem.cli.display import dim, heading, row
from truemem.engine import Engine
from truemem.engine.archive import ARCHIVE_IS_OFF
from truemem.errors import InputError
from truemem.text.display import count, one_line, safe, shortened, when
from truemem.text.highlights import highlights
from truemem.turns import Excerpt, Role

_COLOURS = {Role.USER: "green", Role.ASSISTANT: "blue", Role.COMMAND: "magenta", Role.FILE: "magenta"}


def search_conversations(
    engine: Engine,
    query: str,
    project: Path,
    *,
    everywhere: bool,
    since: str | None,
    until: str | None,
    limit: int,
    as_json: bool,
) -> None:
    from truemem.archive.search import timespan

    if not engine.settings.archive:
        raise InputError(ARCHIVE_IS_OFF)
    timespan(since, until, engine.now(), prefix="--")
    result = engine.search_conversations(
        query, project=project, everywhere=everywhere, since=since, until=until, limit=limit
    )
    excerpts = [answer.excerpt for answer in result.found]
    if as_json:
        if result.is_elsewhen:
            warn("nothing matches at the time that you named, so these are from other times")
        echo_json({"conversations": excerpts})
        return
    if result.period:
        first, last = result.period
        days = f"on {last}" if first == last else f"up to {last}" if first.year == 1 else f"from {first} to {last}"
        click.echo(dim(f"Nothing matches {days}. At other times:" if result.is_elsewhen else f"Conversations {days}:"))
    for excerpt in excerpts:
        click.echo(_title(excerpt, with_project=everywhere))
        row(f"  {_label(excerpt)} ", _highlighted(one_line(excerpt.text), result.terms))
    if excerpts:
        click.echo(dim(f"To read the first: {_show_command(excerpts[0])}"))
    elif engine.search_conversations("", project=project, everywhere=True, limit=1).found:
        limited = " in that time" if since or until else ""
        click.echo(f"No conversation matches{limited}.{'' if everywhere else ' --all searches every project.'}")
    else:
        click.echo("The archive is empty. `truemem backfill` fills it from your agents' histories.")


@click.command()
@click.argument("session")
@click.option("--turn", type=click.IntRange(1, 10**9), metavar="NUMBER", help="Only the turns round this one.")
@click.option("--around", type=click.IntRange(0, 10**6), default=5, show_default=True, help="So many on each side.")
@project_option
@json_option
def show(session: str, turn: int | None, around: int, project: Path, as_json: bool) -> None:
    """Show a conversation from the archive. SESSION is its id, or the start or end of that.

    \b
    Examples:
      truemem search --conversations flaky login test
      truemem show 51457c9c --turn 12
    """
    cited = re.search(r"#(\d{1,9})$", session)
    if cited and turn is None:
        turn = int(cited[1])
    with open_engine() as engine:
        turns, total = engine.transcript(session, project=project, around=turn, reach=around)
    if as_json:
        echo_json(turns)
        return
    click.echo(_title(turns[0], with_project=True) + dim(f", {count(total, 'turn')}"))
    for each in turns:
        click.echo(f"\n{_label(each)} {dim(when(each.at))}{' <' if each.turn == turn else ''}")
        click.echo(textwrap.indent(safe(each.text), "  "))


def show_turns_round(turns: Sequence[Excerpt], number: int) -> None:
    """The turns round the one that a memory came from."""
    heading("\nIn its conversation")
    for turn in turns:
        row(f"{'>' if turn.turn == number else ' '} {_label(turn)} ", one_line(shortened(turn.text, 300)))
    click.echo(dim(f"  {_show_command(next(turn for turn in turns if turn.turn == number))}"))


def _title(excerpt: Excerpt, *, with_project: bool) -> str:
    facts = [when(excerpt.at), excerpt.host, excerpt.branch, excerpt.project if with_project else ""]
    return f"{click.style(one_line(excerpt.session), fg='cyan')} {dim(one_line(', '.join(filter(None, facts))))}"


def _label(excerpt: Excerpt) -> str:
    return f"{dim(f'#{excerpt.turn}')} {click.style(excerpt.role, fg=_COLOURS[excerpt.role])}"


def _show_command(excerpt: Excerpt) -> str:
    return f"truemem show {shlex.quote(one_line(excerpt.session))} --turn {excerpt.turn}"


def _highlighted(text: str, terms: Collection[str]) -> str:
    for start, end, _ in reversed(list(highlights(text, terms))):
        text = f"{text[:start]}{click.style(text[start:end], fg='yellow', bold=True)}{text[end:]}"
    return text
