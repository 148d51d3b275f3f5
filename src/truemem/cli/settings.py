"""`truemem pause`, `resume` and `config`."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, warn
from truemem.cli.display import dim
from truemem.config import OPTIONS, Config, require_option
from truemem.text.display import one_line


@click.command()
@project_option
@all_option
def pause(project: Path, everywhere: bool) -> None:
    """Stop reading and writing memory in this project, in every agent, until `truemem resume`.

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


def _keys(context: click.Context, parameter: click.Parameter, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(option.key, help=option.meaning) for option in OPTIONS if option.key.startswith(incomplete)]


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def config(context: click.Context, as_json: bool) -> None:
    """Show the settings in force, and where each comes from.

    \b
    Examples:
      truemem config
      truemem config set maxMemories 30
    """
    if context.invoked_subcommand:
        return
    current = Config()
    for problem in current.problems:
        warn(problem)
    values = {option.key: getattr(current.settings, option.field) for option in OPTIONS}
    if as_json:
        echo_json({key: {"value": value, "source": current.sources[key]} for key, value in values.items()})
        return
    width = max(len(str(value)) for value in values.values())
    for key, value in values.items():
        click.echo(f"{key:<18} {one_line(str(value)):<{width}}  {dim(current.sources[key])}")
    click.echo(dim(f"\nThe file is {one_line(str(current.file))}"))


@config.command("set")
@click.argument("key", shell_complete=_keys)
@click.argument("value")
def set_value(key: str, value: str) -> None:
    """Write one setting to config.jsonc, keeping its comments. It applies at once.

    \b
    Example:
      truemem config set embeddingsEnabled 1
    """
    current, option = Config(), require_option(key)
    current.set(option, value)
    source = current.sources[option.key]
    if source == option.variable:
        warn(f"saved, but {source} is set and takes precedence")
    else:
        click.echo(f"{option.key} is now {one_line(str(getattr(current.settings, option.field)))}")
