"""`truemem list` and `truemem search`."""

from itertools import groupby
from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, one_line, open_engine, project_option, warn
from truemem.cli.display import count, dim, heading, memory_json, memory_row, where
from truemem.errors import PausedError
from truemem.models import Kind, Status

_SHOWN = 100
_EMPTY = (
    "No memories here yet. Tell your agent a rule or a decision, or run:\n"
    '  truemem remember "Never push to main"\n'
    "  truemem backfill      # learn from past conversations"
)


@click.command("list")
@project_option
@all_option
@click.option("--kind", type=click.Choice([kind.value for kind in Kind], case_sensitive=False), help="Only this kind.")
@click.option(
    "--status",
    type=click.Choice([*(status.value for status in Status), "any"], case_sensitive=False),
    default="active",
    show_default=True,
    help="Only this status.",
)
@click.option(
    "--limit", type=click.IntRange(0, 10**9), help=f"At most this many; 0 for all.  [default: {_SHOWN}, or all as JSON]"
)
@json_option
def list_memories(
    project: Path, everywhere: bool, kind: str | None, status: str, limit: int | None, as_json: bool
) -> None:
    """List the global memories and this project's, pinned first and then strongest.

    \b
    Examples:
      truemem list
      truemem list --kind constraint
      truemem list --all --status superseded
    """
    most = (0 if as_json else _SHOWN) if limit is None else limit
    with open_engine() as engine:
        records = engine.records(
            project=project,
            everywhere=everywhere,
            statuses=[] if status == "any" else [Status(status)],
            kind=Kind(kind) if kind else None,
            limit=most + 1 if most else -1,
        )
        records, more = (records[:most], len(records) > most) if most else (records, False)
        if as_json:
            echo_json([memory_json(record) for record in records])
            return
        gone = engine.gone_files(records, project=project)
        for _, group in groupby(sorted(records, key=lambda r: r.project or ""), key=lambda r: r.project):
            for number, record in enumerate(group):
                if everywhere and not number:
                    heading(where(record).capitalize() if record.project is None else where(record))
                remarks = [f"check: {path} is gone" for path in gone.get(record.id, ())]
                memory_row(record, [*remarks, *(f"may conflict with {id_[:8]}" for id_ in record.rivals)])
        if not records:
            click.echo(_EMPTY if status == "active" and not kind else "No memories match.")
        if more:
            click.echo(dim(f"These are the first {most}; --limit 0 lists all."), err=True)
        if status == "active" and (
            waiting := len(engine.records(project=project, statuses=[Status.CANDIDATE], limit=100))
        ):
            click.echo(dim(f"{count(waiting, 'candidate')} to look at: truemem review"), err=True)


@click.command()
@click.argument("words", nargs=-1, required=True)
@project_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, help="At most this many.")
@json_option
def search(words: tuple[str, ...], project: Path, limit: int, as_json: bool) -> None:
    """Search the memories and the notes, best first.

    \b
    Examples:
      truemem search package manager
      truemem search --json "staging port"
    """
    query = " ".join(words)
    with open_engine() as engine:
        if reason := engine.paused(project):
            raise PausedError(reason)
        for problem in engine.load_embeddings():
            warn(problem)
        memories, notes = engine.search(query, project=project, limit=limit), engine.notes_context.search(query, limit)
    if as_json:
        echo_json({"memories": [memory_json(memory) for memory in memories], "notes": notes})
        return
    for memory in memories:
        memory_row(memory)
    for note in notes:
        click.echo(f"{dim('note')} {one_line(note.name)} {dim(one_line(f'({note.file})'))}: {one_line(note.excerpt)}")
    if not (memories or notes):
        click.echo("Nothing matches. `truemem list` shows what is remembered here.")
