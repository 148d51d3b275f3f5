"""`truemem list`, `search`, `context` and `stats`."""

from itertools import groupby
from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, warn
from truemem.cli.conversations import search_conversations
from truemem.cli.display import dim, heading, memory_json, memory_row, row, short, where
from truemem.cli.team import warn_of_team_file
from truemem.context.render import tokens
from truemem.context.stats import Totals
from truemem.errors import InputError, PausedError
from truemem.models import Kind, Status
from truemem.text.display import count, one_line, safe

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
    default = 0 if as_json else _SHOWN
    most = default if limit is None else limit
    with open_engine() as engine:
        records = engine.records(
            project=project,
            everywhere=everywhere,
            statuses=[] if status == "any" else [Status(status)],
            kind=Kind(kind) if kind else None,
            limit=most + 1 if most else None,
        )
        warn_of_team_file(engine, project)
        records, more = (records[:most], len(records) > most) if most else (records, False)
        if as_json:
            echo_json([memory_json(record) for record in records])
            return
        gone = engine.deleted_files(records, project=project)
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
        waiting = engine.records(project=project, statuses=[Status.CANDIDATE], limit=100) if status == "active" else []
        if waiting:
            click.echo(dim(f"{count(len(waiting), 'candidate')} to look at: truemem review"), err=True)


@click.command()
@click.argument("words", nargs=-1)
@click.option("--conversations", "-c", is_flag=True, help="Search the archive of past conversations instead.")
@click.option("--since", metavar="DAY", help='Only conversations from this day on, such as 2026-03-05 or "last week".')
@click.option("--until", metavar="DAY", help="Only conversations up to this day.")
@click.option("--all", "everywhere", is_flag=True, help="The conversations of every project that is not isolated.")
@project_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, help="At most this many.")
@json_option
def search(
    words: tuple[str, ...],
    conversations: bool,
    since: str | None,
    until: str | None,
    everywhere: bool,
    project: Path,
    limit: int,
    as_json: bool,
) -> None:
    """Search the memories and the notes, or past conversations, best first.

    With --conversations and no WORDS, it lists the latest ones.

    \b
    Examples:
      truemem search package manager
      truemem search --json "staging port"
      truemem search --conversations "what did we decide about caching last week"
    """
    query = " ".join(words)
    if not conversations and (since or until or everywhere):
        raise click.UsageError("--since, --until and --all go with --conversations.")
    if not (conversations or words):
        raise click.UsageError("Missing argument 'WORDS...'.")
    with open_engine() as engine:
        if reason := engine.paused(project):
            raise PausedError(reason)
        for problem in engine.load_embeddings():
            warn(problem)
        if conversations:
            search_conversations(
                engine, query, project, everywhere=everywhere, since=since, until=until, limit=limit, as_json=as_json
            )
            return
        memories = engine.search(query, project=project, limit=limit)
        notes = engine.notes_context_in(project).search(query, limit)
    if as_json:
        echo_json({"memories": [memory_json(memory) for memory in memories], "notes": notes})
        return
    for memory in memories:
        memory_row(memory)
    for note in notes:
        click.echo(f"{dim('note')} {one_line(note.name)} {dim(one_line(f'({note.file})'))}: {one_line(note.excerpt)}")
    if not (memories or notes):
        click.echo("Nothing matches. `truemem list` shows what is remembered here.")


@click.command()
@click.argument("prompt", nargs=-1)
@click.option("--command", metavar="LINE", help="Show instead what would happen at this shell line.")
@click.option("--file", metavar="PATH", help="Show instead what would happen at a write to this file.")
@project_option
@json_option
def context(prompt: tuple[str, ...], command: str | None, file: str | None, project: Path, as_json: bool) -> None:
    """Show what a new conversation here would be sent, with PROMPT as its first message. Nothing is changed.

    Token counts are estimates.

    \b
    Examples:
      truemem context
      truemem context "add a migration for invoices"
      truemem context --command "git push --force"
    """
    if command is not None or file is not None:
        if prompt:
            raise InputError("give a prompt or a tool call, not both")
        _show_call(project, command, file, as_json=as_json)
        return
    with open_engine() as engine:
        for problem in engine.load_embeddings() if prompt else ():
            warn(problem)
        delivery = engine.preview(" ".join(prompt), project=project)
        warn_of_team_file(engine, project)
    standing, addition = delivery.standing, delivery.addition or ""
    chosen = [("standing", choice) for choice in delivery.in_block] + [("addition", c) for c in delivery.added]
    if as_json:
        memories = [memory_json(choice.record) | {"part": part, "reason": choice.reason} for part, choice in chosen]
        cost = {"standing": tokens(standing), "addition": tokens(addition)}
        echo_json({"standing": standing, "addition": addition, "memories": memories, "tokens": cost})
        return
    heading(f"In the system prompt of every request: about {tokens(standing):,} tokens")
    click.echo(safe(standing))
    if prompt:
        heading(
            f"\nAdded to this prompt: about {tokens(addition):,} tokens"
            if addition
            else "\nAdded to this prompt: nothing"
        )
    if addition:
        click.echo(safe(addition))
    if chosen:
        heading("\nWhy")
    for part, (record, reason) in chosen:
        identity = click.style(one_line(record.short_id), fg="cyan")
        row(f"{identity} {dim(f'{part}, strength {record.strength:.2f}')}  ", reason)


def _show_call(project: Path, command: str | None, file: str | None, *, as_json: bool) -> None:
    with open_engine() as engine:
        advice = engine.preview_call(project=project, command=command, path=file, writes=True)
    if as_json:
        echo_json({"text": advice.text, "hold": advice.hold, "memories": list(map(memory_json, advice.memories))})
    elif advice.hold:
        heading(f"The call is held {'every time' if advice.asks else 'once'}, and the agent is told")
        click.echo(safe(advice.text))
    elif advice.text:
        heading("The call goes through, and the agent is told")
        click.echo(safe(advice.text))
    else:
        click.echo("No memory bears on that call.")


@click.command()
@project_option
@all_option
@json_option
def stats(project: Path, everywhere: bool, as_json: bool) -> None:
    """Count the memories here, how they are used, and what they cost in tokens.

    \b
    Examples:
      truemem stats
      truemem stats --all --json
    """
    with open_engine() as engine:
        totals = engine.totals(project=project, everywhere=everywhere)
        spent, budget = engine.reflection_usage(), engine.settings.reflect_daily_tokens
    if as_json:
        most = [memory_json(record) | {"times_recalled": record.times_recalled} for record in totals.most_recalled]
        never = [*map(memory_json, totals.never_recalled)]
        echo_json(totals._asdict() | {"most_recalled": most, "never_recalled": never, "reflection": spent})
        return
    _show_totals(totals)
    if spent.requests:
        heading("\nReflection in all projects")
        click.echo(f"  {spent.summary(budget)}")
        if spent.last_failure:
            click.echo(f"  a request of the latest run failed: {one_line(spent.last_failure)}")


def _show_totals(totals: Totals) -> None:
    if not totals.by_status:
        click.echo('No memories here yet. Tell your agent a rule, or run: truemem remember "Never push to main"')
        return
    heading("Memories")
    groups = {"status": totals.by_status, "kind": totals.by_kind, "scope": totals.by_scope, "store": totals.by_store}
    for name, counts in groups.items():
        click.echo(f"  {dim(name.ljust(7))}{_counts(counts)}")
    if totals.most_recalled:
        heading("\nMost recalled")
        for record in totals.most_recalled:
            click.echo(f"  {record.times_recalled:>3}x {short(record)}")
    if totals.never_recalled:
        heading(f"\nNever recalled for a prompt: {totals.never_recalled_count:,}, oldest first")
        for record in totals.never_recalled:
            click.echo(f"  {short(record)}")
    fates = {fate.replace("_", " "): number for fate, number in totals.candidates.items() if fate != "total"}
    heading(f"\nCandidates in all projects: {totals.candidates['total']:,}")
    click.echo(f"  {_counts(fates)}")
    heading(f"\nTool calls held in all projects: {totals.holds:,}")
    heading(f"\nTokens, estimated over {count(totals.prompts, 'prompt')}")
    click.echo(
        f"  {totals.standing_tokens:,} in the standing block, {totals.tokens_added_per_prompt:,} added per prompt"
    )


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items()) or "none"
