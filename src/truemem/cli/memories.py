"""The commands that change memories: `remember`, `edit`, `forget`, `restore`, `pin` and `unpin`."""

from pathlib import Path

import click

from truemem.cli.common import open_engine, project_option, scope_option
from truemem.cli.display import dim, memory_row, short, tell
from truemem.errors import InputError
from truemem.models import Action, Kind, Scope, Status
from truemem.text.display import one_line

_kind_option = click.option(
    "--kind", type=click.Choice([kind.value for kind in Kind], case_sensitive=False), help="What sort of memory it is."
)
_path_option = click.option(
    "--path",
    "paths",
    multiple=True,
    metavar="GLOB",
    help="Only for these files, from the project's root. May be repeated.",
)
_command_option = click.option(
    "--command",
    "commands",
    multiple=True,
    metavar="PATTERN",
    help="Remind the agent at this shell command; a constraint holds it. May be repeated.",
)
_until_option = click.option("--until", metavar="DAY", help="Its last day, such as 2027-03-05, friday or 'in 2 weeks'.")
_id_argument = click.argument("memory_id", metavar="ID")


@click.command()
@click.argument("text", nargs=-1, required=True)
@_kind_option
@scope_option
@_path_option
@_command_option
@_until_option
@project_option
@click.option("--pin", is_flag=True, help="Send it first, and never let it fade.")
@click.option("--replaces", metavar="ID", help="The memory that it corrects.")
def remember(
    text: tuple[str, ...],
    kind: str | None,
    scope: str | None,
    paths: tuple[str, ...],
    commands: tuple[str, ...],
    until: str | None,
    project: Path,
    pin: bool,
    replaces: str | None,
) -> None:
    """Store TEXT as a memory. Its kind is inferred, and its scope follows the kind.

    \b
    Examples:
      truemem remember "Never push to main"
      truemem remember --scope project --pin "Use pnpm, not npm"
      truemem remember --scope project --path 'packages/web/**' "Test with Vitest"
      truemem remember --command 'git push --force*' "Never force-push"
      truemem remember --until friday "Never deploy during the freeze"
    """
    with open_engine() as engine:
        outcome = engine.remember(
            " ".join(text),
            kind=kind,
            scope=scope,
            project=project,
            pin=pin,
            replaces=replaces,
            paths=paths,
            commands=commands,
            until=until,
        )
        tell(outcome)
        if scope == Scope.GLOBAL and outcome.memory.project:
            click.echo("  it is not global, because this project is isolated")
        kept = outcome.memory
        if outcome.action is Action.REINFORCED and ((paths and not kept.paths) or (until and not kept.until)):
            click.echo("  it still holds without that limit; `truemem edit` can narrow it")
        details = engine.details(outcome.memory.id, project=project)
    for rule in details.overrides:
        click.echo(f"  {'until then' if outcome.memory.until else 'in this project only'}, it sets aside {short(rule)}")
    for rival in details.rivals:
        click.echo(f"  may conflict with {short(rival)}; forget the one that no longer holds")


@click.command()
@click.argument("target", nargs=-1, required=True)
@project_option
@click.option("--purge", is_flag=True, help="Destroy its text, in history and backups too. This cannot be undone.")
@click.option(
    "--conversation", is_flag=True, help="TARGET is a conversation's id. Remove it from the archive for good."
)
def forget(target: tuple[str, ...], project: Path, purge: bool, conversation: bool) -> None:
    """Take a memory out of use. TARGET is its id, or words that only it contains.

    \b
    Examples:
      truemem forget 3f9a
      truemem forget using bun
      truemem forget --purge 3f9a1c07
      truemem forget --conversation 51457c9c
    """
    with open_engine() as engine:
        if conversation:
            click.echo(f"Removed from the archive for good: {one_line(engine.forget_conversation(' '.join(target)))}")
            click.echo(dim("Memories that came from it stay, and so does your agent's own transcript."))
            return
        found = engine.find_by_name(" ".join(target), project=project, any_status=purge)
        memory, has_remote = engine.forget(found.id, purge=purge), bool(engine.settings.remote)
    if purge:
        click.echo(
            f"Purged: {short(memory)}\n{dim('Your agent keeps its own transcripts, which truemem cannot reach.')}"
        )
        if has_remote:
            click.echo(dim("The remote and your other machines keep it until the next `truemem sync`."))
    else:
        click.echo(f"Forgot: {short(memory)}\n{dim('`truemem undo` brings it back.')}")


@click.command()
@_id_argument
def restore(memory_id: str) -> None:
    """Make a forgotten, superseded, decayed or expired memory active again. An expired one loses its last day.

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
@scope_option
@_path_option
@_command_option
@_until_option
@project_option
def edit(
    memory_id: str,
    text: tuple[str, ...],
    kind: str | None,
    scope: str | None,
    paths: tuple[str, ...],
    commands: tuple[str, ...],
    until: str | None,
    project: Path,
) -> None:
    """Give a memory new TEXT, or another kind, scope, paths, commands or last day.

    `--path ''`, `--command ''` and `--until never` take those limits off.

    \b
    Examples:
      truemem edit 3f9a "Use pnpm 10, not npm"
      truemem edit 3f9a --scope global --kind constraint
      truemem edit 3f9a --until 2027-03-05
    """
    if not (text or kind or scope or paths or commands) and until is None:
        raise InputError("give the new text, --kind, --scope, --path, --command or --until")
    globs = () if paths == ("",) else paths or None
    with open_engine() as engine:
        memory_row(
            engine.edit(
                memory_id,
                text=" ".join(text) if text else None,
                kind=kind,
                scope=scope,
                project=project,
                paths=globs,
                commands=() if commands == ("",) else commands or None,
                until=until,
            )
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
        click.echo(f"Pinned: {short(engine.pin(memory_id, project=Path()))}")


@click.command()
@_id_argument
def unpin(memory_id: str) -> None:
    """Take a memory's pin off.

    \b
    Example:
      truemem unpin 3f9a
    """
    with open_engine() as engine:
        click.echo(f"Unpinned: {short(engine.pin(memory_id, False, project=Path()))}")
