"""`truemem projects`, `pause`, `resume` and `isolate`."""

from pathlib import Path

import click

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, warn
from truemem.cli.display import dim
from truemem.text.display import count, one_line


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List the projects, each with its id, its number of memories and its folder.

    \b
    Examples:
      truemem projects
      truemem projects merge 9c41d7 ~/code/shop
    """
    if context.invoked_subcommand:
        return
    with open_engine() as engine:
        found = engine.projects()
    if as_json:
        echo_json([project._asdict() for project in found])
        return
    for project in found:
        marks = [mark for mark, is_set in (("paused", project.paused), ("isolated", project.isolated)) if is_set]
        size = count(project.memories, "memory", "memories")
        place = one_line(project.path) + "".join(f" [{mark}]" for mark in marks)
        click.echo(f"{click.style(project.id, fg='cyan')} {size:>14}  {place}")
        for other in filter(None, [project.remote, *project.clones]):
            click.echo(dim(f"{'':29}{one_line(other)}"))
    if not found:
        click.echo("No projects yet. A folder becomes one when you use an agent in it.")


@projects.command()
@click.argument("source")
@click.argument("target")
def merge(source: str, target: str) -> None:
    """Make SOURCE part of TARGET, with its memories and notes. Each is a project's id or folder.

    Use it when one project was taken for two. `truemem undo` does not take it back, so the store is backed up first.

    \b
    Example:
      truemem projects merge ~/code/old-shop ~/code/shop
    """
    with open_engine() as engine:
        old, new, backup = engine.merge_projects(source, target)
    click.echo(f"{one_line(old)} is now part of {one_line(new)}.")
    click.echo(dim(f"The store as it was before is in {one_line(str(backup))}"))


@click.command()
@project_option
@all_option
def pause(project: Path, everywhere: bool) -> None:
    """Stop reading and writing memory in this project and every folder below it, until `truemem resume`.

    \b
    Examples:
      truemem pause
      truemem pause --all
    """
    with open_engine() as engine:
        engine.pause(None if everywhere else project)
        place = "everywhere" if everywhere else f"in {one_line(engine.project_key(project) or '')}"
    click.echo(f"Memory is paused {place}. `truemem resume{' --all' if everywhere else ''}` lifts that.")


@click.command()
@project_option
@all_option
def resume(project: Path, everywhere: bool) -> None:
    """Lift this project's pause, or with --all every pause.

    \b
    Examples:
      truemem resume
      truemem resume --all
    """
    with open_engine() as engine:
        engine.resume(None if everywhere else project)
        if reason := engine.paused(project):
            warn(f"still, {reason}")
        else:
            click.echo(f"Memory is active {'everywhere' if everywhere else 'here'}.")


@click.command()
@project_option
@click.option("--off", is_flag=True, help="Lift the isolation.")
def isolate(project: Path, off: bool) -> None:
    """Keep all that is said in this project, and in every folder below it, from reaching other projects.

    Its memories and notes stay its own, whatever their wording. Global memories are still sent here.

    \b
    Examples:
      truemem isolate --project ~/clients
      truemem isolate --off
    """
    with open_engine() as engine:
        engine.isolate(project, on=not off)
        place, covering = one_line(engine.project_key(project) or ""), engine.isolated(project)
        earlier = [] if off else [r for r in engine.doubtful_globals() if r.origin and engine.isolated(r.origin)]
    if not off:
        click.echo(f"{place} is isolated, with every folder below it. `truemem isolate --off` lifts that.")
    elif covering:
        warn(f"still isolated, as part of {covering}; run `truemem isolate --off` there")
    else:
        click.echo(f"{place} is not isolated. What it has kept so far stays in it.")
    if earlier:
        memories = count(len(earlier), "global memory", "global memories")
        warn(f"{memories} came from isolated projects earlier; `truemem review --global` goes through them")
