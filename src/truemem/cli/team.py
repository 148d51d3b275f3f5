"""`truemem share` and `unshare`."""

from pathlib import Path

import click

from truemem.cli.common import open_engine, project_option, warn
from truemem.cli.display import dim, short
from truemem.engine import Engine
from truemem.models import Kind
from truemem.team import TEAM_FILE
from truemem.text.display import one_line


@click.command()
@click.argument("memory_id", metavar="ID")
@project_option
def share(memory_id: str, project: Path) -> None:
    """Move a memory of this project into .truemem/memory.md, for your team to get through git.

    \b
    Example:
      truemem share 3f9a
      git add .truemem && git commit -m "Share a rule"
    """
    with open_engine() as engine:
        former, item, file = engine.share(memory_id, project=project)
    click.echo(f"Shared: {short(item)}")
    click.echo(f"  commit {one_line(str(file.parent))} to pass it on")
    if former.pinned or (former.kind is Kind.CONSTRAINT and (former.commands or former.paths)):
        click.echo("  a team item has no pin, and reminds the agent at a tool call without holding it")
    if former.overrides:
        click.echo("  it no longer sets any of your other memories aside")
    restore = f"truemem restore {one_line(former.short_id)}"
    click.echo(dim(f"It holds on the branches that have it. `{restore}` keeps it as your own too."))


@click.command()
@click.argument("memory_id", metavar="ID")
@project_option
def unshare(memory_id: str, project: Path) -> None:
    """Take an item out of .truemem/memory.md, and make it your own memory.

    \b
    Example:
      truemem unshare 7c21
    """
    with open_engine() as engine:
        click.echo(f"Now your own: {short(engine.unshare(memory_id, project=project))}")
    click.echo(f"  commit {TEAM_FILE} to take it from the team too")


def warn_of_team_file(engine: Engine, project: Path) -> None:
    for problem in engine.team_problems(project):
        warn(problem)
